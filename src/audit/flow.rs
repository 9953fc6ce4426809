//! Finds the values that one agent's tools found and the next agent's tools took. Only field names leave this file.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::report::Flow;
use super::succession;
use crate::trace::{Agent, RunContent, RunRecord, Sample, ToolUse, Traffic};

#[derive(Default)]
pub struct PairFlows {
    /// The conversations in which both agents' tool values could be read.
    pub sampled: BTreeSet<u64>,
    /// For each `[from_tool, field, to_tool, argument]`, where it was seen and with which value.
    routes: BTreeMap<[String; 4], BTreeMap<u64, (String, String)>>,
}

impl PairFlows {
    /// The most frequent first.
    pub fn flows(&self) -> Vec<Flow> {
        // A value that never varies is a constant, such as a currency, not something that was found.
        let varies = |seen: &BTreeMap<u64, (String, String)>| {
            seen.len() < 3
                || seen
                    .values()
                    .map(|(value, _)| value)
                    .collect::<BTreeSet<_>>()
                    .len()
                    > 1
        };
        let mut flows: Vec<_> = (self.routes.iter().filter(|(_, seen)| varies(seen)))
            .map(|(route, seen)| {
                let [from_tool, mut field, to_tool, mut argument] = route.clone();
                // A key that does not recur may be a customer's name, in a map that is keyed by them.
                if seen.len() < self.sampled.len().div_ceil(2).clamp(2, 3) {
                    (field, argument) = Default::default();
                }
                let example_trace = seen
                    .values()
                    .next()
                    .map(|(_, trace)| trace.clone())
                    .unwrap_or_default();
                Flow {
                    from_tool,
                    field,
                    to_tool,
                    argument,
                    conversations: seen.len() as u64,
                    example_trace,
                }
            })
            .collect();
        flows.sort_by_key(|flow| std::cmp::Reverse(flow.conversations));
        flows.truncate(5);
        flows
    }
}

pub fn find(
    traffic: &Traffic,
    sample: &Sample,
    sampled: &[u64],
) -> HashMap<(Agent, Agent), PairFlows> {
    let mut found = HashMap::<_, PairFlows>::default();
    for &conversation in sampled {
        let runs = traffic.conversation(conversation);
        let specialists: Vec<&RunRecord> = runs
            .iter()
            .filter(|run| traffic.is_specialist(run))
            .collect();
        let from_user = said_by_user(runs, sample);
        succession::for_each(&specialists, |first, then| {
            let Some((finder, taker)) = sample
                .content(first)
                .zip(sample.content(then))
                .filter(|_| first.agent != then.agent)
            else {
                return;
            };
            let values = found_by(finder, &from_user);
            let pair = found.entry((first.agent, then.agent)).or_default();
            for tool in own_tools(taker).filter(|tool| !tool.content.arguments.is_null()) {
                pair.sampled.insert(conversation);
                for_each_value(&tool.content.arguments, &mut |argument, value| {
                    if let Some((from_tool, field)) = values.get(value) {
                        let argument = if argument.is_empty() {
                            only_parameter(taker, &tool.content.tool)
                        } else {
                            argument
                        };
                        let route =
                            [from_tool, &**field, &*tool.content.tool, argument].map(String::from);
                        pair.routes
                            .entry(route)
                            .or_default()
                            .entry(conversation)
                            .or_insert_with(|| (value.into(), sample.id(then.trace).into()));
                    }
                });
            }
        });
    }
    found
}

pub fn own_tools(content: &RunContent) -> impl Iterator<Item = &ToolUse> {
    content.tools.iter().filter(|tool| !tool.reaches_agent)
}

/// The identifiers in the messages that opened the conversation's turns.
pub fn said_by_user(runs: &[RunRecord], sample: &Sample) -> HashSet<String> {
    let openers = runs
        .chunk_by(|a, b| a.turn == b.turn)
        .filter_map(|turn| sample.content(&turn[0]));
    let mut values = HashSet::default();
    for opener in openers {
        let prompts = opener
            .model_calls
            .first()
            .into_iter()
            .flat_map(|call| &call.prompts);
        values.extend(
            prompts
                .flat_map(|prompt| identifiers(prompt))
                .map(String::from),
        );
        for_each_value(&opener.brief, &mut |_, value| {
            _ = values.insert(value.into())
        });
    }
    values
}

/// The values in a run's tool results that it was not given, each with its tool and field.
fn found_by<'a>(
    content: &'a RunContent,
    from_user: &HashSet<String>,
) -> HashMap<String, (&'a str, String)> {
    let (mut given, mut found) = (HashSet::<String>::default(), HashMap::default());
    for tool in own_tools(content) {
        for_each_value(&tool.content.arguments, &mut |_, value| {
            _ = given.insert(value.into())
        });
        for_each_value(&tool.content.result, &mut |field, value| {
            if !given.contains(value) && !from_user.contains(value) {
                found
                    .entry(value.to_owned())
                    .or_insert_with(|| (&*tool.content.tool, field.to_owned()));
            }
        });
    }
    found
}

/// Some frameworks record a lone argument as bare text.
pub fn only_parameter<'a>(content: &'a RunContent, tool: &str) -> &'a str {
    let offered = content
        .model_calls
        .iter()
        .flat_map(|call| &call.offered)
        .find(|offered| offered.name == tool);
    let properties = offered.and_then(|offered| offered.parameters["properties"].as_object());
    properties
        .filter(|properties| properties.len() == 1)
        .and_then(|properties| properties.keys().next())
        .map_or("", String::as_str)
}

/// The words of a text that could identify something: they hold a digit or an `@`, and are too long to match by luck.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text
        .split(|c: char| !c.is_alphanumeric() && !"-_@./".contains(c))
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    words.filter(|word| {
        (4..200).contains(&word.len()) && word.contains(|c: char| c.is_ascii_digit() || c == '@')
    })
}

/// A key that is safe to show: a map may be keyed by customers' ids or names.
pub fn field_name(key: &str) -> &str {
    let is_name = key.len() <= 40
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && key.bytes().filter(u8::is_ascii_digit).count() <= 1;
    if is_name { key } else { "*" }
}

/// Calls `each` with the field and the text of every identifier in a value.
pub fn for_each_value(value: &Value, each: &mut dyn FnMut(&str, &str)) {
    let mut pending = vec![("", value)];
    while let Some((field, value)) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(
                fields
                    .iter()
                    .rev()
                    .map(|(key, value)| (field_name(key), value)),
            ),
            Value::Array(items) => pending.extend(items.iter().rev().map(|item| (field, item))),
            Value::Number(number) => {
                identifiers(&number.to_string()).for_each(|word| each(field, word))
            }
            // A code without digits, such as a booking reference, fills its field alone.
            Value::String(text)
                if (5..64).contains(&text.len())
                    && text
                        .bytes()
                        .all(|byte| byte.is_ascii_uppercase() || byte == b'-') =>
            {
                each(field, text)
            }
            Value::String(text) => identifiers(text).for_each(|word| each(field, word)),
            Value::Null | Value::Bool(_) => {}
        }
    }
}
