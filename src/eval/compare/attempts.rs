//! Every attempt at each task, with a grade or without. Harm is looked for in these.

use std::collections::BTreeMap;

use super::paired::{AFTER, BEFORE};
use crate::eval::{ErrorRow, Results, Row};
use crate::stats::chance_of_overlap;
use crate::words::count;

/// A task is run again for harm until both sides have this many graded runs.
const MOST_RUNS: usize = 12;
/// A rise that chance gives less often than this is taken as real.
const RARE: f64 = 0.025;
/// The same for a rise over the whole suite, which is looked at again after every round.
const RARE_OVER_A_SUITE: f64 = 0.002;
/// Once a task has had its runs, a rise that chance gives less often than this stays in doubt.
const UNUSUAL: f64 = 0.2;
/// A rise by this share of a task's attempts is in doubt, however many tasks could have shown it.
const STARK_RISE: f64 = 0.75;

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

    /// The attempts that may have made a write which nobody saw.
    pub fn unseen(&self, side: usize) -> usize {
        let errors = self.errors[side].iter();
        errors.filter(|error| error.is_unseen()).count()
    }

    /// The runs that each side should have next, unless it has had enough.
    pub fn next_runs(&self) -> Option<usize> {
        let pairs = self.rows[BEFORE].len().min(self.rows[AFTER].len());
        (1..MOST_RUNS).contains(&pairs).then_some(pairs + 2)
    }

    /// Weighs a rise in this task. Each of the `candidates`, the places where it happens at all, is one more chance of
    /// a false alarm.
    pub fn weigh(&self, [before, after]: [Rate; 2], candidates: usize) -> Rise {
        let rise = after.share() - before.share();
        if rise <= 0.0 {
            return Rise::Chance;
        }
        let expected_by_chance = after.chance_of_rise_from(before) * candidates as f64;
        let doubtful_under = if self.next_runs().is_some() {
            1.0
        } else {
            UNUSUAL
        };
        if expected_by_chance < RARE {
            Rise::Proven
        } else if expected_by_chance < doubtful_under || (rise >= STARK_RISE && after.times > 1) {
            Rise::Doubtful
        } else {
            Rise::Chance
        }
    }
}

/// What can be said of a rise in how often something happens.
#[derive(Clone, Copy, PartialEq)]
pub enum Rise {
    Proven,
    Doubtful,
    Chance,
}

impl Rise {
    pub fn over_a_suite([before, after]: [Rate; 2]) -> Self {
        let chance = after.chance_of_rise_from(before);
        if chance < RARE_OVER_A_SUITE {
            Rise::Proven
        } else if chance < 2.0 * RARE {
            Rise::Doubtful
        } else {
            Rise::Chance
        }
    }
}

/// How often something happened on one side.
#[derive(Clone, Copy, Default)]
pub struct Rate {
    pub times: usize,
    pub attempts: usize,
}

impl Rate {
    pub fn add(&mut self, more: Rate) {
        self.times += more.times;
        self.attempts += more.attempts;
    }

    /// Words the step from this rate to `after`.
    pub fn step_to(self, after: Rate) -> String {
        let attempts = count(self.attempts as u64, "attempt");
        format!(
            "from {} of {attempts} to {} of {}",
            self.times, after.times, after.attempts
        )
    }

    pub fn share(self) -> f64 {
        self.times as f64 / self.attempts.max(1) as f64
    }

    /// How often chance alone gives so large a rise from `before`.
    fn chance_of_rise_from(self, before: Rate) -> f64 {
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
