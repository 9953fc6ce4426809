//! A person's agreements and decisions, and when they are refused.

use anyhow::{Context, Result, anyhow, bail};

use super::entry::{Act, Decision, Signature};
use super::line::follows;
use super::project::Project;
use super::trial::Trial;
use crate::config::BASELINE;
use crate::escape::shell;
use crate::eval::compare::Outcome;
use crate::runner;
use crate::words::{did_you_mean, list};

impl Project<'_> {
    pub fn agree_verdicts(&mut self, signature: Signature) -> Result<()> {
        let act = Act::AgreeVerdicts(Box::new(self.require_audit()?.clone()));
        self.record.append(self.config, signature, act)
    }

    pub fn agree_baseline(&mut self, signature: Signature) -> Result<()> {
        let evals = self
            .evals(&self.results(BASELINE)?)?
            .context("the baseline has no results yet. Run `onefold run baseline --reps 2`")?;
        let act = Act::AgreeBaseline(Box::new(evals));
        self.record.append(self.config, signature, act)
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
        let _lock = self.record.lock(self.config)?;
        let mut trial = self
            .trial(variant)?
            .ok_or_else(|| self.not_tried(variant))?;
        let kept = self.record.kept();
        let place = kept.iter().position(|kept| kept.variant == variant);
        if let Some(later) = place.and_then(|place| kept.get(place + 1)) {
            bail!(
                "{} was kept on top of {variant}. Revert that first",
                later.variant
            );
        }
        if decision == Decision::Keep {
            let against = &trial.comparison.before.name;
            let current = self.record.current();
            if place.is_none() && !follows(&trial, kept.last().copied()) {
                bail!(
                    "{variant} was compared with {against} as it was then, but {current} is the \
                     baseline now. Try the change on top of that"
                );
            }
            self.require_made_from(variant, against)?;
            if trial.is_unmade {
                bail!(
                    "{} Make the change, and run `onefold try {}`",
                    trial.comparison.reasons[0],
                    shell(variant)
                );
            }
            trial.note_edits(runner::edits_since_scored(self.config, variant)?);
            require_reason_if_edited(&trial, &signature)?;
            require_reason_if_worse(&trial, &signature)?;
        }
        let act = Act::Decide(decision, Box::new(trial));
        self.record.append(self.config, signature, act)
    }

    fn not_tried(&self, variant: &str) -> anyhow::Error {
        let known = self.variants();
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        let hint = if known.contains(&variant) || known.is_empty() {
            format!("Run `onefold try {}`", shell(variant))
        } else {
            did_you_mean(variant, &known)
        };
        anyhow!(
            "a decision needs results of both {} and {variant} in {}. {hint}",
            self.record.current(),
            self.config.runs.display()
        )
    }
}

fn require_reason_if_edited(trial: &Trial, signature: &Signature) -> Result<()> {
    if !trial.edits.is_empty() && signature.why.is_none() {
        bail!(
            "{} changed since {} was tried, so you would keep code that was never scored. \
             `onefold try {} --fresh` scores it; to keep it all the same, give a reason with --why",
            list(&trial.edits, 8),
            trial.variant,
            shell(&trial.variant)
        );
    }
    Ok(())
}

fn require_reason_if_worse(trial: &Trial, signature: &Signature) -> Result<()> {
    let verdict = trial.comparison.verdict;
    if matches!(verdict, Outcome::Worse | Outcome::Incomplete) && signature.why.is_none() {
        bail!(
            "{} is {verdict}: {} To keep it all the same, give a reason with --why",
            trial.variant,
            trial.comparison.reasons.join(" ")
        );
    }
    Ok(())
}
