use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::decide::SignatureFlags;
use super::running::{Display, RunFlags, repeats, stopped};
use super::{Status, console, plan};
use crate::change::Change;
use crate::config::Config;
use crate::eval::compare::Outcome;
use crate::files;
use crate::plan::Step;
use crate::render::Templates;
use crate::trial::{Attempt, Ending, attempt, make_variant, open_variant};

/// Try one change: check coverage, run both sides, rerun what is unclear, compare, and update the plan
#[derive(Args)]
#[command(after_help = "Examples:\n  onefold try v1\n  onefold try fold:returns")]
pub struct Arguments {
    /// A variant in onefold.toml; or a change such as fold:returns, which you made to your app or onefold makes to a declared system
    #[arg(value_name = "VARIANT|CHANGE")]
    target: String,
    /// Compare with this variant [default: the last one that was kept, or baseline]
    #[arg(long, value_name = "VARIANT")]
    against: Option<String>,
    /// Planned repeats of each task [default: 2, or as many as the other side has]
    #[arg(long, value_name = "COUNT", value_parser = repeats())]
    reps: Option<u64>,
    /// The conversations that reruns may take [default: twice the planned ones, and 40 at least]
    #[arg(long, value_name = "COUNT")]
    max_reruns: Option<u32>,
    /// Go on though a chain that the change touches has no task; the plan records it
    #[arg(long)]
    accept_gap: bool,
    /// Move the variant's old results aside, and score it as it is now
    #[arg(long)]
    fresh: bool,
    /// Ask nothing, print a summary for a pull request, and exit 1 on worse or incomplete
    #[arg(long)]
    ci: bool,
    /// Where --ci writes its summary [default: summary.md among the variant's results]
    #[arg(long, value_name = "FILE", requires = "ci")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    signature: SignatureFlags,
    #[command(flatten)]
    running: RunFlags,
}

/// Also returns the config, which a new variant changes.
fn variant_for(arguments: &Arguments, config: &Config) -> Result<(String, Config)> {
    let change = match arguments.target.parse().map_err(anyhow::Error::msg)? {
        Change::Other(variant) => return Ok((variant, config.clone())),
        change => change,
    };
    let project = plan::open(config)?;
    let from = arguments
        .against
        .as_deref()
        .unwrap_or(project.record.current());
    if let Some(variant) = open_variant(&project, &change, from) {
        return Ok((variant, config.clone()));
    }
    let made = make_variant(&project, &change, from)?;
    if arguments.ci {
        console::aside(config, "new-variant.md", &made)?
    } else {
        console::report(config, "new-variant.md", &made)?
    }
    Ok((made.variant, Config::load(&config.root)?))
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let (variant, config) = &variant_for(&arguments, config)?;
    let mut project = plan::open(config)?;
    let request = Attempt {
        variant: variant.clone(),
        against: arguments.against,
        reps: arguments.reps,
        max_reruns: arguments.max_reruns.map(|most| most as usize),
        fresh: arguments.fresh,
        accepts_gap: arguments.accept_gap,
        is_unattended: arguments.ci,
        signature: arguments.signature.sign(config),
        options: arguments.running.options(),
    };
    let trial = match attempt(
        &mut project,
        &request,
        &Display::new(config, arguments.running.yes || arguments.ci)?,
    )? {
        Ending::Stopped(stop) => return Ok(stopped(&stop)),
        Ending::Gap(gaps) => {
            return console::report(config, "gap.md", &context! { variant, gaps })
                .map(|()| Status::GateFailed);
        }
        Ending::Compared(trial) => trial,
    };
    let verdict = trial.comparison.verdict;
    if arguments.ci {
        let summary = Templates::new(&config.templates)?
            .render("summary.md", &context! { trial => Serde(&trial) })?;
        files::write(
            &arguments
                .summary
                .unwrap_or(config.runs.join(variant).join("summary.md")),
            &summary,
        )?;
        console::print(&summary)?;
        return Ok(Status::gate(!matches!(
            verdict,
            Outcome::Worse | Outcome::Incomplete
        )));
    }
    let mut plan = plan::render(&project, false)?;
    if let Some(index) = plan
        .changes
        .iter()
        .position(|state| state.variant == *variant)
    {
        plan.step = Step::Decide(index);
        plan.changes[index].trial = Some(*trial);
    }
    plan::check_in(&plan, config)?;
    Ok(if verdict == Outcome::Incomplete {
        Status::Stopped
    } else {
        Status::Done
    })
}
