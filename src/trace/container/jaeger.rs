//! Jaeger's own JSON, from its UI or its query API.

use super::call_keys::Keys;
use super::descriptor::{Descriptor, Origin};
use super::fields::{attributes, error_of, is_positive, required_id};
use super::sink::{ReadResult, Sink};
use super::span::{Event, Span};
use crate::trace::source::value::node::{Node, Value};

pub static FORMAT: Descriptor = Descriptor::new("Jaeger", recognises, read);

fn is_span(row: Node) -> bool {
    row.has("operationName") && row.has("spanID")
}

fn recognises(row: Node, _: &Keys) -> bool {
    is_span(row) || is_span(row.get("spans").first())
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    let processes = row.get("processes").open();
    if is_span(row) {
        return read_span(row, processes, sink);
    }
    for span in row.get("spans").items() {
        read_span(*span, processes, sink)?;
    }
    Ok(())
}

fn read_span<'a>(span: Node<'a>, processes: Node<'a>, sink: &mut dyn Sink) -> ReadResult {
    let trace = span.get("traceID").text();
    let tags = span.with(Value::Map(attributes(span.get("tags"))));
    let references = span.get("references").items();
    let is_here =
        |reference: &&Node| reference.get("traceID").text() == trace || !reference.has("traceID");
    // A span that only follows from another hangs under it, unless it is also a child.
    let parent = references
        .iter()
        .filter(is_here)
        .min_by_key(|reference| reference.get("refType").text() != "CHILD_OF");
    let link = references.iter().find(|reference| !is_here(reference));
    let start = nanoseconds(span.get("startTime"));
    let duration = nanoseconds(span.get("duration"));
    let logs = span.get("logs").items();
    let process = span
        .get("process")
        .or(processes.get(span.get("processID").text()))
        .open();
    sink.span(&Span {
        trace,
        id: required_id(span.get("spanID"))?,
        parent: parent
            .map_or(span.get("parentSpanID"), |parent| parent.get("spanID"))
            .text(),
        name: span.get("operationName").text(),
        start,
        end: start
            .zip(duration)
            .map(|(start, duration)| start.saturating_add(duration)),
        error: error(tags),
        attributes: tags.fields(),
        events: span.arena.alloc_slice_fill_iter(logs.iter().map(event)),
        linked_trace: link.map_or("", |link| link.get("traceID").text()),
        surroundings: [
            attributes(process.get("tags")),
            &[("service.name", process.get("serviceName"))],
        ],
        lost_attributes: is_positive(tags.get("otel.dropped_attributes_count")),
        ..Span::default()
    })
}

fn nanoseconds(microseconds: Node) -> Option<i64> {
    let microseconds = microseconds
        .number()
        .filter(|number| (0.0..9e15).contains(number))?;
    Some(microseconds as i64 * 1_000)
}

fn error(tags: Node<'_>) -> Option<&str> {
    let message = tags.get("otel.status_description");
    if tags.get("error").is_true() {
        return Some(message.text());
    }
    error_of(tags.get("otel.status_code"), message)
}

fn event<'a>(log: &Node<'a>) -> Event<'a> {
    let fields = attributes(log.get("fields"));
    Event {
        name: log.with(Value::Map(fields)).get("event").text(),
        attributes: fields,
    }
}
