//! Turns a change into the next variant, of an app or of a declared system.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;
use tempfile::TempDir;

use super::declare::declare;
use crate::agent::system::{SYSTEM_FILE, System};
use crate::change::{Change, How};
use crate::config::{Config, FILE_NAME, OWN_FOLDER, Variant};
use crate::escape::shell;
use crate::plan::Project;
use crate::prompt::Note;
use crate::runner::{Side, Suite};

/// The next variant. Nothing of it is in the project until it is saved.
#[derive(Serialize)]
pub struct NewVariant {
    pub variant: String,
    pub change: Change,
    pub how: Option<How>,
    /// The folder of a declared system's changed files. An app has none.
    pub folder: Option<PathBuf>,
    pub diff: String,
    pub notes: Vec<Note>,
    #[serde(skip)]
    declaration: Variant,
    #[serde(skip)]
    system: Option<ChangedSystem>,
}

struct ChangedSystem {
    system: System,
    data_file: Option<PathBuf>,
    /// A copy outside the project, from which it can be loaded before it is saved.
    copy: TempDir,
}

/// A variant that makes this change to `from` and is not settled, so that the same command resumes.
/// With `how`, it must have been made that way.
pub fn open_variant(
    project: &Project,
    change: &Change,
    how: Option<How>,
    from: &str,
) -> Option<String> {
    for (name, variant) in &project.config.variants {
        let is_same = variant.change.as_ref() == Some(change)
            && (how.is_none() || variant.how_made() == how)
            && variant.from.as_ref().is_none_or(|own| own == from);
        if is_same && project.record.settled(name).is_none() {
            return Some(name.clone());
        }
    }
    None
}

impl NewVariant {
    /// A declared system gets its changed files. An app must have been edited by its user.
    /// `how` overrules the way that the forecast favours for a fold.
    pub fn of(project: &Project, change: &Change, how: Option<How>, from: &str) -> Result<Self> {
        let how = project.how_for(change, how)?;
        let config = project.config;
        let base = config.variant(from)?;
        let mut new = NewVariant {
            variant: project.next_variant(),
            change: change.clone(),
            how,
            folder: None,
            diff: String::new(),
            notes: Vec::new(),
            declaration: Variant {
                change: Some(change.clone()),
                how,
                from: Some(from.into()),
                git: None,
                ..base.clone()
            },
            system: None,
        };
        let suite = Suite::load(config, std::time::Duration::ZERO)?;
        let scored = Side::open(&suite, from, false)?;
        // The change is made to the system as it was scored, or a later edit would come with it.
        if let Some((old, path)) = scored.system().zip(base.system.as_ref()) {
            new.change_system(old, path, project)?;
        } else if base.git.is_none() && !scored.has_moved_on {
            bail!(
                "there is no edit to try, and onefold cannot edit your app. \
                 With {from} scored (`onefold run {from}`), make the change that \
                 `onefold scaffold {}` drafts, and try again",
                shell(&change.to_string())
            );
        }
        Ok(new)
    }

    fn change_system(&mut self, old: &System, old_path: &Path, project: &Project) -> Result<()> {
        let config = project.config;
        let no_profiles = Default::default();
        let latest = project.latest.as_ref();
        let profiles = latest.map_or(&no_profiles, |audit| &audit.profiles);
        let how = self.how.unwrap_or(How::Skill);
        let (system, notes) = old.changed(&self.change, how, profiles)?;
        let relative = Path::new(OWN_FOLDER).join("variants").join(&self.variant);
        let folder = config.root.join(&relative);
        let there = System::load(&folder.join(SYSTEM_FILE)).and_then(|there| there.files());
        if folder.exists() && there.ok() != Some(system.files()?) {
            bail!(
                "{} exists, and is never overwritten. Declare it in {FILE_NAME}, or move it away",
                folder.display()
            );
        }
        let copy = tempfile::tempdir()?;
        system.save(copy.path(), None)?;
        self.declaration.system = Some(relative.join(SYSTEM_FILE));
        self.folder = Some(folder);
        self.diff = old.diff(&system)?;
        self.notes = notes;
        self.system = Some(ChangedSystem {
            system,
            data_file: data_file_from(&relative, old_path, config)?,
            copy,
        });
        Ok(())
    }

    /// The config with this variant in it, for as long as this value lives.
    pub fn added_to(&self, config: &Config) -> Config {
        let mut declaration = self.declaration.clone();
        if let Some(changed) = &self.system {
            declaration.system = Some(changed.copy.path().join(SYSTEM_FILE));
        }
        let mut config = config.clone();
        config.variants.insert(self.variant.clone(), declaration);
        config
    }

    /// Writes its files, and declares it in onefold.toml.
    pub fn save(&self, config: &Config) -> Result<()> {
        if let Some((changed, folder)) = self.system.as_ref().zip(self.folder.as_ref()) {
            changed.system.save(folder, changed.data_file.clone())?;
        }
        declare(config, &self.variant, &self.declaration)
    }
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
