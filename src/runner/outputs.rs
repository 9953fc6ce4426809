//! The reports that onefold wrote among the app's files. They are no edit of the app.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::runs_folder;
use crate::config::Config;
use crate::files;

/// A fingerprint of each report, by its canonical path.
type Outputs = BTreeMap<PathBuf, String>;

fn list_file(runs: &Path) -> PathBuf {
    runs_folder::shared(runs).join("outputs.json")
}

fn fingerprint(path: &Path) -> Option<String> {
    fs::read(path).ok().map(files::fingerprint)
}

/// The listed reports that nobody has edited since.
fn intact(runs: &Path) -> Outputs {
    let bytes = fs::read(list_file(runs)).unwrap_or_default();
    let mut outputs: Outputs = serde_json::from_slice(&bytes).unwrap_or_default();
    outputs.retain(|path, print| fingerprint(path).as_ref() == Some(print));
    outputs
}

/// The files that a shell sent our standard output and error to. Only Linux tells.
fn redirections() -> impl Iterator<Item = PathBuf> {
    ["/proc/self/fd/1", "/proc/self/fd/2"]
        .into_iter()
        .filter_map(|link| fs::canonicalize(link).ok())
        .filter(|path| path.is_file())
}

/// The canonical path of each report.
pub fn paths(runs: &Path) -> impl Iterator<Item = PathBuf> {
    intact(runs).into_keys().chain(redirections())
}

/// Lists what this process wrote as reports. Before there are results, no edit can be mistaken.
pub fn remember_outputs(config: &Config) -> Result<()> {
    let mut written = files::written();
    written.extend(redirections());
    for own in [config.own(""), config.runs.clone()] {
        if let Ok(own) = own.canonicalize()
            && !config.root.join(".").canonicalize()?.starts_with(&own)
        {
            written.retain(|path| !path.starts_with(&own));
        }
    }
    if written.is_empty() || runs_folder::results_folders(&config.runs).is_empty() {
        return Ok(());
    }
    let mut outputs = intact(&config.runs);
    for path in written {
        if let Some(print) = fingerprint(&path) {
            outputs.insert(path, print);
        }
    }
    files::ensure_private_folder(&runs_folder::shared(&config.runs))?;
    files::write(&list_file(&config.runs), serde_json::to_vec(&outputs)?)
}
