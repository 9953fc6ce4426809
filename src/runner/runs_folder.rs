//! The folder of all results, which may also hold files of the user's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::eval::{ERRORS_FILE, RESULTS_FILE};
use crate::files;

/// The folder for what belongs to no variant: snapshots, locks and the list of reports.
pub fn shared(runs: &Path) -> PathBuf {
    runs.join(".onefold")
}

/// Each folder in `runs` that holds a variant's results.
pub fn results_folders(runs: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(runs).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.retain(|folder| {
        let has = |name: &str| folder.join(name).exists();
        has(RESULTS_FILE) || has(ERRORS_FILE) || has("run.json") && files::ignores_itself(folder)
    });
    folders
}

/// Hides all results from git. A folder that was there already is the user's, so only its parts are hidden.
pub fn make_private(runs: &Path) -> Result<()> {
    if !runs.exists() {
        files::ensure_private_folder(runs)?;
    }
    files::ensure_private_folder(&shared(runs))?;
    if !files::ignores_itself(runs) {
        for folder in results_folders(runs) {
            files::ensure_private_folder(&folder)?;
        }
    }
    Ok(())
}
