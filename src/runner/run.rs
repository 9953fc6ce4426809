//! A run from start to end: start the apps, do the jobs, and close each side's `run.json`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::jobs::{self, Job};
use super::observer::{Observer, Progress, Stop};
use super::run_file::RunEnd;
use super::schedule::{Scheduler, Tally};
use super::side::Side;
use super::suite::{Options, Suite, Wanted};
use crate::eval::estimate::Estimate;
use crate::prices::Prices;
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
        self.note_doubtful_names(sides, observer);
        let mut jobs = jobs::lacking(self, sides, wanted);
        if jobs.is_empty() {
            return Ok(RunReport::default());
        }
        let quote = self.quote(sides, wanted);
        self.check(sides, &quote)?;
        process::catch_interrupts();

        let mut report = RunReport {
            estimate: quote.estimate,
            ..RunReport::default()
        };
        let mut rows = Vec::new();
        // A side that meets an edit turns to its snapshot, so each takes at most one more pass.
        while !jobs.is_empty() {
            let (tally, met_an_edit) = self.pass(sides, &jobs, options, observer)?;
            report.progress += tally.progress;
            report.stop = tally.stop;
            for (side, added) in sides.iter_mut().zip(tally.sides) {
                rows.extend(added.rows.iter().cloned());
                side.results.add(added.rows, added.errors);
            }
            if !met_an_edit || report.stop == Some(Stop::Interrupted) {
                break;
            }
            jobs = jobs::lacking(self, sides, wanted);
            let closed = jobs.iter().find_map(|job| sides[job.side].closed.clone());
            report.stop = closed.map(Stop::Halted);
            if report.stop.is_some() {
                break;
            }
        }
        // The calls that were just made may show what was meant.
        self.note_doubtful_names(sides, observer);
        if let Some(estimate) = &mut report.estimate {
            let rows: Vec<_> = rows.iter().collect();
            estimate.set_beside("this run", &rows, &Prices::of(self.config));
        }
        Ok(report)
    }

    /// Starts the apps, and does jobs until none is left or something stops them. Also says whether an edit did.
    fn pass(
        &self,
        sides: &mut [Side],
        jobs: &[Job],
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<(Tally, bool)> {
        let mut apps = Vec::new();
        for (index, side) in sides.iter_mut().enumerate() {
            let tasks: BTreeSet<_> = jobs::tasks_of(jobs, index).collect();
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
            jobs,
            options,
            observer,
        };
        let mut tally = scheduler.run(options.jobs.unwrap_or_else(|| default_jobs(sides)));
        observer.over();
        for warning in &tally.warnings {
            observer.note(warning);
        }

        let met_an_edit = sides.iter().any(Side::met_an_edit);
        for ((side, added), app) in sides.iter_mut().zip(&tally.sides).zip(apps) {
            if app.is_none() {
                continue;
            }
            // An app may write its state as it exits.
            drop(app);
            let finished = side.finish(RunEnd {
                rows: added.rows.len(),
                errors: added.errors.len(),
                is_stopped: tally.stop.is_some(),
            });
            if let Err(error) = finished {
                tally.stop.get_or_insert(Stop::Halted(format!("{error:#}")));
            }
            pass_on_notes(side, observer);
        }
        Ok((tally, met_an_edit))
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
