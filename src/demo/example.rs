//! The files of the example desk.

use std::path::Path;

use anyhow::{Result, bail};

use crate::files;

macro_rules! example {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../../fixtures/bike-desk/", $name)))),*]
    };
}

pub const SYSTEM: &str = "system.toml";
const FILES: &[(&str, &[u8])] = example![
    "onefold.toml",
    "system.toml",
    "data.json",
    "stand-in.toml",
    "tasks.jsonl",
    "traces.jsonl.zst",
    "prompts/desk.md",
    "prompts/rides.md",
    "prompts/docks.md",
    "prompts/refunds.md",
    "prompts/membership.md",
    "prompts/telemetry.md",
    "prompts/incidents.md",
    "prompts/accounts.md",
];
const STAND_IN_KEYS: &str = "api = \"stand-in\"\nscript = \"stand-in.toml\"\n";

/// Writes the example to a new folder. `model` has the keys of `[model]`, in place of the stand-in's.
pub fn unpack(folder: &Path, model: Option<&toml::Table>) -> Result<()> {
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        bail!(
            "{} is not empty, and the demo overwrites nothing. Name a new folder",
            folder.display()
        );
    }
    for (name, bytes) in FILES {
        let path = folder.join(name);
        match model.filter(|_| *name == SYSTEM) {
            Some(model) => files::write(
                &path,
                String::from_utf8_lossy(bytes).replace(STAND_IN_KEYS, &model.to_string()),
            )?,
            None => files::write(&path, bytes)?,
        }
    }
    Ok(())
}
