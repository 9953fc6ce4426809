//! `try`: the coverage gate, both sides' runs, the reruns and the comparison. It decides nothing.

use anyhow::{Result, bail};

use super::gaps::TouchedChains;
use crate::config::BASELINE;
use crate::escape::shell;
use crate::eval::Row;
use crate::eval::compare::{Comparison, Outcome};
use crate::eval::estimate::Estimate;
use crate::plan::{self, Act, Plan, Project, Signature, Trial};
use crate::runner::{Observer, Options, Quote, Side, Stop, Suite, Wanted};
use crate::words::{chain, count};

/// One repeat cannot tell a break from chance.
const LEAST_REPEATS: u64 = 2;
/// Enough to settle two tasks, however small the suite.
const LEAST_ALLOWANCE: usize = 40;

/// Indexes into the two sides.
const BEFORE: usize = 0;
const AFTER: usize = 1;

/// What the user asked `try` to do.
pub struct Attempt {
    pub variant: String,
    /// The variant to compare with, in place of the last kept one.
    pub against: Option<String>,
    pub reps: Option<u64>,
    /// The most conversations that reruns may take, on both sides together.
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
    /// The change was refused, as these chains have no task.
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
    let config = project.config;
    let variant = &attempt.variant;
    let against = attempt
        .against
        .clone()
        .unwrap_or(project.record.current().into());
    if project.record.settled(variant).is_some() {
        bail!(
            "{variant} is decided, and keeps its number. Add the next change as {}; or reopen it \
             with `onefold decide {} fix`",
            project.next_variant(),
            shell(variant)
        );
    }
    if *variant == against {
        bail!(
            "{variant} is what changes are compared with. Name a changed variant, or run this \
             one with `onefold run {}`",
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
        for side in &mut self.sides {
            for note in side.notes.drain(..) {
                self.observer.note(&note);
            }
        }
        if self.sides[AFTER].has_moved_on {
            self.observer.note(&format!(
                "If you meant to change {}, add --fresh.",
                self.sides[AFTER].name()
            ));
        }
        let reps = self.attempt.reps.unwrap_or_else(|| self.usual_repeats());
        let mut wanted = self.suite.wanted(&[], reps)?;
        if self.sides[BEFORE].is_foreign() {
            // Nothing can be added to it, so other tasks would be paid for and never compared.
            let scored = self.sides[BEFORE].results.by_task();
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
                &mut self.sides[..=BEFORE],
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
                "{before} and {after} have the same code and settings, so this measures noise, \
                 not the change. If the app is already edited, set `git` under {before} to the \
                 commit before."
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
            && !self.sides[BEFORE].results.rows.is_empty();
        match stop {
            Some(stop) if !is_broken => Ok(Ending::Stopped(stop)),
            _ => self.conclude(outcome.estimate),
        }
    }

    /// The planned repeats that every task has on the side before, and two at least.
    fn usual_repeats(&self) -> u64 {
        let planned = |rows: &[Row]| rows.iter().filter(|row| !row.rerun).count() as u64;
        let tasks = self.sides[BEFORE].results.by_task();
        let on_record = tasks.into_values().map(planned).min().unwrap_or(0);
        on_record.max(LEAST_REPEATS)
    }

    fn confirm(&mut self, quote: &Quote) -> Result<()> {
        if quote.conversations > 0 && !self.is_confirmed {
            self.suite.check(&self.sides, quote)?;
            if !self.attempt.is_unattended {
                plan::write(&Plan::of(self.project)?, self.project.config, false)?;
            }
            self.observer.confirm(quote)?;
            self.is_confirmed = true;
        }
        Ok(())
    }

    /// Whether tasks that the baseline has not run could close a gap, which only running them can tell.
    fn must_look_first(&self) -> Result<bool> {
        let baseline = &self.sides[BEFORE];
        let scored = baseline.results.by_task();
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
        Ok(can_run && has_unrun && !are_declared && self.touched_chains()?.has_missing())
    }

    fn touched_chains(&self) -> Result<TouchedChains> {
        TouchedChains::of(
            self.project,
            &self.attempt.variant,
            &self.sides[BEFORE].results,
        )
    }

    /// The gaps that refuse the change. Those that the user accepts go on record instead.
    fn gate(&mut self) -> Result<Option<Vec<String>>> {
        if self.project.audit().is_none() {
            self.observer
                .note("Coverage is not checked, as there are no traces to check it against.");
        }
        let touched = self.touched_chains()?;
        let gaps = touched.open_gaps();
        if gaps.is_empty() {
            return Ok(None);
        }
        if self.attempt.accepts_gap {
            let act = Act::AcceptGap {
                variant: self.attempt.variant.clone(),
                chains: gaps.iter().map(|gap| chain(&gap.stages)).collect(),
            };
            self.record(self.attempt.signature.clone(), act)?;
            return Ok(None);
        }
        if self.attempt.is_unattended {
            return Ok(None);
        }
        let mut refused = Vec::new();
        for gap in gaps {
            let traffic = count(gap.traces, "conversation");
            refused.push(format!("{} ({traffic})", chain(&gap.stages)));
        }
        Ok(Some(refused))
    }

    fn record(&mut self, signature: Signature, act: Act) -> Result<()> {
        self.project
            .record
            .append(self.project.config, signature, act)
    }

    fn compare(&self) -> Result<Trial> {
        self.project.compare(
            &self.project.results(self.sides[BEFORE].name())?,
            &self.project.results(self.sides[AFTER].name())?,
        )
    }

    fn rerun(&mut self, allowance: usize) -> Result<Option<Stop>> {
        // Reruns from before an interruption count, so that resuming does not renew the allowance.
        let rows = &self.sides[AFTER].results.rows;
        let used = 2 * rows.iter().filter(|row| row.rerun).count();
        let mut left = allowance.saturating_sub(used);
        while !self.sides[BEFORE].results.rows.is_empty() {
            let comparison = self.compare()?.comparison;
            let closed = self.sides.iter().find_map(|side| side.closed.as_ref());
            if let Some(closed) = closed
                && !comparison.rerun.is_empty()
            {
                self.alerts.push(format!("Nothing was rerun: {closed}."));
                break;
            }
            let mut wanted = self.reruns_for(&comparison);
            let needed = self.suite.quote(&self.sides, &wanted).conversations;
            if needed == 0 {
                break;
            }
            let affordable = affordable_tasks(wanted.repeats.len(), needed, left);
            wanted.repeats.truncate(affordable);
            let quote = self.suite.quote(&self.sides, &wanted);
            if quote.conversations == 0 || quote.conversations > left {
                self.alerts.push(format!(
                    "The allowance of {} for reruns is used up. --max-reruns raises it.",
                    count(allowance as u64, "conversation")
                ));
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

    /// The runs that a comparison asks for, as far as the suite still has their tasks.
    fn reruns_for(&self, comparison: &Comparison) -> Wanted {
        let mut repeats = Vec::new();
        for (id, runs) in comparison.rerun.iter().zip(&comparison.rerun_to) {
            if let Some(index) = self.suite.tasks.iter().position(|task| task.id == *id) {
                repeats.push((index, *runs as u64));
            }
        }
        Wanted {
            repeats,
            is_rerun: comparison.verdict != Outcome::Incomplete,
        }
    }

    fn conclude(mut self, estimate: Option<Estimate>) -> Result<Ending> {
        let mut trial = self.compare()?;
        let is_same =
            |earlier: &&Trial| earlier.variant == trial.variant && earlier.stamp == trial.stamp;
        let recorded = self.project.record.trials().rfind(is_same);
        let is_new = recorded
            .is_none_or(|earlier| earlier.comparison.before.name != trial.comparison.before.name);
        trial.estimate = estimate.or_else(|| recorded?.estimate.clone());
        // Only the runs show whether tasks reach what they declare.
        trial.alerts.extend(self.touched_chains()?.blind_spots());
        trial.alerts.append(&mut self.alerts);
        if is_new && !self.attempt.is_unattended {
            let signature = Signature {
                why: None,
                ..self.attempt.signature.clone()
            };
            self.record(signature, Act::Try(Box::new(trial.clone())))?;
        }
        Ok(Ending::Compared(Box::new(trial)))
    }
}

/// How many of the tasks to rerun, where all of them need `needed` conversations and `left` are left.
fn affordable_tasks(tasks: usize, needed: usize, left: usize) -> usize {
    if needed <= left {
        tasks
    } else {
        tasks * left / needed
    }
}
