//! The conversations that a run has to hold, and their order.

use foldhash::HashSet;

use super::side::Side;
use super::suite::{Suite, Wanted};

/// One repeat of one task on one side. `side` and `task` are indices.
#[derive(Clone, Copy)]
pub struct Job {
    pub side: usize,
    pub task: usize,
    pub rep: u64,
    pub is_rerun: bool,
    /// An earlier attempt at it ended without a grade.
    pub has_errored: bool,
}

/// What the sides lack, repeat by repeat and interleaved, so that a slow hour or an early stop favours none.
pub fn lacking(suite: &Suite, sides: &[Side], wanted: &Wanted) -> Vec<Job> {
    let mut jobs = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        if side.is_foreign() {
            continue;
        }
        let rows = side.results.rows.iter();
        let done: HashSet<_> = rows.map(|row| (row.task(), row.repeat())).collect();
        let errors = side.results.errors.iter();
        let errored: HashSet<_> = errors
            .map(|error| (error.task(), error.rep.unwrap_or(0)))
            .collect();
        for &(task, reps) in &wanted.repeats {
            let id = suite.tasks[task].id.as_str();
            for rep in (0..reps).filter(|rep| !done.contains(&(id, *rep))) {
                jobs.push(Job {
                    side: index,
                    task,
                    rep,
                    is_rerun: wanted.is_rerun,
                    has_errored: errored.contains(&(id, rep)),
                });
            }
        }
    }
    // What errored comes last, so that it cannot keep the rest from ever running.
    jobs.sort_by_key(|job| {
        let rotated_side = (job.side + job.task + job.rep as usize) % sides.len();
        (job.has_errored, job.rep, job.task, rotated_side)
    });
    jobs
}

/// The task of each job of one side.
pub fn tasks_of(jobs: &[Job], side: usize) -> impl Iterator<Item = usize> {
    let own = jobs.iter().filter(move |job| job.side == side);
    own.map(|job| job.task)
}
