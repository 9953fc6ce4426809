//! Jaeger's own JSON, from its UI or its query API.

use super::otlp::{attributes, required_id};
use super::{Outcome, Sink, error_of};
use crate::trace::container::span::{Event, Span};
use crate::trace::source::value::node::{Node, Value};

fn is_span(row: Node) -> bool {
    row.has("operationName") && row.has("spanID")
}

pub fn recognises(row: Node) -> bool {
    is_span(row) || is_span(row.get("spans").first())
}

pub fn read(row: Node, sink: &mut impl Sink) -> Outcome {
    let processes = row.get("processes").open();
    let spans = if is_span(row) {
        std::slice::from_ref(&row)
    } else {
        row.get("spans").items()
    };
    spans
        .iter()
        .try_for_each(|span| read_span(*span, processes, sink))
}

fn read_span<'a>(span: Node<'a>, processes: Node<'a>, sink: &mut impl Sink) -> Outcome {
    let trace = span.get("traceID").text();
    let tags = span.with(Value::Map(attributes(span.get("tags"))));
    let references = span.get("references").items();
    let is_here =
        |reference: &&Node| reference.get("traceID").text() == trace || !reference.has("traceID");
    let parent = references
        .iter()
        .filter(is_here)
        .min_by_key(|reference| reference.get("refType").text() != "CHILD_OF");
    let microseconds = |key| {
        span.get(key)
            .number()
            .filter(|count| (0.0..9e15).contains(count))
            .map(|count| count as i64 * 1_000)
    };
    let start = microseconds("startTime");
    let events = span.get("logs").items().iter().map(|log| {
        let fields = attributes(log.get("fields"));
        Event {
            name: span.with(Value::Map(fields)).get("event").text(),
            attributes: fields,
        }
    });
    let message = tags.get("otel.status_description");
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
            .zip(microseconds("duration"))
            .map(|(start, duration)| start.saturating_add(duration)),
        error: error_of(tags.get("otel.status_code"), message)
            .or(tags.get("error").is_true().then(|| message.text())),
        attributes: tags.fields(),
        events: span.arena.alloc_slice_fill_iter(events),
        linked_trace: references
            .iter()
            .find(|reference| !is_here(reference))
            .map_or("", |other| other.get("traceID").text()),
        surroundings: [
            attributes(process.get("tags")),
            &[("service.name", process.get("serviceName"))],
        ],
        lost_attributes: tags
            .get("otel.dropped_attributes_count")
            .count()
            .is_some_and(|lost| lost > 0),
        ..Span::default()
    })
}
