use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::traces::TraceFlags;
use super::{Status, console};
use crate::audit::Study;
use crate::config::Config;
use crate::tasks::{self, Saved};

/// Write ready tasks from recorded conversations, or from promptfoo's tests
#[derive(Args)]
#[command(
    after_help = "Example:\n  onefold tasks exports/\n  onefold tasks --from promptfooconfig.yaml"
)]
pub struct Arguments {
    /// Trace files or folders [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// The most tasks to write
    #[arg(long, default_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Convert the tests in a config, tests file or results file of promptfoo
    #[arg(long, value_name = "FILE", conflicts_with_all = ["traces", "count"])]
    from: Option<PathBuf>,
    /// The variable of those tests that holds the user's message [default: the prompt, or a variable such as `question`]
    #[arg(long, value_name = "NAME", requires = "from")]
    user_var: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: TraceFlags,
}

/// Where the tasks went, and what they are.
#[derive(Serialize)]
struct Report<T> {
    #[serde(flatten)]
    saved: Saved,
    #[serde(flatten)]
    made: T,
    /// The traces, if they are one file or folder, which is what `init` takes.
    only_export: Option<String>,
}

impl<T: Serialize> Report<T> {
    fn print(&self, template: &str, json: bool, config: &Config) -> Result<Status> {
        if json {
            console::json(self)?;
        } else {
            console::report(config, template, self)?;
        }
        Ok(Status::Done)
    }
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    if let Some(path) = &arguments.from {
        let made = tasks::from_promptfoo(path, arguments.user_var.as_deref())?;
        let saved = tasks::save(&made.tasks, "promptfoo", config)?;
        let report = Report {
            saved,
            made,
            only_export: None,
        };
        return report.print("tasks-converted.md", arguments.json, config);
    }
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    console::warn(&traffic.intake.omissions());
    let study = Study::of(&traffic)?;
    let sample = study.recordings_with_every_tool();
    let made = tasks::from_traces(
        &sample,
        traffic.entry_agents(),
        config,
        arguments.count as usize,
    )?;
    let saved = tasks::save(&made.tasks, "recorded", config)?;
    let only_export = match &arguments.traces[..] {
        [path] if path.exists() => Some(path.display().to_string()),
        _ => None,
    };
    let report = Report {
        saved,
        made,
        only_export,
    };
    report.print("tasks.md", arguments.json, config)
}
