//! Turns a change into the next variant, of an app or of a declared system.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use super::declare::declare;
use crate::agent::system::{SYSTEM_FILE, System};
use crate::change::Change;
use crate::config::{Config, FILE_NAME, OWN_FOLDER, Variant};
use crate::escape::shell;
use crate::plan::Project;
use crate::prompt::Note;
use crate::runner::{Side, Suite};

#[derive(Serialize)]
pub struct NewVariant {
    pub variant: String,
    pub change: Change,
    /// The folder of a declared system's changed files. An app has none.
    pub folder: Option<PathBuf>,
    pub diff: String,
    pub notes: Vec<Note>,
}

/// A variant that makes this change to `from` and is not settled, so that the same command resumes.
pub fn open_variant(project: &Project, change: &Change, from: &str) -> Option<String> {
    for (name, variant) in &project.config.variants {
        let is_same = variant.change.as_ref() == Some(change)
            && variant.from.as_ref().is_none_or(|own| own == from);
        if is_same && project.record.settled(name).is_none() {
            return Some(name.clone());
        }
    }
    None
}

/// Declares the next variant in onefold.toml, which must then be read again. A declared system gets its changed files;
/// an app must have been edited by its user.
pub fn make_variant(project: &Project, change: &Change, from: &str) -> Result<NewVariant> {
    let config = project.config;
    let variant = project.next_variant();
    let base = Variant {
        change: Some(change.clone()),
        from: Some(from.into()),
        git: None,
        ..config.variant(from)?.clone()
    };
    let suite = Suite::load(config, std::time::Duration::ZERO)?;
    let scored = Side::open(&suite, from, false)?;
    // The change is made to the system as it was scored, or a later edit would come with it.
    let Some((old, path)) = scored.system().zip(base.system.as_ref()) else {
        if config.variant(from)?.git.is_none() && !scored.has_moved_on {
            bail!(
                "onefold cannot edit your app, and it has not changed since {from} was scored. \
                 Run {from} first; then make the change, which `onefold scaffold {}` drafts, and \
                 try again",
                shell(&change.to_string())
            );
        }
        declare(config, &variant, &base)?;
        return Ok(NewVariant {
            variant,
            change: change.clone(),
            folder: None,
            diff: String::new(),
            notes: Vec::new(),
        });
    };
    let no_profiles = Default::default();
    let (new, notes) = old.changed(
        change,
        project
            .latest
            .as_ref()
            .map_or(&no_profiles, |audit| &audit.profiles),
    )?;
    let relative = Path::new(OWN_FOLDER).join("variants").join(&variant);
    let folder = config.root.join(&relative);
    if folder.exists()
        && System::load(&folder.join(SYSTEM_FILE))
            .and_then(|there| there.files())
            .ok()
            != Some(new.files()?)
    {
        bail!(
            "{} exists, and is never overwritten. Declare it in {FILE_NAME}, or move it away",
            folder.display()
        );
    }
    new.save(&folder, data_file_from(&relative, path, config)?)?;
    declare(
        config,
        &variant,
        &Variant {
            system: Some(relative.join(SYSTEM_FILE)),
            ..base
        },
    )?;
    Ok(NewVariant {
        variant,
        change: change.clone(),
        folder: Some(folder),
        diff: old.diff(&new)?,
        notes,
    })
}

/// The system's data file as seen from `folder`. It is not copied there, as that folder is committed.
fn data_file_from(folder: &Path, system: &Path, config: &Config) -> Result<Option<PathBuf>> {
    let system = System::load(&config.root.join(system)).ok();
    let Some(file) = system.and_then(|system| system.data_file?.canonicalize().ok()) else {
        return Ok(None);
    };
    let root = config.root.join(".").canonicalize()?;
    let up: PathBuf = folder.iter().map(|_| "..").collect();
    Ok(Some(up.join(file.strip_prefix(&root).unwrap_or(&file))))
}
