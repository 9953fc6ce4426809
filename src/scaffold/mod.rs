//! Drafts of the files that a change needs, filled from the audit's evidence.

mod checklist;
pub mod contract;
mod drafter;
mod heir;
mod material;
mod moved_tool;
mod tool_list;
mod tool_spec;
mod work;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use self::work::Work;
use crate::audit::Audit;
use crate::change::{How, Verdict};
use crate::config::Config;
use crate::files;
use crate::forecast::Planned;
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
    /// The agents whose prompt is needed and was never seen.
    pub unseen_prompts: Vec<String>,
}

/// Writes the drafts for a change, on top of those that were `kept`. The last one is its checklist.
pub fn scaffold(
    planned: &Planned,
    kept: &[Planned],
    audit: &Audit,
    config: &Config,
) -> Result<Scaffold> {
    let work = Work::of_change(planned, kept, audit, config)?;
    write(&work, slug(&planned.change.to_string()))
}

/// Writes the drafts for all the changes that are `left`, made at once.
pub fn whole_plan(
    left: &[Planned],
    kept: &[Planned],
    audit: &Audit,
    config: &Config,
) -> Result<Scaffold> {
    write(&Work::of_plan(left, kept, audit, config)?, "plan".into())
}

/// No file is overwritten, so each way to fold, and each state of the app, needs a folder of its own.
fn folder_name(work: &Work, mut name: String) -> String {
    let mut folds = work
        .new_steps()
        .filter(|step| step.kind == Verdict::Fold)
        .peekable();
    if folds.peek().is_some() && folds.all(|step| step.how == How::Inline) {
        name += "-inline";
    }
    match work.steps.iter().filter(|step| step.is_kept).count() {
        0 => name,
        kept => format!("{name}-after-{kept}-kept"),
    }
}

fn write(work: &Work, name: String) -> Result<Scaffold> {
    let config = work.config;
    let drafts = drafter::drafts(work)?;
    let home = config.own(if drafts.is_traced {
        "private"
    } else {
        "scaffold"
    });
    if drafts.is_traced {
        files::ensure_private_folder(&home)?;
    }
    let folder = home.join(folder_name(work, name));
    let mut files = Vec::new();
    for draft in drafts.files {
        files.push(create(folder.join(draft.path), draft.text)?);
    }
    Ok(Scaffold {
        files,
        is_private: drafts.is_traced,
        unseen_prompts: work.unseen_prompts(),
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
        unseen_prompts: Vec::new(),
    })
}

fn create(path: PathBuf, text: String) -> Result<Written> {
    let is_new = files::create(&path, text)?;
    Ok(Written { path, is_new })
}
