//! The private folder of rehearsals: each side's system as files that the user may edit, and all runs.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::agent::system::{SYSTEM_FILE, System};
use crate::config::{Config, OWN_FOLDER};
use crate::files;

/// It holds the fingerprint of a system as onefold wrote it, by which an edit shows.
const STAMP: &str = ".rebuilt";

/// The folder, which no other rehearsal uses until this is dropped.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

/// A system as it stands in its files.
pub struct Saved {
    pub system: System,
    pub is_edited: bool,
}

pub fn path_in(config: &Config) -> PathBuf {
    config.root.join(OWN_FOLDER).join("rehearsal")
}

pub fn fingerprint(system: &System) -> Result<String> {
    Ok(files::fingerprint(serde_json::to_vec(&system.files()?)?))
}

impl Folder {
    pub fn open(config: &Config) -> Result<Self> {
        let path = path_in(config);
        files::ensure_private_folder(&path)?;
        let lock_file = path.join(".lock");
        let lock = File::create(&lock_file)
            .with_context(|| format!("cannot write {}", lock_file.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Folder { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another onefold is rehearsing here. Wait for it, or stop it")
            }
            Err(error) => {
                Err(error).with_context(|| format!("cannot lock {}", lock_file.display()))
            }
        }
    }

    /// The system under `name` if the user has edited it, and otherwise `fresh`, which takes its place.
    pub fn keep(&self, name: &str, fresh: &System) -> Result<Saved> {
        let folder = self.path.join(name);
        if let Some(system) = edited_in(&folder)? {
            return Ok(Saved {
                system,
                is_edited: true,
            });
        }
        // Without a stamp, files that a kill left half replaced count as no edit.
        _ = fs::remove_file(folder.join(STAMP));
        _ = fs::remove_dir_all(folder.join("skills"));
        fresh.save(&folder, None)?;
        let system = System::load(&folder.join(SYSTEM_FILE))?;
        files::write(&folder.join(STAMP), fingerprint(&system)?)?;
        Ok(Saved {
            system,
            is_edited: false,
        })
    }

    /// The file of the runs of the system with this fingerprint.
    pub fn runs_of(&self, fingerprint: &str) -> PathBuf {
        self.path.join("runs").join(format!("{fingerprint}.jsonl"))
    }
}

fn edited_in(folder: &Path) -> Result<Option<System>> {
    let Ok(stamp) = fs::read_to_string(folder.join(STAMP)) else {
        return Ok(None);
    };
    let way_out = || {
        format!(
            "mend the edit, or delete {} to rebuild it",
            folder.display()
        )
    };
    let system = System::load(&folder.join(SYSTEM_FILE)).with_context(way_out)?;
    Ok((fingerprint(&system)? != stamp).then_some(system))
}
