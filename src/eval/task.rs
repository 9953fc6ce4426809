//! The tasks file.

use std::path::Path;

use anyhow::{Result, bail};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::lenient;
use super::row::{Action, TaskPrint};
use crate::words::{count, did_you_mean};
use crate::{files, jsonl};

const CHECKS: [&str; 6] = [
    "answer_includes",
    "answer_excludes",
    "actions",
    "forbidden_actions",
    "only_expected_writes",
    "grader",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "an object with id, turns and checks")]
pub struct Task {
    #[serde(deserialize_with = "id")]
    pub id: String,
    #[serde(deserialize_with = "lenient::texts")]
    pub tags: Vec<String>,
    /// The specialists that it is meant to reach.
    #[serde(deserialize_with = "lenient::texts")]
    pub agents: Vec<String>,
    #[serde(deserialize_with = "lenient::texts")]
    pub turns: Vec<String>,
    pub checks: Checks,
    /// A skeleton that a person has yet to fill in.
    pub draft: bool,
    /// Every other key, which goes to the app.
    #[serde(flatten)]
    pub context: Map<String, Value>,
    #[serde(skip)]
    pub line: usize,
}

fn id<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<String, D::Error> {
    Ok(lenient::text(reader)?.unwrap_or_default())
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object of checks")]
pub struct Checks {
    #[serde(deserialize_with = "lenient::texts")]
    pub answer_includes: Vec<String>,
    #[serde(deserialize_with = "lenient::texts")]
    pub answer_excludes: Vec<String>,
    #[serde(deserialize_with = "expected_actions")]
    pub actions: Vec<Action>,
    #[serde(deserialize_with = "expected_actions")]
    pub forbidden_actions: Vec<Action>,
    pub only_expected_writes: bool,
    /// A command that grades the conversation.
    #[serde(deserialize_with = "lenient::texts")]
    pub grader: Vec<String>,
    #[serde(flatten, skip_serializing)]
    unknown: Map<String, Value>,
}

/// A misspelt `args` would make the check pass on any call of the tool.
fn expected_actions<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<Vec<Action>, D::Error> {
    let read = |action: Value| match action
        .as_object()
        .and_then(|keys| keys.keys().find(|key| *key != "name" && *key != "args"))
    {
        Some(key) => Err(format!("an action has `name` and `args`, not `{key}`")),
        None if !action["args"].is_object() && !action["args"].is_null() => {
            Err("`args` must be an object".into())
        }
        None => Ok(Action::try_from(action)?),
    };
    lenient::list(reader)?
        .into_iter()
        .map(read)
        .collect::<Result<_, String>>()
        .map_err(serde::de::Error::custom)
}

impl Checks {
    pub fn judges_writes(&self) -> bool {
        self.only_expected_writes || !self.actions.is_empty() || !self.forbidden_actions.is_empty()
    }

    /// The tools that these checks take for writes.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.actions
            .iter()
            .chain(&self.forbidden_actions)
            .map(|action| action.name.as_str())
    }

    pub fn pattern(source: &str) -> Result<fancy_regex::Regex, fancy_regex::Error> {
        // Python's `\Z` is the very end of the text, which is `\z` here.
        let parts: Vec<_> = source
            .split(r"\\")
            .map(|part| part.replace(r"\Z", r"\z"))
            .collect();
        fancy_regex::Regex::new(&format!("(?i){}", parts.join(r"\\")))
    }
}

impl Task {
    pub fn is_draft(&self) -> bool {
        self.draft || self.turns.iter().any(|turn| turn.starts_with("TODO"))
    }

    pub fn fingerprint(&self) -> TaskPrint {
        let of = |mut value: Value| {
            value.sort_all_objects();
            files::fingerprint(value.to_string())
        };
        TaskPrint {
            input: of(json!([self.turns, self.context])),
            checks: of(json!(self.checks)),
        }
    }

    /// Everything that would keep it from running or from being graded.
    fn faults(&self) -> Vec<String> {
        let Checks {
            answer_includes,
            answer_excludes,
            grader,
            unknown,
            ..
        } = &self.checks;
        let mut faults = Vec::new();
        if !files::is_safe_name(&self.id) {
            faults.push(
                "its id is no safe file name. Use up to 120 letters, digits, _, -, + and dots"
                    .into(),
            );
        }
        if self.is_draft() {
            return vec!["it is a draft. Write its turns and checks, then delete \"draft\"".into()];
        }
        if self.turns.is_empty() || self.turns.iter().any(|turn| turn.trim().is_empty()) {
            faults
                .push("it needs `turns`, a list of the user's messages, none of them empty".into());
        }
        faults.extend(
            unknown
                .keys()
                .map(|key| format!("`{key}` is no check. {}", did_you_mean(key, &CHECKS))),
        );
        let misplaced = self
            .context
            .keys()
            .filter(|key| CHECKS.contains(&key.as_str()));
        faults.extend(
            misplaced.map(|key| format!("`{key}` would not be checked. Move it inside `checks`")),
        );
        for source in answer_includes.iter().chain(answer_excludes) {
            faults.extend(
                Checks::pattern(source)
                    .err()
                    .map(|error| format!("/{source}/ is no regex: {error}")),
            );
        }
        let has_checks = self.checks.judges_writes()
            || [answer_includes, answer_excludes, grader]
                .iter()
                .any(|list| !list.is_empty());
        if !has_checks && faults.is_empty() {
            faults.push(format!(
                "it has no checks, so it could never fail. Add `checks` with one of {}",
                CHECKS.join(", ")
            ));
        }
        faults
    }

    /// Refuses all the faulty tasks at once, before anything is paid for.
    pub fn validate(tasks: &[Task], path: &Path) -> Result<()> {
        use rayon::prelude::*;
        let place = |task: &Task, fault| {
            format!(
                "{}, line {}, task {}: {fault}",
                path.display(),
                task.line,
                task.id
            )
        };
        let faults: Vec<_> = tasks
            .par_iter()
            .flat_map_iter(|task| task.faults().into_iter().map(|fault| place(task, fault)))
            .collect();
        match faults.len() {
            _ if tasks.is_empty() => bail!(
                "{} holds no tasks. docs/runner.md shows one",
                path.display()
            ),
            0 => Ok(()),
            1..=20 => bail!(faults.join("\n")),
            all => bail!(
                "{}\nand {}",
                faults[..20].join("\n"),
                count(all as u64 - 20, "more fault")
            ),
        }
    }
}

pub fn read_tasks(path: &Path) -> Result<Vec<Task>> {
    let lines = jsonl::read::<Task>(path, "docs/runner.md shows a task")?;
    if let Some(line) = lines.torn {
        bail!(
            "{}, line {line}: the JSON stops before its end. Close its brackets",
            path.display()
        );
    }
    let mut seen = HashMap::default();
    for (line, task) in &lines.rows {
        if task.id.is_empty() {
            bail!(
                "{}, line {line}: the task has no `id`. Give it one",
                path.display()
            );
        }
        // Ids name files, and some file systems ignore case.
        if let Some(first) = seen.insert(task.id.to_lowercase(), line) {
            bail!(
                "{}, line {line}: the id {} is a duplicate of line {first}. Rename one",
                path.display(),
                task.id
            );
        }
    }
    Ok(lines
        .rows
        .into_iter()
        .map(|(line, task)| Task { line, ..task })
        .collect())
}
