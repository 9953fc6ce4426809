use anyhow::{Result, bail};
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::running::{Display, RunFlags, repeats, stopped};
use super::{Status, console, plan};
use crate::config::Config;
use crate::eval::Results;
use crate::runner::{self, Observer, RunReport, Side, Suite, Summary, Wanted};
use crate::words::count;

/// Run the tasks against a variant, and grade them
#[derive(Args)]
#[command(after_help = "Example:\n  onefold run baseline --reps 2 --jobs 8 --max-tokens 2000000")]
pub struct Arguments {
    /// A variant in onefold.toml
    variant: String,
    /// The repeats that each task should have; those on record count
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = repeats())]
    reps: u64,
    /// Run these tasks alone
    #[arg(long, value_name = "ID,ID", value_delimiter = ',')]
    only: Vec<String>,
    /// Move the old results aside, and score the variant as it is now
    #[arg(long)]
    fresh: bool,
    /// Apply today's checks to the saved transcripts, and run nothing
    #[arg(long, conflicts_with_all = ["fresh", "only"])]
    regrade: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    running: RunFlags,
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let options = arguments.running.options();
    let suite = Suite::load(config, options.timeout)?;
    let wanted = suite.wanted(&arguments.only, arguments.reps)?;
    let keeps_plan = crate::plan::is_started(config);
    let (results, report) = if arguments.regrade {
        let (results, changed) = runner::regrade(&suite, &arguments.variant)?;
        let changed = count(changed as u64, "grade");
        console::note(&format!("Graded again: {changed} changed."));
        (results, RunReport::default())
    } else {
        run_tasks(&arguments, &suite, &wanted, keeps_plan)?
    };

    let tasks = wanted.repeats.iter().map(|(task, _)| &suite.tasks[*task]);
    let shown: foldhash::HashSet<_> = tasks.map(|task| task.id.as_str()).collect();
    let summary = Summary::of(&results, config.pass_at, |task| shown.contains(task));
    let data = context! {
        estimate => Serde(&report.estimate),
        tokens => report.progress.tokens,
        is_stopped => report.stop.is_some(),
        keeps_plan,
        ..minijinja::Value::from(Serde(&summary))
    };
    if arguments.json {
        console::json(&data)?;
    } else {
        console::report(config, "run.md", &data)?;
    }

    if let Some(stop) = &report.stop {
        return Ok(stopped(stop));
    }
    if report.progress.errors > 0 {
        return Ok(Status::Stopped);
    }
    if keeps_plan {
        let plan = plan::render(&plan::open(config)?, false)?;
        if !arguments.json {
            console::print("\n")?;
            return plan::check_in(&plan, config);
        }
    }
    Ok(Status::Done)
}

/// Asks, runs what the variant lacks, and returns all its results.
fn run_tasks(
    arguments: &Arguments,
    suite: &Suite,
    wanted: &Wanted,
    keeps_plan: bool,
) -> Result<(Results, RunReport)> {
    let config = suite.config;
    let display = Display::new(config, arguments.running.yes)?;
    let mut side = Side::open(suite, &arguments.variant, arguments.fresh)?;
    if let Some(closed) = &side.closed {
        bail!("{closed}");
    }
    for note in side.notes.drain(..) {
        display.note(&note);
    }
    if side.has_moved_on {
        display.note(&format!(
            "If you meant to change it, {}.",
            side.start_over()
        ));
    }

    let mut sides = [side];
    let quote = suite.quote(&sides, wanted);
    suite.check(&sides, &quote)?;
    suite.note_doubtful_names(&sides, &display);
    if quote.conversations == 0 {
        display.note("Nothing to run: every repeat is on record. --reps adds more.");
    } else {
        // A plan that cannot be written should show before the run is paid for.
        if keeps_plan {
            plan::render(&plan::open(config)?, false)?;
        }
        display.confirm(&quote)?;
    }
    let report = suite.run(&mut sides, wanted, &arguments.running.options(), &display)?;
    let [side] = sides;
    Ok((side.results, report))
}
