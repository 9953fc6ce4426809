//! `run.json`: what a variant's results were made with. It holds no value of the environment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::code::Code;
use crate::config::Variant;
use crate::files;

const FILE: &str = "run.json";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    version: u32,
    /// `None` for another runner's results.
    pub scored_on: Option<Identity>,
    /// The config's `writes`, as the rows were graded.
    pub writes: BTreeSet<String>,
    /// Files that changed while the app ran. They are its state, not its code.
    pub written_by_app: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub edited_while_running: BTreeSet<String>,
    pub runs: Vec<Value>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// A fingerprint of each setting that can change an answer.
    pub settings: BTreeMap<String, String>,
    /// `None` for a declared system that runs no program.
    pub code: Option<Code>,
    /// A fingerprint of each file of a declared system.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub system: BTreeMap<String, String>,
}

pub fn settings_of(variant: &Variant) -> BTreeMap<String, String> {
    let commands = [
        ("command", &variant.command),
        ("serve", &variant.serve),
        ("setup", &variant.setup),
        ("teardown", &variant.teardown),
        ("hide_skills", &variant.hide_skills),
    ];
    let commands = commands
        .into_iter()
        .filter(|(_, words)| !words.is_empty())
        .map(|(name, words)| (name.to_owned(), json!(words)));
    let env = variant
        .env
        .iter()
        .map(|(name, value)| (format!("env.{name}"), json!(value)));
    commands
        .chain(env)
        .map(|(name, value)| (name, files::fingerprint(value.to_string())))
        .collect()
}

impl Identity {
    pub fn fingerprint(&self) -> String {
        let code = match &self.code {
            Some(Code::Tree { tree: id, .. } | Code::Commit { commit: id, .. }) => json!(id),
            other => json!(other),
        };
        files::fingerprint(json!([self.settings, code, self.system]).to_string())
    }
}

impl Record {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(Record::default());
        }
        let record: Record =
            serde_json::from_slice(&files::read_bytes(&path)?).with_context(|| {
                format!(
                    "{} cannot be read. Restore it, or start over with --fresh",
                    path.display()
                )
            })?;
        if record.version > VERSION {
            bail!(
                "{} was written by a newer onefold. Upgrade this one",
                path.display()
            );
        }
        Ok(record)
    }

    /// With no row yet, nothing ties the variant to what it was.
    pub fn start_over(&mut self) {
        (
            self.scored_on,
            self.written_by_app,
            self.edited_while_running,
        ) = Default::default();
    }

    pub fn write(&mut self, folder: &Path) -> Result<()> {
        self.version = VERSION;
        files::write(
            &folder.join(FILE),
            serde_json::to_string_pretty(self)? + "\n",
        )
    }
}
