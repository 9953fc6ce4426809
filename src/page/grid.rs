//! The coverage grid: the busiest chains against the tasks that take them.

use std::collections::BTreeSet;

use serde::Serialize;

use super::gaps::Gap;
use super::labels::labels;
use crate::eval::coverage::{Coverage, Status};
use crate::words;

const MOST_CHAINS: usize = 40;
const MOST_TASKS: usize = 40;

#[derive(Serialize)]
pub struct Grid {
    /// A label for each column.
    tasks: Vec<String>,
    chains: Vec<ChainRow>,
}

#[derive(Serialize)]
struct ChainRow {
    name: String,
    share: f64,
    status: Status,
    gap: Option<Gap>,
    /// For each column, whether that task gives the chain its status.
    marks: Vec<bool>,
}

impl Grid {
    pub fn of(coverage: &Coverage) -> Self {
        let common = coverage.chains.iter().filter(|chain| !chain.rare);
        let (mut chains, covered): (Vec<_>, Vec<_>) = common.partition(|chain| chain.is_gap());
        chains.truncate(MOST_CHAINS - covered.len().min(MOST_CHAINS / 2));
        chains.extend(covered);
        chains.truncate(MOST_CHAINS);

        // Each chain's first task, then its second, so that no covered chain shows an empty row.
        let ranked = (0..MOST_TASKS)
            .flat_map(|rank| chains.iter().filter_map(move |chain| chain.tasks.get(rank)));
        let mut tasks = BTreeSet::new();
        for task in ranked {
            if tasks.len() < MOST_TASKS {
                tasks.insert(task);
            }
        }
        let rows = chains.iter().map(|chain| ChainRow {
            name: words::chain(&chain.stages),
            share: chain.share,
            status: chain.status,
            gap: Gap::of(chain),
            marks: Vec::from_iter(tasks.iter().map(|task| chain.tasks.contains(task))),
        });
        Grid {
            chains: rows.collect(),
            tasks: labels(tasks.iter().map(|task| task.as_str())),
        }
    }
}
