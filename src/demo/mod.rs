//! A whole migration of the example desk, in which each decision follows from the verdicts.

mod example;
mod fault;
mod rehearsals;

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::audit::Study;
use crate::change::Change;
use crate::config::{BASELINE, Config};
use crate::eval::compare::Outcome;
use crate::plan::{self, ChangeState, Decision, Plan, Project, Signature, Step};
use crate::rehearsal::Report;
use crate::runner::{Observer, Options, Side, Stop, Suite};
use crate::trace::{self, ReadOptions};
use crate::trial::{Attempt, Ending, NewVariant, attempt};
use crate::words::{count, percent};
pub use example::unpack;
use rehearsals::{Rehearsals, rehearse};

const REPEATS: u64 = 2;

/// The migration of an example that was unpacked to `folder`.
pub struct Demo<'a> {
    pub folder: &'a Path,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

/// All that the demo has to tell.
#[derive(Serialize)]
pub struct Story {
    pub plan: Plan,
    /// The rule that one fold was made to lose.
    pub lost_rule: &'static str,
    /// The rehearsal of that fold.
    pub faulty: Option<Report>,
}

impl Demo<'_> {
    /// Returns the story, or why it stopped. The folder is then an ordinary project.
    pub fn run(&self) -> Result<Result<Story, Stop>> {
        let mut rehearsals = self.audit_and_rehearse()?;
        let mut stop = rehearsals.stop.take();
        loop {
            let config = Config::load(self.folder)?;
            let mut project = Project::open(&config, &|_, _| {})?;
            let plan = Plan::of(&project)?;
            if let Some(stop) = stop {
                plan::write(&plan, &config, false)?;
                return Ok(Err(stop));
            }
            match &plan.step {
                Step::AgreeVerdicts => project.agree_verdicts(sign(None))?,
                Step::RunBaseline => stop = self.run_baseline(&config)?,
                Step::AgreeBaseline => self.agree_baseline(&mut project, &plan)?,
                Step::Make(change) => make(&project, &plan, change, &rehearsals)?,
                Step::Try(index) => stop = self.try_change(&mut project, &plan.changes[*index])?,
                Step::Decide(index) => self.decide(&mut project, &plan, &plan.changes[*index])?,
                Step::WriteTasks | Step::AddTraces | Step::Done => {
                    plan::write(&plan, &config, false)?;
                    return Ok(Ok(Story {
                        plan,
                        lost_rule: fault::RULE,
                        faulty: rehearsals.faulty,
                    }));
                }
            }
        }
    }

    /// The steps that need the traces, which are read once for both.
    fn audit_and_rehearse(&self) -> Result<Rehearsals> {
        let config = Config::load(self.folder)?;
        let traffic = trace::read(&config.traces, &ReadOptions::of(&config)?, &|_, _| {})?;
        let study = Study::of(&traffic)?;
        plan::keep_audit(&config, &traffic, &study)?;
        let mut project = Project::open(&config, &|_, _| {})?;
        let conversations = count(project.require_audit()?.conversations, "conversation");
        self.observer.note(&format!("Audited {conversations}."));
        self.confirm(&config)?;
        rehearse(&mut project, &traffic, &study, self.options, self.observer)
    }

    /// Asks before the first model call. The baseline's size stands for that of each step.
    fn confirm(&self, config: &Config) -> Result<()> {
        let suite = Suite::load(config, self.options.timeout)?;
        let sides = [Side::open(&suite, BASELINE, false)?];
        let wanted = suite.wanted(&[], REPEATS)?;
        self.observer.confirm(&suite.quote(&sides, &wanted))
    }

    fn run_baseline(&self, config: &Config) -> Result<Option<Stop>> {
        let suite = Suite::load(config, self.options.timeout)?;
        let mut sides = [Side::open(&suite, BASELINE, false)?];
        let wanted = suite.wanted(&[], REPEATS)?;
        let outcome = suite.run(&mut sides, &wanted, self.options, self.observer)?;
        Ok(outcome.stop)
    }

    fn agree_baseline(&self, project: &mut Project, plan: &Plan) -> Result<()> {
        let evals = plan.evals.as_ref().context("the baseline has no results")?;
        let covered = plan
            .coverage
            .as_ref()
            .map_or(0.0, |coverage| coverage.traffic_covered);
        self.observer.note(&format!(
            "Scored the baseline: {} of {} runs pass, and cover {} of traffic.",
            evals.baseline.passed,
            evals.baseline.runs,
            percent(covered)
        ));
        project.agree_baseline(sign(None))
    }

    fn try_change(&self, project: &mut Project, state: &ChangeState) -> Result<Option<Stop>> {
        let signature = sign(Some("the demo goes on"));
        let mut request = Attempt::new(&state.variant, signature, self.options.clone());
        request.accepts_gap = true;
        match attempt(project, &request, self.observer)? {
            Ending::Stopped(stop) => Ok(Some(stop)),
            Ending::NotMade(reason) => bail!(reason),
            Ending::Gap(_) | Ending::Compared(_) => Ok(None),
        }
    }

    fn decide(&self, project: &mut Project, plan: &Plan, state: &ChangeState) -> Result<()> {
        let trial = state.trial.as_ref().context("the variant has no results")?;
        let verdict = trial.comparison.verdict;
        let was_worse_in_rehearsal = plan.rehearsals.iter().any(|rehearsal| {
            rehearsal.changes == [state.change.clone()] && rehearsal.verdict == Some(Outcome::Worse)
        });
        let (decision, why) = if verdict != Outcome::Holds {
            (Decision::Revert, format!("its trial is {verdict}"))
        } else if was_worse_in_rehearsal {
            (Decision::Revert, "its rehearsal is worse".into())
        } else {
            (Decision::Keep, "its trial holds".into())
        };
        let done = if decision == Decision::Keep {
            "kept"
        } else {
            "reverted"
        };
        self.observer.note(&format!(
            "Tried {} as {}, and {done} it: {why}.",
            state.change, state.variant
        ));
        project.decide(&state.variant, decision, sign(Some(&why)))
    }
}

/// A fault that no rehearsal caught goes into the app, where only the trial can catch it.
fn make(project: &Project, plan: &Plan, change: &Change, rehearsals: &Rehearsals) -> Result<()> {
    let made = NewVariant::of(project, change, None, &plan.current)?;
    made.save(project.config)?;
    if *change == fault::change() && !rehearsals.caught_the_fault() {
        let folder = made.folder.context("the variant has no files")?;
        fault::plant(&folder, made.how)?;
    }
    Ok(())
}

fn sign(why: Option<&str>) -> Signature {
    Signature {
        who: "onefold demo".into(),
        when: crate::time::now(),
        why: why.map(String::from),
    }
}
