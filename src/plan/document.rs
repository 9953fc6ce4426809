//! Writes PLAN.md and the inventory, and loses nothing that a person wrote in them.

use std::path::Path;

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;

use super::record::Record;
use super::state::Plan;
use super::{blocks, inventory, latest};
use crate::config::Config;
use crate::files;
use crate::render::Templates;
use crate::words::list;

pub const PLAN_FILE: &str = "PLAN.md";
const INVENTORY_FILE: &str = "inventory.tsv";

/// Whether this project keeps a plan.
pub fn is_started(config: &Config) -> bool {
    Record::path(config).exists() || config.own(INVENTORY_FILE).exists()
}

/// Renders PLAN.md and the inventory, and returns warnings. `force` replaces edited blocks, and keeps a copy.
pub fn write(plan: &Plan, config: &Config, force: bool) -> Result<Vec<String>> {
    latest::ignore_own_files(config)?;
    let path = config.own(PLAN_FILE);
    let mut warnings = Vec::new();
    let old = if path.exists() {
        files::read_text(&path)?
    } else {
        String::new()
    };
    let inventory = plan
        .audit
        .as_ref()
        .map(|audit| inventory::inventory(audit, plan.coverage.as_ref(), config));
    let inventory_seal = inventory.as_deref().map(seal);
    let data = context! { inventory_seal, ..minijinja::Value::from(Serde(plan)) };
    let rendered = Templates::new(&config.templates)?.render("plan.md", &data)?;
    let merged = blocks::merge(&old, &blocks::split(&rendered), force);
    if !merged.edited.is_empty() {
        warnings.push(if force {
            keep_copy(PLAN_FILE, old.as_bytes(), config)?
        } else {
            not_updated(&path, &merged.edited)
        });
    }
    if let Some(inventory) = inventory {
        warnings.extend(write_inventory(&inventory, &old, config)?);
    }
    if merged.text != old {
        files::write(&path, merged.text)?;
    }
    Ok(warnings)
}

fn not_updated(path: &Path, edited: &[String]) -> String {
    let blocks: Vec<_> = edited
        .iter()
        .map(|name| format!("`{name}` block"))
        .collect();
    format!(
        "{} has edits inside the generated {}, so that part is not updated. Move your text below \
         its `onefold:end` line and run `onefold plan --force`, which keeps a copy.",
        path.display(),
        list(&blocks, 8)
    )
}

/// A fingerprint of an inventory. PLAN.md holds that of the one which was written with it.
fn seal(inventory: &str) -> String {
    files::fingerprint(inventory.replace('\r', ""))
}

/// Writes the inventory, and returns a warning if the old one was edited by hand.
fn write_inventory(inventory: &str, old_plan: &str, config: &Config) -> Result<Option<String>> {
    let path = config.own(INVENTORY_FILE);
    let mut warning = None;
    if let Ok(old) = std::fs::read(&path) {
        if old == inventory.as_bytes() {
            return Ok(None);
        }
        if !old_plan.contains(&seal(&String::from_utf8_lossy(&old))) {
            warning = Some(keep_copy(INVENTORY_FILE, &old, config)?);
        }
    }
    files::write(&path, inventory)?;
    Ok(warning)
}

/// Saves a person's version of a file beside it, and returns the warning that says so.
fn keep_copy(name: &str, text: &[u8], config: &Config) -> Result<String> {
    let infix = format!(".edited-{}.", &files::fingerprint(text)[..8]);
    let copy = config.own(name.replace('.', &infix));
    files::write(&copy, text)?;
    Ok(format!(
        "{name} was edited by hand. Your version is now {}.",
        copy.display()
    ))
}
