//! Reads transcripts and stream-json. These are message logs: each line yields parts of spans,
//! which are merged by id, so no line depends on another.

use super::line::{Line, SESSION};
use super::subagents::Spawned;
use crate::trace::container::call_keys::Keys;
use crate::trace::container::descriptor::Origin;
use crate::trace::container::fields::first_given;
use crate::trace::container::sink::{ReadResult, Sink};
use crate::trace::container::span::{Span, flag};
use crate::trace::source::value::node::Node;

const NOTIFICATION: &str = "<task-notification>";
/// Words near the start of an error which show that the call never ran.
const REFUSALS: [&str; 4] = [
    "InputValidationError",
    "Agent type '",
    "doesn't want to proceed",
    "Permission to use",
];

pub fn recognises(row: Node, _: &Keys) -> bool {
    if !row.has("type") || row.has_any(&["trace_id", "traceId"]) {
        return false;
    }
    if row.has_any(&SESSION) && row.has_any(&["sessionId", "uuid", "subtype", "parent_tool_use_id"])
    {
        return true;
    }
    // Lines of bookkeeping name no session.
    matches!(row.get("type").text(), "summary" | "file-history-snapshot")
        && row.has_any(&["leafUuid", "snapshot"])
}

pub fn read<'a>(row: Node<'a>, origin: Origin<'a>, sink: &mut dyn Sink) -> ReadResult {
    let line = Line::of(row, origin)?;
    let message = row.get("message").open();
    let content = message.get("content").open();
    match (row.get("type").text(), row.get("subtype").text()) {
        ("system", "init") => read_turn(&line, content, sink),
        ("system", "task_notification") => sink.span(&line.end_of(row.get("tool_use_id").text())),
        ("queue-operation" | "attachment", _) => {
            read_notifications(&line, row.any(&["content", "attachment"]), sink)
        }
        ("assistant", _) => {
            read_thread(&line, "", sink)?;
            read_model_call(&line, message, sink)?;
            blocks(content, "tool_use").try_for_each(|call| read_tool_call(&line, call, sink))
        }
        ("user", _) if blocks(content, "tool_result").next().is_some() => {
            read_thread(&line, "", sink)?;
            blocks(content, "tool_result").try_for_each(|result| read_result(&line, result, sink))
        }
        ("user", _) => read_prompt(&line, content, sink),
        // In the oldest layout every kind of line is a link in a subagent's chain.
        _ if row.has("uuid") && !row.has("agentId") => read_thread(&line, "", sink),
        _ => Ok(()),
    }
}

fn read_turn<'a>(line: &Line<'a>, prompt: Node<'a>, sink: &mut dyn Sink) -> ReadResult {
    sink.project(line.row.get("cwd").text());
    sink.span(&line.turn(prompt))
}

fn read_prompt<'a>(line: &Line<'a>, content: Node<'a>, sink: &mut dyn Sink) -> ReadResult {
    let text = text_of(content);
    read_thread(line, text, sink)?;
    if text.contains(NOTIFICATION) {
        return read_notifications(line, content, sink);
    }
    let is_generated = ["isMeta", "isCompactSummary", "isSynthetic"]
        .iter()
        .any(|key| line.row.get(key).is_true());
    if is_generated || !line.thread.is_empty() {
        return Ok(());
    }
    read_turn(line, content, sink)
}

/// Reads the notices that background runs have ended.
fn read_notifications<'a>(line: &Line<'a>, content: Node<'a>, sink: &mut dyn Sink) -> ReadResult {
    // Most attachments are none, and are not worth decoding.
    if let Some(raw) = content.undecoded()
        && !raw.contains("task-notification")
    {
        return Ok(());
    }
    let mut text = text_of(content);
    if text.is_empty() {
        text = text_of(content.any(&["prompt", "content"]));
    }
    for notice in text.split(NOTIFICATION).skip(1) {
        if let Some(id) = word_after(notice, "<tool-use-id>").or(word_after(notice, "<task-id>")) {
            sink.span(&line.end_of(id))?;
        }
    }
    Ok(())
}

