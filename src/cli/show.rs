use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::traces::TraceFlags;
use super::{Status, console};
use crate::config::Config;
use crate::recording::{Detail, outline};
use crate::trace;

/// Print one conversation as a tree, from an id that a report cites
#[derive(Args)]
#[command(after_help = "Example:\n  onefold show 4bf92f35 exports/")]
pub struct Arguments {
    /// The id of a trace or a conversation, the start of one, or a `ref-` from the plan
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// Trace files or folders, or - for standard input [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// Show every text whole, and each agent's prompt
    #[arg(long)]
    full: bool,
    /// Print the whole recording as JSON
    #[arg(long, conflicts_with = "full")]
    json: bool,
    #[command(flatten)]
    reading: TraceFlags,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    console::warn(&traffic.intake.omissions());
    let recording = trace::conversation_called(&traffic, &arguments.id)?;
    if arguments.json {
        console::json(&recording)?;
    } else if arguments.full {
        console::print(&outline(&recording, Detail::Full))?;
    } else {
        console::print(&outline(&recording, Detail::Brief))?;
    }
    Ok(Status::Done)
}
