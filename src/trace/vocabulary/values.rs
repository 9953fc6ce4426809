//! Copies text and values out of a span, within a limit, and marks those that are not whole.

use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::recording::{Cut, Private, ToolDefinition};
use crate::trace::source::value::node::{Node, Value};

/// A longer text or value is cut, so that a sample's memory is bounded.
const MOST_BYTES: usize = 256 << 10;
/// Frameworks wrap a tool's result at most this many times.
const MOST_WRAPPERS: usize = 6;

fn bounded(text: &str) -> String {
    text[..text.floor_char_boundary(MOST_BYTES)].to_owned()
}

pub fn private_text(text: &str) -> Private<String> {
    if text.len() > MOST_BYTES {
        Private::cut(bounded(text), Cut::ByOnefold)
    } else {
        Private::new(text.to_owned())
    }
}

pub fn private_value(value: Node) -> Private<Json> {
    match value.undecoded() {
        Some(text) if text.len() > MOST_BYTES => Private::cut(bounded(text).into(), Cut::ByOnefold),
        _ if is_cut_json(value) => Private::cut(value.to_json(), Cut::ByTracing),
        _ => Private::new(value.to_json()),
    }
}

/// Whether this is JSON that stops before its end, as a limit on an attribute's length leaves it.
pub fn is_cut_json(value: Node) -> bool {
    let text = value.text();
    let starts_as_json = text.starts_with("{\"") || text.starts_with("[{\"");
    starts_as_json && !text.trim_end().ends_with(['}', ']'])
}

/// A hash of a value as it was written, for which nothing is parsed.
pub fn hash_of(value: Node, seed: u64) -> u64 {
    match value.value {
        Value::List(items) => items.iter().fold(seed, |hash, item| hash_of(*item, hash)),
        Value::Map(fields) => fields.iter().fold(seed, |hash, (key, field)| {
            hash_of(*field, xxh3_64_with_seed(key.as_bytes(), hash))
        }),
        _ => {
            let text = value.undecoded().unwrap_or_else(|| value.text());
            xxh3_64_with_seed(text.as_bytes(), seed)
        }
    }
}

/// A text as it is, and any other value as JSON.
pub fn as_text(value: Node) -> String {
    match value.text() {
        "" if !value.is_null() => value.to_json().to_string(),
        text => text.into(),
    }
}

/// A tool's own result, from inside the message that a framework made of it.
pub fn tool_result(mut result: Node) -> Node {
    for _ in 0..MOST_WRAPPERS {
        let opened = result.open();
        let is_message = opened.has("tool_call_id")
            || matches!(opened.get("type").text(), "tool" | "text" | "constructor");
        result = match opened.value {
            Value::List([only]) if only.has("text") || only.has("json") => {
                only.any(&["text", "json"])
            }
            Value::Map([("result" | "output", inner)]) => *inner,
            Value::Map([("type", _), ("value", inner)]) => *inner,
            Value::Map(_) if is_message => opened.any(&["content", "data", "kwargs", "text"]),
            _ => break,
        };
    }
    result
}

/// The tools in a list of any vendor's shape.
pub fn tool_definitions(list: Node) -> Vec<ToolDefinition> {
    let mut definitions = Vec::new();
    for item in list.items() {
        match item.get("function_declarations").items() {
            [] => definitions.extend(tool_definition(*item)),
            declared => definitions.extend(declared.iter().copied().filter_map(tool_definition)),
        }
    }
    definitions
}

fn tool_definition(tool: Node) -> Option<ToolDefinition> {
    const SCHEMA: [&str; 4] = [
        "parameters",
        "input_schema",
        "inputSchema",
        "parameters_json_schema",
    ];
    let wrapped = tool
        .get("tool.json_schema")
        .or(tool.get("tool").get("json_schema"));
    let tool = wrapped.or(tool).open();
    let tool = tool.get("function").or(tool).open();
    let schema = tool.any(&SCHEMA).open();
    let name = tool.get("name").text();
    if name.is_empty() {
        return None;
    }
    Some(ToolDefinition {
        name: name.into(),
        description: bounded(tool.get("description").text()),
        parameters: private_value(schema.get("json").or(schema))
            .reveal()
            .clone(),
    })
}

/// The definition that a tool's own span gives, which has no schema.
pub fn described_tool(name: &str, description: Node) -> ToolDefinition {
    ToolDefinition {
        name: name.into(),
        description: bounded(description.text()),
        parameters: Json::Null,
    }
}
