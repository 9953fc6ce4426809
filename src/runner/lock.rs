//! Keeps two runs of one variant apart.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::runs_folder;

/// The right to write a variant's results, until it is dropped.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(runs: &Path, variant: &str) -> Result<Self> {
        runs_folder::make_private(runs)?;
        // It lies outside the variant's folder, which `--fresh` moves.
        let path = runs_folder::shared(runs).join(format!("{variant}.lock"));
        let file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock { _file: file }),
            Err(TryLockError::WouldBlock) => {
                bail!("another onefold is running {variant}. Wait for it, or stop it")
            }
            Err(error) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }
}
