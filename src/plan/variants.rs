//! Turns a change into the next variant of a declared system.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::project::Project;
use super::record::Decision;
use crate::agent::system::{SYSTEM_FILE, System};
use crate::change::Change;
use crate::config::{Config, FILE_NAME, OWN_FOLDER, Variant};
use crate::escape::shell;
use crate::files;
use crate::scaffold::prompt::Note;

#[derive(Serialize)]
pub struct NewVariant {
    pub variant: String,
    pub change: Change,
    pub folder: PathBuf,
    pub diff: String,
    pub notes: Vec<Note>,
}

impl Project<'_> {
    /// A variant that makes this change and is not settled, so that the same command resumes.
    pub fn open_variant(&self, change: &Change) -> Option<String> {
        let is_open =
            |name: &String| !matches!(self.record.decision_on(name), Some((Decision::Keep | Decision::Revert, _)));
        self.config
            .variants
            .iter()
            .filter(|(_, variant)| variant.change.as_ref() == Some(change))
            .map(|(name, _)| name.clone())
            .find(is_open)
    }

    /// Writes its files and declares it in onefold.toml, which must then be read again.
    pub fn make_variant(&self, change: &Change, from: &str) -> Result<NewVariant> {
        let (config, variant) = (self.config, self.next_variant());
        let base = config.variant(from)?;
        let Some(path) = &base.system else {
            bail!(
                "{from} is a command, which onefold cannot edit. Make the change yourself (`onefold scaffold {}` drafts it), declare it as {variant}, and run `onefold try {variant}`",
                shell(&change.to_string())
            );
        };
        let (old, no_profiles) = (System::load(&config.root.join(path))?, Default::default());
        let (new, notes) = old.changed(change, self.latest.as_ref().map_or(&no_profiles, |audit| &audit.profiles))?;
        let relative = Path::new(OWN_FOLDER).join("variants").join(&variant);
        let folder = config.root.join(&relative);
        if folder.exists()
            && System::load(&folder.join(SYSTEM_FILE)).and_then(|there| there.files()).ok() != Some(new.files()?)
        {
            bail!("{} exists, and is never overwritten. Declare it in {FILE_NAME}, or move it away", folder.display());
        }
        new.save(&folder)?;
        declare(
            config,
            &variant,
            &Variant {
                system: Some(relative.join(SYSTEM_FILE)),
                change: Some(change.clone()),
                git: None,
                ..base.clone()
            },
        )?;
        Ok(NewVariant { variant, change: change.clone(), folder, diff: old.diff(&new)?, notes })
    }
}

/// Appends, so that the user's comments and layout stay.
fn declare(config: &Config, name: &str, variant: &Variant) -> Result<()> {
    let is_set = |value: &toml::Value| {
        value.as_array().is_none_or(|list| !list.is_empty()) && value.as_table().is_none_or(|table| !table.is_empty())
    };
    let lines: String = toml::Table::try_from(variant)?
        .iter()
        .filter(|(_, value)| is_set(value))
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect();
    let (path, table) = (config.root.join(FILE_NAME), format!("\n[variants.{name}]\n{lines}"));
    let old = files::read_text(&path)?;
    let text = old.clone() + &if old.contains("\r\n") { table.replace('\n', "\r\n") } else { table };
    text.parse::<toml::Table>().ok().with_context(|| {
        format!("cannot add [variants.{name}] to {}. Write its variants as [variants.NAME] tables", path.display())
    })?;
    files::write(&path, text)
}
