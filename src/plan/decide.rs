//! A person's agreements and decisions, and when they are refused.

use anyhow::{Context, Result, bail};

use super::project::Project;
use super::record::{Act, Decision, Record, Signature};
use crate::config::BASELINE;
use crate::escape::shell;
use crate::eval::compare::Outcome;
use crate::words::did_you_mean;

impl Project<'_> {
    pub(super) fn record(&mut self, signature: Signature, act: Act) -> Result<()> {
        Record::append(self.config, signature, act)?;
        self.record = Record::read(self.config)?;
        Ok(())
    }

    pub fn agree_verdicts(&mut self, signature: Signature) -> Result<()> {
        let audit = Box::new(self.require_audit()?.clone());
        self.record(signature, Act::AgreeVerdicts { audit })
    }

    pub fn agree_baseline(&mut self, signature: Signature) -> Result<()> {
        let evals = self
            .evals(&self.results(BASELINE)?)?
            .context("the baseline has no results yet. Run `onefold run baseline --reps 2`")?;
        self.record(
            signature,
            Act::AgreeBaseline {
                evals: Box::new(evals),
            },
        )
    }

    pub fn decide(
        &mut self,
        variant: &str,
        decision: Decision,
        signature: Signature,
    ) -> Result<()> {
        if variant == BASELINE {
            bail!("the baseline is no change to decide on. `onefold agree baseline` accepts it");
        }
        let Some(trial) = self.trial(variant)? else {
            let (known, current) = (self.variants(), self.record.current());
            let hint = match known.iter().any(|name| name == variant) || known.is_empty() {
                true => format!("Run `onefold try {}`", shell(variant)),
                false => did_you_mean(
                    variant,
                    &known.iter().map(String::as_str).collect::<Vec<_>>(),
                ),
            };
            bail!(
                "a decision needs results of both {current} and {variant} in {}. {hint}",
                self.config.runs.display()
            );
        };
        let kept = self.record.kept();
        let (was_kept, against) = (
            kept.iter().position(|kept| kept.variant == variant),
            &trial.comparison.before.name,
        );
        if let Some(later) = was_kept.and_then(|index| kept.get(index + 1)) {
            bail!(
                "{} was kept on top of {variant}. Revert that first",
                later.variant
            );
        } else if decision == Decision::Keep
            && was_kept.is_none()
            && against != self.record.current()
        {
            bail!(
                "{variant} was compared with {against}, but {} is the baseline now. Try the change on top of that",
                self.record.current()
            );
        } else if decision == Decision::Keep
            && signature.why.is_none()
            && matches!(
                trial.comparison.verdict,
                Outcome::Worse | Outcome::Incomplete
            )
        {
            bail!(
                "{variant} is {}: {} To keep it all the same, give a reason with --why",
                trial.comparison.verdict,
                trial.comparison.reasons.join(" ")
            );
        }
        if decision == Decision::Keep {
            self.require_made_from(variant, against)?;
        }
        self.record(
            signature,
            Act::Decide {
                decision,
                trial: Box::new(trial),
            },
        )
    }
}
