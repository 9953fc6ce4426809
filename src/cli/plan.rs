use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::traces::with_progress;
use super::{Status, console};
use crate::config::Config;
use crate::page;
use crate::plan::{self, PLAN_FILE, Plan, Project};

/// Render single-loop/PLAN.md, and say where things stand and what to type next
#[derive(Args)]
#[command(after_help = "Example:\n  onefold plan --html plan.html")]
pub struct Arguments {
    /// Replace generated blocks that were edited by hand, keeping a copy of the file
    #[arg(long)]
    force: bool,
    /// Also write the plan as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Put the transcripts of tasks that got worse in the page; they hold what users and tools said
    #[arg(long, requires = "html")]
    transcripts: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn open(config: &Config) -> Result<Project<'_>> {
    with_progress(|progress| Project::open(config, progress))
}

pub fn render(project: &Project, force: bool) -> Result<Plan> {
    let plan = Plan::of(project)?;
    console::warn(&plan::write(&plan, project.config, force)?);
    Ok(plan)
}

pub fn check_in(plan: &Plan, config: &Config) -> Result<Status> {
    let path = config.own(PLAN_FILE).display().to_string();
    let data = context! { path, ..minijinja::Value::from(Serde(plan)) };
    console::report(config, "check-in.md", &data).map(|()| Status::Done)
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let project = open(config)?;
    if project.variants().is_empty() && project.results(crate::config::BASELINE)?.rows.is_empty() {
        project.require_audit()?;
    }
    let plan = render(&project, arguments.force)?;
    if let Some(path) = &arguments.html {
        console::save(
            path,
            &page::plan_page(&plan, arguments.transcripts, config)?,
        )?;
    }
    if arguments.json {
        console::json(&plan).map(|()| Status::Done)
    } else {
        check_in(&plan, config)
    }
}
