use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use minijinja::context;
use minijinja::value::Serde;

use super::prices::{PriceFlags, priced};
use super::traces::TraceFlags;
use super::{Status, console, non_negative, share};
use crate::audit;
use crate::config::{Config, Thresholds};
use crate::{trace, words};

/// Say what to do with each specialist, and why
#[derive(Args)]
#[command(
    after_help = "Example:\n  onefold audit exports/ --since 2026-09-01 --where environment=production"
)]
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
    /// Also write the audit as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the normalised calls to a .jsonl, .csv or .parquet file
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    #[command(flatten)]
    thresholds: ThresholdFlags,
    #[command(flatten)]
    prices: PriceFlags,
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
    /// Merge two agents when one follows the other in this share of the rarer one's conversations [default: 0.5]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_coupling: Option<f64>,
    /// Merge only a pair that is in this share of all conversations [default: 0.05]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_share: Option<f64>,
    /// Merge only when one agent is this many times as frequent with the other as without it [default: 1.5]
    #[arg(long, value_name = "RATIO", value_parser = non_negative)]
    min_lift: Option<f64>,
    /// Make a tool of an agent that reads this many tokens in a run [default: 10000]
    #[arg(long, value_name = "TOKENS")]
    heavy_tokens: Option<u32>,
    /// Make a tool of an agent whose copies run at once in this share of its conversations [default: 0.3]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_parallel: Option<f64>,
    /// With fewer conversations, no verdict has high confidence [default: 50]
    #[arg(long, value_name = "COUNT")]
    min_conversations: Option<u64>,
}

impl ThresholdFlags {
    /// The configured thresholds, with those that a flag gives replaced.
    fn over(self, configured: &Thresholds) -> Thresholds {
        Thresholds {
            min_coupling: self.min_coupling.unwrap_or(configured.min_coupling),
            min_share: self.min_share.unwrap_or(configured.min_share),
            min_lift: self.min_lift.unwrap_or(configured.min_lift),
            heavy_tokens: self.heavy_tokens.unwrap_or(configured.heavy_tokens),
            min_parallel: self.min_parallel.unwrap_or(configured.min_parallel),
            min_conversations: self
                .min_conversations
                .unwrap_or(configured.min_conversations),
        }
    }
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let prices = arguments.prices.prices(config)?;
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    let config = &priced(config, &prices, &traffic);
    let thresholds = arguments.thresholds.over(&config.thresholds);
    let study = audit::Study::of(&traffic)?;
    let for_terminal = study.for_terminal(config, &thresholds)?;
    let audit = for_terminal.reveal();
    if let Some(path) = &arguments.export {
        let rows = trace::export(&traffic, path)?;
        console::note(&format!(
            "Wrote {} to {}.",
            words::count(rows as u64, "call"),
            path.display()
        ));
    }
    if let Some(path) = &arguments.html {
        let shareable = study.shareable(config, &thresholds)?;
        console::save(path, &crate::page::audit_page(&shareable, config)?)?;
    }
    if arguments.json || arguments.graph.is_some() {
        console::warn(&traffic.intake.omissions());
    }
    match arguments.graph {
        Some(GraphFormat::Dot) => console::print(&audit::dot(audit)),
        Some(GraphFormat::Mermaid) => console::print(&audit::mermaid(audit)),
        None if arguments.json => console::json(audit),
        None => console::report(
            config,
            "audit.md",
            &context! { audit => Serde(audit), details => arguments.details },
        ),
    }?;
    Ok(Status::Done)
}
