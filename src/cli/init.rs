use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use minijinja::context;

use super::{Status, console};
use crate::config::{Config, FILE_NAME};
use crate::files;
use crate::render::Templates;

/// Write onefold.toml, and on request an adapter or a skill for coding agents
#[derive(Args)]
#[command(after_help = "Example:\n  onefold init --adapter python --traces exports/")]
pub struct Arguments {
    /// Also write an adapter with one function to fill in
    #[arg(long, value_name = "LANGUAGE")]
    adapter: Option<Language>,
    /// Also install a skill that lets a coding agent drive the migration
    #[arg(long)]
    skill: bool,
    /// Where the production traces are
    #[arg(long, value_name = "PATH")]
    traces: Option<PathBuf>,
    /// Where the tasks are; a file with one draft is written if there is none
    #[arg(long, value_name = "FILE", default_value = "evals/golden.jsonl")]
    tasks: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Python,
    Node,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let command = match arguments.adapter {
        Some(Language::Node) => ["node", "adapter.mjs"],
        _ => ["python3", "adapter.py"],
    };
    let [_, adapter] = command;
    let traces = arguments.traces.as_deref().map(Path::to_string_lossy);
    let tasks = arguments.tasks.to_string_lossy();
    let data = context! { command, traces, tasks };
    let mut wanted = vec![(PathBuf::from(FILE_NAME), FILE_NAME)];
    if !config.root.join(FILE_NAME).exists() {
        wanted.push((arguments.tasks.clone(), "tasks.jsonl"));
    }
    if arguments.adapter.is_some() {
        wanted.push((adapter.into(), adapter));
    }
    if arguments.skill {
        wanted.push((".claude/skills/onefold/SKILL.md".into(), "SKILL.md"));
    }
    let templates = Templates::new(&config.templates)?;
    for (path, template) in wanted {
        let path = config.root.join(path);
        let is_new = files::create(&path, templates.render(&format!("init/{template}"), &data)?)?;
        console::note(&format!(
            "{} {}",
            if is_new { "Wrote" } else { "Kept your" },
            path.display()
        ));
    }
    let fill_in = arguments
        .adapter
        .map(|_| format!("fill in the function at the top of {adapter}, "))
        .unwrap_or_default();
    console::print(&format!(
        "Next: {fill_in}write your tasks, set {}`writes` and `sandboxed` in {FILE_NAME}, then \
         run `onefold plan`.\n",
        if arguments.traces.is_some() {
            ""
        } else {
            "`traces`, "
        }
    ))?;
    Ok(Status::Done)
}
