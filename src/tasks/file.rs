//! Saves new tasks where git ignores them, and lets the project find them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use toml_edit::DocumentMut;

use crate::config::{Config, FILE_NAME};
use crate::eval::{Task, read_tasks};
use crate::{files, jsonl};

#[derive(Serialize)]
pub struct Saved {
    pub file: PathBuf,
    /// The file as `tasks` in onefold.toml names it.
    pub from_root: PathBuf,
    pub setting: Setting,
}

/// What became of `tasks` in onefold.toml.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setting {
    NoConfig,
    /// It names the new file.
    Set,
    /// It still names the tasks that the project had.
    Kept,
}

/// Writes a new file whose name starts with `stem`. A project that has no tasks yet takes these.
pub fn save(tasks: &[Task], stem: &str, config: &Config) -> Result<Saved> {
    let had_tasks = config.tasks.as_deref().is_some_and(holds_work);
    let folder = config.own("tasks");
    files::ensure_private_folder(&folder)?;
    let text = jsonl::to_text(tasks.iter().map(Task::to_json))?;
    let mut file = folder.join(format!("{stem}.jsonl"));
    let mut number = 1;
    while !files::create(&file, &text)? {
        number += 1;
        file = folder.join(format!("{stem}-{number}.jsonl"));
    }

    let from_root = config.relative(&file).to_owned();
    let config_file = config.root.join(FILE_NAME);
    let setting = if !config_file.exists() {
        Setting::NoConfig
    } else if had_tasks {
        Setting::Kept
    } else {
        set_tasks(&config_file, &from_root)?;
        Setting::Set
    };
    Ok(Saved {
        file,
        from_root,
        setting,
    })
}

/// Whether a tasks file holds more than drafts. One that cannot be read may.
fn holds_work(path: &Path) -> bool {
    path.exists() && !read_tasks(path).is_ok_and(|tasks| tasks.iter().all(Task::is_draft))
}

fn set_tasks(config_file: &Path, tasks: &Path) -> Result<()> {
    let mut document: DocumentMut = files::read_text(config_file)?
        .parse()
        .with_context(|| format!("cannot edit {}", config_file.display()))?;
    let mut path = toml_edit::Value::from(&*tasks.to_string_lossy());
    if let Some(old) = document.get("tasks").and_then(|item| item.as_value()) {
        *path.decor_mut() = old.decor().clone();
    }
    document["tasks"] = path.into();
    files::write(config_file, document.to_string())
}
