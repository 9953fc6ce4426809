//! `run.json`: what a variant's results were made with. It holds no value of the environment.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::code::{Code, Head};
use super::identity::Identity;
use super::runs_folder;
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
    /// Code and prompts that changed while version 0.1.0 ran the app, and went on adding rows.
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

    /// Those of all the results in `runs`, as far as they can be read.
    pub fn all_in(runs: &Path) -> impl Iterator<Item = Self> {
        let folders = runs_folder::results_folders(runs).into_iter();
        folders.filter_map(|folder| RunFile::read(&folder).ok())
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

    /// Whether the last run was killed before it could close this file.
    pub fn was_cut_short(&self) -> bool {
        self.runs
            .last()
            .is_some_and(|run| run["ended_at"].is_null())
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
