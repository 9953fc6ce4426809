//! OTLP as JSON: the Collector's file exporter, Tempo, and Phoenix's download in snake case.

use super::{Outcome, Sink, error_of, span_time};
use crate::trace::container::span::{Event, Span};
use crate::trace::source::value::node::{Field, Node, Value};

const RESOURCES: [&str; 3] = ["resourceSpans", "resource_spans", "batches"];
/// Structured values are messages or tool schemas, which are never this deep.
const VALUE_DEPTH: usize = 32;

pub fn recognises(row: Node) -> bool {
    // One file exporter can serve all three signals.
    RESOURCES
        .iter()
        .chain(&["resourceMetrics", "resourceLogs"])
        .any(|key| row.has(key))
}

pub fn read(row: Node, sink: &mut impl Sink) -> Outcome {
    for resource in row.any(&RESOURCES).items() {
        let about = attributes(resource.get("resource").get("attributes"));
        for scope in resource
            .any(&["scopeSpans", "scope_spans", "instrumentationLibrarySpans"])
            .items()
        {
            scope
                .get("spans")
                .items()
                .iter()
                .try_for_each(|span| read_span(*span, about, sink))?;
        }
    }
    Ok(())
}

fn read_span<'a>(span: Node<'a>, resource: &'a [Field<'a>], sink: &mut impl Sink) -> Outcome {
    let status = span.get("status");
    sink.span(&Span {
        trace: span.any(&["traceId", "trace_id"]).text(),
        id: required_id(span.any(&["spanId", "span_id"]))?,
        parent: span.any(&["parentSpanId", "parent_span_id"]).text(),
        name: span.get("name").text(),
        start: span_time(span, &["startTimeUnixNano", "start_time_unix_nano"])?,
        end: span_time(span, &["endTimeUnixNano", "end_time_unix_nano"])?,
        error: error_of(status.get("code"), status.get("message")),
        attributes: attributes(span.get("attributes")),
        events: events(span.get("events")),
        linked_trace: linked_trace(span.get("links")),
        surroundings: [resource, &[]],
        lost_attributes: span
            .any(&["droppedAttributesCount", "dropped_attributes_count"])
            .count()
            .is_some_and(|lost| lost > 0),
        ..Span::default()
    })
}

pub fn required_id<'a>(id: Node<'a>) -> Result<&'a str, String> {
    Some(id.text())
        .filter(|id| !id.is_empty())
        .ok_or_else(|| "a span has no id. Export it again with ids".into())
}

pub fn events<'a>(list: Node<'a>) -> &'a [Event<'a>] {
    let event = |event: &Node<'a>| Event {
        name: event.any(&["name", "event_name"]).text(),
        attributes: attributes(event.get("attributes")),
    };
    list.arena
        .alloc_slice_fill_iter(list.items().iter().map(event))
}

pub fn linked_trace<'a>(links: Node<'a>) -> &'a str {
    match links.items() {
        [only] => only
            .any(&["traceId", "trace_id"])
            .or(only.get("context").get("trace_id"))
            .text(),
        _ => "",
    }
}

/// A list of `{key, value}`, or the plain map that other exports have in its place.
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
        Value::Map(fields) => fields
            .iter()
            .fold(typed.with(Value::Null), |found, (_, value)| {
                found.or(*value)
            }),
        _ => typed,
    }
}