/// Reads the part of a subagent's thread that this line shows.
fn read_thread<'a>(line: &Line<'a>, prompt: &'a str, sink: &mut dyn Sink) -> ReadResult {
    if line.thread.is_empty() || line.row.has("parent_tool_use_id") {
        return Ok(());
    }
    let earlier = line.row.get("parentUuid").text();
    if !line.row.has("agentId") && !earlier.is_empty() {
        return sink.span(&line.span(line.thread, earlier, 0, line.attributes()));
    }
    let spawned = Spawned::of(line.sidecar);
    let call = spawned.tool_use_id;
    if !spawned.agent_type.is_empty() && !prompt.is_empty() {
        let run = first_given(&[call, line.thread]);
        sink.span(&line.span(run, "", flag::TRUE_NAME, line.agent(spawned.agent_type)))?;
    }
    let mut thread = line.span(line.thread, call, flag::OPENS_THREAD, line.attributes());
    if earlier.is_empty() {
        thread.log.brief = prompt;
    }
    sink.span(&thread)
}

fn read_model_call<'a>(line: &Line<'a>, message: Node<'a>, sink: &mut dyn Sink) -> ReadResult {
    let model = message.get("model");
    if model.text() == "<synthetic>" {
        return Ok(());
    }
    let stop = message.get("stop_reason");
    let attributes = line
        .attributes()
        .text("span_kind", "llm")
        .set("llm.model_name", model)
        .set("usage", message.get("usage"))
        .set("output.value", message)
        .set("llm.finish_reason", stop);
    let id = message.get("id").or(line.row.get("uuid")).text();
    let flags = if stop.is_null() { 0 } else { flag::FINAL_USAGE };
    sink.span(&line.span(id, line.thread, flags, attributes))
}

fn read_tool_call<'a>(line: &Line<'a>, call: Node<'a>, sink: &mut dyn Sink) -> ReadResult {
    let name = call.get("name").text();
    let input = call.get("input");
    let starts_agent = matches!(name, "Task" | "Agent");
    let attributes = if starts_agent {
        line.agent(first_given(&[
            input.get("subagent_type").text(),
            "general-purpose",
        ]))
    } else {
        line.attributes().text("span_kind", "tool")
    };
    let id = call.get("id").text();
    let mut span = line.span(id, line.thread, 0, attributes.set("input.value", input));
    span.name = name;
    span.end = None;
    if starts_agent {
        span.log.brief = input.get("prompt").text();
    }
    sink.span(&span)
}

fn read_result<'a>(line: &Line<'a>, result: Node<'a>, sink: &mut dyn Sink) -> ReadResult {
    let call = result.get("tool_use_id").text();
    let output = result.get("content");
    let summary = subagent_summary(line.row);
    let in_background = summary.get("status").text() == "async_launched"
        || opens_with(output, "Async agent launched");

    let attributes = line.attributes().set("output.value", output);
    let mut span = line.span(call, line.thread, 0, attributes);
    span.start = None;
    if in_background {
        span.end = None;
    }
    if result.get("is_error").is_true() {
        span.error = Some("");
        if REFUSALS.iter().any(|words| opens_with(output, words)) {
            span.log.flags |= flag::REFUSED;
        }
    }
    sink.span(&span)?;

    let agent = match summary.get("agentId").text() {
        "" if in_background => word_after(text_of(output), "agentId: "),
        "" => None,
        id => Some(id),
    };
    let Some(agent) = agent else {
        return Ok(());
    };
    sink.span(&Span {
        start: None,
        end: None,
        ..line.span(agent, call, flag::OPENS_THREAD, line.attributes())
    })
}

/// The summary beside a subagent's result. Those of other tools are large, and stay unparsed.
fn subagent_summary(row: Node<'_>) -> Node<'_> {
    let summary = row.any(&["toolUseResult", "tool_use_result"]);
    match summary.undecoded() {
        Some(raw) if raw.contains("\"agentId\"") => summary.open(),
        _ => summary.null(),
    }
}

/// The blocks of one type in a message's content.
fn blocks<'a>(content: Node<'a>, kind: &'a str) -> impl Iterator<Item = Node<'a>> {
    let all = content.items().iter().copied();
    all.filter(move |block| block.get("type").text() == kind)
}

/// The text of the first block that has any, or the content itself where it is plain text.
fn text_of(content: Node<'_>) -> &str {
    let mut texts = content.items().iter().map(|block| block.get("text"));
    texts.find(|text| !text.is_null()).unwrap_or(content).text()
}

/// Whether these words stand near the start of a tool's output.
fn opens_with(output: Node, words: &str) -> bool {
    let raw = output.undecoded().unwrap_or_default();
    raw[..raw.floor_char_boundary(200)].contains(words)
}

fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(label)?;
    rest.split(['<', '\n', ' ']).next()
}
