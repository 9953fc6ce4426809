//! The move of the snapshots that version 0.1.0 kept in the user's repository.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::code::{Code, Codebase};
use super::run_file::RunFile;
use crate::config::{Config, FILE_NAME};
use crate::words::count;

/// Moves them to the store. Returns a note for the user if there were any.
pub fn adopt_snapshots(config: &Config) -> Result<Option<String>> {
    let runs = &config.runs;
    let codebase = Codebase::of(config, &[])?;
    let Some(store) = &codebase.store else {
        return Ok(None);
    };
    let moved = store
        .adopt_snapshots(FILE_NAME, || snapshots_named_in(runs))
        .context("cannot move the snapshots under refs/onefold/ out of your repository")?;
    if moved == 0 {
        return Ok(None);
    }
    Ok(Some(format!(
        "Moved {} from refs/onefold/ to {}, as a snapshot can hold untracked secrets. \
         `git gc --prune=now` removes what is left of them in your repository. \
         If you ever pushed with --mirror, delete those refs on the remote too.",
        count(moved as u64, "snapshot"),
        runs.display()
    )))
}

fn snapshots_named_in(runs: &Path) -> BTreeSet<String> {
    let mut commits = BTreeSet::new();
    for run_file in RunFile::all_in(runs) {
        if let Some(Code::Tree { snapshot, .. }) = run_file.code() {
            commits.extend(snapshot.clone());
        }
    }
    commits
}
