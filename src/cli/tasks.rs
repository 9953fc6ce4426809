use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::traces::TraceFlags;
use super::{Status, console};
use crate::audit::Study;
use crate::config::Config;
use crate::tasks::{self, Saved};

/// Write ready tasks from recorded conversations
#[derive(Args)]
#[command(after_help = "Example:\n  onefold tasks exports/")]
pub struct Arguments {
    /// Trace files or folders [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// The most tasks to write
    #[arg(long, default_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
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
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    console::warn(&traffic.intake.omissions());
    let study = Study::of(&traffic)?;
    let most = arguments.count as usize;
    let made = tasks::from_traces(&study.recordings(), traffic.entry_agents(), config, most)?;
    let saved = tasks::save(&made.tasks, "recorded", config)?;
    let report = Report { saved, made };
    if arguments.json {
        console::json(&report)?;
    } else {
        console::report(config, "tasks.md", &report)?;
    }
    Ok(Status::Done)
}
