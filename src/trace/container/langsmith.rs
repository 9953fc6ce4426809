//! LangSmith runs: from the API, the CLI, a bulk export, or a log of posts and patches.

use super::call_keys::Keys;
use super::descriptor::{Advice, Descriptor, Origin, PAGE_LIMITS};
use super::fields::{first_given, is_positive, map_of, required_id, span_time};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, Span};
use crate::trace::source::value::node::{Field, Node};

pub static FORMAT: Descriptor = Descriptor {
    advice: Advice {
        content: "Export from LangSmith with --full, or select INPUTS, OUTPUTS and EXTRA in runs.query().",
        conversations: "Set thread_id in the runs' metadata, \
                        or name your key with --conversation-key.",
        everything: "Export whole traces from LangSmith: give `langsmith trace export` a high --limit \
                     and --since, or save every page of runs.query() without is_root.",
    },
    row_limits: PAGE_LIMITS,
    ..Descriptor::new("LangSmith", recognises, read)
};

/// The length of a run's id at the end of each step of `dotted_order`.
const UUID: usize = 36;

fn recognises(row: Node, _: &Keys) -> bool {
    row.has_any(&["id", "run_id"])
        && (row.has_any(&["run_type", "dotted_order"]) || row.get("operation").text() == "patch")
}

/// A run, with the ids of the run that it is nested in. They are empty at the top.
struct Nested<'a> {
    run: Node<'a>,
    trace: &'a str,
    parent: &'a str,
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    let mut pending = vec![Nested {
        run: row,
        trace: "",
        parent: "",
    }];
    while let Some(nested) = pending.pop() {
        let span = span_of(&nested)?;
        sink.span(&span)?;
        for child in nested.run.get("child_runs").items() {
            pending.push(Nested {
                run: *child,
                trace: span.trace,
                parent: span.id,
            });
        }
    }
    Ok(())
}

fn span_of<'a>(nested: &Nested<'a>) -> Result<Span<'a>, String> {
    let run = nested.run;
    let id = required_id(run.any(&["id", "run_id"]))?;
    let path = run.get("dotted_order").text();
    let root_in_path = path.split('.').next().map_or("", id_in_step);
    let parent_in_path = path.rsplit('.').nth(1).map_or("", id_in_step);
    let error = run.get("error").text();
    let failed = !error.is_empty() || run.get("status").text().eq_ignore_ascii_case("error");
    let ancestors = run.get("parent_run_ids").items();
    Ok(Span {
        trace: first_given(&[run.get("trace_id").text(), root_in_path, nested.trace, id]),
        id,
        parent: first_given(&[
            run.get("parent_run_id").text(),
            ancestors.last().map_or("", |parent| parent.text()),
            parent_in_path,
            nested.parent,
        ]),
        name: run.get("name").text(),
        start: span_time(run, &["start_time"])?,
        end: span_time(run, &["end_time"])?,
        error: failed.then_some(error),
        attributes: attributes(run),
        surroundings: [run.fields(), &[]],
        ..Span::default()
    })
}

fn id_in_step(step: &str) -> &str {
    step.get(step.len().saturating_sub(UUID)..).unwrap_or("")
}

fn attributes(run: Node<'_>) -> &[Field<'_>] {
    let extra = run.get("extra").open();
    let metadata = extra
        .get("metadata")
        .or(run.any(&["custom_metadata", "metadata"]))
        .open();
    let kind = run.get("run_type");
    let mut attributes = Attributes::of(run)
        .set("span_kind", kind)
        .set("session.id", run.get("thread_id"))
        .set("metadata", metadata)
        .set("input.value", run.get("inputs"))
        .set("output.value", run.get("outputs"));
    // Other runs repeat their descendants' usage, and earlier messages with theirs.
    if kind.text().eq_ignore_ascii_case("llm") || kind.is_null() {
        attributes = attributes
            .set("usage", usage(run, metadata))
            .set("llm.tools", extra.get("invocation_params").get("tools"));
    }
    attributes.done()
}

/// The token counts in a run's own columns. `runs.query()` puts their details under `raw`.
fn usage_in_columns(run: Node<'_>) -> Node<'_> {
    let details = run.get("prompt_token_details").open();
    let counts = [
        ("prompt_tokens", run.get("prompt_tokens")),
        ("completion_tokens", run.get("completion_tokens")),
        ("total_tokens", run.get("total_tokens")),
        ("prompt_token_details", details.get("raw").or(details)),
    ];
    map_of(run, &counts)
}

/// The map that holds a model call's token counts, wherever this version of LangChain put it.
fn usage<'a>(run: Node<'a>, metadata: Node<'a>) -> Node<'a> {
    let in_metadata = metadata.get("usage_metadata");
    if !in_metadata.is_null() {
        return in_metadata;
    }
    let outputs = run.get("outputs").open();
    let generation = outputs.get("generations").first().first();
    let message = generation.get("message").open();
    let has_own_columns = is_positive(run.get("prompt_tokens"));
    let last_resort = if has_own_columns {
        usage_in_columns(run)
    } else {
        outputs.get("usage")
    };
    outputs
        .get("usage_metadata")
        .or(message.get("kwargs").or(message).get("usage_metadata"))
        .or(outputs.get("llm_output").get("token_usage"))
        .or(run.get("token_usage"))
        .or(last_resort)
}
