//! What the recordings show of each tool: its definition, who is offered it, and what it answered.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::agent::system::{RecordedCall, call_key};
use crate::recording::{Recording, Run, ToolDefinition, ToolStep};
use crate::rehearsal::calls::{has_failed, result_text};
use crate::scaffold::contract::tool_name;

/// A text of this many words is prose, even where it quotes the user.
const PROSE_WORDS: usize = 8;

/// Every tool of the sample, routes included.
#[derive(Default)]
pub struct Catalogue<'a> {
    definitions: BTreeMap<&'a str, ToolDefinition>,
    /// Each call, with the index of its conversation.
    calls: BTreeMap<&'a str, Vec<(usize, &'a ToolStep)>>,
    /// The tools that each agent was offered, or called.
    pub by_agent: BTreeMap<&'a str, IndexSet<&'a str>>,
}

/// What two versions of a schema share, so that no customer's own choices stay in it.
fn shared(one: &Value, other: &Value) -> Option<Value> {
    let (Value::Object(one_fields), Value::Object(other_fields)) = (one, other) else {
        return (one == other).then(|| one.clone());
    };
    let field = |(name, value): (&String, &Value)| {
        Some((name.clone(), shared(value, other_fields.get(name)?)?))
    };
    Some(Value::Object(one_fields.iter().filter_map(field).collect()))
}

fn type_of(value: &Value) -> Option<&'static str> {
    match value {
        Value::Null => None,
        Value::Bool(_) => Some("boolean"),
        Value::Number(_) => Some("number"),
        Value::String(_) => Some("string"),
        Value::Array(_) => Some("array"),
        Value::Object(_) => Some("object"),
    }
}

impl<'a> Catalogue<'a> {
    pub fn of(recordings: &[&'a Recording]) -> Self {
        let mut catalogue = Catalogue::default();
        for (index, recording) in recordings.iter().enumerate() {
            for run in recording.runs() {
                catalogue.add(index, recording, run);
            }
        }
        catalogue
    }

    fn add(&mut self, conversation: usize, recording: &'a Recording, run: &'a Run) {
        let Some(agent) = run.agent.as_deref() else {
            return;
        };
        let names = self.by_agent.entry(agent).or_default();
        // What the model was sent is whole, while a framework's own list may be abridged.
        let sent = run
            .model_steps()
            .map(|step| &step.content.tools)
            .find(|tools| !tools.is_empty());
        for tool in sent
            .unwrap_or(&run.offered)
            .iter()
            .map(|id| &recording.tools[*id])
        {
            names.insert(&tool.name);
            let known = self
                .definitions
                .entry(&tool.name)
                .or_insert_with(|| tool.clone());
            if known.parameters.is_null() {
                *known = tool.clone();
            } else if known != tool && !tool.parameters.is_null() {
                known.parameters = shared(&known.parameters, &tool.parameters).unwrap_or_default();
                let same = known
                    .description
                    .lines()
                    .filter(|line| tool.description.contains(line));
                known.description = Vec::from_iter(same).join("\n");
            }
        }
        for step in run.tool_steps().filter(|step| !step.name.is_empty()) {
            names.insert(&step.name);
            self.calls
                .entry(&step.name)
                .or_default()
                .push((conversation, step));
        }
    }

    fn calls_of(&self, tool: &str) -> &[(usize, &'a ToolStep)] {
        self.calls.get(tool).map_or(&[], Vec::as_slice)
    }

    pub fn description(&self, tool: &str) -> &str {
        self.definitions
            .get(tool)
            .map_or("", |own| &own.description)
    }

    pub fn has_schema(&self, tool: &str) -> bool {
        self.definitions
            .get(tool)
            .is_some_and(|own| own.parameters.is_object())
    }

    /// Whether the app said that a call of it wrote.
    pub fn was_seen_to_write(&self, tool: &str) -> bool {
        self.calls_of(tool)
            .iter()
            .any(|(_, step)| step.writes == Some(true))
    }

    /// The recorded schema, or else one that fits the recorded arguments.
    pub fn schema(&self, tool: &str) -> Value {
        if self.has_schema(tool) {
            return self.definitions[tool].parameters.clone();
        }
        let calls = self.calls_of(tool).iter();
        let given =
            Vec::from_iter(calls.filter_map(|(_, step)| step.arguments.reveal().as_object()));
        let mut properties = Map::new();
        for (name, value) in given.iter().copied().flatten() {
            let property = type_of(value).map_or(json!({}), |kind| json!({"type": kind}));
            let known = properties.entry(name).or_insert(property.clone());
            if *known != property {
                *known = json!({});
            }
        }
        let required = properties
            .keys()
            .filter(|name| given.iter().all(|own| own.contains_key(*name)));
        json!({"type": "object", "required": Vec::from_iter(required), "properties": properties})
    }

    /// The arguments that the model mostly words for itself, as opposed to copying or choosing them.
    pub fn free_text(&self, tool: &str, recordings: &[&Recording]) -> Vec<String> {
        let schema = self.schema(tool);
        let mut votes = BTreeMap::<&str, i64>::new();
        for (conversation, step) in self.calls_of(tool) {
            for (name, value) in step.arguments.reveal().as_object().into_iter().flatten() {
                let is_own = value
                    .as_str()
                    .is_some_and(|text| is_own_wording(text, recordings[*conversation]));
                *votes.entry(name).or_default() += if is_own { 1 } else { -1 };
            }
        }
        votes.retain(|name, votes| *votes >= 0 && schema["properties"][name]["enum"].is_null());
        votes.into_keys().map(String::from).collect()
    }

    /// The calls of a reading tool that any conversation may be answered from: all their results agree, and either
    /// several conversations made them or an id says what they are about.
    pub fn agreed(&self, tool: &str) -> Vec<RecordedCall> {
        let schema = self.schema(tool);
        let mut by_key = BTreeMap::<String, Vec<&(usize, &ToolStep)>>::new();
        for call in self.calls_of(tool) {
            by_key
                .entry(call_key(tool, call.1.arguments.reveal(), &schema, &[]))
                .or_default()
                .push(call);
        }
        let mut agreed = Vec::new();
        for calls in by_key.into_values() {
            let (_, first) = calls[0];
            let arguments = first.arguments.reveal();
            let conversations: BTreeSet<_> =
                calls.iter().map(|(conversation, _)| conversation).collect();
            let values = arguments.as_object().into_iter().flat_map(Map::values);
            let has_id = values
                .map(Value::to_string)
                .any(|value| value.len() > 3 && value.contains(char::is_numeric));
            let all_agree = calls
                .iter()
                .all(|(_, step)| step.result == first.result && !has_failed(step));
            if all_agree
                && (has_id || conversations.len() > 1)
                && let Some(result) = result_text(first)
            {
                agreed.push(RecordedCall {
                    tool: tool_name(tool),
                    arguments: arguments.clone(),
                    result,
                });
            }
        }
        agreed
    }
}

fn is_own_wording(text: &str, recording: &Recording) -> bool {
    let words = text.split_whitespace().count();
    if words < 2 || words >= PROSE_WORDS || !text.contains(char::is_lowercase) {
        return words >= PROSE_WORDS;
    }
    let text = text.to_lowercase();
    let users = recording
        .turns
        .iter()
        .filter_map(|turn| Some(turn.user.as_ref()?.reveal().clone()));
    let results = recording
        .runs()
        .flat_map(Run::own_tool_steps)
        .filter_map(result_text);
    !users
        .chain(results)
        .any(|given| given.to_lowercase().contains(&text))
}
