//! The words for checks and arguments that a committed file may hold.
//!
//! What a run calls a check or an argument may be a customer's text. It is only looked up here, and what is
//! written is a word of onefold's own, of the tasks or of a declared system.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::agent::system::System;
use crate::config::Config;
use crate::eval::Task;
use crate::eval::compare::{Comparison, TaskChange, WriteChange};

const KINDS_OF_CHECK: [&str; 5] = [
    "answer includes",
    "answer leaves out",
    "replied to every turn",
    "made no other writes",
    "grader",
];
/// What stands before a tool in the name of a check. Stored results may have the last two.
const DEMANDS: [&str; 4] = ["must call", "must not call", "did", "did not"];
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
        let mut kinds = Vec::from(KINDS_OF_CHECK.map(String::from));
        if let Some(task) = self.tasks.get(&*change.task) {
            for tool in task.checks.tools() {
                kinds.extend(DEMANDS.map(|demand| format!("{demand} {tool}")));
            }
        }
        let mut failed = BTreeSet::new();
        for check in &change.failed_checks {
            let kind = kinds.iter().find(|kind| opens_with(check, kind));
            failed.insert(kind.map_or(OTHER_CHECK, String::as_str));
        }
        failed.into_iter().map(String::from).collect()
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
