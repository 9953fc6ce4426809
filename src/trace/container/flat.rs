//! One span per row: Phoenix's dataframes and REST API, the OpenTelemetry console exporter, ClickHouse.

use super::otlp::{attributes, events, linked_trace, required_id};
use super::{Outcome, Sink, error_of, span_time};
use crate::trace::container::span::{Attributes, Event, Span};
use crate::trace::source::value::node::Node;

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

pub fn recognises(row: Node) -> bool {
    let has_any = |keys: &[&str]| keys.iter().any(|key| row.has(key));
    (has_any(&ID) || row.get("context").has("span_id"))
        && has_any(&START)
        && has_any(&["name", "SpanName"])
}

pub fn recognises_phoenix(row: Node) -> bool {
    row.has("span_kind") && (row.has("context.trace_id") || row.get("context").has("span_id"))
}

pub fn read(row: Node, sink: &mut impl Sink) -> Outcome {
    let (context, status) = (row.get("context").open(), row.get("status").open());
    let columns = row
        .fields()
        .iter()
        .filter_map(|(name, value)| Some((name.strip_prefix("attributes.")?, *value)));
    let start = span_time(row, &START)?;
    let from_duration = || {
        start
            .zip(row.get("Duration").number())
            .map(|(start, nanoseconds)| start.saturating_add(nanoseconds as i64))
    };
    let code = row
        .any(&["status_code", "StatusCode"])
        .or(status.any(&["status_code", "code"]))
        .or(status);
    let message = row
        .any(&["status_message", "StatusMessage"])
        .or(status.any(&["description", "message"]));
    let resource = row
        .get("ResourceAttributes")
        .or(row.get("resource").get("attributes"));
    sink.span(&Span {
        trace: row
            .any(&["context.trace_id", "trace_id", "traceId"])
            .or(context.get("trace_id"))
            .text(),
        id: required_id(row.any(&ID).or(context.get("span_id")))?,
        parent: row
            .any(&["parent_id", "parent_span_id", "parentSpanId"])
            .text(),
        name: row.any(&["name", "SpanName"]).text(),
        start,
        end: span_time(row, &END)?.or_else(from_duration),
        error: error_of(code, message),
        attributes: Attributes::of(row)
            .set("span_kind", row.get("span_kind"))
            .extend(
                attributes(row.any(&["attributes", "SpanAttributes"]))
                    .iter()
                    .copied(),
            )
            .extend(columns.filter(|(_, value)| !value.is_null()))
            .done(),
        events: match row.find("Events.Name") {
            Some(names) => {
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
            None => events(row.any(&["events", "span_events"])),
        },
        linked_trace: linked_trace(row.get("links")),
        surroundings: [row.fields(), attributes(resource)],
        lost_attributes: row
            .any(&["dropped_attributes", "dropped_attributes_count"])
            .count()
            .is_some_and(|lost| lost > 0),
        ..Span::default()
    })
}
