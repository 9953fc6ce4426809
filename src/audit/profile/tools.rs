//! An agent's tools, and the inputs that they need from its brief.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::varying::{Versions, blend_schemas};
use crate::audit::sampled::SampledRun;
use crate::audit::values::{HIDDEN_FIELD, field_name};
use crate::recording::{ToolDefinition, ToolStep};

/// An argument of an agent's tool whose value comes from the agent's brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    /// A JSON Schema type.
    pub kind: String,
    pub tool: String,
}

/// What the runs show of one tool.
#[derive(Default)]
struct SeenTool<'a> {
    descriptions: Versions<'a>,
    /// Each schema that was recorded, with its conversation.
    parameters: Vec<(&'a Value, u64)>,
    /// The schema of each argument that it was called with.
    arguments: BTreeMap<&'a str, Value>,
}

/// The tools as they were offered. Where that was not recorded, with the arguments that were seen.
pub(super) fn definitions(runs: &[SampledRun]) -> Vec<ToolDefinition> {
    let mut tools = BTreeMap::<&str, SeenTool>::new();
    for sampled in runs {
        let conversation = sampled.record.conversation;
        for offered in sampled.offered() {
            let tool = tools.entry(&offered.name).or_default();
            if !offered.description.is_empty() {
                tool.descriptions.add(&offered.description, conversation);
            }
            if !offered.parameters.is_null() && offered.parameters != "" {
                tool.parameters.push((&offered.parameters, conversation));
            }
        }
        for step in sampled.run.tool_steps() {
            if step.name.is_empty() {
                continue;
            }
            let tool = tools.entry(&step.name).or_default();
            for (name, value) in step.arguments.reveal().as_object().into_iter().flatten() {
                if field_name(name) == name {
                    tool.arguments.insert(name, json!({"type": type_of(value)}));
                }
            }
        }
    }
    let define = |(name, tool): (&str, SeenTool)| {
        let parameters = if !tool.parameters.is_empty() {
            blend_schemas(&tool.parameters)
        } else if !tool.arguments.is_empty() {
            json!({"type": "object", "properties": tool.arguments})
        } else {
            Value::Null
        };
        ToolDefinition {
            name: name.into(),
            description: tool.descriptions.text(),
            parameters,
        }
    };
    tools.into_iter().map(define).collect()
}

/// The tools that were seen to fail or refuse.
pub(super) fn refusing(runs: &[SampledRun]) -> BTreeSet<String> {
    let steps = runs.iter().flat_map(|sampled| sampled.run.tool_steps());
    let refusals = steps.filter(|step| is_refusal(step));
    refusals.map(|step| step.name.clone()).collect()
}

fn is_refusal(step: &ToolStep) -> bool {
    let says = |key: &str| !matches!(step.result.reveal()[key], Value::Null | Value::Bool(false));
    step.failed || says("error") || says("refused")
}

/// How often an argument was used, and how often its value stood in the brief.
struct ArgumentUse {
    input: Input,
    runs: usize,
    runs_from_brief: usize,
}

/// The arguments whose values stood in the brief in at least half of the runs that used them.
pub(super) fn inputs(runs: &[SampledRun]) -> Vec<Input> {
    let mut uses = BTreeMap::<&str, ArgumentUse>::new();
    for &sampled in runs {
        let messages = sampled.opening_messages().join(" ");
        let brief = format!("{} {messages}", sampled.brief()).to_lowercase();
        let mut counted = HashSet::default();
        for step in sampled.run.own_tool_steps() {
            for (name, value) in named_arguments(sampled, step) {
                if name.is_empty() || name == HIDDEN_FIELD || !counted.insert(name) {
                    continue;
                }
                let used = uses.entry(name).or_insert_with(|| ArgumentUse {
                    input: Input {
                        name: name.into(),
                        kind: type_of(value).into(),
                        tool: step.name.clone(),
                    },
                    runs: 0,
                    runs_from_brief: 0,
                });
                used.runs += 1;
                used.runs_from_brief += usize::from(stands_in(&brief, value));
            }
        }
    }
    uses.into_values()
        .filter(|used| used.runs_from_brief * 2 >= used.runs)
        .map(|used| used.input)
        .collect()
}

fn named_arguments<'a>(run: SampledRun<'a>, step: &'a ToolStep) -> Vec<(&'a str, &'a Value)> {
    match step.arguments.reveal() {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (field_name(name), value))
            .collect(),
        lone => match run.only_parameter(&step.name) {
            Some(name) => vec![(name, lone)],
            None => Vec::new(),
        },
    }
}

/// Whether a plain value stands in the lower-case brief, and not just inside a longer word.
fn stands_in(brief: &str, value: &Value) -> bool {
    let text = match value {
        Value::Object(_) | Value::Array(_) => return false,
        Value::String(text) => text.to_lowercase(),
        plain => plain.to_string().to_lowercase(),
    };
    if text.is_empty() {
        return false;
    }
    brief.match_indices(&text).any(|(start, _)| {
        let before = &brief[..start];
        let after = &brief[start + text.len()..];
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        Value::String(_) | Value::Null => "string",
    }
}
