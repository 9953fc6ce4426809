//! One span per row: the OpenTelemetry console exporter, ClickHouse, and Phoenix's tables.

use super::call_keys::Keys;
use super::descriptor::{Descriptor, Origin};
use super::fields::{
    attributes, error_of, events, is_positive, linked_trace, required_id, span_time,
    spread_attributes,
};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, Event, Span};
use crate::trace::source::value::node::{Field, Node};

pub static FORMAT: Descriptor = Descriptor::new("flat spans", recognises, read);

const ID: [&str; 3] = ["context.span_id", "span_id", "spanId"];
const START: [&str; 5] = [
    "start_time",
    "startTime",
    "startTimeUnixNano",
    "start_time_unix_nano",
    "Timestamp",
];
const END: [&str; 4] = [
    "end_time",
    "endTime",
    "endTimeUnixNano",
    "end_time_unix_nano",
];
const NAME: [&str; 2] = ["name", "SpanName"];

fn recognises(row: Node, _: &Keys) -> bool {
    let has_id = row.has_any(&ID) || row.get("context").has("span_id");
    has_id && row.has_any(&START) && row.has_any(&NAME)
}

pub fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    let context = row.get("context").open();
    let trace = row.any(&["context.trace_id", "trace_id", "traceId"]);
    let start = span_time(row, &START)?;
    let resource = row
        .get("ResourceAttributes")
        .or(row.get("resource").get("attributes"));
    sink.span(&Span {
        trace: trace.or(context.get("trace_id")).text(),
        id: required_id(row.any(&ID).or(context.get("span_id")))?,
        parent: row
            .any(&["parent_id", "parent_span_id", "parentSpanId"])
            .text(),
        name: row.any(&NAME).text(),
        start,
        end: span_time(row, &END)?.or_else(|| end_by_duration(row, start?)),
        error: error(row),
        attributes: all_attributes(row),
        events: all_events(row),
        linked_trace: linked_trace(row.get("links")),
        surroundings: [row.fields(), attributes(resource)],
        lost_attributes: is_positive(row.any(&["dropped_attributes", "dropped_attributes_count"])),
        ..Span::default()
    })
}

fn end_by_duration(row: Node, start: i64) -> Option<i64> {
    let nanoseconds = row.get("Duration").number()?;
    Some(start.saturating_add(nanoseconds as i64))
}

fn error(row: Node<'_>) -> Option<&str> {
    let status = row.get("status").open();
    let code = row
        .any(&["status_code", "StatusCode"])
        .or(status.any(&["status_code", "code"]))
        .or(status);
    let message = row
        .any(&["status_message", "StatusMessage"])
        .or(status.any(&["description", "message"]));
    error_of(code, message)
}

fn all_attributes(row: Node<'_>) -> &[Field<'_>] {
    let nested = attributes(row.any(&["attributes", "SpanAttributes"]));
    Attributes::of(row)
        .set("span_kind", row.get("span_kind"))
        .extend(nested.iter().copied())
        .extend(spread_attributes(row).filter(|(_, value)| !value.is_null()))
        .done()
}

fn all_events(row: Node<'_>) -> &[Event<'_>] {
    // ClickHouse has one column of lists for each field of an event.
    let Some(names) = row.find("Events.Name") else {
        return events(row.any(&["events", "span_events"]));
    };
    let columns = names
        .items()
        .iter()
        .zip(row.get("Events.Attributes").items());
    row.arena
        .alloc_slice_fill_iter(columns.map(|(name, values)| Event {
            name: name.text(),
            attributes: values.fields(),
        }))
}
