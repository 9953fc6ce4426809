//! Drafts of the files that a change needs, filled from the audit's evidence.

pub mod contract;
mod drafter;
mod material;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::audit::Audit;
use crate::change::{Change, How};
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

/// The drafts of one command.
pub struct Scaffold {
    /// The last one is the file to start from.
    pub files: Vec<Written>,
    /// Whether they hold text from traces, and so lie where git ignores them.
    pub is_private: bool,
}

/// Writes the drafts for a change. The last one is its checklist.
pub fn scaffold(
    change: &Change,
    how: Option<How>,
    audit: &Audit,
    config: &Config,
) -> Result<Scaffold> {
    let drafts = drafter::drafts(change, how, audit, config)?;
    let home = config.own(if drafts.is_traced {
        "private"
    } else {
        "scaffold"
    });
    if drafts.is_traced {
        files::ensure_private_folder(&home)?;
    }
    // No file is overwritten, so each way to fold needs a folder of its own.
    let suffix = if how == Some(How::Inline) {
        "-inline"
    } else {
        ""
    };
    let folder = home.join(slug(&change.to_string()) + suffix);
    let mut files = Vec::new();
    for draft in drafts.files {
        files.push(create(folder.join(draft.path), draft.text)?);
    }
    Ok(Scaffold {
        files,
        is_private: drafts.is_traced,
    })
}

/// Writes the draft of who owns the prompt, the shared eval and each skill.
pub fn ownership(audit: &Audit, config: &Config) -> Result<Scaffold> {
    let mut agents = Vec::new();
    for agent in &audit.agents {
        let owner = config.agent(&agent.name).owner;
        agents.push(json!({"name": agent.name, "verdict": agent.verdict, "owner": owner}));
    }
    let templates = Templates::new(&config.templates)?;
    let text = templates.render("scaffold/OWNERSHIP.md", &json!({"agents": agents}))?;
    Ok(Scaffold {
        files: vec![create(config.own("OWNERSHIP.md"), text)?],
        is_private: false,
    })
}

fn create(path: PathBuf, text: String) -> Result<Written> {
    let is_new = files::create(&path, text)?;
    Ok(Written { path, is_new })
}
