//! What happened in one conversation, and its file under `traces/`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lenient;
use super::row::{Row, Usage};
use crate::files;

/// The agent of work that names none.
const UNNAMED_AGENT: &str = "main";
pub const UNNAMED_MODEL: &str = "an unnamed model";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    User {
        text: String,
    },
    ModelCall(ModelCall),
    ToolCall(ToolCall),
    Reply {
        // The key must be there, but null is an empty reply.
        #[serde(deserialize_with = "lenient::or_default")]
        text: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelCall {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// Where it stands for several calls, or for an agent that made none.
    pub calls: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub cached_tokens: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolCall {
    pub agent: Option<String>,
    pub name: String,
    #[serde(default)]
    pub args: Value,
    #[serde(default)]
    pub result: Value,
    /// Whether this call changed something, where the app says.
    pub writes: Option<bool>,
    #[serde(default)]
    pub failed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transcript(pub Vec<Event>);

fn add(total: &mut Option<Usage>, call: &ModelCall) {
    let zero = Usage {
        calls: Some(0),
        input_tokens: Some(0),
        output_tokens: Some(0),
        cached_tokens: None,
    };
    let total = total.get_or_insert(zero);
    // One call without a count makes the sum unknown.
    let sum = |total: Option<u64>, count: Option<u64>| {
        Some(total?.saturating_add(count.or(call.calls.filter(|calls| *calls == 0))?))
    };
    total.calls = sum(total.calls, call.calls.or(Some(1)));
    total.input_tokens = sum(total.input_tokens, call.input_tokens);
    total.output_tokens = sum(total.output_tokens, call.output_tokens);
    total.cached_tokens = sum(total.cached_tokens.or(Some(0)), call.cached_tokens)
        .or(total.cached_tokens)
        .filter(|cached| *cached > 0);
}

impl Transcript {
    pub fn path(folder: &Path, task: &str, rep: u64) -> PathBuf {
        folder.join(format!("traces/{task}_rep{rep}.json"))
    }

    pub fn replies(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter_map(|event| {
                if let Event::Reply { text } = event {
                    Some(&**text)
                } else {
                    None
                }
            })
            .collect()
    }

    pub fn model_calls(&self) -> impl Iterator<Item = &ModelCall> {
        self.0.iter().filter_map(|event| {
            if let Event::ModelCall(call) = event {
                Some(call)
            } else {
                None
            }
        })
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.0.iter().filter_map(|event| {
            if let Event::ToolCall(call) = event {
                Some(call)
            } else {
                None
            }
        })
    }

    /// The tokens that were reported, which is what a budget can count.
    pub fn tokens(&self) -> [u64; 2] {
        let add = |total: u64, count: Option<u64>| total.saturating_add(count.unwrap_or(0));
        self.model_calls().fold([0, 0], |[input, output], call| {
            [
                add(input, call.input_tokens),
                add(output, call.output_tokens),
            ]
        })
    }

    /// A row with the counts, the models and the route.
    pub fn measures(&self) -> Row {
        let (mut total, mut by_agent, mut by_model) = (None, BTreeMap::new(), BTreeMap::new());
        for call in self.model_calls() {
            add(&mut total, call);
            add(
                by_agent
                    .entry(call.agent.as_deref().unwrap_or(UNNAMED_AGENT))
                    .or_default(),
                call,
            );
            if call.calls != Some(0) {
                add(
                    by_model
                        .entry(call.model.as_deref().unwrap_or(UNNAMED_MODEL))
                        .or_default(),
                    call,
                );
            }
        }
        let owned = |sums: BTreeMap<&str, Option<Usage>>| {
            sums.into_iter()
                .map(|(name, sum)| (name.into(), sum.unwrap_or_default()))
                .collect()
        };
        let agents = self.0.iter().filter_map(|event| match event {
            Event::ModelCall(ModelCall { agent, .. }) | Event::ToolCall(ToolCall { agent, .. }) => {
                agent.clone()
            }
            _ => None,
        });
        let mut route: Vec<_> = agents.collect();
        route.dedup();
        let total = total
            .filter(|total| total.calls > Some(0))
            .unwrap_or_default();
        let tool_calls = self.tool_calls().count() as u64;
        Row {
            in_tokens: total.input_tokens,
            out_tokens: total.output_tokens,
            cached_tokens: total.cached_tokens,
            model_calls: total.calls,
            tool_calls: (tool_calls > 0 || total.calls.is_some()).then_some(tool_calls),
            model: self.model_calls().find_map(|call| call.model.clone()),
            by_agent: (!by_agent.is_empty()).then(|| owned(by_agent)),
            by_model: owned(by_model),
            route: (!route.is_empty()).then_some(route),
            ..Row::default()
        }
    }

    /// In the layout of the kit's transcripts, with the keys that grading again needs.
    pub fn to_json(&self) -> Value {
        let entries = self.0.iter().flat_map(|event| match event {
            Event::User { text } => vec![json!({"role": "user", "content": text})],
            Event::Reply { text } => vec![json!({"role": "assistant", "content": text})],
            Event::ModelCall(_) => Vec::new(),
            Event::ToolCall(ToolCall { agent, name: tool, args, result, writes, failed }) => {
                let name = format!("{}.{tool}", agent.as_deref().unwrap_or(UNNAMED_AGENT));
                vec![
                    json!({"role": "tool_call", "name": name, "content": args, "agent": agent, "tool": tool, "writes": writes, "failed": failed}),
                    json!({"role": "tool_result", "name": name, "content": result}),
                ]
            }
        });
        entries.collect()
    }

    /// Without its model calls. Another runner's tool calls do not say what wrote, so they are left out.
    pub fn read(path: &Path) -> Result<Self> {
        let entries: Vec<Value> =
            serde_json::from_slice(&files::read_bytes(path)?).with_context(|| {
                format!("{} is no transcript, which is a JSON list", path.display())
            })?;
        let event = |(index, entry): (usize, &Value)| {
            let text = || entry["content"].as_str().unwrap_or_default().to_owned();
            Some(match entry["role"].as_str()? {
                "user" => Event::User { text: text() },
                "assistant" => Event::Reply { text: text() },
                "tool_call" => Event::ToolCall(ToolCall {
                    agent: entry["agent"].as_str().map(String::from),
                    name: entry["tool"].as_str()?.into(),
                    args: entry["content"].clone(),
                    result: entries
                        .get(index + 1)
                        .map(|next| next["content"].clone())
                        .unwrap_or_default(),
                    writes: entry["writes"].as_bool(),
                    failed: entry["failed"] == true,
                }),
                _ => return None,
            })
        };
        Ok(Transcript(
            entries.iter().enumerate().filter_map(event).collect(),
        ))
    }
}
