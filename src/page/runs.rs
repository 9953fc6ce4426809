//! What the page shows of a trial's runs: each task's marks, and transcripts on request.

use foldhash::HashSet;
use serde::Serialize;

use crate::config::Config;
use crate::eval::{CheckResult, Results, Row, Transcript};
use crate::plan::{self, Trial};

const MOST_TASKS: usize = 200;
const MOST_TRANSCRIPTS: usize = 12;

#[derive(Serialize)]
pub struct Runs<'a> {
    /// Those that moved come first.
    tasks: Vec<TaskMarks<'a>>,
    transcripts: Vec<FailedRun>,
}

#[derive(Serialize)]
struct TaskMarks<'a> {
    task: &'a str,
    before: &'a str,
    after: &'a str,
    has_moved: bool,
}

#[derive(Serialize)]
struct FailedRun {
    task: String,
    rep: u64,
    grade: Option<f64>,
    failed_checks: Vec<CheckResult>,
    events: Transcript,
}

impl<'a> Runs<'a> {
    pub fn of(trial: &'a Trial, with_transcripts: bool, config: &Config) -> Self {
        let worse: HashSet<_> = trial.comparison.worse_tasks.iter().collect();
        let better: HashSet<_> = trial.comparison.better_tasks.iter().collect();
        let mut lines: Vec<_> = trial.grid.iter().collect();
        lines.sort_by_cached_key(|(task, _)| (!worse.contains(task), !better.contains(task)));
        lines.truncate(MOST_TASKS);
        let tasks = lines.into_iter().map(|(task, [before, after])| TaskMarks {
            task,
            before,
            after,
            has_moved: worse.contains(task) || better.contains(task),
        });
        let transcripts = if with_transcripts {
            failed_runs(trial, config)
        } else {
            Vec::new()
        };
        Runs {
            tasks: tasks.collect(),
            transcripts,
        }
    }
}

/// One failed run of each task that got worse.
fn failed_runs(trial: &Trial, config: &Config) -> Vec<FailedRun> {
    let read = |variant| Results::read_slim(&config.runs, variant).unwrap_or_default();
    let old_mark = read(&trial.comparison.before.name).pass_mark(config.pass_at);
    let after = read(&trial.variant);
    let mark = old_mark.shared_with(after.pass_mark(config.pass_at));
    let by_task = after.by_task();
    let failed_run = |task: &String| {
        let mut rows = by_task.get(task.as_str())?.iter();
        FailedRun::read(&after, rows.find(|row| !plan::passes(row, mark, config))?)
    };
    let worse = trial.comparison.worse_tasks.iter();
    worse
        .filter_map(failed_run)
        .take(MOST_TRANSCRIPTS)
        .collect()
}

impl FailedRun {
    fn read(results: &Results, row: &Row) -> Option<Self> {
        let path = Transcript::path(&results.folder, row.task(), row.repeat());
        Some(FailedRun {
            task: row.task().into(),
            rep: row.repeat(),
            grade: row.score(None),
            failed_checks: row.failed_checks().cloned().collect(),
            events: Transcript::read(&path).ok()?,
        })
    }
}
