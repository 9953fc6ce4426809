//! The tasks file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::lenient;
use super::row::{Action, TaskPrint};
use super::typography::{plain, plain_pattern};
use crate::words::{count, did_you_mean};
use crate::{files, jsonl};

/// A compiled regex takes some kilobytes, and a suite may have very many.
const MOST_KEPT_PATTERNS: usize = 500;

const CHECKS: [&str; 6] = [
    "answer_includes",
    "answer_excludes",
    "actions",
    "forbidden_actions",
    "only_expected_writes",
    "grader",
];

const MOST_FAULTS_SHOWN: usize = 20;

/// One line of the tasks file: what the user says, and what must come of it.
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

/// What a conversation is graded on.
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

fn expected_actions<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<Vec<Action>, D::Error> {
    let actions = lenient::list(reader)?.into_iter().map(expected_action);
    actions
        .collect::<Result<_, String>>()
        .map_err(serde::de::Error::custom)
}

/// Reads an action strictly, as a misspelt `args` would make the check pass on any call of the tool.
fn expected_action(action: Value) -> Result<Action, String> {
    let mut keys = action.as_object().into_iter().flat_map(Map::keys);
    if let Some(key) = keys.find(|key| *key != "name" && *key != "args") {
        return Err(format!("an action has `name` and `args`, not `{key}`"));
    }
    if !action["args"].is_object() && !action["args"].is_null() {
        return Err("`args` must be an object".into());
    }
    Ok(Action::try_from(action)?)
}

impl Checks {
    pub fn is_empty(&self) -> bool {
        !self.judges_writes()
            && self.answer_includes.is_empty()
            && self.answer_excludes.is_empty()
            && self.grader.is_empty()
    }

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

    /// Whether the regex of a check finds something in a reply.
    pub fn finds(source: &str, reply: &str) -> bool {
        Self::pattern(source).is_ok_and(|regex| regex.is_match(&plain(reply)).unwrap_or(false))
    }

    /// The regex of a check on answers, for text whose typography has been made plain.
    pub fn pattern(source: &str) -> Result<fancy_regex::Regex, fancy_regex::Error> {
        // Every run of a task and every reading of the tasks asks for the same ones.
        static COMPILED: Mutex<BTreeMap<String, fancy_regex::Regex>> = Mutex::new(BTreeMap::new());
        let compiled = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(regex) = compiled().get(source) {
            return Ok(regex.clone());
        }
        let regex = Self::compile(source)?;
        let mut compiled = compiled();
        if compiled.len() < MOST_KEPT_PATTERNS {
            compiled.insert(source.into(), regex.clone());
        }
        Ok(regex)
    }

    fn compile(source: &str) -> Result<fancy_regex::Regex, fancy_regex::Error> {
        // Python's `\Z` is the very end of the text, which is `\z` here.
        let parts: Vec<_> = source
            .split(r"\\")
            .map(|part| part.replace(r"\Z", r"\z"))
            .collect();
        let source = format!("(?i){}", parts.join(r"\\"));
        // What has no plain form stays as it is, and an error points into what the user wrote.
        fancy_regex::Regex::new(&plain_pattern(&source))
            .or_else(|_| fancy_regex::Regex::new(&source))
    }
}

impl Task {
    /// Whether a key means something to onefold, and so cannot be part of a task's context.
    pub fn is_own_key(key: &str) -> bool {
        ["id", "tags", "agents", "turns", "checks", "draft"].contains(&key) || CHECKS.contains(&key)
    }

    pub fn is_draft(&self) -> bool {
        self.draft || self.turns.iter().any(|turn| turn.starts_with("TODO"))
    }

    /// Its line in a tasks file, without the keys that say nothing.
    pub fn to_json(&self) -> Value {
        let without_empty = |mut object: Value| {
            if let Some(fields) = object.as_object_mut() {
                fields.retain(|_, value| *value != json!([]) && *value != false);
            }
            object
        };
        let mut line = without_empty(json!({
            "id": self.id,
            "draft": self.draft,
            "tags": self.tags,
            "agents": self.agents,
            "turns": self.turns,
            "checks": without_empty(json!(self.checks)),
        }));
        for (key, value) in &self.context {
            line[key] = value.clone();
        }
        line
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
        if self.is_draft() {
            let fault = "it is a draft. Write its turns and checks, then delete \"draft\". \
                         `onefold tasks` makes ready tasks from your traces";
            return vec![fault.into()];
        }
        let checks = &self.checks;
        let mut faults = Vec::new();
        if !files::is_safe_name(&self.id.replace(' ', "_")) {
            let fault = "its id is no safe file name. Use up to 120 letters, digits, spaces, _, -, + and dots";
            faults.push(fault.into());
        }
        if self.turns.is_empty() || self.turns.iter().any(|turn| turn.trim().is_empty()) {
            let fault = "it needs `turns`, a list of the user's messages, none of them empty";
            faults.push(fault.into());
        }
        for key in checks.unknown.keys() {
            faults.push(format!(
                "`{key}` is no check. {}",
                did_you_mean(key, &CHECKS)
            ));
        }
        for key in self.context.keys() {
            if CHECKS.contains(&key.as_str()) {
                faults.push(format!(
                    "`{key}` would not be checked. Move it inside `checks`"
                ));
            }
        }
        for source in checks.answer_includes.iter().chain(&checks.answer_excludes) {
            if let Err(error) = Checks::pattern(source) {
                faults.push(format!("/{source}/ is no regex: {error}"));
            }
        }
        if checks.is_empty() && faults.is_empty() {
            faults.push(format!(
                "it has no checks, so it could never fail. Add `checks` with one of {}",
                CHECKS.join(", ")
            ));
        }
        faults
    }

    /// Refuses all the faulty tasks at once, before anything is paid for.
    pub fn validate(tasks: &[Task], path: &Path) -> Result<()> {
        let path = path.display();
        if tasks.is_empty() {
            bail!("{path} holds no tasks. docs/runner.md shows one");
        }
        let located =
            |task: &Task, fault| format!("{path}, line {}, task {}: {fault}", task.line, task.id);
        let mut faults: Vec<_> = tasks
            .par_iter()
            .flat_map_iter(|task| task.faults().into_iter().map(|fault| located(task, fault)))
            .collect();
        if faults.is_empty() {
            return Ok(());
        }
        if faults.len() > MOST_FAULTS_SHOWN {
            let more = faults.split_off(MOST_FAULTS_SHOWN).len();
            faults.push(format!("and {}", count(more as u64, "more fault")));
        }
        bail!(faults.join("\n"))
    }
}

pub fn read_tasks(path: &Path) -> Result<Vec<Task>> {
    let lines = jsonl::read::<Task>(path, "docs/runner.md shows a task")?;
    let path = path.display();
    if let Some(line) = lines.torn {
        bail!("{path}, line {line}: the JSON stops before its end. Close its brackets");
    }
    let mut first_lines = HashMap::default();
    let mut tasks = Vec::new();
    for (line, task) in lines.rows {
        let id = &task.id;
        if id.is_empty() {
            bail!("{path}, line {line}: the task has no `id`. Give it one");
        }
        // Ids name files, and some file systems ignore case.
        if let Some(first) = first_lines.insert(id.to_lowercase(), line) {
            bail!("{path}, line {line}: the id {id} is a duplicate of line {first}. Rename one");
        }
        tasks.push(Task { line, ..task });
    }
    Ok(tasks)
}
