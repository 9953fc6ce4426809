//! One entry of the record: what was done, and who did it.

use serde::{Deserialize, Serialize};

use super::evals::Evals;
use super::rehearsed::Rehearsed;
use super::trial::Trial;
use crate::audit::Audit;
use crate::config::Config;
use crate::{git, time};

pub struct Entry {
    pub signature: Signature,
    pub act: Act,
}

impl Entry {
    pub fn trial(&self) -> Option<&Trial> {
        match &self.act {
            Act::Try(trial) | Act::Decide(_, trial) => Some(trial),
            _ => None,
        }
    }
}

pub enum Act {
    AgreeVerdicts(Box<Audit>),
    AgreeBaseline(Box<Evals>),
    AcceptGap {
        variant: String,
        chains: Vec<String>,
    },
    Rehearse(Box<Rehearsed>),
    Try(Box<Trial>),
    Decide(Decision, Box<Trial>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Keep,
    Fix,
    Revert,
}

#[derive(Clone, Serialize)]
pub struct Signature {
    pub who: String,
    pub when: String,
    pub why: Option<String>,
}

impl Signature {
    /// Signs with the given name, or else the one in git, or else the account's.
    pub fn now(who: Option<String>, why: Option<String>, config: &Config) -> Self {
        let who = who
            .or_else(|| git::user_name(&config.root))
            .or_else(|| std::env::var("USER").ok())
            .or_else(|| std::env::var("LOGNAME").ok())
            .unwrap_or("unknown".into());
        Signature {
            who,
            when: time::now(),
            why: why.filter(|why| !why.trim().is_empty()),
        }
    }
}
