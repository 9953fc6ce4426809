//! What an audit reports. These types are its JSON, with every judgement already put into words.

use serde::{Deserialize, Serialize};

use super::business::Business;
use super::subagents::Subagent;
use super::used_tools::UsedTool;
use super::volume::{Volume, days_between};
use crate::change::{Change, Confidence, How, Verdict};
use crate::config::{Config, Thresholds};
use crate::forecast::{Planned, Shift};

/// The verdicts on a system, and all that they rest on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audit {
    pub traces: u64,
    pub conversations: u64,
    pub first_ts: Option<String>,
    pub last_ts: Option<String>,
    pub formats: Vec<String>,
    pub entry_agents: Vec<String>,
    pub pipeline: bool,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Why there are no specialists, when there are none.
    pub nothing_to_judge: Option<String>,
    pub warnings: Vec<String>,
    /// The warnings that belong before the verdicts.
    #[serde(default)]
    pub alerts: Vec<String>,
    #[serde(default)]
    pub inferred: Inferred,
    #[serde(default)]
    pub unowned: Unowned,
    /// `None` in a record that is older than the forecast.
    pub business: Option<Business>,
    /// For Claude Code, what each subagent costs.
    pub subagents: Vec<Subagent>,
    pub agents: Vec<AgentReport>,
    pub worklist: Vec<WorkItem>,
    pub open_questions: Vec<Question>,
    pub findings: Vec<Finding>,
    pub pairs: Vec<Pair>,
    /// Agents in the same conversation, in any order.
    pub together: Vec<Link>,
    /// Agents that pass work back and forth within a turn.
    pub bounces: Vec<Link>,
    pub chains: Vec<ChainReport>,
    pub used_tools: Vec<UsedTool>,
    /// Agents that have a definition and no run.
    pub never_ran: Vec<String>,
    pub thresholds: Thresholds,
    /// Each agent's prompt and tools, for scaffolds. Prompts stay out of reports and records.
    #[serde(skip)]
    pub profiles: super::profile::Profiles,
    /// What the app is built with, for the code that is written for it.
    #[serde(skip)]
    pub stack: crate::trace::Stack,
}

impl Audit {
    pub fn agent(&self, name: &str) -> Option<&AgentReport> {
        self.agents.iter().find(|agent| agent.name == name)
    }

    pub fn volume(&self, config: &Config) -> Volume {
        let days = days_between(self.first_ts.as_deref(), self.last_ts.as_deref());
        Volume::new(self.conversations, days, config)
    }

    pub fn work_item(&self, change: &Change) -> Option<&WorkItem> {
        self.worklist.iter().find(|item| item.change == *change)
    }

    /// Whether both recommend the same changes, made in the same way.
    pub fn advises_as(&self, other: &Audit) -> bool {
        let is_advised = |item: &WorkItem| {
            let same = other.work_item(&item.change);
            same.is_some_and(|same| same.how == item.how)
        };
        self.worklist.len() == other.worklist.len() && self.worklist.iter().all(is_advised)
    }

    /// Takes the business case, the shares of the bill and the forecasts of a `newer` audit that advises the same.
    pub fn take_figures_of(&mut self, newer: &Audit) {
        self.business = newer.business.clone();
        for agent in &mut self.agents {
            let newer = newer.agent(&agent.name);
            agent.bill_share = newer.and_then(|newer| newer.bill_share);
            agent.dollars = newer.and_then(|newer| newer.dollars);
        }
        for item in &mut self.worklist {
            if let Some(newer) = newer.work_item(&item.change) {
                item.shift = newer.shift;
            }
        }
    }
}

/// The agents that no span names, and that were found from their model calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inferred {
    pub agents: Vec<String>,
    /// The lines of onefold.toml that rename or join them. `None` if none has its inferred name.
    pub config: Option<String>,
}

/// The model calls that belong to no agent.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Unowned {
    pub model_calls: u64,
    /// Their input and output. `None` is unknown.
    pub tokens: Option<u64>,
    /// Their share of all tokens, or of all model calls where their tokens are unknown.
    pub share: f64,
}

/// One agent's verdict and numbers. A count that is `None` is unknown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentReport {
    pub name: String,
    pub verdict: Verdict,
    pub merge_with: Vec<String>,
    pub confidence: Confidence,
    /// What the verdict rests on, the strongest first.
    pub evidence: Vec<String>,
    /// Why the confidence is not higher.
    pub doubts: Vec<String>,
    pub would_change: String,
    pub invocations: u64,
    pub conversations: u64,
    pub share: f64,
    pub share_interval: [f64; 2],
    pub model_calls: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cached_tokens: u64,
    /// The share of the bill that its own model calls make. Without prices it rests on the usual ratios.
    pub bill_share: Option<f64>,
    /// What they cost in a mean conversation of the whole traffic.
    pub dollars: Option<f64>,
    pub runs_without_tokens: u64,
    pub model: Option<String>,
    pub is_entry: bool,
    pub built_in: bool,
    /// The agents that call it, most calls first.
    pub callers: Vec<String>,
    pub tool_runs: u64,
    pub handoff_runs: u64,
    pub reads: Option<Reads>,
    /// The conversations in which it held the user: in a dialogue, or with a job that it had begun to carry out.
    pub several_turns: u64,
    /// The conversations in which it answered a later message, which may have been a closing word.
    pub follow_ups: u64,
    /// The conversations in which copies of it ran at once.
    pub parallel: u64,
    pub most_copies: u32,
    pub failed_runs: u64,
    pub tool_calls: u64,
    pub tool_errors: u64,
    pub mean_seconds: Option<f64>,
    /// Its own tools, from a sample of its conversations.
    pub tools: Vec<String>,
    /// It is called as a tool with typed inputs, and returns a structure.
    pub is_typed_tool: bool,
    pub example_traces: Vec<String>,
}

