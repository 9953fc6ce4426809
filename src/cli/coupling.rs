use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::traces::TraceFlags;
use super::{Status, console, share};
use crate::audit;
use crate::config::Config;

/// Count how often each agent runs and which follows which, with no verdicts
#[derive(Args)]
#[command(after_help = "Example:\n  onefold coupling calls.jsonl --exclude guardrail --json")]
pub struct Arguments {
    /// Trace files or folders, or - for standard input [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// A pair is a candidate for a merge only if it is in this share of the rarer agent's traces [default: 0.5]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_coupling: Option<f64>,
    /// A pair is a candidate for a merge only if it is in this share of all traces [default: 0.05]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_share: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: TraceFlags,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    let configured = &config.thresholds;
    let min_coupling = arguments.min_coupling.unwrap_or(configured.min_coupling);
    let min_share = arguments.min_share.unwrap_or(configured.min_share);
    let coupling = audit::coupling(&traffic, min_coupling, min_share);
    console::warn(&traffic.intake.omissions());
    if arguments.json {
        console::json(&coupling)?;
    } else {
        console::report(config, "coupling.md", &coupling)?;
    }
    Ok(Status::Done)
}
