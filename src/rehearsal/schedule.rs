//! Runs the cases that the sides lack, in an order that lets both use a cache as production would.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::cases::Case;
use super::play::{Attempt, play};
use super::rebuild::Rebuilt;
use super::report::Quote;
use super::side::{Played, Side};
use crate::agent::Stop;
use crate::process;
use crate::runner::Options;

/// After this many failures in a row, the next would fail too.
const MOST_FAILURES: usize = 8;
const USUAL_JOBS: usize = 4;

/// What a rehearsal may use.
pub struct Limits {
    pub jobs: usize,
    /// The time for one case.
    pub timeout: Duration,
    pub max_tokens: Option<u64>,
}

impl Limits {
    pub fn of(options: &Options) -> Self {
        Limits {
            jobs: options.jobs.unwrap_or(USUAL_JOBS),
            timeout: options.timeout,
            max_tokens: options.max_tokens,
        }
    }
}

/// Whoever watches a rehearsal.
pub trait Observer: Sync {
    /// Is asked before any words are sent. An error ends the rehearsal.
    fn consents(&self, quote: &Quote) -> Result<()>;
    fn starts(&self, runs: usize);
    fn advances(&self);
}

/// One run of one case on one side.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub side: &'a Side,
    pub case: &'a Case<'a>,
    pub repeat: usize,
}

pub struct Scheduler<'a> {
    pub rebuilt: &'a Rebuilt,
    pub limits: &'a Limits,
    pub observer: &'a dyn Observer,
    /// The tokens used so far, those of runs that broke off included.
    pub tokens: &'a AtomicU64,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Progress {
    failures_in_a_row: AtomicUsize,
    /// Why no more is run.
    pub stop: OnceLock<String>,
    /// Why the first run that broke off did.
    pub failure: OnceLock<String>,
}

/// What `sides` lack of `wanted`, each a case with its repeat. A batch is one side's turns of one conversation, which
/// run in order, and the sides take turns at going first.
pub fn lacking<'a>(wanted: &[(&'a Case, usize)], sides: [&'a Side; 2]) -> Vec<Vec<Job<'a>>> {
    let mut conversations =
        Vec::from_iter(wanted.chunk_by(|a, b| a.0.conversation == b.0.conversation));
    // The long ones start first, so that no worker idles at the end.
    conversations.sort_by_key(|turns| std::cmp::Reverse(turns.len()));
    let mut batches = Vec::new();
    for (index, turns) in conversations.into_iter().enumerate() {
        for side in [sides[index % 2], sides[1 - index % 2]] {
            let missing = turns
                .iter()
                .filter(|(case, repeat)| !side.has(case, *repeat));
            batches.push(Vec::from_iter(missing.map(|&(case, repeat)| Job {
                side,
                case,
                repeat,
            })));
        }
    }
    batches.retain(|batch| !batch.is_empty());
    batches
}

fn tokens_of(played: &Played) -> u64 {
    let tokens = played.recording.model_steps().map(|(_, step)| step.tokens);
    tokens
        .map(|own| own.input().unwrap_or(0) + own.output.unwrap_or(0))
        .sum()
}

impl Scheduler<'_> {
    pub fn run(&self, batches: &[Vec<Job>]) -> Result<()> {
        self.observer.starts(batches.iter().map(Vec::len).sum());
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(batch) = batches.get(next.fetch_add(1, Relaxed)) {
                for job in batch.iter().take_while(|_| self.may_go_on()) {
                    self.run_one(*job)
                        .inspect_err(|error| self.stop(error.to_string()))?;
                }
            }
            anyhow::Ok(())
        };
        std::thread::scope(|scope| {
            let workers =
                Vec::from_iter((0..self.limits.jobs.min(batches.len())).map(|_| scope.spawn(work)));
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().map_err(|_| anyhow!("a worker broke"))?)
        })
    }

    fn stop(&self, why: String) {
        _ = self.progress.stop.set(why);
    }

    fn may_go_on(&self) -> bool {
        if process::is_interrupted() {
            self.stop(Stop::Interrupted.to_string());
        }
        if self
            .limits
            .max_tokens
            .is_some_and(|most| self.tokens.load(Relaxed) >= most)
        {
            self.stop("it reached --max-tokens".into());
        }
        self.progress.stop.get().is_none()
    }

    fn run_one(&self, Job { side, case, repeat }: Job) -> Result<()> {
        let progress = &self.progress;
        let Attempt { played, broken_by } =
            play(case, repeat, side, self.rebuilt, self.limits.timeout)?;
        self.tokens.fetch_add(tokens_of(&played), Relaxed);
        match broken_by {
            None => {
                progress.failures_in_a_row.store(0, Relaxed);
                side.add(played)?;
            }
            Some(stop) => {
                let mut why = format!("in case {} of {}, {stop}", case.id, side.name);
                if stop == Stop::TimeLimit {
                    why += ", and --timeout allows more";
                }
                let is_final = matches!(&stop, Stop::ModelFailed(error) if error.is_final);
                if is_final || progress.failures_in_a_row.fetch_add(1, Relaxed) + 1 >= MOST_FAILURES
                {
                    self.stop(why.clone());
                }
                _ = progress.failure.set(why);
            }
        }
        self.observer.advances();
        Ok(())
    }
}
