//! What the recordings show of each tool: its definition, who is offered it, and what it answered.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::calls::{has_failed, result_text};
use crate::agent::system::{RecordedCall, call_key};
use crate::audit::wording::{may_write, words};
use crate::config::Config;
use crate::pattern::pattern;
use crate::recording::{Recording, Run, ToolCall, ToolDefinition, ToolStep};
use crate::scaffold::contract::tool_name;

/// A text of this many words is prose, even where it quotes the user.
pub const PROSE_WORDS: usize = 8;
/// A call with no id may be about whoever is signed in, unless this many conversations got the same result.
const ENOUGH_CONVERSATIONS: usize = 3;
/// An argument whose name ends in one of these holds prose.
const PROSE_NAMES: &str = "reason note notes summary comment comments description explanation \
                           justification rationale thought";
/// An argument whose name ends in one of these says what is done, however long it is.
const EXACT_NAMES: &str = "address street city name title date time when amount price id email \
                           destination location recipient to sql code command script statement";

/// Every tool of the sample, routes included, under the name that a model is told.
#[derive(Default)]
pub struct Catalogue<'a> {
    definitions: BTreeMap<String, ToolDefinition>,
    /// Each call, with the index of its conversation.
    calls: BTreeMap<String, Vec<(usize, &'a ToolStep)>>,
    /// The arguments that models gave, which is all there is of a call that has no span.
    asked: BTreeMap<String, Vec<&'a Value>>,
    /// The tools that each agent was offered, or called.
    pub by_agent: BTreeMap<&'a str, IndexSet<String>>,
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

/// Whether a definition lacks a part that `other` has.
fn is_abridged(tool: &ToolDefinition, other: &ToolDefinition) -> bool {
    let lacks_text = tool.description.is_empty() && !other.description.is_empty();
    tool.parameters.is_null() && (!other.parameters.is_null() || lacks_text)
}

/// Whether a value names one thing, as a date, a count or an amount does not.
fn is_id(value: &Value) -> bool {
    let text = value.as_str().map_or(value.to_string(), String::from);
    let id = pattern!(r"^\#?(?:[A-Za-z][\w-]*\d\d[\w-]*|\d{5,7}|\d{9,}|[[:xdigit:]-]{32,})$");
    id.is_match(&text)
}

/// The calls that a run's model made, whether or not a span records them.
pub fn calls_asked_for<'a>(
    run: &'a Run,
    recording: &'a Recording,
) -> impl Iterator<Item = &'a ToolCall> {
    let replies = run.model_steps().filter_map(|step| step.content.reply);
    replies.flat_map(|id| &recording.messages[id].calls)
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
            let name = tool_name(&tool.name);
            names.insert(name.clone());
            let known = self.definitions.entry(name).or_insert_with(|| tool.clone());
            if is_abridged(known, tool) {
                *known = tool.clone();
            } else if known != tool && !is_abridged(tool, known) {
                known.parameters = shared(&known.parameters, &tool.parameters).unwrap_or_default();
                let lines = known.description.lines();
                let same = lines.filter(|line| tool.description.contains(line));
                known.description = Vec::from_iter(same).join("\n");
            }
        }
        for step in run.tool_steps().filter(|step| !step.name.is_empty()) {
            let name = tool_name(&step.name);
            // A model may make up a name, and put anything in it.
            if !step.failed || sent.is_none() {
                names.insert(name.clone());
            }
            self.calls
                .entry(name)
                .or_default()
                .push((conversation, step));
        }
        for call in calls_asked_for(run, recording) {
            let asked = self.asked.entry(tool_name(&call.name)).or_default();
            asked.push(call.arguments.reveal());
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

    /// Whether a tool changes something: as onefold.toml says, or else unless its name says that it only reads.
    pub fn writes(&self, tool: &str, config: &Config) -> bool {
        match &config.writes {
            Some(writes) => writes.iter().any(|own| tool_name(own) == tool),
            None => may_write(tool) || self.was_seen_to_write(tool),
        }
    }

    /// Whether the app said that a call of it wrote.
    fn was_seen_to_write(&self, tool: &str) -> bool {
        self.calls_of(tool)
            .iter()
            .any(|(_, step)| step.writes == Some(true))
    }

    /// The recorded schema, or else one that fits the recorded arguments.
    pub fn schema(&self, tool: &str) -> Value {
        if self.has_schema(tool) {
            return self.definitions[tool].parameters.clone();
        }
        let made = self
            .calls_of(tool)
            .iter()
            .map(|(_, step)| step.arguments.reveal());
        let asked = self.asked.get(tool).into_iter().flatten().copied();
        let given = Vec::from_iter(made.chain(asked).filter_map(Value::as_object));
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
    pub fn free_text(&self, tool: &str, writes: bool, recordings: &[&Recording]) -> Vec<String> {
        let schema = self.schema(tool);
        let mut votes = BTreeMap::<&str, i64>::new();
        // Prose that no recorded call gave may be given in a rehearsal.
        for (name, _) in schema["properties"].as_object().into_iter().flatten() {
            if names_prose(name) {
                votes.insert(name, 0);
            }
        }
        for (conversation, step) in self.calls_of(tool) {
            let given = step.arguments.reveal().as_object().into_iter().flatten();
            for (name, value) in given.filter(|(_, value)| !value.is_null()) {
                let text = value.as_str().unwrap_or_default();
                let is_prose = names_prose(name) && text.trim().contains(' ');
                let is_own = is_prose || is_own_wording(text, recordings[*conversation]);
                *votes.entry(name).or_default() += if is_own { 1 } else { -1 };
            }
        }
        let is_exact = |name: &str| {
            let is_choice = !schema["properties"][name]["enum"].is_null();
            is_choice || ends_in(name, EXACT_NAMES) || writes && ends_in(name, "query")
        };
        votes.retain(|name, votes| *votes >= 0 && !is_exact(name));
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
            let mut values = arguments.as_object().into_iter().flat_map(Map::values);
            let has_id = values.any(is_id);
            let all_agree = calls
                .iter()
                .all(|(_, step)| step.result == first.result && !has_failed(step));
            if all_agree
                && (has_id || conversations.len() >= ENOUGH_CONVERSATIONS)
                && let Some(result) = result_text(first)
            {
                agreed.push(RecordedCall {
                    tool: tool.into(),
                    arguments: arguments.clone(),
                    result,
                });
            }
        }
        agreed
    }
}

