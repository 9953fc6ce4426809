//! The baseline's numbers: its score, and how far its repeats agree.

use anyhow::Result;
use serde::Serialize;

use super::grid;
use super::trial::{compare_options, stamp};
use crate::config::Config;
use crate::eval::Results;
use crate::eval::compare::{Side, compare};
use crate::eval::coverage::Coverage;

#[derive(Clone, Serialize)]
pub struct Evals {
    pub stamp: String,
    pub baseline: Side,
    pub tasks: usize,
    /// The fewest repeats that a task has.
    pub repeats: usize,
    /// Tasks whose repeats disagree.
    pub flaky: Vec<String>,
    pub never_pass: Vec<String>,
    pub stand_in: bool,
    /// The coverage when the baseline was agreed, for where its results are not at hand.
    pub coverage: Option<Coverage>,
}

impl Evals {
    /// Sums up a baseline that has scored runs.
    pub fn of(baseline: &Results, config: &Config) -> Result<Self> {
        // Reruns come later and only for some tasks, so they would move these numbers.
        let has_planned = baseline.rows.iter().any(|row| !row.rerun);
        let planned = baseline.only(|row| !row.rerun || !has_planned);
        let mark = planned.pass_mark(config.pass_at);
        let mut flaky = Vec::new();
        let mut never_pass = Vec::new();
        for (task, rows) in planned.by_task() {
            let passes = rows
                .iter()
                .filter(|row| grid::passes(row, mark, config))
                .count();
            if passes == 0 {
                never_pass.push(task.to_owned());
            } else if passes < rows.len() {
                flaky.push(task.to_owned());
            }
        }
        let with_itself = compare(&planned, &planned, &compare_options(config))?;
        Ok(Evals {
            stamp: stamp(&planned),
            baseline: with_itself.before,
            tasks: with_itself.tasks,
            repeats: with_itself.k,
            flaky,
            never_pass,
            stand_in: baseline.is_stand_in(),
            coverage: None,
        })
    }
}
