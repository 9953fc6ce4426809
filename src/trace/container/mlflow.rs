//! MLflow traces, schema 2 and 3.

use super::call_keys::Keys;
use super::descriptor::{Advice, Descriptor, Origin};
use super::fields::{error_of, events, required_id, span_time};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, Span};
use crate::trace::source::value::node::Node;

pub static FORMAT: Descriptor = Descriptor {
    advice: Advice {
        conversations: "Set mlflow.trace.session on each trace.",
        everything: "Run `mlflow traces search` with --output jsonl --all-pages.",
        ..Advice::OPENTELEMETRY
    },
    ..Descriptor::new("MLflow", recognises, read)
};

fn recognises(row: Node, _: &Keys) -> bool {
    if row.has("trace_metadata") && row.has("spans") {
        return true;
    }
    row.has_any(&["info", "trace_metadata"]) && row.get("data").has("spans")
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    // `search_traces` as a dataframe has the same fields in one row.
    let info = row.get("info").or(row).open();
    let trace = info.any(&["trace_id", "request_id"]).text();
    let metadata = info.any(&["trace_metadata", "request_metadata"]).open();
    sink.span(&Span {
        trace,
        attributes: Attributes::of(row)
            .set("session.id", metadata.get("mlflow.trace.session"))
            .done(),
        surroundings: [metadata.fields(), info.get("tags").fields()],
        ..Span::default()
    })?;
    for span in row.get("data").get("spans").or(row.get("spans")).items() {
        read_span(*span, trace, sink)?;
    }
    Ok(())
}

fn read_span<'a>(span: Node<'a>, trace: &'a str, sink: &mut dyn Sink) -> ReadResult {
    let status = span.get("status");
    sink.span(&Span {
        trace,
        id: required_id(span.get("span_id").or(span.get("context").get("span_id")))?,
        parent: span.any(&["parent_span_id", "parent_id"]).text(),
        name: span.get("name").text(),
        start: span_time(span, &["start_time_unix_nano", "start_time"])?,
        end: span_time(span, &["end_time_unix_nano", "end_time"])?,
        error: error_of(
            status.get("code").or(span.get("status_code")),
            status.get("message").or(span.get("status_message")),
        ),
        attributes: span.get("attributes").fields(),
        events: events(span.get("events")),
        ..Span::default()
    })
}
