//! What the whole sample shows, which a single conversation cannot.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::config::Config;
use crate::observed::catalogue::Catalogue;
use crate::observed::turns::opening;
use crate::recording::{Recording, Speaker, ToolKind};
use crate::scaffold::contract::tool_name;

/// A tool that changes something, and was called.
pub struct WritingTool<'a> {
    pub schema: Value,
    /// The arguments that a model words for itself.
    pub free_text: Vec<String>,
    pub callers: BTreeSet<&'a str>,
}

pub struct Survey<'a> {
    pub writing_tools: BTreeMap<&'a str, WritingTool<'a>>,
    pub entry_agents: Vec<String>,
    config: &'a Config,
    catalogue: Catalogue<'a>,
    /// Every conversation opens with the same exchange, so that is the prompt's example and no user's.
    has_example_exchange: bool,
}

impl<'a> Survey<'a> {
    pub fn of(recordings: &[&'a Recording], entry_agents: Vec<String>, config: &'a Config) -> Self {
        let catalogue = Catalogue::of(recordings);
        let mut writing_tools = BTreeMap::new();
        for (run, step) in recordings.iter().flat_map(|own| own.tool_steps()) {
            let name = tool_name(&step.name);
            // A model may make up a name, and such a call fails.
            let is_real = step.kind == ToolKind::Own && !step.failed && !step.name.is_empty();
            let is_listed = config.writes.iter().flatten().any(|own| *own == step.name);
            if is_listed || is_real && catalogue.writes(&name, config) {
                let tool = writing_tools
                    .entry(&*step.name)
                    .or_insert_with(|| WritingTool {
                        schema: catalogue.schema(&name),
                        free_text: catalogue.free_text(&name, true, recordings),
                        callers: BTreeSet::new(),
                    });
                tool.callers.extend(run.agent.as_deref());
            }
        }
        let earlier = BTreeSet::from_iter(recordings.iter().map(|own| earlier_message(own)));
        Survey {
            has_example_exchange: recordings.len() > 1 && earlier.len() == 1,
            writing_tools,
            entry_agents,
            config,
            catalogue,
        }
    }

    /// Whether a tool would change something, even one that was never seen to run.
    pub fn would_write(&self, tool: &str) -> bool {
        self.catalogue.writes(&tool_name(tool), self.config)
    }

    pub fn knows_writes(&self) -> bool {
        self.config.writes.is_some()
    }

    /// Whether the user had spoken before the first recorded turn.
    pub fn starts_midway(&self, recording: &Recording) -> bool {
        !self.has_example_exchange && earlier_message(recording).is_some()
    }
}

/// The first message of a user that had been answered before the recording starts.
fn earlier_message(recording: &Recording) -> Option<&str> {
    let history = opening(recording.turns.first()?, recording);
    let latest = history
        .iter()
        .rposition(|own| own.speaker == Speaker::User)?;
    let answer = history[..latest]
        .iter()
        .rposition(|own| own.speaker == Speaker::Assistant)?;
    let first = history[..answer]
        .iter()
        .find(|own| own.speaker == Speaker::User)?;
    Some(first.text.reveal())
}
