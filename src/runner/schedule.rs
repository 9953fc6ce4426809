//! Hands jobs to threads, and stops when going on would waste money.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::store::{Attempt, End, Job, Lane};
use super::{Observer, Options, Progress, Stop, Suite};
use crate::eval::{ErrorRow, Row};
use crate::process::{self, ending};
use crate::words::thousands;

/// A variant whose first conversations all error is not set up.
const FIRST_FEW: usize = 3;
/// So many errors in a row mean that something has broken since, such as a key.
const LONGEST_STREAK: usize = 12;

#[derive(Default)]
pub struct Harvest {
    /// Without their text, so that a long run stays small.
    pub rows: Vec<Row>,
    pub errors: Vec<ErrorRow>,
    started: usize,
    early_errors: usize,
    streak: usize,
}

pub struct Schedule {
    next: usize,
    pub progress: Progress,
    pub stop: Option<Stop>,
    pub warnings: std::collections::BTreeSet<String>,
    /// For each side.
    pub harvests: Vec<Harvest>,
}

pub struct Work<'a> {
    pub suite: &'a Suite<'a>,
    /// `None` for a side with nothing to do.
    pub lanes: &'a [Option<Lane>],
    /// Whether each side has been seen to work.
    pub is_proven: Vec<bool>,
    pub jobs: &'a [Job],
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

impl Work<'_> {
    pub fn run(&self, threads: usize) -> Schedule {
        let harvests = self.lanes.iter().map(|_| Harvest::default()).collect();
        let progress = Progress::default();
        let schedule = Mutex::new(Schedule {
            next: 0,
            progress,
            stop: None,
            warnings: Default::default(),
            harvests,
        });
        let locked = || schedule.lock().unwrap_or_else(PoisonError::into_inner);
        let work = || {
            while let Some((job, is_early, lane)) = { self.take_job(&mut locked()) } {
                match lane.attempt(self.suite, job, self.options.timeout) {
                    Ok(attempt) => self.account(&mut locked(), lane, job, is_early, attempt),
                    Err(error) => locked().stop = Some(Stop::Halted(format!("{error:#}"))),
                }
            }
        };
        std::thread::scope(|scope| {
            (0..threads.min(self.jobs.len())).for_each(|_| _ = scope.spawn(work))
        });
        let mut schedule = schedule
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        if process::is_interrupted() {
            schedule.stop = Some(Stop::Interrupted);
        }
        schedule
    }

    fn take_job(&self, schedule: &mut Schedule) -> Option<(Job, bool, &Lane)> {
        let job = *self
            .jobs
            .get(schedule.next)
            .filter(|_| schedule.stop.is_none() && !process::is_interrupted())?;
        if let Some(most) = self
            .options
            .max_tokens
            .filter(|most| self.suite.tokens_used.load(Relaxed) >= *most)
        {
            schedule.stop = Some(Stop::Halted(format!(
                "--max-tokens {} is reached",
                thousands(most)
            )));
            return None;
        }
        let harvest = &mut schedule.harvests[job.side];
        (schedule.next, harvest.started) = (schedule.next + 1, harvest.started + 1);
        Some((
            job,
            harvest.started <= FIRST_FEW,
            self.lanes[job.side].as_ref()?,
        ))
    }

    fn account(
        &self,
        schedule: &mut Schedule,
        lane: &Lane,
        job: Job,
        is_early: bool,
        attempt: Attempt,
    ) {
        schedule.warnings.extend(attempt.warning);
        let Schedule {
            progress,
            harvests,
            stop,
            ..
        } = schedule;
        let (harvest, mut halts) = (&mut harvests[job.side], attempt.halts);
        progress.tokens = progress.tokens.saturating_add(attempt.tokens);
        self.suite.tokens_used.fetch_add(attempt.tokens, Relaxed);
        match attempt.end {
            End::Interrupted => {}
            End::Scored(row) => {
                *if row.passes(self.suite.config.pass_at) {
                    &mut progress.passed
                } else {
                    &mut progress.failed
                } += 1;
                self.observer.ended(&lane.name, Ok(&row), progress);
                harvest.rows.push(row.without_text());
                harvest.streak = 0;
            }
            End::Errored(error) => {
                progress.errors += 1;
                self.observer.ended(&lane.name, Err(&error), progress);
                // In a variant that works, a task that errored before says nothing of the set-up.
                let tells = !(job.has_errored && self.is_proven[job.side]);
                harvest.early_errors += usize::from(is_early && tells);
                harvest.streak += usize::from(tells);
                let how_many = match () {
                    _ if harvest.early_errors == FIRST_FEW && harvest.rows.is_empty() => {
                        Some(format!("the first {FIRST_FEW}"))
                    }
                    _ if harvest.streak == LONGEST_STREAK => {
                        Some(format!("the last {LONGEST_STREAK}"))
                    }
                    _ => None,
                };
                halts = halts.or(how_many.map(|how_many| {
                    let cause = format!("{}\n{}", error.error.as_str().unwrap_or_default(), ending(&error.log, 8));
                    format!(
                        "{how_many} conversations of {} all errored, so its set-up is broken. The last: {}",
                        lane.name,
                        cause.trim()
                    )
                }));
                harvest.errors.push(ErrorRow {
                    log: ending(&error.log, 8),
                    ..*error
                });
            }
        }
        *stop = stop.take().or(halts.map(Stop::Broken));
    }
}
