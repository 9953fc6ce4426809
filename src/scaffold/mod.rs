//! Drafts of the files that a change needs, filled from the audit's evidence.

pub mod contract;
mod drafter;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::audit::Audit;
use crate::change::Change;
use crate::config::Config;
use crate::files;
use crate::render::Templates;
use crate::words::slug;

/// A drafted file on disk.
pub struct Written {
    pub path: PathBuf,
    /// False if the file was there already, as none is ever overwritten.
    pub is_new: bool,
}

/// Writes the drafts for a change. The last one is its checklist.
pub fn scaffold(change: &Change, audit: &Audit, config: &Config) -> Result<Vec<Written>> {
    let folder = config.own("scaffold").join(slug(&change.to_string()));
    drafter::drafts(change, audit, config)?
        .into_iter()
        .map(|draft| create(folder.join(draft.path), draft.text))
        .collect()
}

/// Writes the draft of who owns the prompt, the shared eval and each skill.
pub fn ownership(audit: &Audit, config: &Config) -> Result<Vec<Written>> {
    let mut agents = Vec::new();
    for agent in &audit.agents {
        let owner = config.agent(&agent.name).owner;
        agents.push(json!({"name": agent.name, "verdict": agent.verdict, "owner": owner}));
    }
    let templates = Templates::new(&config.templates)?;
    let text = templates.render("scaffold/OWNERSHIP.md", &json!({"agents": agents}))?;
    Ok(vec![create(config.own("OWNERSHIP.md"), text)?])
}

fn create(path: PathBuf, text: String) -> Result<Written> {
    let is_new = files::create(&path, text)?;
    Ok(Written { path, is_new })
}
