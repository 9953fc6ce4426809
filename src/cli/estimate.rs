use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::prices::PriceFlags;
use super::{Status, console};
use crate::config::Config;
use crate::eval::estimate::{Request, estimate};
use crate::eval::{Results, read_tasks};

/// Estimate the tokens, time and money that the next run will use
#[derive(Args)]
#[command(
    override_usage = "onefold estimate [OPTIONS] [RUNS] <VARIANT>",
    after_help = "Example:\n  onefold estimate probe --tasks 19 --reps 2 --heavy 5"
)]
pub struct Arguments {
    /// The folder of results [default: `runs` in onefold.toml], then the variant to estimate from
    #[arg(num_args = 1..=2, required = true, value_name = "NAME")]
    names: Vec<String>,
    /// The tasks in the next run [default: those in the tasks file, or else those of the variant]
    #[arg(long, value_name = "COUNT")]
    tasks: Option<usize>,
    /// Repeats of each task
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    reps: u64,
    /// When the variant ran only a few tasks: how many of all tasks are like the heaviest of those
    #[arg(long, value_name = "COUNT")]
    heavy: Option<usize>,
    /// Estimate these tasks alone
    #[arg(long, value_name = "ID,ID", value_delimiter = ',')]
    only: Vec<String>,
    /// Show what this variant's run used beside the estimate
    #[arg(long, value_name = "VARIANT")]
    actual: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    prices: PriceFlags,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let (runs, name) = arguments.names.split_at(arguments.names.len() - 1);
    let is_own_suite = runs.is_empty() && arguments.only.is_empty() && arguments.tasks.is_none();
    let runs = runs.first().map_or(config.runs.clone(), PathBuf::from);
    let source = Results::read(&runs, &name[0])?;
    let in_file = config
        .tasks
        .as_deref()
        .filter(|_| is_own_suite)
        .map(read_tasks)
        .transpose()?;
    let request = Request {
        tasks: arguments
            .tasks
            .or(in_file.map(|tasks| tasks.len().max(source.by_task().len()))),
        reps: arguments.reps,
        heavy: arguments.heavy,
        only: arguments.only,
        prices: arguments.prices.prices(config)?,
    };
    let mut estimate = estimate(&source, &request)?;
    if let Some(name) = &arguments.actual {
        let actual = Results::read(&runs, name)?;
        let is_chosen =
            |task: &str| request.only.is_empty() || request.only.iter().any(|only| only == task);
        let rows: Vec<_> = actual
            .rows
            .iter()
            .filter(|row| is_chosen(row.task()))
            .collect();
        estimate.set_beside(name, &rows, &request.prices);
    }
    if arguments.json {
        console::json(&estimate)?;
    } else {
        console::report(
            config,
            "estimate.md",
            &context! { estimate => Serde(&estimate) },
        )?;
    }
    Ok(Status::Done)
}
