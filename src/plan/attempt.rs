//! `try`: the coverage gate, both sides' runs, the reruns and the comparison. It decides nothing.

use anyhow::{Result, bail};

use super::project::Project;
use super::record::{Act, Signature};
use super::state::Plan;
use super::trial::Trial;
use crate::config::BASELINE;
use crate::escape::shell;
use crate::eval::coverage::{ChainCoverage, Status};
use crate::eval::estimate::Estimate;
use crate::runner::{Observer, Options, Quote, Side, Stop, Suite, Wanted};
use crate::words::{chain, count, did_you_mean, list};

/// One repeat cannot tell a break from chance.
const LEAST_REPEATS: u64 = 2;
/// Enough to settle two tasks, however small the suite.
const LEAST_ALLOWANCE: usize = 40;

pub struct Attempt {
    pub variant: String,
    /// In place of the last kept variant.
    pub against: Option<String>,
    pub reps: Option<u64>,
    /// In conversations, of both sides together.
    pub max_reruns: Option<usize>,
    pub fresh: bool,
    pub accepts_gap: bool,
    /// Nobody is there to act on a gap or on changed code, and the plan is left as it is.
    pub is_unattended: bool,
    pub signature: Signature,
    pub options: Options,
}

impl Attempt {
    pub fn new(variant: &str, signature: Signature, options: Options) -> Self {
        Attempt {
            variant: variant.into(),
            against: None,
            reps: None,
            max_reruns: None,
            fresh: false,
            accepts_gap: false,
            is_unattended: false,
            signature,
            options,
        }
    }
}

pub enum Ending {
    /// With the chains that have no task.
    Gap(Vec<String>),
    Stopped(Stop),
    Compared(Box<Trial>),
}

struct Session<'a, 'b> {
    project: &'a mut Project<'b>,
    attempt: &'a Attempt,
    observer: &'a dyn Observer,
    suite: &'a Suite<'b>,
    sides: [Side<'a>; 2],
    is_confirmed: bool,
    alerts: Vec<String>,
}

pub fn attempt<'b>(
    project: &mut Project<'b>,
    attempt: &Attempt,
    observer: &dyn Observer,
) -> Result<Ending> {
    let (config, variant) = (project.config, &attempt.variant);
    let against = attempt
        .against
        .clone()
        .unwrap_or(project.record.current().into());
    if project.record.settled(variant).is_some() {
        bail!(
            "{variant} is decided, and keeps its number. Add the next change as {}; or reopen it with `onefold decide {} fix`",
            project.next_variant(),
            shell(variant)
        );
    } else if *variant == against {
        bail!(
            "{variant} is what changes are compared with. Name a changed variant, or run this one with `onefold run {}`",
            shell(variant)
        );
    }
    if !crate::files::is_safe_name(variant) {
        config.variant(variant)?;
    }
    if attempt.against.is_none() {
        project.require_made_from(variant, &against)?;
    }
    let suite = Suite::load(config, attempt.options.timeout)?;
    let mut after = Side::open(
        &suite,
        variant,
        attempt.fresh || project.awaits_fix(&project.results(variant)?),
    )?;
    if attempt.is_unattended && after.has_moved_on {
        drop(after);
        after = Side::open(&suite, variant, true)?;
    }
    let sides = [Side::open(&suite, &against, false)?, after];
    Session {
        project,
        attempt,
        observer,
        suite: &suite,
        sides,
        is_confirmed: false,
        alerts: Vec::new(),
    }
    .run()
}

impl Session<'_, '_> {
    fn run(mut self) -> Result<Ending> {
        self.sides
            .iter_mut()
            .flat_map(|side| side.notes.drain(..))
            .for_each(|note| self.observer.note(&note));
        if self.sides[1].has_moved_on {
            self.observer.note(&format!(
                "If you meant to change {}, add --fresh.",
                self.sides[1].name()
            ));
        }
        let planned =
            |rows: &&[crate::eval::Row]| rows.iter().filter(|row| !row.rerun).count() as u64;
        let on_record = self.sides[0]
            .results
            .by_task()
            .values()
            .map(planned)
            .min()
            .unwrap_or(0);
        let reps = self.attempt.reps.unwrap_or(on_record.max(LEAST_REPEATS));
        let mut wanted = self.suite.wanted(&[], reps)?;
        if self.sides[0].is_foreign() {
            // Nothing can be added to it, so other tasks would be paid for and never compared.
            let scored = self.sides[0].results.by_task();
            wanted
                .repeats
                .retain(|(task, _)| scored.contains_key(&*self.suite.tasks[*task].id));
        }
        let allowance = self
            .attempt
            .max_reruns
            .unwrap_or((4 * wanted.repeats.len() * reps as usize).max(LEAST_ALLOWANCE));
        let quote = Quote {
            allowance,
            ..self.suite.quote(&self.sides, &wanted)
        };

        if self.must_look_first()? {
            self.confirm(&quote)?;
            let outcome = self.suite.run(
                &mut self.sides[..1],
                &self.suite.wanted(&[], 1)?,
                &self.attempt.options,
                self.observer,
            )?;
            if let Some(stop) = outcome.stop {
                return Ok(Ending::Stopped(stop));
            }
        }
        if let Some(gaps) = self.gate()? {
            return Ok(Ending::Gap(gaps));
        }
        if Side::are_the_same(&self.sides)? {
            let [before, after] = self.sides.each_ref().map(Side::name);
            let same = format!(
                "{before} and {after} have the same code and settings, so this measures noise, not the change. If the app is already edited, set `git` under {before} to the commit before."
            );
            self.observer.note(&same);
            self.alerts.push(same);
        }
        self.confirm(&quote)?;
        let outcome = self.suite.run(
            &mut self.sides,
            &wanted,
            &self.attempt.options,
            self.observer,
        )?;
        let stop = match outcome.stop {
            None => self.rerun(allowance)?,
            stop => stop,
        };
        // An app that cannot run at all must fail a pull request, not merely pause.
        let is_broken = self.attempt.is_unattended
            && matches!(stop, Some(Stop::Broken(_)))
            && !self.sides[0].results.rows.is_empty();
        match stop {
            Some(stop) if !is_broken => Ok(Ending::Stopped(stop)),
            _ => self.conclude(outcome.estimate),
        }
    }

