//! OTLP as JSON: the Collector's file exporter, Tempo, and Phoenix's download in snake case.

use super::call_keys::Keys;
use super::descriptor::{Descriptor, Origin};
use super::fields::{
    attributes, error_of, events, is_positive, linked_trace, required_id, span_time,
};
use super::sink::{ReadResult, Sink};
use super::span::Span;
use crate::trace::source::value::node::{Field, Node};

pub static FORMAT: Descriptor = Descriptor::new("OTLP", recognises, read);

const SCOPES: [&str; 3] = ["scopeSpans", "scope_spans", "instrumentationLibrarySpans"];
const RESOURCES: [&str; 3] = ["resourceSpans", "resource_spans", "batches"];

fn recognises(row: Node, _: &Keys) -> bool {
    // One file exporter can serve all three signals.
    row.has_any(&RESOURCES) || row.has_any(&["resourceMetrics", "resourceLogs"])
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    for resource in row.any(&RESOURCES).items() {
        let about = attributes(resource.get("resource").get("attributes"));
        for scope in resource.any(&SCOPES).items() {
            let library = scope.any(&["scope", "instrumentationLibrary"]);
            let library = library.get("name").text();
            for span in scope.get("spans").items() {
                read_span(*span, library, about, sink)?;
            }
        }
    }
    Ok(())
}

fn read_span<'a>(
    span: Node<'a>,
    scope: &'a str,
    resource: &'a [Field<'a>],
    sink: &mut dyn Sink,
) -> ReadResult {
    let status = span.get("status");
    sink.span(&Span {
        trace: span.any(&["traceId", "trace_id"]).text(),
        id: required_id(span.any(&["spanId", "span_id"]))?,
        parent: span.any(&["parentSpanId", "parent_span_id"]).text(),
        name: span.get("name").text(),
        scope,
        start: span_time(span, &["startTimeUnixNano", "start_time_unix_nano"])?,
        end: span_time(span, &["endTimeUnixNano", "end_time_unix_nano"])?,
        error: error_of(status.get("code"), status.get("message")),
        attributes: attributes(span.get("attributes")),
        events: events(span.get("events")),
        linked_trace: linked_trace(span.get("links")),
        surroundings: [resource, &[]],
        lost_attributes: is_positive(
            span.any(&["droppedAttributesCount", "dropped_attributes_count"]),
        ),
        ..Span::default()
    })
}