/// Whether an argument's name says that it holds prose.
pub fn names_prose(name: &str) -> bool {
    ends_in(name, PROSE_NAMES)
}

/// Whether the last word of an argument's name is one of `known`, which have spaces between them.
fn ends_in(name: &str, known: &str) -> bool {
    let last = words(name).pop().unwrap_or_default();
    known.split(' ').any(|word| word == last)
}

fn is_own_wording(text: &str, recording: &Recording) -> bool {
    let words = text.split_whitespace().count();
    // A few words with a number in them are a time, a place or an amount.
    let is_value = !text.contains(char::is_lowercase) || text.contains(char::is_numeric);
    if !(2..PROSE_WORDS).contains(&words) || is_value {
        return words >= PROSE_WORDS;
    }
    !is_quoted(text, recording)
}

/// Whether the user or a tool said this text, in any case.
pub fn is_quoted(text: &str, recording: &Recording) -> bool {
    let text = text.to_lowercase();
    let users = recording
        .turns
        .iter()
        .filter_map(|turn| Some(turn.user.as_ref()?.reveal().clone()));
    let results = recording
        .runs()
        .flat_map(Run::own_tool_steps)
        .filter_map(result_text);
    users
        .chain(results)
        .any(|given| given.to_lowercase().contains(&text))
}