    fn confirm(&mut self, quote: &Quote) -> Result<()> {
        if quote.conversations > 0 && !self.is_confirmed {
            self.suite.check(&self.sides, quote)?;
            if !self.attempt.is_unattended {
                super::write(&Plan::of(self.project)?, self.project.config, false)?;
            }
            self.observer.confirm(quote)?;
            self.is_confirmed = true;
        }
        Ok(())
    }

    /// Whether tasks that the baseline has not run could close a gap, which only running them can tell.
    fn must_look_first(&self) -> Result<bool> {
        let (baseline, scored) = (&self.sides[0], self.sides[0].results.by_task());
        let has_unrun = self
            .suite
            .tasks
            .iter()
            .any(|task| !scored.contains_key(&*task.id));
        let are_declared = scored.is_empty()
            && self
                .project
                .coverage(&Default::default())
                .is_some_and(|coverage| coverage.traffic_declared > 0.0);
        let can_run = baseline.name() == BASELINE
            && baseline.closed.is_none()
            && !self.attempt.accepts_gap
            && !self.attempt.is_unattended;
        Ok(can_run
            && has_unrun
            && !are_declared
            && self
                .touched_chains()?
                .iter()
                .any(|touched| touched.status == Status::Missing))
    }

    fn touched_chains(&self) -> Result<Vec<ChainCoverage>> {
        let (project, change) = (&self.project, self.project.change_of(&self.attempt.variant));
        let Some(audit) = project.newest_audit() else {
            return Ok(Vec::new());
        };
        let (renaming, known) = (
            project.renaming(),
            audit
                .agents
                .iter()
                .map(|agent| &*agent.name)
                .collect::<Vec<_>>(),
        );
        // A misspelt name would touch no chain, and so pass the gate.
        let is_unknown = |name: &&str| {
            !known.contains(name)
                && renaming.of(name) == Some(name)
                && !audit.never_ran.iter().any(|idle| idle == name)
        };
        let named_in_runs = |name: &&str| {
            self.sides[0]
                .results
                .rows
                .iter()
                .any(|row| row.agents().is_some_and(|agents| agents.contains(name)))
        };
        if let Some(unknown) = change
            .members(|name| known.contains(&name))
            .iter()
            .map(String::as_str)
            .filter(is_unknown)
            .find(|name| !named_in_runs(name))
        {
            bail!(
                "`{change}` names {unknown}, which the traces do not. {}",
                did_you_mean(unknown, &known)
            );
        }
        let (members, baseline) = (
            renaming.members(&change, Some(audit)),
            project.results(BASELINE)?,
        );
        let recorded = project
            .record
            .baseline()
            .and_then(|(evals, _)| evals.coverage.clone())
            .filter(|_| baseline.rows.is_empty() && self.sides[0].name() != BASELINE);
        let chains = recorded
            .or_else(|| project.coverage_through(&renaming, &baseline))
            .map(|coverage| coverage.chains)
            .unwrap_or_default();
        let is_touched = |agent: &String| {
            renaming
                .of(agent)
                .is_some_and(|agent| members.iter().any(|member| member == agent))
        };
        Ok(chains
            .into_iter()
            .filter(|chain| {
                !chain.rare
                    && chain.agents.iter().any(is_touched)
                    && chain
                        .agents
                        .iter()
                        .all(|agent| renaming.of(agent).is_some())
            })
            .collect())
    }

    /// The touched chains that no task reaches or declares, and that nobody has accepted.
    fn open_gaps(&self, touched: Vec<ChainCoverage>) -> Vec<ChainCoverage> {
        let accepted: Vec<_> = self
            .project
            .record
            .accepted_gaps(&self.attempt.variant)
            .into_iter()
            .flat_map(|(chains, _)| chains)
            .collect();
        let is_open = |touched: &ChainCoverage| {
            touched.status == Status::Missing
                && touched.unrun.is_empty()
                && !accepted.contains(&&chain(&touched.stages))
        };
        touched.into_iter().filter(is_open).collect()
    }

