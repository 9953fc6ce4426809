use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::traces::TraceFlags;
use super::{Status, console, share};
use crate::config::{BASELINE, Config};
use crate::eval::coverage::{self, Inputs};
use crate::eval::{Results, promptfoo, read_results, read_tasks};
use crate::words::count;
use crate::{audit, files, jsonl};

/// Check that the eval covers production's chains and writes
#[derive(Args)]
#[command(
    after_help = "Example:\n  onefold coverage exports/ single-loop/runs baseline --tasks evals/golden.jsonl"
)]
pub struct Arguments {
    /// A trace file or folder [default: `traces` in onefold.toml]
    traces: Option<PathBuf>,
    /// The folder of results, or a results file of promptfoo [default: `runs` in onefold.toml]
    runs: Option<PathBuf>,
    /// The variant whose runs are looked at [default: baseline]
    variant: Option<String>,
    /// The tasks file [default: `tasks` in onefold.toml]
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// Check only the chains with this agent
    #[arg(long)]
    agent: Vec<String>,
    /// A chain with fewer traces is counted, but is no gap
    #[arg(long, value_name = "COUNT", default_value_t = coverage::MIN_TRACES)]
    min_traces: u64,
    /// Exit 1 only if less than this share of traffic is covered [default: exit 1 on any gap]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_coverage: Option<f64>,
    /// Count a fractional grade from this value as a pass
    #[arg(long, value_name = "GRADE", value_parser = super::non_negative)]
    pass_at: Option<f64>,
    /// Write a task skeleton for each gap to a new file
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: TraceFlags,
}

pub fn run(mut arguments: Arguments, config: &Config) -> Result<Status> {
    // With a config, a variant's name can stand alone.
    let last = if arguments.runs.is_some() {
        &mut arguments.runs
    } else {
        &mut arguments.traces
    };
    let is_variant = |path: &mut PathBuf| !path.exists() && config.runs.join(path).is_dir();
    if arguments.variant.is_none()
        && let Some(name) = last.take_if(is_variant)
    {
        arguments.variant = Some(name.display().to_string());
    }

    let tasks = arguments
        .tasks
        .as_ref()
        .or(config.tasks.as_ref())
        .map(|path| read_tasks(path))
        .transpose()?;
    let runs = arguments.runs.as_ref().unwrap_or(&config.runs);
    let results = match &arguments.variant {
        Some(variant) => Some(read_results(runs, variant)?),
        None if runs.is_file() => Some(promptfoo::read(runs, None)?),
        None if arguments.runs.is_some() && tasks.is_none() => Some(Results::read(runs, BASELINE)?),
        None => {
            Some(Results::read_or_empty(runs, BASELINE)?).filter(|results| !results.rows.is_empty())
        }
    };
    if tasks.is_none() && results.is_none() && arguments.draft.is_none() {
        bail!(
            "there is no eval to check. Name its results (RUNS and VARIANT), or its tasks with --tasks"
        );
    }
    let traffic = arguments
        .reading
        .read(arguments.traces.as_slice(), config)?;
    console::warn(&traffic.intake.omissions());
    let chains = audit::chains(&traffic)?;
    let used_tools = audit::Study::of(&traffic)?.used_tools();
    let tasks = tasks.unwrap_or_default();
    let mut inputs = Inputs {
        chains: chains.for_terminal.reveal(),
        unlisted: 0,
        results: results.as_ref(),
        tasks: &tasks,
        used_tools: &used_tools,
        writes: config.writes.as_deref(),
        aliases: arguments.reading.aliases(config),
        agents: arguments.agent,
        min_traces: arguments.min_traces,
        pass_at: arguments.pass_at.or(config.pass_at),
    };
    let coverage = coverage::coverage(&inputs)?;
    if let Some(path) = &arguments.draft {
        inputs.chains = &chains.shareable;
        let drafts = coverage::drafts(&coverage::coverage(&inputs)?);
        if !drafts.is_empty() && !files::create(path, jsonl::to_text(&drafts)?)? {
            bail!(
                "{} exists, and drafts never overwrite a file. Name a new one",
                path.display()
            );
        }
        console::note(&format!(
            "Wrote {} to {}.",
            count(drafts.len() as u64, "draft"),
            path.display()
        ));
    }
    if arguments.json {
        console::json(&coverage)?;
    } else {
        console::report(
            config,
            "coverage.md",
            &context! { coverage => Serde(&coverage) },
        )?;
    }
    Ok(Status::gate(coverage.passes(arguments.min_coverage)))
}
