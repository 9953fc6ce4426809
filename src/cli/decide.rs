//! `agree` and `decide`.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{Status, plan};
use crate::config::Config;
use crate::plan::{Decision, Signature};

#[derive(Args)]
pub struct SignatureFlags {
    /// The reason, for the record
    #[arg(long, visible_alias = "reason", value_name = "TEXT")]
    why: Option<String>,
    /// Who decides [default: your name in git]
    #[arg(long, value_name = "NAME")]
    who: Option<String>,
}

impl SignatureFlags {
    pub fn sign(self, config: &Config) -> Signature {
        Signature::now(self.who, self.why, config)
    }
}

/// Record that you agree with the verdicts, or with the baseline
#[derive(Args)]
#[command(after_help = "Example:\n  onefold agree verdicts --why \"reviewed with both teams\"")]
pub struct Agree {
    /// What you agree with
    what: Subject,
    #[command(flatten)]
    signature: SignatureFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    Verdicts,
    Baseline,
}

/// Record what becomes of a change that was tried
#[derive(Args)]
#[command(after_help = "Example:\n  onefold decide v1 keep --why \"holds, and saves two calls\"")]
pub struct Decide {
    /// A variant that was tried, such as v1
    variant: String,
    /// What becomes of its change; no code is edited
    decision: Choice,
    #[command(flatten)]
    signature: SignatureFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// It becomes the baseline of the next change
    Keep,
    /// You will mend it; the next `try` scores it afresh
    Fix,
    /// You will undo it
    Revert,
}

pub fn agree(arguments: Agree, config: &Config) -> Result<Status> {
    let mut project = plan::open(config)?;
    let signature = arguments.signature.sign(config);
    match arguments.what {
        Subject::Verdicts => project.agree_verdicts(signature)?,
        Subject::Baseline => project.agree_baseline(signature)?,
    }
    plan::check_in(&plan::render(&project, false)?, config)
}

pub fn decide(arguments: Decide, config: &Config) -> Result<Status> {
    let decision = match arguments.decision {
        Choice::Keep => Decision::Keep,
        Choice::Fix => Decision::Fix,
        Choice::Revert => Decision::Revert,
    };
    let mut project = plan::open(config)?;
    project.decide(
        &arguments.variant,
        decision,
        arguments.signature.sign(config),
    )?;
    plan::check_in(&plan::render(&project, false)?, config)
}
