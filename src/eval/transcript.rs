//! The file under `traces/` that keeps a conversation's messages and tool calls.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::timeline::{self, UNNAMED_AGENT};
use super::unseen::Unseen;
use crate::files;
use crate::recording::{Recording, Step};

/// The entries of a transcript file. It serialises as the web page shows it; [`Transcript::to_json`] is the file.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Transcript {
    entries: Vec<Entry>,
    #[serde(skip)]
    pub unseen: Unseen,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Entry {
    User { text: String },
    ToolCall(ToolEntry),
    Reply(ReplyEntry),
}

#[derive(Serialize)]
pub(super) struct ReplyEntry {
    pub text: String,
    #[serde(skip)]
    pub hit_token_limit: bool,
}

#[derive(Serialize)]
pub(super) struct ToolEntry {
    agent: Option<String>,
    pub name: String,
    pub args: Value,
    /// Some of the arguments may be missing.
    #[serde(skip)]
    pub is_cut: bool,
    result: Value,
    pub writes: Option<bool>,
    pub failed: bool,
}

impl Transcript {
    pub fn path(folder: &Path, task: &str, rep: u64) -> PathBuf {
        folder.join(format!("traces/{task}_rep{rep}.json"))
    }

    pub fn of(recording: &Recording, unseen: Unseen) -> Self {
        let mut entries = Vec::new();
        for turn in &recording.turns {
            if let Some(user) = &turn.user {
                let text = user.reveal().clone();
                entries.push(Entry::User { text });
            }
            for (run, step) in timeline::all_steps(turn) {
                let Step::Tool(tool) = step else { continue };
                // Some tracing writes `{}` where it is told to record no content.
                let is_blanked = timeline::is_traced(run) && *tool.arguments.reveal() == json!({});
                entries.push(Entry::ToolCall(ToolEntry {
                    agent: run.agent.clone(),
                    name: tool.name.clone(),
                    args: tool.arguments.reveal().clone(),
                    is_cut: tool.arguments.is_cut() || is_blanked,
                    result: tool.result.reveal().clone(),
                    writes: tool.writes,
                    failed: tool.failed,
                }));
            }
            if let Some(reply) = &turn.reply {
                entries.push(Entry::Reply(ReplyEntry {
                    text: reply.reveal().clone(),
                    hit_token_limit: turn.ends_at_token_limit(),
                }));
            }
        }
        Transcript { entries, unseen }
    }

    pub(super) fn replies(&self) -> Vec<&ReplyEntry> {
        let replies = self.entries.iter().filter_map(|entry| match entry {
            Entry::Reply(reply) => Some(reply),
            _ => None,
        });
        replies.collect()
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &ToolEntry> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// The tool and the arguments of each call.
    pub fn tools(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.calls().map(|call| (call.name.as_str(), &call.args))
    }

    /// The file's content: the layout of the kit's transcripts, with the keys that grading again needs.
    pub fn to_json(&self) -> Value {
        let mut items = Vec::new();
        for entry in &self.entries {
            match entry {
                Entry::User { text } => items.push(json!({"role": "user", "content": text})),
                Entry::Reply(reply) => {
                    let mut item = json!({"role": "assistant", "content": reply.text});
                    if reply.hit_token_limit {
                        item["hit_token_limit"] = json!(true);
                    }
                    items.push(item);
                }
                Entry::ToolCall(tool) => {
                    let agent = tool.agent.as_deref().unwrap_or(UNNAMED_AGENT);
                    let name = format!("{agent}.{}", tool.name);
                    items.push(json!({
                        "role": "tool_call",
                        "name": name,
                        "content": tool.args,
                        "agent": tool.agent,
                        "tool": tool.name,
                        "writes": tool.writes,
                        "failed": tool.failed,
                        "cut": tool.is_cut,
                    }));
                    items
                        .push(json!({"role": "tool_result", "name": name, "content": tool.result}));
                }
            }
        }
        // It is a key and not an item, as other readers know only the kit's roles.
        if self.unseen != Unseen::default()
            && let Some(first) = items.first_mut()
        {
            first["unseen"] = json!(self.unseen);
        }
        Value::Array(items)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let items: Vec<Value> =
            serde_json::from_slice(&files::read_bytes(path)?).with_context(|| {
                format!("{} is no transcript, which is a JSON list", path.display())
            })?;
        let mut entries = Vec::new();
        for (index, item) in items.iter().enumerate() {
            entries.extend(Entry::read(item, items.get(index + 1)));
        }
        let unseen = match items.first().and_then(|first| first.get("unseen")) {
            Some(unseen) => Unseen::deserialize(unseen)
                .with_context(|| format!("`unseen` in {} cannot be read", path.display()))?,
            None => Unseen::default(),
        };
        Ok(Transcript { entries, unseen })
    }
}

impl Entry {
    /// A tool call's result is the `next` item. Another runner's tool calls do not say what wrote, and are left out.
    fn read(item: &Value, next: Option<&Value>) -> Option<Self> {
        let text = || item["content"].as_str().unwrap_or_default().to_owned();
        match item["role"].as_str()? {
            "user" => Some(Entry::User { text: text() }),
            "assistant" => Some(Entry::Reply(ReplyEntry {
                text: text(),
                hit_token_limit: item["hit_token_limit"] == true,
            })),
            "tool_call" => Some(Entry::ToolCall(ToolEntry {
                agent: item["agent"].as_str().map(String::from),
                name: item["tool"].as_str()?.into(),
                args: item["content"].clone(),
                is_cut: item["cut"] == true,
                result: next.map_or(Value::Null, |next| next["content"].clone()),
                writes: item["writes"].as_bool(),
                failed: item["failed"] == true,
            })),
            _ => None,
        }
    }
}
