use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use minijinja::context;
use minijinja::value::Serde;

use super::traces::TraceFlags;
use super::{Status, console, non_negative, share};
use crate::audit::{self, Thresholds};
use crate::config::Config;
use crate::{trace, words};

/// Say what to do with each specialist, and why
#[derive(Args)]
#[command(after_help = "Example:\n  onefold audit exports/ --since 2026-09-01 --where environment=production")]
pub struct Arguments {
    /// Trace files or folders, or - for standard input [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// Also show each agent's evidence, the volume, the chains and the pairs
    #[arg(long)]
    details: bool,
    /// Print everything as JSON
    #[arg(long, conflicts_with = "graph")]
    json: bool,
    /// Print the graph alone
    #[arg(long, value_name = "FORMAT")]
    graph: Option<GraphFormat>,
    /// Write the normalised calls to a .jsonl, .csv or .parquet file
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    #[command(flatten)]
    thresholds: ThresholdFlags,
    #[command(flatten)]
    reading: TraceFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum GraphFormat {
    Dot,
    Mermaid,
}

#[derive(Args)]
#[command(next_help_heading = "Thresholds")]
pub struct ThresholdFlags {
    /// Merge from this share of the rarer agent's conversations
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.min_coupling, value_parser = share)]
    min_coupling: f64,
    /// Merge from this share of all conversations
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.min_share, value_parser = share)]
    min_share: f64,
    /// Merge when one agent is this many times as frequent with the other as without it
    #[arg(long, value_name = "RATIO", default_value_t = Thresholds::DEFAULT.min_lift, value_parser = non_negative)]
    min_lift: f64,
    /// As-tool from this many tokens read in a run
    #[arg(long, value_name = "TOKENS", default_value_t = Thresholds::DEFAULT.heavy_tokens)]
    heavy_tokens: u32,
    /// As-tool when copies run at once in this share of an agent's conversations
    #[arg(long, value_name = "SHARE", default_value_t = Thresholds::DEFAULT.min_parallel, value_parser = share)]
    min_parallel: f64,
    /// Fewer conversations are a small sample
    #[arg(long, value_name = "COUNT", default_value_t = Thresholds::DEFAULT.min_conversations)]
    min_conversations: u64,
}

impl From<ThresholdFlags> for Thresholds {
    fn from(flags: ThresholdFlags) -> Self {
        let ThresholdFlags { min_coupling, min_share, min_lift, heavy_tokens, min_parallel, min_conversations } = flags;
        Thresholds { min_coupling, min_share, min_lift, heavy_tokens, min_parallel, min_conversations }
    }
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    let audit = audit::audit(&traffic, config, &arguments.thresholds.into())?;
    if let Some(path) = &arguments.export {
        let rows = trace::export(&traffic, path)?;
        console::note(&format!("Wrote {} to {}.", words::count(rows as u64, "call"), path.display()));
    }
    if arguments.json || arguments.graph.is_some() {
        console::warn(&traffic.reading.omissions());
    }
    match arguments.graph {
        Some(GraphFormat::Dot) => console::print(&audit::dot(&audit)),
        Some(GraphFormat::Mermaid) => console::print(&audit::mermaid(&audit)),
        None if arguments.json => console::json(&audit),
        None => console::report(config, "audit.md", &context! { audit => Serde(&audit), details => arguments.details }),
    }
    .map(|()| Status::Done)
}
