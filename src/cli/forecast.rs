use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::prices::{PriceFlags, priced};
use super::traces::TraceFlags;
use super::{Status, console};
use crate::audit::{Business, Study};
use crate::change::{Change, How};
use crate::config::Config;
use crate::forecast::{Forecast, Stack};

/// Say what changes would save, before anyone makes them
#[derive(Args)]
#[command(after_help = "Example:\n  onefold forecast exports/ --change fold:refunds --how inline")]
pub struct Arguments {
    /// Trace files or folders, or - for standard input [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// fold:A, merge:A+B or as-tool:A; repeat it for several together [default: the audit's worklist]
    #[arg(long = "change", value_name = "CHANGE")]
    changes: Vec<Change>,
    /// How each fold is made [default: whichever gains more]
    #[arg(long)]
    how: Option<How>,
    /// Print the forecast as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    prices: PriceFlags,
    #[command(flatten)]
    reading: TraceFlags,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    forecast: Forecast,
    business: Business,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let prices = arguments.prices.prices(config)?;
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    let config = &priced(config, &prices, &traffic);
    console::warn(&traffic.intake.omissions());
    let study = Study::of(&traffic)?;
    let mut changes = arguments.changes;
    if changes.is_empty() {
        let worklist = study.shareable(config, &config.thresholds)?.worklist;
        changes.extend(worklist.into_iter().map(|item| item.change));
    }
    let forecaster = study.forecaster(prices);
    let mut stack = Stack::new(&forecaster);
    for change in &changes {
        stack.extend(&[stack.effect_of(change, arguments.how)?.planned])?;
    }
    let forecast = forecaster.forecast(stack.made())?;
    let report = Report {
        business: Business::of(&forecaster, &forecast, study.volume(config)),
        forecast,
    };
    if arguments.json {
        console::json(&report)?;
    } else {
        console::report(config, "forecast.md", &report)?;
    }
    Ok(Status::Done)
}
