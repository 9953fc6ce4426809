//! The break map: for each specialist, the tasks that would notice each way in which a change goes wrong.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::report::{BreakRow, Cell};
use super::runs::Routes;
use crate::eval::Task;

pub struct Break {
    /// Its name, which is also its tag with a hyphen for the space.
    pub name: &'static str,
    other_tags: &'static [&'static str],
    /// Whether a task would notice it, given whether the task reaches another specialist too.
    shows_in: fn(&Task, bool) -> bool,
}

fn expects_something(task: &Task) -> bool {
    !task.checks.answer_includes.is_empty() || !task.checks.actions.is_empty()
}

fn limits_writes(task: &Task) -> bool {
    task.checks.only_expected_writes || !task.checks.forbidden_actions.is_empty()
}

/// The answer must hold a number that the user did not give, so it cannot be right without a lookup.
fn needs_a_lookup(task: &Task) -> bool {
    let said = task.turns.concat();
    let mut numbers = task
        .checks
        .answer_includes
        .iter()
        .flat_map(|pattern| pattern.split(|c: char| !c.is_ascii_digit()));
    numbers.any(|number| number.len() > 1 && !said.contains(number))
}

pub const BREAKS: [Break; 7] = [
    Break {
        name: "dropped handoff",
        other_tags: &["chain", "cross-domain"],
        shows_in: |task, chained| chained && expects_something(task),
    },
    Break {
        name: "lost rule",
        other_tags: &[],
        shows_in: |task, _| {
            !task.checks.answer_excludes.is_empty() || !task.checks.forbidden_actions.is_empty()
        },
    },
    Break {
        name: "shortcut",
        other_tags: &[],
        shows_in: |task, _| !task.checks.actions.is_empty() || needs_a_lookup(task),
    },
    Break {
        name: "wrong pick",
        other_tags: &[],
        shows_in: |task, _| !task.checks.actions.is_empty() && limits_writes(task),
    },
    Break {
        name: "unwanted write",
        other_tags: &[],
        shows_in: |task, _| limits_writes(task),
    },
    Break {
        name: "lost thread",
        other_tags: &["multi-turn"],
        shows_in: |task, _| task.turns.len() > 1 && expects_something(task),
    },
    // Nothing in a task's checks says that its input is bad.
    Break {
        name: "unhappy path",
        other_tags: &[],
        shows_in: |_, _| false,
    },
];

pub fn map(agents: &BTreeSet<&str>, tasks: &[&Task], routes: &Routes) -> Vec<BreakRow> {
    let by_id: HashMap<&str, &Task> = tasks.iter().map(|task| (&*task.id, *task)).collect();
    let row = |agent: &&str| {
        let reaching = routes.tasks_through(agent);
        let cell = |kind: &Break| {
            let mut cell = Cell {
                kind: kind.name.into(),
                tagged: Vec::new(),
                inferred: Vec::new(),
            };
            let is_its_tag = |tag: &String| {
                tag.replace(['-', '_'], " ") == kind.name || kind.other_tags.contains(&&**tag)
            };
            for (task, chained) in reaching
                .iter()
                .filter_map(|(id, chained)| Some((by_id.get(id)?, *chained)))
            {
                if task.tags.iter().any(is_its_tag) {
                    cell.tagged.push(task.id.clone());
                } else if (kind.shows_in)(task, chained) {
                    cell.inferred.push(task.id.clone());
                }
            }
            cell
        };
        BreakRow {
            agent: agent.to_string(),
            cells: BREAKS.iter().map(cell).collect(),
        }
    };
    agents.iter().map(row).collect()
}
