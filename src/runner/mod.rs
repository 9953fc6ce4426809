//! Runs tasks against variants. Every row is durable, and the same call resumes.

mod app;
mod chat;
mod code;
mod command;
mod declared;
mod launch;
mod place;
mod protocol;
mod receiver;
mod record;
mod regrade;
mod schedule;
mod service;
mod side;
mod store;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use app::Person;
pub use chat::chat;
use foldhash::HashSet;
pub use regrade::regrade;
use schedule::Work;
use serde::Serialize;
pub use side::Side;
use store::{Job, Lane};
pub use summary::Summary;

use crate::config::{BASELINE, Config};
use crate::eval::estimate::{self, Estimate};
use crate::eval::{ErrorRow, Grader, Prices, Results, Row, Task, TaskPrint, read_tasks};
use crate::words::did_you_mean;
use crate::{files, process};

const DEFAULT_JOBS: usize = 4;

#[derive(Clone)]
pub struct Options {
    /// Conversations at once.
    pub jobs: Option<usize>,
    /// For one conversation.
    pub timeout: Duration,
    pub max_tokens: Option<u64>,
    /// The command line, for the record.
    pub arguments: Vec<String>,
}

/// The tasks, validated.
pub struct Suite<'a> {
    pub config: &'a Config,
    pub tasks: Vec<Task>,
    fingerprints: Vec<TaskPrint>,
    grader: Grader,
    grader_files: Vec<std::path::PathBuf>,
    /// Over every call of `run`, as --max-tokens is for the whole command.
    tokens_used: std::sync::atomic::AtomicU64,
}

/// Whoever started the run.
pub trait Observer: Sync {
    fn note(&self, note: &str);
    /// An error refuses the run.
    fn confirm(&self, quote: &Quote) -> Result<()>;
    fn began(&self, conversations: usize);
    fn ended(&self, variant: &str, end: Result<&Row, &ErrorRow>, progress: &Progress);
    fn over(&self);
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub tokens: u64,
}

/// The size of a run, before it is paid for.
#[derive(Clone, Default, Serialize)]
pub struct Quote {
    pub conversations: usize,
    /// The conversations of each variant.
    pub sides: Vec<(String, usize)>,
    pub is_paid: bool,
    /// The further conversations that reruns may take.
    pub allowance: usize,
    pub estimate: Option<Estimate>,
}

#[derive(Clone, PartialEq)]
pub enum Stop {
    Interrupted,
    /// A limit, or the disk.
    Halted(String),
    /// A variant cannot run.
    Broken(String),
}

#[derive(Default)]
pub struct Outcome {
    pub progress: Progress,
    /// With the actual use beside it.
    pub estimate: Option<Estimate>,
    pub stop: Option<Stop>,
}

/// Each task, as an index, with the repeats that it should have on every side.
pub struct Wanted {
    pub repeats: Vec<(usize, u64)>,
    pub is_rerun: bool,
}

impl<'a> Suite<'a> {
    pub fn load(config: &'a Config, timeout: Duration) -> Result<Self> {
        let path = config.tasks.as_ref().context(
            "no tasks file is set. Add tasks = \"...\" to onefold.toml; `onefold init` writes one",
        )?;
        let tasks = read_tasks(path)?;
        Task::validate(&tasks, path)?;
        let is_apps = |word: &String| {
            config
                .variants
                .values()
                .any(|variant| variant.command.contains(word))
        };
        let words: BTreeSet<_> = tasks
            .iter()
            .flat_map(|task| &task.checks.grader)
            .filter(|word| !is_apps(word) && !word.starts_with('/'))
            .collect();
        let scripts: BTreeMap<_, _> = words
            .into_iter()
            .filter_map(|word| {
                Some((
                    word,
                    files::fingerprint(std::fs::read(config.root.join(word)).ok()?),
                ))
            })
            .collect();
        // An edit to a grader's script is a change of the checks.
        let fingerprint = |task: &Task| {
            let own = task.fingerprint();
            TaskPrint {
                checks: task
                    .checks
                    .grader
                    .iter()
                    .filter_map(|word| scripts.get(word))
                    .fold(own.checks, |checks, script| {
                        files::fingerprint(checks + script)
                    }),
                ..own
            }
        };
        let (fingerprints, grader_files) = (
            tasks.iter().map(fingerprint).collect(),
            scripts.keys().map(|word| config.root.join(word)).collect(),
        );
        Ok(Suite {
            config,
            grader: Grader::new(config, &tasks, timeout),
            tasks,
            fingerprints,
            grader_files,
            tokens_used: 0.into(),
        })
    }

