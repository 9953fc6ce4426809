//! The private folder of rehearsals: each side's system as files that the user may edit, and all runs.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::agent::system::{Api, ModelDeclaration, SYSTEM_FILE, System};
use crate::config::{Config, OWN_FOLDER};
use crate::files;

/// It has two lines: the fingerprint of the files as onefold wrote them, by which an edit shows, and that of the
/// system that they were written from.
const STAMP: &str = ".rebuilt";

/// The folder, which no other rehearsal uses until this is dropped.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

/// A system as it stands in its files.
pub struct Saved {
    pub system: System,
    pub origin: Origin,
}

/// How a system's files came to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Rebuilt,
    Edited,
    /// They were edited, and what they were made from has changed since.
    Stale,
}

pub fn path_in(config: &Config) -> PathBuf {
    config.root.join(OWN_FOLDER).join("rehearsal")
}

pub fn fingerprint(system: &System) -> Result<String> {
    Ok(files::fingerprint(serde_json::to_vec(&system.files()?)?))
}

/// The file, in the rehearsals' folder, of the runs of the system with this fingerprint.
pub fn runs_file(folder: &Path, fingerprint: &str) -> PathBuf {
    folder.join("runs").join(format!("{fingerprint}.jsonl"))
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
        // The server is left out, since the command names it anew each time.
        let source = fingerprint(&fresh.clone().on_model(&ModelDeclaration::new(Api::Openai)))?;
        if let Some(saved) = edited_in(&folder, &source)? {
            return Ok(saved);
        }
        // Without a stamp, files that a kill left half replaced count as no edit.
        _ = fs::remove_file(folder.join(STAMP));
        _ = fs::remove_dir_all(folder.join("skills"));
        fresh.save(&folder, None)?;
        let system = System::load(&folder.join(SYSTEM_FILE))?;
        files::write(
            &folder.join(STAMP),
            format!("{}\n{source}\n", fingerprint(&system)?),
        )?;
        Ok(Saved {
            system,
            origin: Origin::Rebuilt,
        })
    }
}

fn edited_in(folder: &Path, source: &str) -> Result<Option<Saved>> {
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
    let mut lines = stamp.lines();
    if lines.next() == Some(&fingerprint(&system)?) {
        return Ok(None);
    }
    let origin = if lines.next() == Some(source) {
        Origin::Edited
    } else {
        Origin::Stale
    };
    Ok(Some(Saved { system, origin }))
}
