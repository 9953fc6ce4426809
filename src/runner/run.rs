//! A run from start to end: start the apps, do the jobs, and close each side's `run.json`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::jobs;
use super::observer::{Observer, Progress, Stop};
use super::run_file::RunEnd;
use super::schedule::Scheduler;
use super::side::Side;
use super::suite::{Options, Suite, Wanted};
use crate::eval::Prices;
use crate::eval::estimate::Estimate;
use crate::process;

const DEFAULT_JOBS: usize = 4;

/// What a run did.
#[derive(Default)]
pub struct RunReport {
    pub progress: Progress,
    /// What was expected, with the actual use beside it.
    pub estimate: Option<Estimate>,
    pub stop: Option<Stop>,
}

impl Suite<'_> {
    /// Runs what the sides lack. The caller has had the quote confirmed.
    pub fn run(
        &self,
        sides: &mut [Side],
        wanted: &Wanted,
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<RunReport> {
        let jobs = jobs::lacking(self, sides, wanted);
        if jobs.is_empty() {
            return Ok(RunReport::default());
        }
        let quote = self.quote(sides, wanted);
        self.check(sides, &quote)?;
        process::catch_interrupts();

        let mut apps = Vec::new();
        for (index, side) in sides.iter_mut().enumerate() {
            let tasks: BTreeSet<_> = jobs::tasks_of(&jobs, index).collect();
            if tasks.is_empty() {
                apps.push(None);
            } else {
                apps.push(Some(side.start(options, tasks)?));
            }
            pass_on_notes(side, observer);
        }

        observer.began(jobs.len());
        let scheduler = Scheduler {
            suite: self,
            sides,
            apps: &apps,
            jobs: &jobs,
            options,
            observer,
        };
        let tally = scheduler.run(options.jobs.unwrap_or_else(|| default_jobs(sides)));
        observer.over();
        for warning in &tally.warnings {
            observer.note(warning);
        }

        let mut report = RunReport {
            progress: tally.progress,
            estimate: quote.estimate,
            stop: tally.stop,
        };
        if let Some(estimate) = &mut report.estimate {
            let rows: Vec<_> = tally.sides.iter().flat_map(|side| &side.rows).collect();
            estimate.set_beside("this run", &rows, &Prices::of(self.config));
        }
        for ((side, added), app) in sides.iter_mut().zip(tally.sides).zip(apps) {
            if app.is_none() {
                continue;
            }
            let finished = side.finish(RunEnd {
                rows: added.rows.len(),
                errors: added.errors.len(),
                is_stopped: report.stop.is_some(),
            });
            if let Err(error) = finished {
                report
                    .stop
                    .get_or_insert(Stop::Halted(format!("{error:#}")));
            }
            pass_on_notes(side, observer);
            side.results.add(added.rows, added.errors);
        }
        Ok(report)
    }
}

/// Set-up and teardown usually reset one shared state, so conversations that have them take turns.
fn default_jobs(sides: &[Side]) -> usize {
    let mut variants = sides.iter().map(|side| &side.source.variant);
    if variants.any(|variant| !variant.setup.is_empty() || !variant.teardown.is_empty()) {
        1
    } else {
        DEFAULT_JOBS
    }
}

fn pass_on_notes(side: &mut Side, observer: &dyn Observer) {
    for note in side.notes.drain(..) {
        observer.note(&note);
    }
}
