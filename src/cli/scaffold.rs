use anyhow::Result;
use clap::Args;

use super::{Status, console, plan};
use crate::change::How;
use crate::config::Config;
use crate::forecast::Planned;
use crate::words::list;
use crate::{escape, scaffold};

const PRIVATE_DRAFTS: &str = "These drafts hold text from traces, so git ignores them. \
    Read each, take out any customer's details, and then copy it into your app.";

/// Draft the files that a change needs
#[derive(Args)]
#[command(after_help = "Examples:\n  onefold scaffold returns\n  onefold scaffold --plan")]
pub struct Arguments {
    /// An agent, for its next change on the worklist; or a change, such as as-tool:returns
    #[arg(required_unless_present_any = ["ownership", "plan"], conflicts_with_all = ["ownership", "plan"])]
    agent: Option<String>,
    /// How a fold is made [default: the way that the forecast favours]
    #[arg(long, conflicts_with = "ownership")]
    how: Option<How>,
    /// Draft the main prompt and the tool list as they are once the whole worklist is done
    #[arg(long, conflicts_with = "ownership")]
    plan: bool,
    /// Draft who owns the prompt, the shared eval and each skill
    #[arg(long)]
    ownership: bool,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let project = plan::open(config)?;
    let audit = project.require_audit()?;
    let kept = project.kept_changes();
    let written = match &arguments.agent {
        Some(agent) => {
            let change = project.change_for(agent)?;
            let how = project.how_for(&change, arguments.how)?;
            scaffold::scaffold(&Planned { change, how }, &kept, audit, config)?
        }
        None if arguments.plan => {
            let left = project.changes_left(arguments.how)?;
            scaffold::whole_plan(&left, &kept, audit, config)?
        }
        None => scaffold::ownership(audit, config)?,
    };
    let mut lines = Vec::new();
    for file in &written.files {
        let verb = if file.is_new { "Wrote" } else { "Kept your" };
        lines.push(format!("{verb} {}", file.path.display()));
    }
    if written.is_private {
        lines.push(PRIVATE_DRAFTS.into());
    }
    if !written.unseen_prompts.is_empty() {
        lines.push(format!(
            "No prompt is known for {}, so the drafts lack it. The checklist says how to add it.",
            list(&written.unseen_prompts, 8)
        ));
    }
    if let Some(last) = written.files.last() {
        lines.push(format!("Next: work through {}.", last.path.display()));
    }
    for line in &lines {
        console::print(&(escape::terminal(line) + "\n"))?;
    }
    Ok(Status::Done)
}
