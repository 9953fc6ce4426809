//! The fault that the demo plants: one fold loses a rule.

use std::path::Path;

use anyhow::Result;

use crate::agent::system::prompt_path;
use crate::change::{Change, How};
use crate::files;

const MAIN_AGENT: &str = "desk";
const AGENT: &str = "membership";
pub const RULE: &str = "Never cancel a plan that has an unpaid balance.";

/// The change that gets the fault.
pub fn change() -> Change {
    Change::Fold(vec![AGENT.into()])
}

/// Takes the rule out of the folded system in `folder`.
pub fn plant(folder: &Path, how: Option<How>) -> Result<()> {
    let file = folder.join(match how {
        Some(How::Inline) => prompt_path(MAIN_AGENT),
        _ => format!("skills/{AGENT}/SKILL.md"),
    });
    files::write(&file, files::read_text(&file)?.replace(RULE, ""))
}
