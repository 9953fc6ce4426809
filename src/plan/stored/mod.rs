//! The format of `decisions.jsonl`. The file is committed, so it holds no customer's text.
//!
//! Only the types in this folder are written to it, so working types can change and records still open.

mod audit;
mod baseline;
mod business;
mod citations;
mod convert;
mod rehearsed;
mod task_use;
mod trial;
mod work_item;

use std::path::Path;

use anyhow::{Result, bail};
use convert::{Stores, stored};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::{self, Decision, Entry};
use crate::jsonl;

/// Version 1 has the same fields and four empty lists more. Only its trace ids are migrated.
const VERSION: u64 = 2;
const WAY_OUT: &str =
    "Restore the file from git; after a merge conflict, keep the lines of both sides";

#[derive(Serialize, Deserialize)]
struct Line {
    version: u64,
    #[serde(flatten)]
    signature: Signature,
    #[serde(flatten)]
    act: Act,
}

stored! {
    struct Signature for entry::Signature {
        who: String,
        when: String,
        why: Option<String>,
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Act {
    AgreeVerdicts {
        audit: Box<audit::Audit>,
    },
    AgreeBaseline {
        evals: Box<baseline::Evals>,
    },
    AcceptGap {
        variant: String,
        chains: Vec<String>,
    },
    Rehearse {
        rehearsal: rehearsed::Rehearsed,
    },
    Try {
        trial: Box<trial::Trial>,
    },
    Decide {
        decision: Decision,
        trial: Box<trial::Trial>,
    },
}

impl Stores<entry::Act> for Act {
    fn store(act: &entry::Act) -> Self {
        match act {
            entry::Act::AgreeVerdicts(audit) => Act::AgreeVerdicts {
                audit: Box::new(Stores::store(&**audit)),
            },
            entry::Act::AgreeBaseline(evals) => Act::AgreeBaseline {
                evals: Box::new(Stores::store(&**evals)),
            },
            entry::Act::AcceptGap { variant, chains } => Act::AcceptGap {
                variant: variant.clone(),
                chains: chains.clone(),
            },
            entry::Act::Rehearse(rehearsal) => Act::Rehearse {
                rehearsal: Stores::store(&**rehearsal),
            },
            entry::Act::Try(trial) => Act::Try {
                trial: Box::new(Stores::store(&**trial)),
            },
            entry::Act::Decide(decision, trial) => Act::Decide {
                decision: *decision,
                trial: Box::new(Stores::store(&**trial)),
            },
        }
    }

    fn open(self) -> entry::Act {
        match self {
            Act::AgreeVerdicts { audit } => entry::Act::AgreeVerdicts(Box::new(audit.open())),
            Act::AgreeBaseline { evals } => entry::Act::AgreeBaseline(Box::new(evals.open())),
            Act::AcceptGap { variant, chains } => entry::Act::AcceptGap { variant, chains },
            Act::Rehearse { rehearsal } => entry::Act::Rehearse(Box::new(rehearsal.open())),
            Act::Try { trial } => entry::Act::Try(Box::new(trial.open())),
            Act::Decide { decision, trial } => entry::Act::Decide(decision, Box::new(trial.open())),
        }
    }
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    if !path.exists() {
        return Ok(entries);
    }
    for (number, mut json) in jsonl::read::<Value>(path, WAY_OUT)?.rows {
        let place = format!("{}, line {number}", path.display());
        if json["version"].as_u64() > Some(VERSION) {
            bail!("{place}: a newer onefold wrote this. Upgrade this one");
        }
        if json["version"] == 1 {
            citations::cite_traces(&mut json);
        }
        match Line::deserialize(json) {
            Ok(line) => entries.push(Entry {
                signature: line.signature.open(),
                act: line.act.open(),
            }),
            Err(error) => bail!("{place}: {error}. {WAY_OUT}"),
        }
    }
    Ok(entries)
}

pub fn append(path: &Path, entry: &Entry) -> Result<()> {
    let line = Line {
        version: VERSION,
        signature: Signature::store(&entry.signature),
        act: Act::store(&entry.act),
    };
    jsonl::append(path, &line)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `new` holds every value of `old`, empty lists aside.
    fn keeps(old: &Value, new: &Value) -> bool {
        match old {
            Value::Object(fields) => fields.iter().all(|(key, value)| keeps(value, &new[key])),
            Value::Array(items) => (0..items.len()).all(|index| keeps(&items[index], &new[index])),
            _ => old == new,
        }
    }

    #[test]
    fn every_value_of_version_1_survives_the_working_types() {
        for text in include_str!("../../../fixtures/stored/decisions-1.jsonl").lines() {
            let old: Value = serde_json::from_str(text).unwrap();
            let line = Line::deserialize(&old).unwrap();
            let act = Act::store(&line.act.open());
            let new = serde_json::to_value(Line { act, ..line }).unwrap();
            assert!(keeps(&old, &new), "{old} became {new}");
        }
    }
}
