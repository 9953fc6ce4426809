//! What people agreed to, tried and decided, and what follows from it.

use std::path::PathBuf;

use anyhow::Result;

use super::entry::{Act, Decision, Entry, Signature};
use super::evals::Evals;
use super::stored;
use super::trial::Trial;
use crate::audit::Audit;
use crate::change::Change;
use crate::config::{BASELINE, Config};

/// The entries of `decisions.jsonl`, oldest first.
pub struct Record(Vec<Entry>);

impl Record {
    pub fn path(config: &Config) -> PathBuf {
        config.own("decisions.jsonl")
    }

    pub fn read(config: &Config) -> Result<Self> {
        stored::read(&Self::path(config)).map(Record)
    }

    /// Writes an entry, and reads the file again, as another command may have added to it.
    pub fn append(&mut self, config: &Config, signature: Signature, act: Act) -> Result<()> {
        stored::append(&Self::path(config), &Entry { signature, act })?;
        *self = Record::read(config)?;
        Ok(())
    }

    /// The audit that was last agreed.
    pub fn verdicts(&self) -> Option<(&Audit, &Signature)> {
        self.0.iter().rev().find_map(|entry| match &entry.act {
            Act::AgreeVerdicts(audit) => Some((&**audit, &entry.signature)),
            _ => None,
        })
    }

    /// The baseline that was last agreed.
    pub fn baseline(&self) -> Option<(&Evals, &Signature)> {
        self.0.iter().rev().find_map(|entry| match &entry.act {
            Act::AgreeBaseline(evals) => Some((&**evals, &entry.signature)),
            _ => None,
        })
    }

    pub fn decisions(&self) -> impl DoubleEndedIterator<Item = (Decision, &Trial, &Signature)> {
        self.0.iter().filter_map(|entry| match &entry.act {
            Act::Decide(decision, trial) => Some((*decision, &**trial, &entry.signature)),
            _ => None,
        })
    }

    /// The last decision on a variant.
    pub fn decision_on(&self, variant: &str) -> Option<(Decision, &Trial)> {
        self.decisions()
            .rfind(|(_, trial, _)| trial.variant == variant)
            .map(|(decision, trial, _)| (decision, trial))
    }

    /// The trial on which a variant was kept or reverted.
    pub fn settled(&self, variant: &str) -> Option<&Trial> {
        self.decision_on(variant)
            .filter(|(decision, _)| *decision != Decision::Fix)
            .map(|(_, trial)| trial)
    }

    /// The trials that were kept, in order. Each was compared with the one before it.
    pub fn kept(&self) -> Vec<&Trial> {
        let mut kept = Vec::<&Trial>::new();
        for (decision, trial, _) in self.decisions() {
            kept.retain(|earlier| earlier.variant != trial.variant);
            if decision == Decision::Keep {
                kept.push(trial);
            }
        }
        kept
    }

    pub fn kept_merges(&self) -> Vec<&Trial> {
        self.kept()
            .into_iter()
            .filter(|trial| matches!(trial.change, Change::Merge(_)))
            .collect()
    }

    /// The variant that the next change is compared with.
    pub fn current(&self) -> &str {
        self.kept().last().map_or(BASELINE, |trial| &trial.variant)
    }

    pub fn trials(&self) -> impl DoubleEndedIterator<Item = &Trial> {
        self.0.iter().filter_map(|entry| match &entry.act {
            Act::Try(trial) | Act::Decide(_, trial) => Some(&**trial),
            _ => None,
        })
    }

    pub fn last_trial(&self, variant: &str) -> Option<&Trial> {
        self.trials().rfind(|trial| trial.variant == variant)
    }

    pub fn accepted_gaps(&self, variant: &str) -> Vec<(&[String], &Signature)> {
        let accepted = self.0.iter().filter_map(|entry| match &entry.act {
            Act::AcceptGap {
                variant: own,
                chains,
            } if own == variant => Some((&chains[..], &entry.signature)),
            _ => None,
        });
        accepted.collect()
    }
}
