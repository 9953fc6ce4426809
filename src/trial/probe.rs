//! The few conversations that show whether a change was made, before the rest is paid for.

use std::collections::BTreeSet;

use crate::eval::{Results, Task};
use crate::plan::Removal;
use crate::runner::Wanted;

const TASKS_FOR_EACH_AGENT: usize = 2;

/// One repeat of tasks that reach the agents to remove. Where nothing says yet which do, that is every task.
pub fn probe(removal: &Removal, tasks: &[Task], before: &Results) -> Wanted {
    let scored = before.by_task();
    let reached_by = |task: &Task| match scored.get(&*task.id) {
        Some(rows) => removal.working_in(rows),
        None => removal.present(task.agents.iter().chain(&task.tags).map(String::as_str)),
    };
    let reached: Vec<_> = tasks.iter().map(reached_by).collect();
    let mut chosen = BTreeSet::new();
    for agent in removal.agents() {
        let reaching = (0..tasks.len()).filter(|task| reached[*task].contains(agent));
        chosen.extend(reaching.take(TASKS_FOR_EACH_AGENT));
    }
    if chosen.is_empty() && scored.is_empty() && !removal.agents().is_empty() {
        chosen.extend(0..tasks.len());
    }
    Wanted {
        repeats: chosen.into_iter().map(|task| (task, 1)).collect(),
        is_rerun: false,
    }
}
