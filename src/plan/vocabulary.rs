//! The words for checks and arguments that a committed file may hold.
//!
//! What a run calls a check or an argument may be a customer's text. It is only looked up here, and what is
//! written is a word of onefold's own, of the tasks or of a declared system.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::agent::system::System;
use crate::config::Config;
use crate::eval::compare::{Comparison, TaskChange, WriteChange};
use crate::eval::{Demand, Task};

const KINDS_OF_CHECK: [&str; 4] = [
    "answer includes",
    "answer leaves out",
    "replied to every turn",
    "grader",
];
const OTHER_CHECK: &str = "a check that is not in the tasks";
const OTHER_ARGUMENTS: &str = "…";

pub struct Vocabulary<'a> {
    tasks: HashMap<&'a str, &'a Task>,
    systems: Vec<System>,
}

impl<'a> Vocabulary<'a> {
    pub fn of(tasks: &'a [Task], variants: [&str; 2], config: &Config) -> Self {
        let declared = |name: &str| {
            let path = config.variants.get(name)?.system.as_ref()?;
            System::load(&config.root.join(path)).ok()
        };
        Vocabulary {
            tasks: tasks.iter().map(|task| (&*task.id, task)).collect(),
            systems: variants.into_iter().filter_map(declared).collect(),
        }
    }

    /// Rewrites a comparison so that it may be committed.
    pub fn confine(&self, comparison: &mut Comparison) {
        for change in &mut comparison.changed {
            change.failed_checks = self.checks_of(change);
        }
        for write in &mut comparison.writes {
            write.arguments = self.arguments_of(write);
            write.write = format!("{}({})", write.tool, write.arguments.join(", "));
        }
        comparison.routes.clear();
        comparison.by_tag.clear();
        comparison.by_agent.clear();
    }

    fn checks_of(&self, change: &TaskChange) -> Vec<String> {
        let task = self.tasks.get(&*change.task);
        let is_in_task =
            |tool: &str| task.is_some_and(|task| task.checks.tools().any(|own| own == tool));
        let mut failed = BTreeSet::new();
        for check in &change.failed_checks {
            let demand = Demand::of(check).filter(|demand| demand.tool().is_none_or(is_in_task));
            let kind = KINDS_OF_CHECK
                .into_iter()
                .find(|kind| opens_with(check, kind));
            failed.insert(match demand {
                Some(demand) => demand.to_string(),
                None => kind.unwrap_or(OTHER_CHECK).to_owned(),
            });
        }
        failed.into_iter().collect()
    }

    fn arguments_of(&self, write: &WriteChange) -> Vec<String> {
        let mut known = BTreeSet::new();
        if let Some(task) = self.tasks.get(&*write.task) {
            let checks = &task.checks;
            for action in checks.actions.iter().chain(&checks.forbidden_actions) {
                if action.name == write.tool {
                    known.extend(action.arguments().map(|(name, _)| name));
                }
            }
        }
        for system in &self.systems {
            known.extend(system.inputs_of(&write.tool));
        }
        known.retain(|name| write.arguments.contains(name));
        let mut names: Vec<String> = known.into_iter().cloned().collect();
        if names.len() < write.arguments.len() {
            names.push(OTHER_ARGUMENTS.into());
        }
        names
    }
}

fn opens_with(check: &str, words: &str) -> bool {
    check
        .strip_prefix(words)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}
