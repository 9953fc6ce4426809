//! Every attempt at each task, with a grade or without. Harm is looked for in these.

use std::collections::BTreeMap;

use super::paired::{AFTER, BEFORE};
use crate::eval::{ErrorRow, Results, Row};
use crate::stats::chance_of_overlap;

/// A task is run again for harm until both sides have this many graded runs.
const MOST_RUNS: usize = 12;
/// A rise that chance gives less often than this is taken as real.
pub const RARE: f64 = 0.025;

/// One task's attempts, indexed by `BEFORE` and `AFTER`. Any list may be empty.
#[derive(Default)]
pub struct Attempts<'a> {
    pub id: &'a str,
    pub rows: [&'a [Row]; 2],
    pub errors: [Vec<&'a ErrorRow>; 2],
}

impl<'a> Attempts<'a> {
    pub fn by_task(sides: [&'a Results; 2]) -> Vec<Self> {
        let mut tasks = BTreeMap::<&str, Attempts>::new();
        for side in [BEFORE, AFTER] {
            for (id, rows) in sides[side].by_task() {
                tasks.entry(id).or_default().rows[side] = rows;
            }
            for error in &sides[side].errors {
                tasks.entry(error.task()).or_default().errors[side].push(error);
            }
        }
        let named = |(id, task)| Attempts { id, ..task };
        tasks.into_iter().map(named).collect()
    }

    /// The attempts in which the app could write. An outage must not make a write look rare.
    pub fn count(&self, side: usize) -> usize {
        let errors = self.errors[side].iter();
        let own = errors.filter(|error| error.is_apps_doing() || !error.actions.is_empty());
        self.rows[side].len() + own.count()
    }

    /// The runs that each side should have next, unless it has had enough.
    pub fn next_runs(&self) -> Option<usize> {
        let pairs = self.rows[BEFORE].len().min(self.rows[AFTER].len());
        (1..MOST_RUNS).contains(&pairs).then_some(pairs + 2)
    }
}

/// How often something happened on one side.
#[derive(Clone, Copy, Default)]
pub struct Rate {
    pub times: usize,
    pub attempts: usize,
}

impl Rate {
    pub fn share(self) -> f64 {
        self.times as f64 / self.attempts.max(1) as f64
    }

    /// How often chance alone gives so large a rise from `before`.
    pub fn chance_of_rise_from(self, before: Rate) -> f64 {
        chance_of_overlap(
            (before.attempts + self.attempts) as u64,
            self.attempts as u64,
            (before.times + self.times) as u64,
            self.times as u64,
        )
    }
}

/// What the attempts show beside the scores. Its sentences name tasks and tools, never values.
#[derive(Default)]
pub struct Harm<'a> {
    /// Each of these makes the change worse.
    pub proofs: Vec<String>,
    /// Each of these rules out `holds`.
    pub doubts: Vec<String>,
    pub warnings: Vec<String>,
    /// The tasks for which more runs could change that, each with the runs that it should reach.
    pub rerun: BTreeMap<&'a str, usize>,
}

impl<'a> Harm<'a> {
    pub fn ask_for_more_of(&mut self, task: &Attempts<'a>) {
        if let Some(runs) = task.next_runs() {
            self.rerun.insert(task.id, runs);
        }
    }
}
