//! The log of a LiteLLM gateway: a `StandardLoggingPayload` or a row of its spend logs for each model call.

use super::call_keys::Keys;
use super::descriptor::{Advice, Descriptor, Origin};
use super::fields::{first_given, is_positive, message, required_id, span_time};
use super::sink::{ReadResult, Sink};
use super::span::{Attributes, Span};
use crate::trace::source::value::node::Node;

pub static FORMAT: Descriptor = Descriptor {
    advice: Advice {
        content: "Log from LiteLLM with turn_off_message_logging off, \
                  and for its spend logs with store_prompts_in_spend_logs on.",
        conversations: "Send litellm_session_id with each request, \
                        or name your key with --conversation-key.",
        everything: "Export every call of the period from LiteLLM, with no row limit.",
    },
    ..Descriptor::new("LiteLLM", recognises, read)
};

/// Parts of the names of the calls that ask a model for a reply.
const CHAT_CALLS: [&str; 6] = [
    "completion",
    "responses",
    "messages",
    "generate_content",
    "pass_through",
    "passthrough",
];
/// What stands for each text when message logging is off.
const REDACTED: &str = "redacted-by-litellm";

fn recognises(row: Node, _: &Keys) -> bool {
    row.has("call_type") && row.has("startTime") && row.has("prompt_tokens")
}

fn read(row: Node, _: Origin, sink: &mut dyn Sink) -> ReadResult {
    let id = required_id(row.any(&["id", "request_id", "litellm_call_id"]))?;
    let trace = row.get("trace_id").text();
    let metadata = row.get("metadata").open();
    let failed = row.get("status").text() == "failure";
    let mut attributes = Attributes::of(row);
    // Where the app sent no session, LiteLLM may fill in the id that it made up for this call's trace.
    let session = row.get("session_id");
    if !trace.is_empty() && session.text() != trace {
        attributes = attributes.set("session.id", session);
    }
    let call_type = row.get("call_type").text();
    if call_type.is_empty() || CHAT_CALLS.iter().any(|part| call_type.contains(part)) {
        attributes = attributes
            .text("gen_ai.operation.name", "chat")
            .set("gen_ai.request.model", row.get("model"));
        // Zeros on a call that worked mean that nothing was measured.
        if failed || is_positive(row.get("prompt_tokens")) {
            attributes = with_usage(attributes, row, metadata.get("usage_object").open());
        }
        attributes = with_content(attributes, row);
    }
    sink.span(&Span {
        trace: first_given(&[trace, id]),
        id,
        name: call_type,
        start: span_time(row, &["startTime"])?,
        end: span_time(row, &["endTime"])?,
        error: failed.then(|| row.get("error_str").text()),
        attributes: attributes.done(),
        surroundings: [row.fields(), metadata.fields()],
        ..Span::default()
    })
}

fn with_usage<'a>(attributes: Attributes<'a>, row: Node<'a>, usage: Node<'a>) -> Attributes<'a> {
    let details = usage.get("prompt_tokens_details").open();
    let read = details
        .get("cached_tokens")
        .or(usage.get("cache_read_input_tokens"));
    let written = details
        .get("cache_creation_tokens")
        .or(usage.get("cache_creation_input_tokens"));
    attributes
        .set("gen_ai.usage.input_tokens", row.get("prompt_tokens"))
        .set("gen_ai.usage.output_tokens", row.get("completion_tokens"))
        .set("gen_ai.usage.total_tokens", row.get("total_tokens"))
        .set("gen_ai.usage.cache_read.input_tokens", read)
        .set("gen_ai.usage.cache_creation.input_tokens", written)
}

fn with_content<'a>(attributes: Attributes<'a>, row: Node<'a>) -> Attributes<'a> {
    // The spend logs keep the request whole, and leave `messages` empty.
    let request = row.get("proxy_server_request").open();
    let parameters = row.get("model_parameters").or(request).open();
    let mut sent = request
        .any(&["messages", "input"])
        .or(row.get("messages"))
        .open();
    if !sent.text().is_empty() {
        sent = message("user", sent, row.null());
    }
    if sent.first().or(sent).get("content").text() == REDACTED {
        return attributes;
    }
    let system = parameters.any(&["system", "instructions"]);
    attributes
        .set("gen_ai.system_instructions", system)
        .set("gen_ai.input.messages", sent)
        .set("gen_ai.output.messages", row.get("response"))
        .set("gen_ai.tool.definitions", parameters.get("tools"))
}
