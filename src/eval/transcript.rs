//! The file under `traces/` that keeps a conversation's messages and tool calls.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::logged;
use super::timeline::{self, UNNAMED_AGENT};
use crate::files;
use crate::recording::{Recording, Step, ToolStep};

/// The entries of a transcript file. It serialises as the web page shows it; [`Transcript::to_json`] is the file.
#[derive(Serialize)]
pub struct Transcript(Vec<Entry>);

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Entry {
    User { text: String },
    ToolCall(ToolEntry),
    Reply { text: String },
}

#[derive(Serialize)]
struct ToolEntry {
    agent: Option<String>,
    name: String,
    args: Value,
    result: Value,
    writes: Option<bool>,
    failed: bool,
}

impl Transcript {
    pub fn path(folder: &Path, task: &str, rep: u64) -> PathBuf {
        folder.join(format!("traces/{task}_rep{rep}.json"))
    }

    pub fn of(recording: &Recording) -> Self {
        let mut entries = Vec::new();
        for turn in &recording.turns {
            if let Some(user) = &turn.user {
                let text = user.reveal().clone();
                entries.push(Entry::User { text });
            }
            for (run, step) in timeline::steps(turn) {
                let Step::Tool(tool) = step else { continue };
                entries.push(Entry::ToolCall(ToolEntry {
                    agent: run.agent.clone(),
                    name: tool.name.clone(),
                    args: tool.arguments.reveal().clone(),
                    result: tool.result.reveal().clone(),
                    writes: tool.writes,
                    failed: tool.failed,
                }));
            }
            if let Some(reply) = &turn.reply {
                let text = reply.reveal().clone();
                entries.push(Entry::Reply { text });
            }
        }
        Transcript(entries)
    }

    /// The conversation, without its model calls, which a transcript does not keep.
    pub fn into_recording(self) -> Recording {
        let mut recording = Recording::default();
        for entry in self.0 {
            match entry {
                Entry::User { text } => logged::add_user(&mut recording, text),
                Entry::Reply { text } => logged::add_reply(&mut recording, text),
                Entry::ToolCall(tool) => {
                    let step = ToolStep {
                        name: tool.name,
                        arguments: tool.args.into(),
                        result: tool.result.into(),
                        writes: tool.writes,
                        failed: tool.failed,
                        ..ToolStep::default()
                    };
                    logged::add_step(&mut recording, tool.agent, Step::Tool(step));
                }
            }
        }
        recording
    }

    /// The file's content: the layout of the kit's transcripts, with the keys that grading again needs.
    pub fn to_json(&self) -> Value {
        let mut items = Vec::new();
        for entry in &self.0 {
            match entry {
                Entry::User { text } => items.push(json!({"role": "user", "content": text})),
                Entry::Reply { text } => items.push(json!({"role": "assistant", "content": text})),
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
                    }));
                    items
                        .push(json!({"role": "tool_result", "name": name, "content": tool.result}));
                }
            }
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
        Ok(Transcript(entries))
    }
}

impl Entry {
    /// A tool call's result is the `next` item. Another runner's tool calls do not say what wrote, and are left out.
    fn read(item: &Value, next: Option<&Value>) -> Option<Self> {
        let text = || item["content"].as_str().unwrap_or_default().to_owned();
        match item["role"].as_str()? {
            "user" => Some(Entry::User { text: text() }),
            "assistant" => Some(Entry::Reply { text: text() }),
            "tool_call" => Some(Entry::ToolCall(ToolEntry {
                agent: item["agent"].as_str().map(String::from),
                name: item["tool"].as_str()?.into(),
                args: item["content"].clone(),
                result: next.map_or(Value::Null, |next| next["content"].clone()),
                writes: item["writes"].as_bool(),
                failed: item["failed"] == true,
            })),
            _ => None,
        }
    }
}
