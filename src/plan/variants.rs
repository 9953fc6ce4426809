//! Turns a change into the next variant, of an app or of a declared system.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::project::Project;
use crate::agent::system::{SYSTEM_FILE, System};
use crate::change::Change;
use crate::config::{Config, FILE_NAME, OWN_FOLDER, Variant};
use crate::escape::shell;
use crate::files;
use crate::runner::{Side, Suite};
use crate::scaffold::prompt::Note;

#[derive(Serialize)]
pub struct NewVariant {
    pub variant: String,
    pub change: Change,
    /// `None` for an app.
    pub folder: Option<PathBuf>,
    pub diff: String,
    pub notes: Vec<Note>,
}

impl Project<'_> {
    /// A variant that makes this change to `from` and is not settled, so that the same command resumes.
    pub fn open_variant(&self, change: &Change, from: &str) -> Option<String> {
        let is_open = |name: &&String| self.record.settled(name).is_none();
        let is_same = |variant: &Variant| {
            variant.change.as_ref() == Some(change)
                && variant.from.as_ref().is_none_or(|own| own == from)
        };
        self.config
            .variants
            .iter()
            .filter(|(_, variant)| is_same(variant))
            .map(|(name, _)| name)
            .find(is_open)
            .cloned()
    }

    /// Refuses a variant that was made before a change which has been kept since, as it would undo that change.
    pub fn require_made_from(&self, variant: &str, against: &str) -> Result<()> {
        match self
            .config
            .variants
            .get(variant)
            .and_then(|variant| variant.from.as_ref())
            .filter(|from| *from != against)
        {
            Some(from) => bail!(
                "{variant} was made from {from}, so it lacks what {against} has. `onefold try {}` makes the change again",
                shell(&self.change_of(variant).to_string())
            ),
            None => Ok(()),
        }
    }

    /// Declares it in onefold.toml, which must then be read again. A declared system gets its changed files;
    /// an app must have been edited by its user.
    pub fn make_variant(&self, change: &Change, from: &str) -> Result<NewVariant> {
        let (config, variant) = (self.config, self.next_variant());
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
                    "onefold cannot edit your app, and it has not changed since {from} was scored. Run {from} first; then make the change, which `onefold scaffold {}` drafts, and try again",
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
            self.latest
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
        // This folder is committed, and the data may be something that is not.
        let data_file = System::load(&config.root.join(path))
            .ok()
            .and_then(|system| system.data_file?.canonicalize().ok());
        let (root, up) = (
            config.root.join(".").canonicalize()?,
            relative.iter().map(|_| "..").collect::<PathBuf>(),
        );
        new.save(
            &folder,
            data_file.map(|file| up.join(file.strip_prefix(&root).unwrap_or(&file))),
        )?;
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
}

/// Appends, so that the user's comments and layout stay.
fn declare(config: &Config, name: &str, variant: &Variant) -> Result<()> {
    let is_set = |value: &toml::Value| {
        value.as_array().is_none_or(|list| !list.is_empty())
            && value.as_table().is_none_or(|table| !table.is_empty())
    };
    let lines: String = toml::Table::try_from(variant)?
        .iter()
        .filter(|(_, value)| is_set(value))
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect();
    let (path, table) = (
        config.root.join(FILE_NAME),
        format!("\n[variants.{name}]\n{lines}"),
    );
    let old = files::read_text(&path)?;
    let text = old.clone()
        + &if old.contains("\r\n") {
            table.replace('\n', "\r\n")
        } else {
            table
        };
    text.parse::<toml::Table>().ok().with_context(|| {
        format!(
            "cannot add [variants.{name}] to {}. Write its variants as [variants.NAME] tables",
            path.display()
        )
    })?;
    files::write(&path, text)
}
