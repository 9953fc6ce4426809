//! What people agreed to, tried and decided, and what follows from it.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::entry::{Act, Decision, Entry, Signature};
use super::evals::Evals;
use super::line::Line;
use super::rehearsed::Rehearsed;
use super::stored;
use super::trial::Trial;
use crate::audit::Audit;
use crate::change::Change;
use crate::config::{BASELINE, Config};
use crate::eval::Results;

/// The entries of `decisions.jsonl`, oldest first.
pub struct Record {
    all: Vec<Entry>,
    line: Line,
}

impl Record {
    pub fn path(config: &Config) -> PathBuf {
        config.own("decisions.jsonl")
    }

    pub fn read(config: &Config) -> Result<Self> {
        let all = stored::read(&Self::path(config))?;
        let line = Line::of(&all, config);
        Ok(Record { all, line })
    }

    /// Waits for any other decision, and reads the file again. No other is taken until the result is dropped.
    pub fn lock(&mut self, config: &Config) -> Result<File> {
        // The folder is locked, as appending locks the file itself.
        let folder = config.own("");
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::open(&folder))
            .and_then(|lock| lock.lock().map(|()| lock))
            .with_context(|| format!("cannot lock {}", folder.display()))?;
        *self = Record::read(config)?;
        Ok(lock)
    }

    /// The entries that count.
    fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        let numbered = self.all.iter().enumerate();
        numbered.filter_map(|(index, entry)| self.line.counts(index).then_some(entry))
    }

    /// Writes an entry, and reads the file again, as another command may have added to it.
    pub fn append(&mut self, config: &Config, signature: Signature, act: Act) -> Result<()> {
        stored::append(&Self::path(config), &Entry { signature, act })?;
        *self = Record::read(config)?;
        Ok(())
    }

    /// The audit that was last agreed.
    pub fn verdicts(&self) -> Option<(&Audit, &Signature)> {
        self.entries().rev().find_map(|entry| match &entry.act {
            Act::AgreeVerdicts(audit) => Some((&**audit, &entry.signature)),
            _ => None,
        })
    }

    /// The baseline that was last agreed.
    pub fn baseline(&self) -> Option<(&Evals, &Signature)> {
        self.entries().rev().find_map(|entry| match &entry.act {
            Act::AgreeBaseline(evals) => Some((&**evals, &entry.signature)),
            _ => None,
        })
    }

    /// The last rehearsal of each set of changes, oldest first.
    pub fn rehearsals(&self) -> Vec<&Rehearsed> {
        let mut latest = Vec::<&Rehearsed>::new();
        for entry in self.entries() {
            if let Act::Rehearse(rehearsal) = &entry.act {
                latest.retain(|earlier| !earlier.has_subject_of(rehearsal));
                latest.push(rehearsal);
            }
        }
        latest
    }

    /// Writes a rehearsal's result, unless that is on record already.
    pub fn add_rehearsal(&mut self, config: &Config, rehearsal: Rehearsed) -> Result<()> {
        if self
            .rehearsals()
            .iter()
            .any(|earlier| rehearsal.repeats(earlier))
        {
            return Ok(());
        }
        let signature = Signature::now(None, None, config);
        self.append(config, signature, Act::Rehearse(Box::new(rehearsal)))
    }

    pub fn decisions(&self) -> impl DoubleEndedIterator<Item = (Decision, &Trial, &Signature)> {
        self.entries().filter_map(|entry| match &entry.act {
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
        let entries = self.line.kept.iter().map(|index| &self.all[*index]);
        entries.filter_map(Entry::trial).collect()
    }

    /// The changes that someone kept, but not on top of the others, and that nobody has decided on since.
    pub fn stranded(&self) -> Vec<&Trial> {
        let mut stranded = Vec::<&Trial>::new();
        for (index, entry) in self.all.iter().enumerate() {
            if let Act::Decide(decision, trial) = &entry.act {
                stranded.retain(|earlier| earlier.change != trial.change);
                if *decision == Decision::Keep && !self.line.counts(index) {
                    stranded.push(trial);
                }
            }
        }
        let kept = self.kept();
        stranded.retain(|trial| kept.iter().all(|kept| kept.change != trial.change));
        stranded
    }

    /// Whether these results are of another change than the one that has their name now.
    pub fn are_of_a_namesake(&self, results: &Results) -> bool {
        let entries = self.line.namesakes.iter().map(|index| &self.all[*index]);
        let mut namesakes = entries.filter_map(Entry::trial);
        namesakes.any(|trial| trial.is_of(results))
            && !self.trials().any(|trial| trial.is_of(results))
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
        let numbered = self.all.iter().enumerate();
        numbered
            .filter(|(index, _)| !self.line.namesakes.contains(index))
            .filter_map(|(_, entry)| entry.trial())
    }

    pub fn last_trial(&self, variant: &str) -> Option<&Trial> {
        self.trials().rfind(|trial| trial.variant == variant)
    }

    pub fn accepted_gaps(&self, variant: &str) -> Vec<(&[String], &Signature)> {
        let accepted = self.entries().filter_map(|entry| match &entry.act {
            Act::AcceptGap {
                variant: own,
                chains,
            } if own == variant => Some((&chains[..], &entry.signature)),
            _ => None,
        });
        accepted.collect()
    }
}
