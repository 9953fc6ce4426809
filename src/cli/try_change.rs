use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use minijinja::context;
use minijinja::value::Serde;

use super::decide::SignatureFlags;
use super::running::{Display, RunFlags, repeats, stopped};
use super::{Status, console, plan};
use crate::change::{Change, How};
use crate::config::{Config, Variant};
use crate::eval::compare::Outcome;
use crate::files;
use crate::plan::{Step, Trial};
use crate::render::Templates;
use crate::trial::{Attempt, Ending, NewVariant, attempt, open_variant};

/// Try one change: check coverage, run both sides, rerun what is unclear, compare, and update the plan
#[derive(Args)]
#[command(after_help = "Examples:\n  onefold try v1\n  onefold try fold:returns")]
pub struct Arguments {
    /// A variant in onefold.toml; or a change such as fold:returns, which you made to your app or onefold makes to a declared system
    #[arg(value_name = "VARIANT|CHANGE")]
    target: String,
    /// How a fold is made [default: the way that the forecast favours]
    #[arg(long)]
    how: Option<How>,
    /// Compare with this variant [default: the last one that was kept, or baseline]
    #[arg(long, value_name = "VARIANT")]
    against: Option<String>,
    /// Planned repeats of each task [default: 2, or as many as the other side has]
    #[arg(long, value_name = "COUNT", value_parser = repeats())]
    reps: Option<u64>,
    /// The most conversations to spend on reruns [default: twice the planned ones, and 40 at least]
    #[arg(long, value_name = "COUNT")]
    max_reruns: Option<u32>,
    /// The drop in the score that matters, as a share of its scale [default: `margin` in onefold.toml, or 0.1]
    #[arg(long, value_name = "SHARE", value_parser = super::compare::margin)]
    margin: Option<f64>,
    /// Go on even if no task covers a chain that the change touches; the plan records it
    #[arg(long)]
    accept_gap: bool,
    /// Move the variant's old results aside, and score it as it is now
    #[arg(long)]
    fresh: bool,
    /// Ask nothing, print a summary for a pull request, and exit 0 only if nothing harmful was seen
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

/// The name of the variant to try, and the variant itself where it is new.
fn variant_for(arguments: &Arguments, config: &Config) -> Result<(String, Option<NewVariant>)> {
    let change = match arguments.target.parse().map_err(anyhow::Error::msg)? {
        Change::Other(variant) => {
            let declared = config.variants.get(&variant);
            if arguments.how.is_some() && arguments.how != declared.and_then(Variant::how_made) {
                bail!(
                    "--how cannot remake the variant {variant}. Name the change instead, as in \
                     `onefold try fold:AGENT --how inline`"
                );
            }
            return Ok((variant, None));
        }
        change => change,
    };
    let project = plan::open(config)?;
    let from = arguments
        .against
        .as_deref()
        .unwrap_or(project.record.current());
    let how = project.how_for(&change, arguments.how)?;
    // Unless the user says how, a fold that is under way goes on as it was made.
    let open = open_variant(&project, &change, how, from)
        .or_else(|| open_variant(&project, &change, arguments.how, from));
    if let Some(variant) = open {
        return Ok((variant, None));
    }
    let new = NewVariant::of(&project, &change, how, from)?;
    if arguments.ci {
        console::aside(config, "new-variant.md", &new)?
    } else {
        console::report(config, "new-variant.md", &new)?
    }
    Ok((new.variant.clone(), Some(new)))
}

/// Prints the summary for a pull request, and saves it.
fn summarise(template: &str, data: &minijinja::Value, path: &Path, config: &Config) -> Result<()> {
    let summary = Templates::new(&config.templates)?.render(template, data)?;
    files::write(path, &summary)?;
    console::print(&summary)
}

/// A pull request passes only if nothing harmful was seen, and every run of it could be judged.
fn status_in_ci(trial: &Trial) -> Status {
    if trial.comparison.fails_the_gate() {
        Status::GateFailed
    } else if trial.comparison.after.errors > 0 {
        Status::Stopped
    } else {
        Status::Done
    }
}

pub fn run(arguments: Arguments, config: &Config) -> Result<Status> {
    let (variant, new_variant) = variant_for(&arguments, config)?;
    let variant = &variant;
    let config = &match &new_variant {
        Some(new) => new.added_to(config),
        None => config.clone(),
    };
    let mut project = plan::open(config)?;
    let request = Attempt {
        variant: variant.clone(),
        new_variant,
        against: arguments.against,
        reps: arguments.reps,
        max_reruns: arguments.max_reruns.map(|most| most as usize),
        margin: arguments.margin,
        fresh: arguments.fresh,
        accepts_gap: arguments.accept_gap,
        is_unattended: arguments.ci,
        signature: arguments.signature.sign(config),
        options: arguments.running.options(),
    };
    let summary = arguments
        .summary
        .unwrap_or(config.runs.join(variant).join("summary.md"));
    let display = Display::new(config, arguments.running.yes || arguments.ci)?;
    let target = arguments.target;
    let trial = match attempt(&mut project, &request, &display)? {
        Ending::Stopped(stop) => return Ok(stopped(&stop)),
        Ending::Gap(gaps) => {
            console::report(config, "gap.md", &context! { variant, target, gaps })?;
            return Ok(Status::GateFailed);
        }
        Ending::NotMade(reason) => {
            let data = context! { variant, reason };
            if arguments.ci {
                summarise("not-made.md", &data, &summary, config)?;
            } else {
                plan::render(&project, false)?;
                console::report(config, "not-made.md", &data)?;
            }
            return Ok(Status::GateFailed);
        }
        Ending::Compared(trial) => trial,
    };
    if arguments.ci {
        summarise(
            "summary.md",
            &context! { trial => Serde(&trial) },
            &summary,
            config,
        )?;
        return Ok(status_in_ci(&trial));
    }
    let status = if trial.is_unmade {
        Status::GateFailed
    } else if trial.comparison.verdict == Outcome::Incomplete {
        Status::Stopped
    } else {
        Status::Done
    };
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
    Ok(status)
}
