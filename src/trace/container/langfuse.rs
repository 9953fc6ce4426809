//! Langfuse: downloads, API pages, table exports and blob exports.

use super::otlp::required_id;
use super::{Outcome, Sink, error_of, span_time};
use crate::trace::container::span::{Attributes, Span};
use crate::trace::source::value::node::Node;

const TRACE: [&str; 2] = ["traceId", "trace_id"];
const SESSION: [&str; 2] = ["sessionId", "session_id"];
const PARENT: [&str; 2] = ["parentObservationId", "parent_observation_id"];
const START: [&str; 2] = ["startTime", "start_time"];

fn has_any(row: Node, keys: &[&str]) -> bool {
    keys.iter().any(|key| row.has(key))
}

fn is_observation(row: Node) -> bool {
    has_any(row, &PARENT)
        || (row.has("type") && row.has("id") && has_any(row, &TRACE) && has_any(row, &START))
}

/// A row of the `traces` table, which has no spans but gives their session.
fn is_trace(row: Node) -> bool {
    row.has("id")
        && row.has("timestamp")
        && has_any(row, &SESSION)
        && !row.has("type")
        && !has_any(row, &TRACE)
}

pub fn recognises(row: Node) -> bool {
    is_observation(row) || row.has("observations") || is_trace(row)
}

pub fn read(row: Node, sink: &mut impl Sink) -> Outcome {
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
    // A list of traces names its observations by id only.
    let observations = row
        .get("observations")
        .items()
        .iter()
        .filter(|observation| observation.has("id"));
    observations
        .into_iter()
        .try_for_each(|observation| read_observation(*observation, trace, sink))
}

fn read_observation<'a>(row: Node<'a>, trace: &'a str, sink: &mut impl Sink) -> Outcome {
    let metadata = row.get("metadata").open();
    let usage = [
        row.any(&["usageDetails", "usage_details"]).open(),
        row.get("usage").open(),
    ];
    // Every observation has usage columns, which are zero where nothing was measured.
    let usage = usage.into_iter().find(|usage| {
        usage
            .fields()
            .iter()
            .any(|(_, count)| count.count().is_some_and(|count| count > 0))
    });
    let column = |keys: &[&str]| {
        Some(row.any(keys))
            .filter(|count| usage.is_none() && count.count().is_some_and(|count| count > 0))
    };
    let is_root = row
        .any(&["isRootObservation", "is_root_observation"])
        .is_true();
    let mut span = Span {
        trace: Some(row.any(&TRACE).text())
            .filter(|own| !own.is_empty())
            .unwrap_or(trace),
        id: required_id(row.any(&["id", "span_id"]))?,
        parent: row.any(&PARENT).text(),
        name: row.get("name").text(),
        start: span_time(row, &START)?,
        end: span_time(row, &["endTime", "end_time"])?,
        error: error_of(
            row.get("level"),
            row.any(&["statusMessage", "status_message"]),
        ),
        attributes: Attributes::of(row)
            .set("span_kind", row.get("type"))
            .set("langfuse.session.id", row.any(&SESSION))
            .set(
                "llm.model_name",
                row.any(&["model", "providedModelName", "provided_model_name"]),
            )
            .set("input.value", row.get("input"))
            .set("output.value", row.get("output"))
            .set(
                "llm.tools",
                row.any(&["toolDefinitions", "tool_definitions"]),
            )
            .set("metadata", metadata)
            .extend(usage.map(|usage| ("usage", usage)))
            .extend(
                column(&["inputUsage", "promptTokens"])
                    .map(|count| ("llm.token_count.prompt", count)),
            )
            .extend(
                column(&["outputUsage", "completionTokens"])
                    .map(|count| ("llm.token_count.completion", count)),
            )
            .extend(metadata.get("attributes").fields().iter().copied())
            .extend(
                metadata
                    .fields()
                    .iter()
                    .filter_map(|(key, value)| Some((key.strip_prefix("attributes.")?, *value))),
            )
            .done(),
        surroundings: [row.fields(), &[]],
        ..Span::default()
    };
    if is_root {
        span.log.flags = crate::trace::container::span::flag::WEAK_PARENT;
    }
    sink.span(&span)
}
