use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::prices::PriceFlags;
use super::{Status, console, mix, non_negative};
use crate::config::Config;
use crate::eval::compare::{self, Options};
use crate::eval::read_results;
use crate::files;

/// Say whether a change kept the eval's scores, and what it did to cost and time
#[derive(Args)]
#[command(
    override_usage = "onefold compare [OPTIONS] [RUNS] <BEFORE> <AFTER>",
    after_help = "Example:\n  onefold compare baseline v1 --price-in 3 --price-out 15 --fail-if-worse\n  onefold compare before.json after.json"
)]
pub struct Arguments {
    /// The folder of results [default: `runs` in onefold.toml], then the two variants. For promptfoo: two results
    /// files, or one and then two of its providers
    #[arg(num_args = 2..=3, required = true, value_name = "NAME")]
    names: Vec<String>,
    /// The grade to compare [default: the first]
    #[arg(long)]
    metric: Option<String>,
    /// The grade counts something bad, such as mistakes, so a rise is worse
    #[arg(long)]
    lower_is_better: bool,
    /// Count a fractional grade from this value as a pass, and any other as a failure
    #[arg(long, value_name = "GRADE", value_parser = non_negative)]
    pass_at: Option<f64>,
    /// The drop in the score that matters, as a share of its scale [default: `margin` in onefold.toml, or 0.1]
    #[arg(long, value_name = "SHARE", value_parser = margin)]
    margin: Option<f64>,
    /// Leave out the tasks with this tag
    #[arg(long, value_name = "TAG")]
    skip_tag: Vec<String>,
    /// Leave an agent out of the routes
    #[arg(long, value_name = "AGENT")]
    exclude: Vec<String>,
    /// Pool reruns that are kept under other names
    #[arg(long, value_name = "BEFORE:AFTER")]
    also: Vec<String>,
    /// Also weight cost and time by the traffic in this file or folder [default: `traces` in onefold.toml]
    #[arg(long, value_name = "PATH")]
    traces: Vec<PathBuf>,
    /// Exit 1 if the verdict is worse or incomplete, or is unclear with a worse score, more crashes or unseen writes
    #[arg(long)]
    fail_if_worse: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    prices: PriceFlags,
}

/// Reads the value of `--margin`.
pub fn margin(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share| *share > 0.0 && *share < 1.0);
    share.ok_or("give a share between 0 and 1. For 5 points, write 0.05")
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let (runs, names) = arguments.names.split_at(arguments.names.len() - 2);
    let runs = runs.first().map_or(config.runs.clone(), PathBuf::from);
    let read = |[before, after]: [&str; 2]| {
        let (before, after) = rayon::join(
            || read_results(&runs, before),
            || read_results(&runs, after),
        );
        anyhow::Ok((before?, after?))
    };
    let (mut before, mut after) = read([&names[0], &names[1]])?;
    let mut counted = vec![names[0].as_str(), names[1].as_str()];
    for pair in &arguments.also {
        let Some(more) = pair.split_once(':').map(<[&str; 2]>::from) else {
            bail!(
                "--also takes two variants with a colon between them, such as \
                 baseline-rerun:v1-rerun"
            );
        };
        if let Some(twice) = more.iter().find(|name| counted.contains(name)) {
            bail!(
                "--also names {twice} a second time, which would count its runs twice. Name each \
                 variant once"
            );
        }
        counted.extend(more);
        let (more_before, more_after) = read(more)?;
        before.pool(more_before);
        after.pool(more_after);
    }
    // The configured mark is a lowest grade, so it is not one for a metric that should be low.
    let configured_mark = config.pass_at.filter(|_| !arguments.lower_is_better);
    let options = Options {
        metric: arguments.metric,
        lower_is_better: arguments.lower_is_better,
        pass_at: arguments.pass_at.or(configured_mark),
        margin: arguments.margin.or(config.margin),
        skip_tags: arguments.skip_tag,
        exclude: arguments.exclude,
        prices: arguments.prices.prices(config)?,
        mix: mix::read(&arguments.traces, &runs, &before, config)?,
    };
    let comparison = compare::compare(&before, &after, &options)?;
    if let Some(path) = &arguments.junit {
        files::write(
            path,
            compare::junit(&comparison, before.by_task().into_keys())?,
        )?;
    }
    if arguments.json {
        console::json(&comparison)?;
    } else {
        console::report(
            config,
            "compare.md",
            &context! { comparison => Serde(&comparison), from_promptfoo => after.are_promptfoos() },
        )?;
    }
    Ok(Status::gate(
        !(arguments.fail_if_worse && comparison.fails_the_gate()),
    ))
}