    /// The gaps that refuse the change.
    fn gate(&mut self) -> Result<Option<Vec<String>>> {
        if self.project.audit().is_none() {
            self.observer
                .note("Coverage is not checked, as there are no traces to check it against.");
        }
        let gaps = self.open_gaps(self.touched_chains()?);
        if !gaps.is_empty() && self.attempt.accepts_gap {
            let act = Act::AcceptGap {
                variant: self.attempt.variant.clone(),
                chains: gaps.iter().map(|gap| chain(&gap.stages)).collect(),
            };
            self.project.record(self.attempt.signature.clone(), act)?;
        }
        let refuses = !gaps.is_empty() && !self.attempt.accepts_gap && !self.attempt.is_unattended;
        Ok(refuses.then(|| {
            gaps.iter()
                .map(|gap| {
                    format!(
                        "{} ({})",
                        chain(&gap.stages),
                        count(gap.traces, "conversation")
                    )
                })
                .collect()
        }))
    }

    /// After the runs, which show whether tasks reach what they declare.
    fn blind_spots(&self) -> Result<Vec<String>> {
        let (failing, others) = self
            .touched_chains()?
            .into_iter()
            .partition(|touched| touched.status == Status::Failing);
        let alert = |(opening, chains): (&str, Vec<ChainCoverage>)| {
            let chains: Vec<_> = chains
                .iter()
                .map(|touched| chain(&touched.stages))
                .collect();
            (!chains.is_empty()).then(|| {
                format!(
                    "{opening} {}, so a break there would not show.",
                    list(&chains, 4)
                )
            })
        };
        Ok([
            ("No task covers", self.open_gaps(others)),
            ("Only failing runs reach", failing),
        ]
        .into_iter()
        .filter_map(alert)
        .collect())
    }

    fn compare(&self) -> Result<Trial> {
        self.project.compare(
            &self.project.results(self.sides[0].name())?,
            &self.project.results(self.sides[1].name())?,
        )
    }

    fn rerun(&mut self, allowance: usize) -> Result<Option<Stop>> {
        // Reruns from before an interruption count, so that resuming does not renew the allowance.
        let mut left = allowance.saturating_sub(
            2 * self.sides[1]
                .results
                .rows
                .iter()
                .filter(|row| row.rerun)
                .count(),
        );
        while !self.sides[0].results.rows.is_empty() {
            let comparison = self.compare()?.comparison;
            let index_of = |id: &String| self.suite.tasks.iter().position(|task| task.id == *id);
            let repeats = comparison
                .rerun
                .iter()
                .zip(&comparison.rerun_to)
                .filter_map(|(id, to)| Some((index_of(id)?, *to as u64)));
            let is_rerun = comparison.verdict != crate::eval::compare::Outcome::Incomplete;
            let mut wanted = Wanted {
                repeats: repeats.collect(),
                is_rerun,
            };
            let needed = self.suite.quote(&self.sides, &wanted).conversations;
            wanted
                .repeats
                .truncate(wanted.repeats.len() * left / needed.max(left).max(1));
            let quote = self.suite.quote(&self.sides, &wanted);
            if let Some(closed) = self
                .sides
                .iter()
                .find_map(|side| side.closed.as_ref())
                .filter(|_| !comparison.rerun.is_empty())
            {
                self.alerts.push(format!("Nothing was rerun: {closed}."));
                break;
            } else if quote.conversations == 0 || quote.conversations > left {
                let used_up = format!(
                    "The allowance of {} for reruns is used up. --max-reruns raises it.",
                    count(allowance as u64, "conversation")
                );
                self.alerts.extend((needed > 0).then_some(used_up));
                break;
            }
            left -= quote.conversations;
            self.confirm(&Quote {
                allowance: left,
                ..quote
            })?;
            let outcome = self.suite.run(
                &mut self.sides,
                &wanted,
                &self.attempt.options,
                self.observer,
            )?;
            if outcome.stop.is_some() || outcome.progress.passed + outcome.progress.failed == 0 {
                return Ok(outcome.stop);
            }
        }
        Ok(None)
    }

    fn conclude(mut self, estimate: Option<Estimate>) -> Result<Ending> {
        let mut trial = self.compare()?;
        let recorded = self
            .project
            .record
            .trials()
            .rfind(|earlier| earlier.variant == trial.variant && earlier.stamp == trial.stamp);
        trial.estimate = estimate.or(recorded.and_then(|earlier| earlier.estimate.clone()));
        trial
            .alerts
            .extend(self.blind_spots()?.into_iter().chain(self.alerts.drain(..)));
        if !self.attempt.is_unattended
            && recorded.is_none_or(|earlier| {
                earlier.comparison.before.name != trial.comparison.before.name
            })
        {
            self.project.record(
                Signature {
                    why: None,
                    ..self.attempt.signature.clone()
                },
                Act::Try {
                    trial: Box::new(trial.clone()),
                },
            )?;
        }
        Ok(Ending::Compared(Box::new(trial)))
    }
}
