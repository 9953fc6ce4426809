//! What `export()` gives for the OpenAI Agents SDK's traces and spans.

use super::call_keys::Keys;
use super::descriptor::{Advice, Descriptor, Origin};
use super::fields::{required_id, span_time};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, Span};
use crate::trace::source::value::node::Node;

pub static FORMAT: Descriptor = Descriptor {
    advice: Advice {
        content: "Trace with trace_include_sensitive_data on.",
        conversations: "Set group_id on each trace, and export the trace items too.",
        ..Advice::OPENTELEMETRY
    },
    ..Descriptor::new("OpenAI Agents SDK", recognises, read)
};

fn recognises(row: Node, _: &Keys) -> bool {
    matches!(row.get("object").text(), "trace" | "trace.span")
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    let surroundings = [row.fields(), &[]];
    if row.get("object").text() == "trace" {
        let attributes = Attributes::of(row)
            .set("session.id", row.get("group_id"))
            .done();
        return sink.span(&Span {
            trace: row.get("id").text(),
            attributes,
            surroundings,
            ..Span::default()
        });
    }
    let data = row.get("span_data").open();
    let error = row.get("error");
    sink.span(&Span {
        trace: row.get("trace_id").text(),
        id: required_id(row.get("id"))?,
        parent: row.get("parent_id").text(),
        name: data.get("name").text(),
        start: span_time(row, &["started_at"])?,
        end: span_time(row, &["ended_at"])?,
        error: (!error.is_null()).then(|| error.get("message").text()),
        attributes: attributes_by_type(data)
            .set("input.value", data.get("input"))
            .set("output.value", data.get("output"))
            .done(),
        surroundings,
        ..Span::default()
    })
}

/// The SDK for JavaScript leaves a model call's token counts inside the vendor's response.
fn usage(data: Node<'_>) -> Node<'_> {
    match data.get("usage") {
        own if own.is_null() => data.get("output").first().get("usage"),
        own => own,
    }
}

/// The attributes that say what kind of span this is.
fn attributes_by_type(data: Node<'_>) -> Attributes<'_> {
    let attributes = Attributes::of(data);
    match data.get("type").text() {
        "agent" => attributes
            .text("span_kind", "agent")
            .set("agent.name", data.get("name")),
        "function" => attributes.text("span_kind", "tool"),
        "generation" | "response" => attributes
            .text("span_kind", "llm")
            .set("usage", usage(data))
            .set("llm.model_name", data.get("model"))
            .set("llm.tools", data.get("tools")),
        "handoff" => attributes
            .text("span_kind", "agent_handoff")
            .set("gen_ai.handoff.to_agent", data.get("to_agent")),
        "guardrail" => attributes.text("span_kind", "guardrail"),
        _ => attributes
            .text("span_kind", "custom")
            .set("usage", data.get("data").get("usage")),
    }
}
