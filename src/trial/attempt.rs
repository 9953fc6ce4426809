//! `try`: the coverage gate, both sides' runs, the reruns and the comparison. It decides nothing.

use anyhow::{Result, bail};

use super::gaps::Touched;
use super::probe::probe;
use super::request::{Attempt, Ending};
use super::sides;
use crate::config::BASELINE;
use crate::eval::Row;
use crate::eval::compare::{Comparison, Outcome, budget};
use crate::eval::estimate::Estimate;
use crate::plan::{self, Act, Made, Plan, Project, Signature, Trial};
use crate::process;
use crate::runner::{Observer, Quote, RunReport, Side, Stop, Suite, Wanted};
use crate::words::count;

/// One repeat cannot tell a break from chance.
const LEAST_REPEATS: u64 = 2;

/// Indexes into the two sides.
const BEFORE: usize = 0;
const AFTER: usize = 1;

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
    let suite = Suite::load(project.config, attempt.options.timeout)?;
    let sides = sides::open(project, attempt, &suite)?;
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
        self.require_a_difference()?;
        let reps = self.attempt.reps.unwrap_or_else(|| self.usual_repeats());
        let mut wanted = self.suite.wanted(&[], reps)?;
        if self.sides[BEFORE].is_foreign() {
            // Nothing can be added to it, so other tasks would be paid for and never compared.
            let scored = self.sides[BEFORE].results.by_task();
            wanted
                .repeats
                .retain(|(task, _)| scored.contains_key(&*self.suite.tasks[*task].id));
        }
        let allowance = self.attempt.max_reruns.unwrap_or(budget::default_allowance(
            wanted.repeats.len() * reps as usize,
        ));
        let quote = Quote {
            allowance,
            ..self.suite.quote(&self.sides, &wanted)
        };

        if self.must_look_first()? {
            if let Some(stop) = self.get_ready(&quote)? {
                return Ok(Ending::Stopped(stop));
            }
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
        if let Some(stop) = self.get_ready(&quote)? {
            return Ok(Ending::Stopped(stop));
        }
        self.write_down()?;

        let probed = self.run_probe(&wanted)?;
        if let Some(reason) = self.why_not_made()? {
            return Ok(Ending::NotMade(reason));
        }
        if probed.stop.is_some() {
            return self.conclude(probed.estimate, probed.stop);
        }
        let outcome = self.suite.run(
            &mut self.sides,
            &wanted,
            &self.attempt.options,
            self.observer,
        )?;
        // Only the runs show which files are the app's own state, and so no edit.
        self.require_a_difference()?;
        let stop = match outcome.stop {
            None => self.rerun(allowance)?,
            stop => stop,
        };
        self.conclude(outcome.estimate.or(probed.estimate), stop)
    }

    /// Refuses a change that changes nothing. A variant that claims no change may measure noise.
    fn require_a_difference(&mut self) -> Result<()> {
        if !Side::are_the_same(&self.sides)? {
            return Ok(());
        }
        let [before, after] = self.sides.each_ref().map(Side::name);
        let same = format!("{before} and {after} have the same code and settings");
        let way_out =
            format!("If the app is already edited, set `git` under {before} to the commit before");
        let declared = self.project.config.variants.get(after);
        if let Some(change) = declared.and_then(|variant| variant.change.as_ref()) {
            bail!(
                "{change} was not made: {same}. Make the change first. \
                 If the change is only new files, `git add` them. {way_out}"
            );
        }
        let alert = format!("{same}, so this measures noise, not the change. {way_out}.");
        if !self.alerts.contains(&alert) {
            self.observer.note(&alert);
            self.alerts.push(alert);
        }
        Ok(())
    }

    /// Writes the new variant, the accepted gaps and the plan. Nothing refuses the trial after this.
    fn write_down(&mut self) -> Result<()> {
        let config = self.project.config;
        if let Some(new_variant) = &self.attempt.new_variant {
            new_variant.save(config)?;
        }
        let touched = self.touched()?;
        let gaps = touched.open_gaps();
        if self.attempt.accepts_gap && !gaps.is_empty() {
            let act = Act::AcceptGap {
                variant: self.attempt.variant.clone(),
                chains: gaps.into_iter().map(|gap| gap.name).collect(),
            };
            self.record(self.attempt.signature.clone(), act)?;
        }
        if !self.attempt.is_unattended {
            plan::write(&Plan::of(self.project)?, config, false)?;
        }
        Ok(())
    }

    /// Runs the variant on the few planned tasks that would show an agent which should be gone.
    fn run_probe(&mut self, planned: &Wanted) -> Result<RunReport> {
        let [before, after] = &self.sides;
        if !after.results.rows.is_empty() {
            return Ok(RunReport::default());
        }
        let removal = self.project.removal(after.name(), before.name());
        // Rows that this command added are held without their routes.
        let scored = self.project.results(before.name())?;
        let mut wanted = probe(&removal, &self.suite.tasks, &scored);
        let planned: foldhash::HashSet<_> = planned.repeats.iter().map(|(task, _)| task).collect();
        wanted.repeats.retain(|(task, _)| planned.contains(task));
        self.suite.run(
            &mut self.sides[AFTER..],
            &wanted,
            &self.attempt.options,
            self.observer,
        )
    }

    fn why_not_made(&self) -> Result<Option<String>> {
        let [before, after] = self.sides.each_ref().map(Side::name);
        if self.sides[AFTER].outgoing.is_some() {
            return Ok(None);
        }
        let made = self.project.removal(after, before).judge(
            &self.project.results(before)?,
            &self.project.results(after)?,
        );
        Ok(match made {
            Made::No(reason) => Some(reason),
            Made::Yes | Made::Unknown(_) => None,
        })
    }

    /// The planned repeats that every task has on the side before, and two at least.
    fn usual_repeats(&self) -> u64 {
        let planned = |rows: &[Row]| rows.iter().filter(|row| !row.rerun).count() as u64;
        let tasks = self.sides[BEFORE].results.by_task();
        let on_record = tasks.into_values().map(planned).min().unwrap_or(0);
        on_record.max(LEAST_REPEATS)
    }

    /// Before the first paid conversation, has the quote confirmed and starts both sides. A rerun may be the first to
    /// need the side before, and by then the other is paid for.
    fn get_ready(&mut self, quote: &Quote) -> Result<Option<Stop>> {
        if quote.conversations == 0 || self.is_confirmed {
            return Ok(None);
        }
        self.suite.check(&self.sides, quote)?;
        self.suite.note_doubtful_names(&self.sides, self.observer);
        self.observer.confirm(quote)?;
        self.is_confirmed = true;
        // A pull request whose app does not start must fail with a summary, which takes its errors on record.
        let last = if self.attempt.is_unattended {
            BEFORE
        } else {
            AFTER
        };
        for side in &self.sides[..=last] {
            let fault = side.fault_at_start(self.attempt.options.timeout)?;
            if process::is_interrupted() {
                return Ok(Some(Stop::Interrupted));
            }
            if let Some(fault) = fault {
                return Ok(Some(Stop::Broken(fault)));
            }
        }
        Ok(None)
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
        Ok(can_run && has_unrun && !are_declared && self.touched()?.has_missing())
    }

    fn touched(&self) -> Result<Touched> {
        Touched::of(
            self.project,
            &self.attempt.variant,
            &self.sides[BEFORE].results,
        )
    }

    /// The gaps that refuse the change. Those that the user accepts go on record instead.
    fn gate(&self) -> Result<Option<Vec<String>>> {
        if self.project.audit().is_none() {
            self.observer
                .note("Coverage is not checked, as there are no traces to check it against.");
        }
        let touched = self.touched()?;
        let gaps = touched.open_gaps();
        if gaps.is_empty() || self.attempt.accepts_gap || self.attempt.is_unattended {
            return Ok(None);
        }
        Ok(Some(gaps.into_iter().map(|gap| gap.description).collect()))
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
            self.attempt.margin,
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
                // The cause names files, so it stays out of the record.
                self.observer.note(&format!("Nothing was rerun: {closed}."));
                self.alerts
                    .push("Nothing was rerun, as onefold cannot add to these results.".into());
                break;
            }
            let mut wanted = self.reruns_for(&comparison);
            let conversations = |repeats: &[(usize, u64)]| {
                let head = Wanted {
                    repeats: repeats.to_vec(),
                    is_rerun: wanted.is_rerun,
                };
                self.suite.quote(&self.sides, &head).conversations
            };
            if conversations(&wanted.repeats) == 0 {
                break;
            }
            wanted.repeats = budget::affordable(&wanted.repeats, left, conversations).to_vec();
            let quote = self.suite.quote(&self.sides, &wanted);
            if quote.conversations == 0 {
                self.alerts.push(format!(
                    "The allowance of {} for reruns is used up. --max-reruns raises it.",
                    count(allowance as u64, "conversation")
                ));
                break;
            }
            left -= quote.conversations;
            let quote = Quote {
                allowance: left,
                ..quote
            };
            if let Some(stop) = self.get_ready(&quote)? {
                return Ok(Some(stop));
            }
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
        let tasks = self.suite.tasks.iter().enumerate();
        let indexes: foldhash::HashMap<_, _> = tasks
            .map(|(index, task)| (task.id.as_str(), index))
            .collect();
        let mut repeats = Vec::new();
        for (id, runs) in comparison.rerun.iter().zip(&comparison.rerun_to) {
            if let Some(&index) = indexes.get(id.as_str()) {
                repeats.push((index, *runs as u64));
            }
        }
        Wanted {
            repeats,
            is_rerun: comparison.verdict != Outcome::Incomplete,
        }
    }

    /// Whether a run that stopped early must fail a pull request, and not merely pause.
    fn fails_though_stopped(&self, stop: &Stop) -> Result<bool> {
        let [before, after] = &self.sides;
        let is_comparable = !before.results.rows.is_empty() && after.outgoing.is_none();
        if !self.attempt.is_unattended || !is_comparable {
            return Ok(false);
        }
        Ok(match stop {
            Stop::Interrupted => false,
            Stop::Broken(_) => true,
            Stop::Halted(_) => shows_harm(&self.compare()?.comparison),
        })
    }

    fn conclude(mut self, estimate: Option<Estimate>, stop: Option<Stop>) -> Result<Ending> {
        if let Some(stop) = &stop
            && !self.fails_though_stopped(stop)?
        {
            return Ok(Ending::Stopped(stop.clone()));
        }
        let mut trial = self.compare()?;
        if let Some(Stop::Broken(cause) | Stop::Halted(cause)) = &stop {
            // The cause may quote the app's log, so it stays out of the summary.
            self.observer.note(&format!("stopped: {cause}"));
            trial.leave_incomplete("The run stopped early.".into());
        }
        let is_same =
            |earlier: &&Trial| earlier.variant == trial.variant && earlier.stamp == trial.stamp;
        let recorded = self.project.record.trials().rfind(is_same);
        let is_new = recorded.is_none_or(|earlier| {
            earlier.comparison.before.name != trial.comparison.before.name
                || earlier.on_top_of != trial.on_top_of
                || earlier.asked_margin != trial.asked_margin
        });
        trial.estimate = estimate.or_else(|| recorded?.estimate.clone());
        // Only the runs show whether tasks reach what they declare.
        trial.alerts.extend(self.touched()?.blind_spots());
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

/// Whether even the part of a run that was done shows harm.
fn shows_harm(comparison: &Comparison) -> bool {
    comparison.verdict == Outcome::Worse
        || !comparison.worse_tasks.is_empty()
        || comparison.after.crashes > comparison.before.crashes
        || comparison.after.unseen > 0
}
