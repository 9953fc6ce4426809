//! The tasks of a project, and what a run is asked to do with them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::config::Config;
use crate::eval::{Grader, Task, TaskPrint, read_tasks};
use crate::files;
use crate::words::did_you_mean;

/// The limits of a run.
#[derive(Clone)]
pub struct Options {
    /// How many conversations run at once.
    pub jobs: Option<usize>,
    /// The time that one conversation may take.
    pub timeout: Duration,
    pub max_tokens: Option<u64>,
    /// The command line, for `run.json`.
    pub arguments: Vec<String>,
}

/// Each task, as an index, with the repeats that it should have on every side.
pub struct Wanted {
    pub repeats: Vec<(usize, u64)>,
    pub is_rerun: bool,
}

/// The tasks, validated, with their grader.
pub struct Suite<'a> {
    pub config: &'a Config,
    pub tasks: Vec<Task>,
    /// The fingerprint of each task, in the same order.
    pub(super) fingerprints: Vec<TaskPrint>,
    pub(super) grader: Grader,
    pub(super) grader_files: Vec<PathBuf>,
    /// The sum over every call of `run`, as --max-tokens is for the whole command.
    pub(super) tokens_used: AtomicU64,
    /// The doubts about names that the user has been told of.
    pub(super) noted_doubts: Mutex<BTreeSet<String>>,
}

impl<'a> Suite<'a> {
    pub fn load(config: &'a Config, timeout: Duration) -> Result<Self> {
        let path = config.tasks.as_ref().context(
            "no tasks file is set. Add tasks = \"...\" to onefold.toml; `onefold init` writes one",
        )?;
        let tasks = read_tasks(path)?;
        Task::validate(&tasks, path)?;
        let scripts = grader_scripts(config, &tasks);
        let fingerprints = tasks.iter().map(|task| fingerprint(task, &scripts));
        Ok(Suite {
            config,
            fingerprints: fingerprints.collect(),
            grader: Grader::new(config, &tasks, timeout),
            grader_files: scripts.keys().map(|word| config.root.join(word)).collect(),
            tasks,
            tokens_used: 0.into(),
            noted_doubts: Mutex::default(),
        })
    }

    /// Asks for `reps` repeats of the tasks in `only`, or of every task if it is empty.
    pub fn wanted(&self, only: &[String], reps: u64) -> Result<Wanted> {
        let ids: Vec<_> = self.tasks.iter().map(|task| task.id.as_str()).collect();
        if let Some(unknown) = only.iter().find(|id| !ids.contains(&id.as_str())) {
            let hint = did_you_mean(unknown, &ids);
            bail!("--only names `{unknown}`, which is no task. {hint}");
        }
        let mut repeats = Vec::new();
        for (index, task) in self.tasks.iter().enumerate() {
            if only.is_empty() || only.contains(&task.id) {
                repeats.push((index, reps));
            }
        }
        Ok(Wanted {
            repeats,
            is_rerun: false,
        })
    }

    pub(super) fn has_graders(&self) -> bool {
        self.tasks.iter().any(|task| !task.checks.grader.is_empty())
    }

    /// The tools that onefold.toml lists as writes.
    pub(super) fn writes(&self) -> BTreeSet<String> {
        self.config.writes.iter().flatten().cloned().collect()
    }

    /// The index of each task, by its id.
    pub(super) fn indices(&self) -> foldhash::HashMap<&str, usize> {
        let ids = self.tasks.iter().map(|task| task.id.as_str());
        ids.zip(0..).collect()
    }
}

/// The words of graders' commands that name a file of the project, each with that file's fingerprint.
fn grader_scripts(config: &Config, tasks: &[Task]) -> BTreeMap<String, String> {
    let words: BTreeSet<_> = tasks.iter().flat_map(|task| &task.checks.grader).collect();
    let mut scripts = BTreeMap::new();
    for word in words {
        let mut variants = config.variants.values();
        let is_the_apps = variants.any(|variant| variant.command.contains(word));
        if is_the_apps || word.starts_with('/') {
            continue;
        }
        if let Ok(content) = std::fs::read(config.root.join(word)) {
            scripts.insert(word.clone(), files::fingerprint(content));
        }
    }
    scripts
}

/// An edit to a grader's script is a change of the checks.
fn fingerprint(task: &Task, scripts: &BTreeMap<String, String>) -> TaskPrint {
    let mut print = task.fingerprint();
    for word in &task.checks.grader {
        if let Some(script) = scripts.get(word) {
            print.checks = files::fingerprint(print.checks + script);
        }
    }
    print
}
