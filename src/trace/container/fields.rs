//! Reads the fields that many formats write alike: ids, times, statuses, attributes and events.

use super::span::Event;
use crate::trace::source::value::node::{Field, Node, Value};

/// Structured values are messages or tool schemas, which are never this deep.
const VALUE_DEPTH: usize = 32;

/// The first of these that is not empty.
pub fn first_given<'a>(options: &[&'a str]) -> &'a str {
    options
        .iter()
        .copied()
        .find(|text| !text.is_empty())
        .unwrap_or_default()
}

/// Whether a value is a count above zero.
pub fn is_positive(value: Node) -> bool {
    value.count().is_some_and(|count| count > 0)
}

/// A span's own id, without which it cannot be read.
pub fn required_id(id: Node<'_>) -> Result<&str, String> {
    match id.text() {
        "" => Err("a span has no id. Export it again with ids".into()),
        id => Ok(id),
    }
}

/// Reads a time that may be absent. One that is present must be readable.
#[inline]
pub fn time_of(value: Node, key: &str) -> Result<Option<i64>, String> {
    if let Some(time) = value.time() {
        return Ok(Some(time));
    }
    if value.is_null() || matches!(value.text(), "NaT" | "None") {
        return Ok(None);
    }
    Err(format!(
        "`{key}` is not a time. Write it as ISO 8601 (2026-09-01T09:03:04Z) or as a Unix time"
    ))
}

/// The time under the first of these keys that holds a value.
#[inline]
pub fn span_time(row: Node, keys: &[&str]) -> Result<Option<i64>, String> {
    for key in keys {
        let value = row.get(key);
        if !value.is_null() {
            // Protobuf and its JSON write zero for a time that is not set.
            return Ok(time_of(value, key)?.filter(|time| *time > 0));
        }
    }
    Ok(None)
}

/// The message of a status that is an error, in any of OpenTelemetry's spellings.
pub fn error_of<'a>(code: Node<'a>, message: Node<'a>) -> Option<&'a str> {
    match code.text() {
        "2" | "ERROR" | "Error" | "error" | "STATUS_CODE_ERROR" | "StatusCode.ERROR" => {
            Some(message.text())
        }
        _ => None,
    }
}

/// A map with these fields.
pub fn map_of<'a>(beside: Node<'a>, fields: &[Field<'a>]) -> Node<'a> {
    beside.with(Value::Map(beside.arena.alloc_slice_copy(fields)))
}

/// A chat message, for a format that records its text and its tool calls bare.
pub fn message<'a>(role: &'a str, text: Node<'a>, calls: Node<'a>) -> Node<'a> {
    let role = text.with(Value::Text(role));
    map_of(
        text,
        &[("role", role), ("content", text), ("tool_calls", calls)],
    )
}

/// The attributes that a table or a map has spread out as `attributes.<key>`.
pub fn spread_attributes(map: Node<'_>) -> impl Iterator<Item = Field<'_>> {
    let fields = map.fields().iter();
    fields.filter_map(|(name, value)| Some((name.strip_prefix("attributes.")?, *value)))
}

/// A span's events.
pub fn events<'a>(list: Node<'a>) -> &'a [Event<'a>] {
    let event = |event: &Node<'a>| Event {
        name: event.any(&["name", "event_name"]).text(),
        attributes: attributes(event.get("attributes")),
    };
    list.arena
        .alloc_slice_fill_iter(list.items().iter().map(event))
}

/// The trace that a span links to, if it has exactly one link.
pub fn linked_trace<'a>(links: Node<'a>) -> &'a str {
    match links.items() {
        [only] => only
            .any(&["traceId", "trace_id"])
            .or(only.get("context").get("trace_id"))
            .text(),
        _ => "",
    }
}

/// Reads a list of `{key, value}`, or the plain map that other exports have in its place.
pub fn attributes<'a>(list: Node<'a>) -> &'a [Field<'a>] {
    pairs(list, 0)
}

fn pairs<'a>(list: Node<'a>, depth: usize) -> &'a [Field<'a>] {
    let pair = |pair: &Node<'a>| (pair.get("key").text(), plain(pair.get("value"), depth));
    match list.open().value {
        Value::List(items) => list.arena.alloc_slice_fill_iter(items.iter().map(pair)),
        Value::Map(fields) => fields,
        _ => &[],
    }
}

/// Takes a value out of the wrapper that names its type, such as `{"intValue": 1}`.
#[inline]
fn plain(typed: Node, depth: usize) -> Node {
    match typed.value {
        Value::Map([("arrayValue" | "array_value", array)]) if depth < VALUE_DEPTH => {
            let items = array
                .get("values")
                .items()
                .iter()
                .map(|item| plain(*item, depth + 1));
            typed.with(Value::List(typed.arena.alloc_slice_fill_iter(items)))
        }
        Value::Map([("kvlistValue" | "kvlist_value", map)]) if depth < VALUE_DEPTH => {
            typed.with(Value::Map(pairs(map.get("values"), depth + 1)))
        }
        Value::Map([(_, only)]) => *only,
        Value::Map(fields) => {
            let mut values = fields.iter().map(|(_, value)| *value);
            values
                .find(|value| !value.is_null())
                .unwrap_or(typed.null())
        }
        _ => typed,
    }
}
