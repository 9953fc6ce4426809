use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::traces::TraceFlags;
use super::{Status, console, share};
use crate::audit::{self, Thresholds};
use crate::config::Config;

/// Count the traffic alone: volume, sequences and pairs
#[derive(Args)]
#[command(after_help = "Example:\n  onefold coupling calls.jsonl --exclude guardrail --json")]
pub struct Arguments {
    /// Trace files or folders, or - for standard input [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// A candidate is in at least this share of the rarer agent's traces
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.min_coupling, value_parser = share)]
    min_coupling: f64,
    /// A candidate is in at least this share of all traces
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.min_share, value_parser = share)]
    min_share: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: TraceFlags,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    let coupling = audit::coupling(&traffic, arguments.min_coupling, arguments.min_share);
    console::warn(&traffic.reading.omissions());
    if arguments.json { console::json(&coupling) } else { console::report(config, "coupling.md", &coupling) }
        .map(|()| Status::Done)
}
