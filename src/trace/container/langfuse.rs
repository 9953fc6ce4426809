//! Langfuse: downloads, API pages, table exports and blob exports.

use super::call_keys::Keys;
use super::descriptor::{Advice, Column, Descriptor, Origin, PAGE_LIMITS};
use super::fields::{
    error_of, first_given, is_positive, required_id, span_time, spread_attributes,
};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, Span, flag};
use crate::trace::source::value::node::{Field, Node};

pub static FORMAT: Descriptor = Descriptor {
    column: Column::by_attribute,
    advice: Advice {
        content: "Export from Langfuse with the input and output fields \
                  (fields=core,basic,io,metadata,model,usage&expandMetadata=attributes).",
        conversations: "Export Langfuse's traces table beside the observations: \
                        it holds the session ids.",
        everything: "Export Langfuse's observations too, and fetch every page.",
    },
    row_limits: PAGE_LIMITS,
    ..Descriptor::new("Langfuse", recognises, read)
};

const TRACE: [&str; 2] = ["traceId", "trace_id"];
const SESSION: [&str; 2] = ["sessionId", "session_id"];
const PARENT: [&str; 2] = ["parentObservationId", "parent_observation_id"];
const START: [&str; 2] = ["startTime", "start_time"];

fn is_observation(row: Node) -> bool {
    row.has_any(&PARENT)
        || (row.has("type") && row.has("id") && row.has_any(&TRACE) && row.has_any(&START))
}

/// Whether this is a row of the `traces` table, which has no spans but gives their session.
fn is_trace(row: Node) -> bool {
    row.has("id")
        && row.has("timestamp")
        && row.has_any(&SESSION)
        && !row.has("type")
        && !row.has_any(&TRACE)
}

fn recognises(row: Node, _: &Keys) -> bool {
    is_observation(row) || row.has("observations") || is_trace(row)
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    if is_observation(row) {
        return read_observation(row, "", sink);
    }
    let about = row.get("trace").or(row).open();
    let trace = about.get("id").text();
    if !trace.is_empty() {
        let attributes = Attributes::of(row)
            .set("session.id", about.any(&SESSION))
            .done();
        sink.span(&Span {
            trace,
            attributes,
            surroundings: [about.fields(), &[]],
            ..Span::default()
        })?;
    }
    for observation in row.get("observations").items() {
        // A list of traces names its observations by id only.
        if observation.has("id") {
            read_observation(*observation, trace, sink)?;
        }
    }
    Ok(())
}

fn read_observation<'a>(row: Node<'a>, trace: &'a str, sink: &mut dyn Sink) -> ReadResult {
    let mut span = Span {
        trace: first_given(&[row.any(&TRACE).text(), trace]),
        id: required_id(row.any(&["id", "span_id"]))?,
        parent: row.any(&PARENT).text(),
        name: row.get("name").text(),
        start: span_time(row, &START)?,
        end: span_time(row, &["endTime", "end_time"])?,
        error: error_of(
            row.get("level"),
            row.any(&["statusMessage", "status_message"]),
        ),
        attributes: attributes(row),
        surroundings: [row.fields(), &[]],
        ..Span::default()
    };
    if row
        .any(&["isRootObservation", "is_root_observation"])
        .is_true()
    {
        span.log.flags = flag::WEAK_PARENT;
    }
    sink.span(&span)
}

fn attributes(row: Node<'_>) -> &[Field<'_>] {
    let metadata = row.get("metadata").open();
    let model = row.any(&["model", "providedModelName", "provided_model_name"]);
    let tools = row.any(&["toolDefinitions", "tool_definitions"]);
    let attributes = Attributes::of(row)
        .set("span_kind", row.get("type"))
        .set("langfuse.session.id", row.any(&SESSION))
        .set("llm.model_name", model)
        .set("input.value", row.get("input"))
        .set("output.value", row.get("output"))
        .set("llm.tools", tools)
        .set("metadata", metadata);
    with_usage(attributes, row)
        .extend(metadata.get("attributes").fields().iter().copied())
        .extend(spread_attributes(metadata))
        .done()
}

/// Adds the token counts. Every observation has them, as zeros where nothing was measured.
fn with_usage<'a>(mut attributes: Attributes<'a>, row: Node<'a>) -> Attributes<'a> {
    for usage in [
        row.any(&["usageDetails", "usage_details"]),
        row.get("usage"),
    ] {
        let usage = usage.open();
        if usage.fields().iter().any(|(_, count)| is_positive(*count)) {
            return attributes.set("usage", usage);
        }
    }
    let input = row.any(&["inputUsage", "promptTokens"]);
    if is_positive(input) {
        attributes = attributes.set("llm.token_count.prompt", input);
    }
    let output = row.any(&["outputUsage", "completionTokens"]);
    if is_positive(output) {
        attributes = attributes.set("llm.token_count.completion", output);
    }
    attributes
}
