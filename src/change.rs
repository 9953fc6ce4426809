//! The names of verdicts and changes, as they stand in reports, flags and files.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// In the order of the verdict table.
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

/// How a folded agent's prompt reaches the main agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum How {
    /// The specialist's instructions go into its caller's prompt
    Inline,
    /// They become a skill, which the caller loads when it first needs them
    Skill,
}

impl fmt::Display for How {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Change {
    Fold(Vec<String>),
    Merge(Vec<String>),
    AsTool(MergedAgent),
    /// A change of the user's own.
    Other(String),
}

impl Change {
    /// As `agents`, but an agent whose own name holds a `+` stays whole if `is_agent` knows it.
    pub fn members(&self, is_agent: impl Fn(&str) -> bool) -> Vec<String> {
        match self {
            Change::AsTool(agent) => agent.originals(is_agent),
            _ => self.agents().to_vec(),
        }
    }

    pub fn agents(&self) -> &[String] {
        match self {
            Change::Fold(agents) | Change::Merge(agents) => agents,
            Change::AsTool(agent) => agent.members(),
            Change::Other(_) => &[],
        }
    }
}

/// One agent, or several that a merge has made one. It is written `a+b`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MergedAgent(Vec<String>);

impl MergedAgent {
    pub fn of(members: impl IntoIterator<Item = impl Into<String>>) -> Self {
        MergedAgent(members.into_iter().map(Into::into).collect())
    }

    pub fn parse(text: &str) -> Self {
        MergedAgent::of(text.split('+').map(str::trim))
    }

    pub fn members(&self) -> &[String] {
        &self.0
    }

    /// The agents that it was made of, or its own name where `is_agent` knows that.
    pub fn originals(&self, is_agent: impl Fn(&str) -> bool) -> Vec<String> {
        let name = self.to_string();
        if is_agent(&name) {
            vec![name]
        } else {
            self.0.clone()
        }
    }

    /// Whether a name, as reports write it, is this agent or a merged one that holds it.
    pub fn name_includes(name: &str, agent: &str) -> bool {
        name == agent
            || MergedAgent::parse(name)
                .0
                .iter()
                .any(|member| member == agent)
    }
}

impl fmt::Display for MergedAgent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.join("+"))
    }
}

impl FromStr for Change {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((kind @ ("fold" | "merge" | "as-tool"), names)) = text.split_once(':') else {
            return Ok(Change::Other(text.into()));
        };
        let MergedAgent(agents) = MergedAgent::parse(names);
        let has_repeats = agents
            .iter()
            .enumerate()
            .any(|(index, agent)| agents[..index].contains(agent));
        if has_repeats || agents.iter().any(String::is_empty) {
            return Err(format!(
                "`{text}` must name each agent once, as in {kind}:orders+shipping"
            ));
        }
        match kind {
            "merge" if agents.len() < 2 => Err(format!(
                "`{text}` needs two agents or more, as in merge:orders+shipping"
            )),
            "merge" => Ok(Change::Merge(agents)),
            "fold" => Ok(Change::Fold(agents)),
            _ => Ok(Change::AsTool(MergedAgent(agents))),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Change::Fold(agents) => write!(out, "fold:{}", MergedAgent::of(agents)),
            Change::Merge(agents) => write!(out, "merge:{}", MergedAgent::of(agents)),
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
