//! Writes PLAN.md and the inventory, and loses nothing that a person wrote in them.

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

/// Whether this project keeps a plan.
pub fn is_started(config: &Config) -> bool {
    Record::path(config).exists() || config.own("inventory.tsv").exists()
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
    let seal = |inventory: &str| files::fingerprint(inventory.replace('\r', ""));
    let data = context! { inventory_seal => inventory.as_deref().map(seal), ..minijinja::Value::from(Serde(plan)) };
    let rendered = Templates::new(&config.templates)?.render("plan.md", &data)?;
    let merged = blocks::merge(&old, &blocks::split(&rendered), force);
    let keep_copy = |name: &str, text: &[u8]| {
        let copy =
            config.own(name.replace('.', &format!(".edited-{}.", &files::fingerprint(text)[..8])));
        files::write(&copy, text).map(|()| {
            format!(
                "{name} was edited by hand. Your version is now {}.",
                copy.display()
            )
        })
    };
    match &merged.edited[..] {
        [] => {}
        _ if force => warnings.push(keep_copy(PLAN_FILE, old.as_bytes())?),
        edited => warnings.push(format!(
            "{} has edits inside the generated {}, so that part is not updated. Move your text below its `onefold:end` line and run `onefold plan --force`, which keeps a copy.",
            path.display(),
            list(&edited.iter().map(|name| format!("`{name}` block")).collect::<Vec<_>>(), 8)
        )),
    }
    if let Some(inventory) = inventory {
        let path = config.own("inventory.tsv");
        let existing = std::fs::read(&path).ok();
        // PLAN.md holds the seal of the inventory that was written with it.
        if let Some(theirs) = existing.as_ref().filter(|bytes| {
            **bytes != inventory.as_bytes() && !old.contains(&seal(&String::from_utf8_lossy(bytes)))
        }) {
            warnings.push(keep_copy("inventory.tsv", theirs)?);
        }
        if existing.as_deref() != Some(inventory.as_bytes()) {
            files::write(&path, inventory)?;
        }
    }
    if merged.text != old {
        files::write(&path, merged.text)?;
    }
    Ok(warnings)
}
