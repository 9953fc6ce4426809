//! The names of verdicts and changes, as they stand in reports, flags and files.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// In the order of the verdict table, which is the worklist's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Main,
    Merge,
    Fold,
    AsTool,
    Keep,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Change {
    Fold(Vec<String>),
    Merge(Vec<String>),
    AsTool(String),
    /// A change of the user's own.
    Other(String),
}

impl Change {
    /// As `agents`, but `as-tool:a+b` names a merged pair, unless `is_agent` knows that whole name.
    pub fn members(&self, is_agent: impl Fn(&str) -> bool) -> Vec<&str> {
        self.agents()
            .iter()
            .flat_map(|name| {
                if is_agent(name) {
                    vec![&**name]
                } else {
                    name.split('+').collect()
                }
            })
            .collect()
    }

    pub fn agents(&self) -> &[String] {
        match self {
            Change::Fold(agents) | Change::Merge(agents) => agents,
            Change::AsTool(agent) => std::slice::from_ref(agent),
            Change::Other(_) => &[],
        }
    }
}

impl FromStr for Change {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((kind @ ("fold" | "merge" | "as-tool"), names)) = text.split_once(':') else {
            return Ok(Change::Other(text.into()));
        };
        let agents: Vec<String> = names
            .split('+')
            .map(|name| name.trim().to_owned())
            .collect();
        let has_repeats = agents
            .iter()
            .enumerate()
            .any(|(index, agent)| agents[..index].contains(agent));
        match kind {
            _ if agents.iter().any(String::is_empty) || has_repeats => Err(format!(
                "`{text}` must name each agent once, as in {kind}:orders+shipping"
            )),
            "merge" if agents.len() < 2 => Err(format!(
                "`{text}` needs two agents or more, as in merge:orders+shipping"
            )),
            "merge" => Ok(Change::Merge(agents)),
            "fold" => Ok(Change::Fold(agents)),
            _ => Ok(Change::AsTool(agents.join("+"))),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Change::Fold(agents) => write!(out, "fold:{}", agents.join("+")),
            Change::Merge(agents) => write!(out, "merge:{}", agents.join("+")),
            Change::AsTool(agent) => write!(out, "as-tool:{agent}"),
            Change::Other(text) => out.write_str(text),
        }
    }
}

impl From<Change> for String {
    fn from(change: Change) -> String {
        change.to_string()
    }
}

impl TryFrom<String> for Change {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
