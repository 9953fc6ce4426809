//! Hands jobs to threads, and stops when going on would waste money.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::app::{App, Class};
use super::jobs::Job;
use super::observer::{Observer, Progress, Stop};
use super::score::{JobReport, Saved, Scoring};
use super::side::Side;
use super::suite::{Options, Suite};
use crate::eval::{ErrorRow, Row};
use crate::process::{self, ending};
use crate::words::thousands;

/// A variant whose first conversations all error is not set up.
const FIRST_FEW: usize = 3;
/// So many errors in a row mean that something has broken since, such as a key.
const LONGEST_STREAK: usize = 12;

/// What a run has done so far.
#[derive(Default)]
pub struct Tally {
    next_job: usize,
    pub progress: Progress,
    pub stop: Option<Stop>,
    pub warnings: BTreeSet<String>,
    pub sides: Vec<SideTally>,
}

/// What a run has added to one side.
#[derive(Default)]
pub struct SideTally {
    /// The new rows, without their text, so that a long run stays small.
    pub rows: Vec<Row>,
    pub errors: Vec<ErrorRow>,
    started: usize,
    early_errors: usize,
    streak: usize,
}

/// A job that a thread has taken.
#[derive(Clone, Copy)]
struct Taken<'a> {
    job: Job,
    app: &'a dyn App,
    /// It is among the first few of its side.
    is_early: bool,
}

pub struct Scheduler<'a> {
    pub suite: &'a Suite<'a>,
    pub sides: &'a [Side<'a>],
    /// The app of each side that has a job.
    pub apps: &'a [Option<Box<dyn App>>],
    pub jobs: &'a [Job],
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

impl Scheduler<'_> {
    pub fn run(&self, threads: usize) -> Tally {
        let tally = Mutex::new(Tally {
            sides: self.sides.iter().map(|_| SideTally::default()).collect(),
            ..Tally::default()
        });
        std::thread::scope(|scope| {
            for _ in 0..threads.min(self.jobs.len()) {
                scope.spawn(|| self.work(&tally));
            }
        });
        let mut tally = tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        if process::is_interrupted() {
            tally.stop = Some(Stop::Interrupted);
        }
        tally
    }

    /// Does jobs until none is left, or the run stops.
    fn work(&self, tally: &Mutex<Tally>) {
        let locked = || tally.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let Some(taken) = self.take_job(&mut locked()) else {
                return;
            };
            let scoring = Scoring {
                suite: self.suite,
                side: &self.sides[taken.job.side],
                job: taken.job,
            };
            match scoring.run(taken.app, self.options.timeout) {
                Ok(report) => self.count(&mut locked(), taken, report),
                Err(error) => locked().stop = Some(Stop::Halted(format!("{error:#}"))),
            }
        }
    }

    fn take_job(&self, tally: &mut Tally) -> Option<Taken<'_>> {
        if tally.stop.is_some() || process::is_interrupted() {
            return None;
        }
        let job = *self.jobs.get(tally.next_job)?;
        if let Some(most) = self.options.max_tokens
            && self.suite.tokens_used.load(Relaxed) >= most
        {
            let reason = format!("--max-tokens {} is reached", thousands(most));
            tally.stop = Some(Stop::Halted(reason));
            return None;
        }
        tally.next_job += 1;
        let side = &mut tally.sides[job.side];
        side.started += 1;
        Some(Taken {
            job,
            app: self.apps[job.side].as_deref()?,
            is_early: side.started <= FIRST_FEW,
        })
    }

    fn count(&self, tally: &mut Tally, taken: Taken, report: JobReport) {
        tally.warnings.extend(report.warning);
        tally.progress.tokens = tally.progress.tokens.saturating_add(report.tokens);
        self.suite.tokens_used.fetch_add(report.tokens, Relaxed);
        if let Some(reason) = report.halts {
            tally.stop.get_or_insert(Stop::Broken(reason));
        }
        match report.saved {
            Saved::Row(row) => self.count_row(tally, taken.job, *row),
            Saved::Error(error) => self.count_error(tally, taken, *error),
            Saved::Nothing => {}
        }
    }

    fn count_row(&self, tally: &mut Tally, job: Job, row: Row) {
        if row.passes(self.suite.config.pass_at) {
            tally.progress.passed += 1;
        } else {
            tally.progress.failed += 1;
        }
        let name = self.sides[job.side].name();
        self.observer.ended(name, Ok(&row), &tally.progress);
        let added = &mut tally.sides[job.side];
        added.rows.push(row.without_text());
        added.streak = 0;
    }

    fn count_error(&self, tally: &mut Tally, taken: Taken, mut error: ErrorRow) {
        let side = &self.sides[taken.job.side];
        let name = side.name();
        tally.progress.errors += 1;
        self.observer.ended(name, Err(&error), &tally.progress);
        error.log = ending(&error.log, 8);

        let added = &mut tally.sides[taken.job.side];
        // In a variant that works, a task that errored before says nothing of the set-up.
        let is_expected = taken.job.has_errored && !side.results.rows.is_empty();
        if !is_expected {
            added.early_errors += usize::from(taken.is_early);
            added.streak += 1;
        }
        let message = error.error.as_str().unwrap_or_default();
        let cause = format!("{message}\n{}", error.log);
        added.errors.push(error);
        if let Some(stop) = added.reason_to_stop(name, cause.trim()) {
            tally.stop.get_or_insert(stop);
        }
    }
}

impl SideTally {
    /// Says so if the errors show that going on is of no use. `cause` is that of the last one.
    fn reason_to_stop(&self, variant: &str, cause: &str) -> Option<Stop> {
        let (which, count) = if self.early_errors == FIRST_FEW && self.rows.is_empty() {
            ("first", FIRST_FEW)
        } else if self.streak == LONGEST_STREAK {
            ("last", LONGEST_STREAK)
        } else {
            return None;
        };
        let errored = format!("the {which} {count} conversations of {variant} all errored");
        if self.errors.iter().rev().take(count).all(is_outage) {
            return Some(Stop::Halted(format!(
                "{errored}, as a service that it calls is busy, down or refuses it. \
                 Wait, lower --jobs, or check the address and the key. The last: {cause}"
            )));
        }
        Some(Stop::Broken(format!(
            "{errored}, so its set-up is broken. The last: {cause}"
        )))
    }
}

fn is_outage(error: &ErrorRow) -> bool {
    let in_conversation = [Class::Model, Class::Crash, Class::Timeout].map(Class::name);
    in_conversation.contains(&error.class.as_str()) && !error.is_apps_doing()
}
