//! Mastra's own spans, as its storage returns them or as an exporter receives them.

use super::call_keys::Keys;
use super::descriptor::{Advice, Descriptor, Origin};
use super::fields::{required_id, span_time};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, Span};
use crate::trace::source::value::node::Node;

pub static FORMAT: Descriptor = Descriptor {
    advice: Advice {
        content: "Trace with Mastra's hideInput and hideOutput off.",
        conversations: "Give each call of the agent a memory thread, \
                        or name your key with --conversation-key.",
        everything: "Save getTrace() of each trace, since a list of traces holds only their roots.",
    },
    ..Descriptor::new("Mastra", recognises, read)
};

const OPERATION: &str = "gen_ai.operation.name";

fn recognises(row: Node, _: &Keys) -> bool {
    (row.has("spanType") && row.has("spanId"))
        || (row.has("isRootSpan") && row.has("isEvent"))
        || row.has("exportedSpan")
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    let span = row.get("exportedSpan").or(row).open();
    let metadata = span.get("metadata").open();
    let parent = span.get("parentSpanId").text();
    let kind = span.any(&["spanType", "type"]).text();
    let error = span.any(&["error", "errorInfo"]);
    let mut attributes = attributes_by_kind(span, kind);
    if parent.is_empty() || kind == "agent_run" {
        let thread = span.get("threadId").or(metadata.get("threadId"));
        attributes = attributes.set("gen_ai.conversation.id", thread);
    }
    sink.span(&Span {
        trace: span.get("traceId").text(),
        id: required_id(span.any(&["spanId", "id"]))?,
        parent,
        name: span.get("name").text(),
        start: span_time(span, &["startedAt", "startTime"])?,
        end: span_time(span, &["endedAt", "endTime"])?,
        error: (!error.is_null()).then(|| error.get("message").text()),
        attributes: attributes.done(),
        surroundings: [span.fields(), metadata.fields()],
        ..Span::default()
    })
}

fn attributes_by_kind<'a>(span: Node<'a>, kind: &str) -> Attributes<'a> {
    let own = span.get("attributes").open();
    let name = span
        .any(&["entityName", "entityId"])
        .or(own.any(&["agentId", "toolId"]));
    let attributes = Attributes::of(span);
    match kind {
        "agent_run" => attributes
            .text(OPERATION, "invoke_agent")
            .set("gen_ai.agent.name", name)
            .set("input.value", span.get("input"))
            .set("output.value", span.get("output").get("text")),
        "tool_call" | "mcp_tool_call" | "client_tool_call" => attributes
            .text(OPERATION, "execute_tool")
            .set("gen_ai.tool.name", name)
            .set("gen_ai.tool.call.id", own.get("toolCallId"))
            .set("gen_ai.tool.description", own.get("toolDescription"))
            .set("gen_ai.tool.call.arguments", span.get("input"))
            .set("gen_ai.tool.call.result", span.get("output")),
        // A step holds one inference. The step has the reply, and the inference has the tools.
        "model_step" | "model_inference" => with_usage(attributes, own)
            .text(OPERATION, "chat")
            .set("gen_ai.input.messages", span.get("input"))
            .set("gen_ai.output.messages", span.get("output"))
            .set("gen_ai.tool.definitions", own.get("tools"))
            .set("gen_ai.response.finish_reasons", own.get("finishReason")),
        // It sums up all the steps of a run, so it counts only where they were not recorded.
        "model_generation" | "llm_generation" => {
            with_usage(attributes, own).text(OPERATION, "model_generation")
        }
        // Moderation and the like run agents of their own, which are no specialists.
        "processor_run" | "scorer_run" => attributes.text(OPERATION, "guardrail"),
        _ => attributes.text(OPERATION, "custom"),
    }
}

fn with_usage<'a>(attributes: Attributes<'a>, own: Node<'a>) -> Attributes<'a> {
    let usage = own.get("usage").open();
    let details = usage.get("inputDetails").open();
    let input = usage.any(&["inputTokens", "promptTokens"]);
    let output = usage.any(&["outputTokens", "completionTokens"]);
    let read = details.get("cacheRead").or(usage.get("cachedInputTokens"));
    let written = details.get("cacheWrite");
    attributes
        .set("gen_ai.request.model", own.get("model"))
        .set("gen_ai.usage.input_tokens", input)
        .set("gen_ai.usage.output_tokens", output)
        .set("gen_ai.usage.cache_read.input_tokens", read)
        .set("gen_ai.usage.cache_creation.input_tokens", written)
}