    /// With no `only`, every task.
    pub fn wanted(&self, only: &[String], reps: u64) -> Result<Wanted> {
        let ids: Vec<_> = self.tasks.iter().map(|task| &*task.id).collect();
        if let Some(unknown) = only.iter().find(|id| !ids.contains(&id.as_str())) {
            bail!(
                "--only names `{unknown}`, which is no task. {}",
                did_you_mean(unknown, &ids)
            );
        }
        let chosen = (0..ids.len())
            .filter(|index| only.is_empty() || only.iter().any(|id| id == ids[*index]));
        Ok(Wanted {
            repeats: chosen.map(|index| (index, reps)).collect(),
            is_rerun: false,
        })
    }

    fn has_graders(&self) -> bool {
        self.tasks.iter().any(|task| !task.checks.grader.is_empty())
    }

    fn writes(&self) -> BTreeSet<String> {
        self.config.writes.iter().flatten().cloned().collect()
    }

    /// Repeat by repeat with the sides interleaved, so that a slow hour or an early stop favours none.
    fn jobs(&self, sides: &[Side], wanted: &Wanted) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (side, Side { results, .. }) in sides
            .iter()
            .enumerate()
            .filter(|(_, side)| !side.is_foreign())
        {
            let done: HashSet<_> = results
                .rows
                .iter()
                .map(|row| (row.task(), row.repeat()))
                .collect();
            let errored: HashSet<_> = results
                .errors
                .iter()
                .map(|error| (error.task(), error.rep.unwrap_or(0)))
                .collect();
            for (task, rep) in wanted
                .repeats
                .iter()
                .flat_map(|(task, reps)| (0..*reps).map(|rep| (*task, rep)))
            {
                let run = (&*self.tasks[task].id, rep);
                let job = Job {
                    side,
                    task,
                    rep,
                    is_rerun: wanted.is_rerun,
                    has_errored: errored.contains(&run),
                };
                jobs.extend((!done.contains(&run)).then_some(job));
            }
        }
        // What errored comes last, so that it cannot keep the rest from ever running.
        jobs.sort_by_key(|job| {
            (
                job.has_errored,
                job.rep,
                job.task,
                (job.side + job.task + job.rep as usize) % sides.len(),
            )
        });
        jobs
    }

    pub fn quote(&self, sides: &[Side], wanted: &Wanted) -> Quote {
        let jobs = self.jobs(sides, wanted);
        let has_rows = |results: &&Results| !results.rows.is_empty();
        let on_record = || {
            sides
                .iter()
                .flat_map(|side| side.outgoing.iter().chain([&side.results]))
                .find(has_rows)
        };
        let baseline = on_record()
            .is_none()
            .then(|| Results::read_or_empty(&self.config.runs, BASELINE).ok())
            .flatten();
        let (mut parts, mut quote) = (
            Vec::new(),
            Quote {
                conversations: jobs.len(),
                sides: Vec::new(),
                ..Quote::default()
            },
        );
        for (index, side) in sides.iter().enumerate() {
            let tasks: Vec<_> = jobs
                .iter()
                .filter(|job| job.side == index)
                .map(|job| &*self.tasks[job.task].id)
                .collect();
            if !tasks.is_empty() {
                quote.sides.push((side.name().into(), tasks.len()));
                quote.is_paid |= side.launch.is_paid();
                let source = Some(&side.results)
                    .filter(has_rows)
                    .or_else(on_record)
                    .or(baseline.as_ref().filter(has_rows));
                parts.extend(source.map(|source| (source, tasks)));
            }
        }
        Quote {
            estimate: estimate::of_runs(&parts, &Prices::of(self.config)),
            ..quote
        }
    }

    /// Refuses what could not run, before anyone is asked to pay.
    pub fn check(&self, sides: &[Side], quote: &Quote) -> Result<()> {
        for side in sides
            .iter()
            .filter(|side| quote.sides.iter().any(|(name, _)| name == side.name()))
        {
            if let Some(closed) = &side.closed {
                bail!("{closed}");
            } else if side.launch.runs_commands() || self.has_graders() {
                self.config.require_sandbox()?;
            }
        }
        Ok(())
    }

    /// Runs what the sides lack. The caller has had `quote` confirmed.
    pub fn run(
        &self,
        sides: &mut [Side],
        wanted: &Wanted,
        options: &Options,
        observer: &dyn Observer,
    ) -> Result<Outcome> {
        let (jobs, quote) = (self.jobs(sides, wanted), self.quote(sides, wanted));
        if jobs.is_empty() {
            return Ok(Outcome::default());
        }
        self.check(sides, &quote)?;
        process::catch_interrupts();
        let mut lanes = Vec::new();
        for (index, side) in sides.iter_mut().enumerate() {
            let tasks: BTreeSet<_> = jobs
                .iter()
                .filter(|job| job.side == index)
                .map(|job| job.task)
                .collect();
            let app = (!tasks.is_empty())
                .then(|| side.start(options, tasks))
                .transpose()?;
            let fingerprint = side
                .record
                .scored_on
                .as_ref()
                .map(record::Identity::fingerprint)
                .unwrap_or_default();
            lanes.push(app.map(|app| Lane {
                name: side.name().into(),
                folder: side.folder().clone(),
                fingerprint,
                app,
            }));
            side.notes.drain(..).for_each(|note| observer.note(&note));
        }
        // Set-up and teardown usually reset one shared state.
        let shares_state = sides.iter().any(|side| {
            !side.launch.variant.setup.is_empty() || !side.launch.variant.teardown.is_empty()
        });
        let is_proven = sides
            .iter()
            .map(|side| !side.results.rows.is_empty())
            .collect();
        observer.began(jobs.len());
        let work = Work {
            suite: self,
            lanes: &lanes,
            is_proven,
            jobs: &jobs,
            options,
            observer,
        };
        let schedule =
            work.run(
                options
                    .jobs
                    .unwrap_or(if shares_state { 1 } else { DEFAULT_JOBS }),
            );
        observer.over();
        schedule
            .warnings
            .iter()
            .for_each(|warning| observer.note(warning));

        let mut outcome = Outcome {
            progress: schedule.progress,
            estimate: quote.estimate,
            stop: schedule.stop,
        };
        let rows: Vec<_> = schedule
            .harvests
            .iter()
            .flat_map(|harvest| &harvest.rows)
            .collect();
        outcome
            .estimate
            .iter_mut()
            .for_each(|estimate| estimate.set_beside("this run", &rows, &Prices::of(self.config)));
        for ((side, harvest), _stopped_app) in sides
            .iter_mut()
            .zip(schedule.harvests)
            .zip(lanes)
            .filter(|(_, lane)| lane.is_some())
        {
            let finished = side.finish(
                [harvest.rows.len(), harvest.errors.len()],
                outcome.stop.is_some(),
            );
            outcome.stop = outcome.stop.or(finished
                .err()
                .map(|error| Stop::Halted(format!("{error:#}"))));
            side.notes.drain(..).for_each(|note| observer.note(&note));
            side.results.add(harvest.rows, harvest.errors);
        }
        Ok(outcome)
    }
}