/// Medians over an agent's runs, in tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reads {
    /// What it added to its context. With `from_totals`, all of its input.
    pub added: f64,
    pub from_totals: bool,
    pub returns: Option<f64>,
    /// What its first call held beyond what its caller had seen: a prompt, or material put into it.
    pub own_start: Option<f64>,
}

/// Two specialists of which one directly follows the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pair {
    pub first: String,
    pub then: String,
    pub conversations: u64,
    pub rarer: String,
    pub rarer_conversations: u64,
    pub coupling: f64,
    pub coupling_interval: [f64; 2],
    pub share: f64,
    /// How many times more often the two meet than independent agents would.
    pub lift: f64,
    /// How often the commoner agent is there with the rarer one, and without it.
    pub with_rarer: f64,
    pub without_rarer: Option<f64>,
    /// The chance that independent agents meet this often.
    pub p_value: f64,
    pub reversed: u64,
    pub occurrences: u64,
    pub handoffs: u64,
    /// The time between the end of the first and the start of the second.
    pub mean_gap_seconds: Option<f64>,
    pub values: Vec<Flow>,
    /// How many of its conversations were read for their content.
    #[serde(default)]
    pub read: u64,
    /// The sampled conversations in which the pair's tool values could be read.
    pub sampled: u64,
    /// It is the reason for a merge.
    pub merges: bool,
}

impl Pair {
    /// The agent that is not the rarer one.
    pub(super) fn commoner(&self) -> &str {
        if self.first == self.rarer {
            &self.then
        } else {
            &self.first
        }
    }

    /// The other agent, if this one is in the pair.
    pub(super) fn partner_of(&self, agent: &str) -> Option<&str> {
        if self.first == agent {
            Some(&self.then)
        } else if self.then == agent {
            Some(&self.first)
        } else {
            None
        }
    }
}

/// A field of one agent's tool result that became an argument of the next agent's tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    pub from_tool: String,
    pub field: String,
    pub to_tool: String,
    pub argument: String,
    pub conversations: u64,
    pub example_trace: String,
}

/// Two agents, and the number of conversations that link them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub agents: [String; 2],
    pub conversations: u64,
}

/// One order of specialists, and how many conversations took it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChainReport {
    /// Agents of one stage ran at the same time.
    pub stages: Vec<Vec<String>>,
    pub conversations: u64,
    pub share: f64,
    pub example_traces: Vec<String>,
    /// The tools that its example called, in order.
    pub tools: Vec<String>,
}

impl ChainReport {
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.stages.iter().flatten().map(String::as_str)
    }
}

/// One recommended change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkItem {
    pub change: Change,
    /// For a fold, the way that the forecast favours.
    pub how: Option<How>,
    pub agents: Vec<String>,
    pub conversations: u64,
    pub share: f64,
    /// What it does to a mean conversation of the whole traffic, on top of the items before it.
    pub shift: Shift,
    pub estimate: Estimate,
    /// For a merge, that folding the merged agent afterwards would not pay.
    pub stays_merged: bool,
    /// What to know before making it: what it may make worse, or why it is listed though it gains nothing.
    pub notes: Vec<String>,
    /// The numbers of the open questions that could flip it, from 1.
    pub questions: Vec<usize>,
}

impl WorkItem {
    pub fn planned(&self) -> Planned {
        Planned {
            change: self.change.clone(),
            how: self.how,
        }
    }
}

/// The forecast of a change for a mean conversation of those in which its agents run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    pub model_calls_removed: f64,
    pub handoff_seconds_removed: Option<f64>,
    pub main_context_tokens_added: Option<f64>,
}

/// Something that the traces cannot show, and that could change a verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub question: String,
    pub agents: Vec<String>,
    /// The config line for a yes, under the agent's table.
    pub if_yes: String,
    pub becomes: Verdict,
    pub if_no: String,
    /// The whole answer for the first of the agents.
    pub config: String,
}

/// A fault that a migration should mend on its way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub agents: Vec<String>,
    pub message: String,
    /// A file and line, or a trace id.
    pub source: String,
    /// It was found by English words, so other languages are missed.
    pub keyword_based: bool,
}
