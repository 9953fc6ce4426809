use anyhow::{Result, bail};
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::running::{Display, RunFlags, repeats, stopped};
use super::{Status, console, plan};
use crate::config::Config;
use crate::runner::{self, Observer, Outcome, Side, Suite, Summary};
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
    let (results, outcome) = if arguments.regrade {
        let (results, changed) = runner::regrade(&suite, &arguments.variant)?;
        console::note(&format!(
            "Graded again: {} changed.",
            count(changed as u64, "grade")
        ));
        (results, Outcome::default())
    } else {
        let display = Display::new(config, arguments.running.yes)?;
        let mut sides = [Side::open(&suite, &arguments.variant, arguments.fresh)?];
        if let Some(closed) = &sides[0].closed {
            bail!("{closed}");
        }
        sides[0]
            .notes
            .drain(..)
            .for_each(|note| display.note(&note));
        if sides[0].has_moved_on {
            display.note(&format!(
                "If you meant to change it, {}.",
                sides[0].start_over()
            ));
        }
        let quote = suite.quote(&sides, &wanted);
        suite.check(&sides, &quote)?;
        match quote.conversations {
            0 => display.note("Nothing to run: every repeat is on record. --reps adds more."),
            _ if keeps_plan => {
                plan::render(&plan::open(config)?, false).and_then(|_| display.confirm(&quote))?
            }
            _ => display.confirm(&quote)?,
        }
        let outcome = suite.run(&mut sides, &wanted, &options, &display)?;
        (std::mem::take(&mut sides[0].results), outcome)
    };
    let shown: foldhash::HashSet<_> = wanted
        .repeats
        .iter()
        .map(|(task, _)| &*suite.tasks[*task].id)
        .collect();
    let summary = Summary::of(&results, config.pass_at, |task| shown.contains(task));
    let report = context! {
            estimate => Serde(&outcome.estimate),
            tokens => outcome.progress.tokens,
    is_stopped => outcome.stop.is_some(),
    keeps_plan,
            ..minijinja::Value::from(Serde(&summary))
        };
    if arguments.json {
        console::json(&report)?
    } else {
        console::report(config, "run.md", &report)?
    }
    Ok(match &outcome.stop {
        Some(stop) => stopped(stop),
        None if outcome.progress.errors > 0 => Status::Stopped,
        None if keeps_plan => {
            let plan = plan::render(&plan::open(config)?, false)?;
            if arguments.json {
                Status::Done
            } else {
                console::print("\n").and_then(|()| plan::check_in(&plan, config))?
            }
        }
        None => Status::Done,
    })
}
