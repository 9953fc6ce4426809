//! `decisions.jsonl`: what people agreed to and what was tried. It is committed, so it holds no customer's text.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::evals::Evals;
use super::trial::Trial;
use crate::audit::Audit;
use crate::config::Config;
use crate::{git, jsonl, time};

const VERSION: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Signature {
    pub who: String,
    pub when: String,
    pub why: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Keep,
    Fix,
    Revert,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Act {
    AgreeVerdicts {
        audit: Box<Audit>,
    },
    AgreeBaseline {
        evals: Box<Evals>,
    },
    AcceptGap {
        variant: String,
        chains: Vec<String>,
    },
    Try {
        trial: Box<Trial>,
    },
    Decide {
        decision: Decision,
        trial: Box<Trial>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    version: u64,
    #[serde(flatten)]
    pub signature: Signature,
    #[serde(flatten)]
    pub act: Act,
}

/// In the order in which they were made.
pub struct Record(pub Vec<Entry>);

impl Signature {
    /// Without a name, git's or else the account's.
    pub fn now(who: Option<String>, why: Option<String>, config: &Config) -> Self {
        let account = || {
            ["USER", "LOGNAME"]
                .iter()
                .find_map(|name| std::env::var(name).ok())
        };
        let who = who
            .or_else(|| git::user_name(&config.root))
            .or_else(account)
            .unwrap_or("unknown".into());
        Signature {
            who,
            when: time::now(),
            why: why.filter(|why| !why.trim().is_empty()),
        }
    }
}

impl Record {
    pub fn path(config: &Config) -> PathBuf {
        config.own("decisions.jsonl")
    }

    pub fn read(config: &Config) -> Result<Self> {
        let (path, way_out) = (
            Self::path(config),
            "Restore the file from git; after a merge conflict, keep the lines of both sides",
        );
        if !path.exists() {
            return Ok(Record(Vec::new()));
        }
        let entry = |(line, entry): (usize, Value)| match entry["version"].as_u64() {
            Some(version) if version > VERSION => {
                bail!(
                    "{}, line {line}: a newer onefold wrote this. Upgrade this one",
                    path.display()
                )
            }
            _ => Entry::deserialize(entry)
                .or_else(|error| bail!("{}, line {line}: {error}. {way_out}", path.display())),
        };
        jsonl::read(&path, way_out)?
            .rows
            .into_iter()
            .map(entry)
            .collect::<Result<_>>()
            .map(Record)
    }

    pub fn append(config: &Config, signature: Signature, act: Act) -> Result<()> {
        jsonl::append(
            &Self::path(config),
            &Entry {
                version: VERSION,
                signature,
                act,
            },
        )
    }

    fn last<'a, T>(&'a self, pick: impl Fn(&'a Act) -> Option<T>) -> Option<(T, &'a Signature)> {
        self.0
            .iter()
            .rev()
            .find_map(|entry| Some((pick(&entry.act)?, &entry.signature)))
    }

    pub fn verdicts(&self) -> Option<(&Audit, &Signature)> {
        self.last(|act| {
            if let Act::AgreeVerdicts { audit } = act {
                Some(&**audit)
            } else {
                None
            }
        })
    }

    pub fn baseline(&self) -> Option<(&Evals, &Signature)> {
        self.last(|act| {
            if let Act::AgreeBaseline { evals } = act {
                Some(&**evals)
            } else {
                None
            }
        })
    }

    pub fn decisions(&self) -> impl DoubleEndedIterator<Item = (Decision, &Trial, &Signature)> {
        self.0.iter().filter_map(|entry| match &entry.act {
            Act::Decide { decision, trial } => Some((*decision, &**trial, &entry.signature)),
            _ => None,
        })
    }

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

    /// Each was compared with the one before it.
    pub fn kept(&self) -> Vec<&Trial> {
        let mut kept = Vec::<&Trial>::new();
        for (decision, trial, _) in self.decisions() {
            kept.retain(|earlier| earlier.variant != trial.variant);
            kept.extend((decision == Decision::Keep).then_some(trial));
        }
        kept
    }

    pub fn kept_merges(&self) -> Vec<&Trial> {
        self.kept()
            .into_iter()
            .filter(|trial| matches!(trial.change, crate::change::Change::Merge(_)))
            .collect()
    }

    /// The variant that the next change is compared with.
    pub fn current(&self) -> &str {
        self.kept()
            .last()
            .map_or(crate::config::BASELINE, |trial| &trial.variant)
    }

    pub fn trials(&self) -> impl DoubleEndedIterator<Item = &Trial> {
        self.0.iter().filter_map(|entry| match &entry.act {
            Act::Try { trial } | Act::Decide { trial, .. } => Some(&**trial),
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
