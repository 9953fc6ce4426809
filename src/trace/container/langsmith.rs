//! LangSmith runs: from the API, the CLI, a bulk export, or a log of posts and patches.

use super::otlp::required_id;
use super::{Outcome, Sink, span_time};
use crate::trace::container::span::{Attributes, Span};
use crate::trace::source::value::node::Node;

/// The length of a run's id at the end of each step of `dotted_order`.
const UUID: usize = 36;

pub fn recognises(row: Node) -> bool {
    let is_patch = || row.get("operation").text() == "patch";
    (row.has("id") || row.has("run_id"))
        && (row.has("run_type") || row.has("dotted_order") || is_patch())
}

pub fn read(row: Node, sink: &mut impl Sink) -> Outcome {
    let mut pending = vec![(row, "", "")];
    while let Some((run, trace, parent)) = pending.pop() {
        let (trace, id) = read_run(run, trace, parent, sink)?;
        pending.extend(
            run.get("child_runs")
                .items()
                .iter()
                .map(|child| (*child, trace, id)),
        );
    }
    Ok(())
}

/// `trace` and `parent` are those of the run that this one is nested in. Returns its own.
fn read_run<'a>(
    run: Node<'a>,
    trace: &'a str,
    parent: &'a str,
    sink: &mut impl Sink,
) -> Result<(&'a str, &'a str), String> {
    let id = required_id(run.any(&["id", "run_id"]))?;
    let path = run
        .get("dotted_order")
        .text()
        .split('.')
        .map(|step| step.get(step.len().saturating_sub(UUID)..).unwrap_or(""));
    let first_given = |options: &[&'a str]| {
        options
            .iter()
            .copied()
            .find(|id| !id.is_empty())
            .unwrap_or("")
    };
    let trace = first_given(&[
        run.get("trace_id").text(),
        path.clone().next().unwrap_or(""),
        trace,
        id,
    ]);
    let extra = run.get("extra").open();
    let metadata = extra
        .get("metadata")
        .or(run.any(&["custom_metadata", "metadata"]))
        .open();
    let kind = run.get("run_type");
    let mut attributes = Attributes::of(run)
        .set("span_kind", kind)
        .set("metadata", metadata)
        .set("input.value", run.get("inputs"))
        .set("output.value", run.get("outputs"));
    // Other runs repeat their descendants' usage, and earlier messages with theirs.
    if kind.text() == "llm" || kind.is_null() {
        attributes = attributes
            .set("usage", usage(run, metadata))
            .set("llm.tools", extra.get("invocation_params").get("tools"));
    }
    sink.span(&Span {
        trace,
        id,
        parent: first_given(&[
            run.get("parent_run_id").text(),
            path.rev().nth(1).unwrap_or(""),
            parent,
        ]),
        name: run.get("name").text(),
        start: span_time(run, &["start_time"])?,
        end: span_time(run, &["end_time"])?,
        error: Some(run.get("error").text())
            .filter(|error| !error.is_empty() || run.get("status").text() == "error"),
        attributes: attributes.done(),
        surroundings: [run.fields(), &[]],
        ..Span::default()
    })?;
    Ok((trace, id))
}

fn usage<'a>(run: Node<'a>, metadata: Node<'a>) -> Node<'a> {
    if let Some(usage) = metadata
        .find("usage_metadata")
        .filter(|usage| !usage.is_null())
    {
        return usage;
    }
    let outputs = run.get("outputs").open();
    let message = outputs
        .get("generations")
        .first()
        .first()
        .get("message")
        .open();
    let has_columns = run
        .get("prompt_tokens")
        .count()
        .is_some_and(|count| count > 0);
    outputs
        .get("usage_metadata")
        .or(message.get("kwargs").or(message).get("usage_metadata"))
        .or(outputs.get("llm_output").get("token_usage"))
        .or(run.get("token_usage"))
        .or(if has_columns {
            run
        } else {
            outputs.get("usage")
        })
}
