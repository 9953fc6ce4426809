use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use minijinja::context;
use minijinja::value::Serde;

use super::model_flags::ModelFlags;
use super::prices::{PriceFlags, priced};
use super::running::RunFlags;
use super::traces::TraceFlags;
use super::{Status, console};
use crate::audit::Study;
use crate::change::{Change, How};
use crate::config::Config;
use crate::eval::compare::{DEFAULT_MARGIN, Outcome};
use crate::forecast::Planned;
use crate::rehearsal::{Ending, Limits, Observer, Quote, Rehearsal, Report, Request};
use crate::{plan, process};

/// Try changes on recorded conversations, without touching the app
#[derive(Args)]
#[command(
    after_help = "Example:\n  onefold rehearse exports/ --change fold:refunds --api anthropic"
)]
pub struct Arguments {
    /// Trace files or folders [default: `traces` in onefold.toml]
    traces: Vec<PathBuf>,
    /// fold:A, merge:A+B or as-tool:A; repeat it for several together [default: the audit's worklist]
    #[arg(long = "change", value_name = "CHANGE")]
    changes: Vec<Change>,
    /// How each fold is made [default: whichever the forecast favours]
    #[arg(long)]
    how: Option<How>,
    #[command(flatten)]
    model: ModelFlags,
    /// The most user turns to play
    #[arg(long, value_name = "COUNT", default_value = "150", value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,
    /// The mean drop in a grade that matters, as a share [default: `margin` in onefold.toml, or 0.1]
    #[arg(long, value_name = "SHARE", value_parser = super::compare::margin)]
    margin: Option<f64>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    running: RunFlags,
    #[command(flatten)]
    prices: PriceFlags,
    #[command(flatten)]
    reading: TraceFlags,
}

/// Asks, and shows progress, on standard error.
struct Terminal<'a> {
    config: &'a Config,
    yes: bool,
    /// Whether each change may be rehearsed alone afterwards.
    tries_each: bool,
    bar: ProgressBar,
}

impl Observer for Terminal<'_> {
    fn consents(&self, quote: &Quote) -> Result<()> {
        let data =
            context! { tries_each => self.tries_each, ..minijinja::Value::from(Serde(quote)) };
        console::aside(self.config, "rehearsal-quote.md", &data)?;
        if !self.yes && !std::io::stdin().is_terminal() {
            bail!("nothing was sent, as nobody could be asked. Add --yes to agree");
        }
        if !self.yes && !console::agrees("Send them?")? {
            bail!("nothing was sent");
        }
        process::catch_interrupts();
        Ok(())
    }

    fn starts(&self, runs: usize) {
        self.bar.inc_length(runs as u64);
    }

    fn advances(&self) {
        self.bar.inc(1);
    }
}

impl Arguments {
    fn request<'a>(&self, config: &'a Config) -> Result<Request<'a>> {
        Ok(Request {
            config,
            model: self.model.declaration()?,
            script: None,
            prices: self.prices.prices(config)?,
            most_cases: self.cases as usize,
            margin: self.margin.or(config.margin).unwrap_or(DEFAULT_MARGIN),
            limits: Limits::of(&self.running.options()),
        })
    }
}

fn add_to_plan(report: &Report, config: &Config) -> Result<()> {
    let reports = std::iter::once(report).chain(&report.alone);
    let results = Vec::from_iter(reports.filter_map(Report::for_plan));
    if results.is_empty() || !plan::is_started(config) {
        return Ok(());
    }
    let mut project = super::plan::open(config)?;
    for result in results {
        project.record.add_rehearsal(config, result)?;
    }
    super::plan::render(&project, false)?;
    let path = config.own(plan::PLAN_FILE);
    console::note(&format!("The result is in {}.", path.display()));
    Ok(())
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let request = arguments.request(config)?;
    let traffic = arguments.reading.read(&arguments.traces, config)?;
    console::warn(&traffic.intake.omissions());
    let study = Study::of(&traffic)?;
    let audit = study.shareable(
        &priced(config, &request.prices, &traffic),
        &config.thresholds,
    )?;
    let mut changes = arguments.changes.clone();
    if changes.is_empty() {
        changes.extend(audit.worklist.iter().map(|item| item.change.clone()));
    }
    if changes.is_empty() {
        bail!("the audit recommends no change. Name one with --change, as in --change fold:AGENT");
    }
    let forecaster = study.forecaster(request.prices.clone());
    let mut planned = Vec::new();
    for change in &changes {
        planned.push(forecaster.plan(&planned, change, arguments.how)?);
    }

    let rehearsal = Rehearsal::prepare(&traffic, &study, &request)?;
    let style = ProgressStyle::with_template("{pos}/{len} runs, {eta} left {wide_bar}")?;
    let terminal = Terminal {
        config,
        yes: arguments.running.yes,
        tries_each: arguments.changes.is_empty() && planned.len() > 1,
        bar: ProgressBar::new(0).with_style(style),
    };
    let rehearse =
        |changes: &[Planned]| rehearsal.run(changes, &audit.profiles, &forecaster, &terminal);
    let Ending {
        mut report,
        mut stopped,
    } = rehearse(&planned)?;
    if terminal.tries_each && report.verdict == Some(Outcome::Worse) {
        for change in planned.chunks(1) {
            if stopped.is_none() {
                let ending = rehearse(change)?;
                report.alone.push(ending.report);
                stopped = ending.stopped;
            }
        }
    }
    terminal.bar.finish_and_clear();

    if arguments.json {
        console::json(&report)?;
    } else {
        console::report(config, "rehearsal.md", &report)?;
    }
    add_to_plan(&report, config)?;
    match stopped {
        Some(why) => {
            console::note(&format!(
                "It did not finish: {why}. The same command resumes."
            ));
            Ok(if process::is_interrupted() {
                Status::Interrupted
            } else {
                Status::Stopped
            })
        }
        None => Ok(Status::gate(report.verdict == Some(Outcome::Holds))),
    }
}
