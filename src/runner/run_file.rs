//! `run.json`: what a variant's results were made with. It holds no value of the environment.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::code::{Code, Head, is_source};
use super::identity::Identity;
use crate::git::Difference;
use crate::{files, time};

const FILE: &str = "run.json";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunFile {
    version: u32,
    /// What the variant was when it was scored. Another runner's results do not say.
    pub scored_on: Option<Identity>,
    /// The config's `writes`, as the rows were graded.
    pub writes: BTreeSet<String>,
    /// Files that changed while the app ran. They are its state, not its code.
    pub written_by_app: BTreeSet<String>,
    /// Code and prompts that changed while the app ran.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub edited_while_running: BTreeSet<String>,
    runs: Vec<Value>,
    /// Keys that other tools added.
    #[serde(flatten)]
    other: Map<String, Value>,
}

/// What is known of a run when it starts.
pub struct RunStart<'a> {
    pub identity: Identity,
    pub head: Option<Head>,
    pub arguments: &'a [String],
    /// The fingerprint of each task that it will run, by id.
    pub tasks: Map<String, Value>,
}

/// What is known of a run when it ends.
pub struct RunEnd {
    pub rows: usize,
    pub errors: usize,
    pub is_stopped: bool,
}

impl RunFile {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(RunFile::default());
        }
        let shown = path.display();
        let file: RunFile =
            serde_json::from_slice(&files::read_bytes(&path)?).with_context(|| {
                format!("{shown} cannot be read. Restore it, or start over with --fresh")
            })?;
        if file.version > VERSION {
            bail!("{shown} was written by a newer onefold. Upgrade this one");
        }
        Ok(file)
    }

    pub fn write(&mut self, folder: &Path) -> Result<()> {
        self.version = VERSION;
        let text = serde_json::to_string_pretty(self)? + "\n";
        files::write(&folder.join(FILE), text)
    }

    /// The code that the rows were scored on.
    pub fn code(&self) -> Option<&Code> {
        self.scored_on.as_ref()?.code.as_ref()
    }

    /// Forgets what the variant was, as no row ties it to that yet.
    pub fn start_over(&mut self) {
        self.scored_on = None;
        self.written_by_app.clear();
        self.edited_while_running.clear();
    }

    pub fn start_run(&mut self, start: RunStart) {
        self.runs.push(json!({
            "started_at": time::now(),
            "ended_at": null,
            "arguments": start.arguments,
            "git_commit": start.head.as_ref().map(|head| &head.commit),
            "uncommitted": start.head.as_ref().map(|head| &head.uncommitted),
            "fingerprint": start.identity.fingerprint(),
            "tasks": start.tasks,
        }));
        self.scored_on = Some(start.identity);
    }

    /// Sorts the files that changed during a run into edits and the app's own state.
    pub fn add_changes_during_run(&mut self, changes: Vec<Difference>) {
        let is_outside_git = matches!(self.code(), Some(Code::Files(_)));
        for Difference { path, is_new } in changes {
            if is_source(&path) {
                if !is_new {
                    self.edited_while_running.insert(path);
                }
            } else if is_new || is_outside_git {
                self.written_by_app.insert(path);
            }
        }
    }

    pub fn end_run(&mut self, end: RunEnd) {
        if let Some(run) = self.runs.last_mut() {
            run["ended_at"] = json!(time::now());
            run["stopped"] = json!(end.is_stopped);
            run["rows_written"] = json!(end.rows);
            run["errors"] = json!(end.errors);
        }
    }
}
