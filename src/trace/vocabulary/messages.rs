//! Finds chat messages in the shapes that vendors and frameworks give them.

use std::collections::BTreeMap;

use super::values::{self, private_text, private_value};
use crate::recording::{Message, Speaker, ToolCall};
use crate::trace::source::value::node::{Field, Node, Value};

/// No format nests its messages or their parts deeper than this.
const DEPTH: usize = 12;

/// The messages of one request or one response.
#[derive(Default)]
pub struct Messages<'a> {
    pub list: Vec<Message>,
    /// Why the model stopped, for each assistant's message that says.
    pub finish_reasons: Vec<&'a str>,
}

/// One message as its format has it, which may hold the results of several tool calls.
#[derive(Default)]
struct Parts<'a> {
    text: String,
    calls: Vec<ToolCall>,
    results: Vec<Message>,
    answers: &'a str,
    finish_reason: &'a str,
}

impl<'a> Messages<'a> {
    pub fn find_in(value: Node<'a>) -> Self {
        let mut messages = Messages::default();
        messages.search(value.open(), 0);
        messages
    }

    pub fn add_all(&mut self, messages: impl IntoIterator<Item = Node<'a>>) {
        for message in messages {
            self.search(message, 0);
        }
    }

    /// Adds a message whose speaker is known from where it stands.
    pub fn add(&mut self, speaker: Speaker, body: Node<'a>) {
        let mut parts = Parts::default();
        parts.add(body, 0);
        let is_only_results =
            !parts.results.is_empty() && parts.text.is_empty() && parts.calls.is_empty();
        self.list.append(&mut parts.results);
        if is_only_results {
            return;
        }
        if speaker == Speaker::Assistant {
            self.finish_reasons.push(parts.finish_reason);
        }
        self.list.push(Message {
            speaker,
            text: private_text(&parts.text),
            calls: parts.calls,
            answers: parts.answers.into(),
        });
    }

    /// Adds a reply whose text and tool calls are recorded apart, if either is.
    pub fn add_reply(&mut self, text: Option<Node<'a>>, calls: Option<Node<'a>>) {
        if text.is_none() && calls.is_none() {
            return;
        }
        let calls = calls.map_or(&[][..], Node::items);
        self.list.push(Message {
            calls: calls.iter().copied().map(tool_call).collect(),
            ..Message::new(
                Speaker::Assistant,
                private_text(text.map_or("", Node::text)),
            )
        });
    }

    fn search(&mut self, value: Node<'a>, depth: usize) {
        if depth > DEPTH {
            return;
        }
        match value.value {
            Value::List(items) => items.iter().for_each(|item| self.search(*item, depth + 1)),
            Value::Map(fields) => match speaker_of(fields) {
                Some(speaker) => self.add(speaker, value),
                None => self.search_envelope(fields, depth),
            },
            _ => {}
        }
    }

    fn search_envelope(&mut self, fields: &[Field<'a>], depth: usize) {
        for (key, inner) in fields {
            match *key {
                "system" | "system_instruction" | "instructions" => {
                    self.add(Speaker::System, *inner);
                }
                "messages" | "message" | "input" | "output" | "contents" | "content" | "config"
                | "choices" | "generations" => self.search(inner.open(), depth + 1),
                _ => {}
            }
        }
    }
}

/// A flattened key such as `message.role` is told by its end.
fn last_word(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn speaker_of(fields: &[Field]) -> Option<Speaker> {
    let own_fields = fields.iter().filter(|(key, _)| !key.contains("content"));
    own_fields
        .filter_map(|(key, value)| match last_word(key) {
            "role" | "type" => Some(value.text()),
            // LangChain names the class of a message in a list.
            "id" => Some(value.items().last()?.text()),
            _ => None,
        })
        .find_map(speaker_called)
}

fn speaker_called(word: &str) -> Option<Speaker> {
    match word {
        "system" | "developer" | "SystemMessage" => Some(Speaker::System),
        "user" | "human" | "HumanMessage" => Some(Speaker::User),
        "assistant" | "ai" | "model" | "AIMessage" | "AIMessageChunk" | "function_call"
        | "tool-call" => Some(Speaker::Assistant),
        "tool" | "ToolMessage" | "function_call_output" | "tool-response" => Some(Speaker::Tool),
        _ => None,
    }
}

const CALL_ID: [&str; 6] = [
    "call_id",
    "tool_use_id",
    "toolCallId",
    "toolUseId",
    "tool_call.id",
    "id",
];

fn tool_call(part: Node) -> ToolCall {
    let part = part.get("tool_call").or(part).open();
    let function = part.get("function").or(part).open();
    let name = function.any(&["name", "toolName", "tool_call.function.name"]);
    let arguments = function.any(&["arguments", "args", "input", "tool_call.function.arguments"]);
    ToolCall {
        id: part.any(&CALL_ID).text().into(),
        name: name.text().into(),
        arguments: private_value(arguments),
    }
}

fn tool_result(part: Node) -> Message {
    let result = part.any(&["response", "result", "output", "content"]);
    let text = values::as_text(values::tool_result(result));
    Message {
        answers: part.any(&CALL_ID).text().into(),
        ..Message::new(Speaker::Tool, private_text(&text))
    }
}

/// Whether this is a list of a message's parts, and no text that happens to be a JSON list.
fn is_list_of_parts(value: Node) -> bool {
    const SIGNS: [&str; 7] = [
        "type",
        "text",
        "toolUse",
        "toolResult",
        "function_call",
        "function_response",
        "reasoningContent",
    ];
    let is_part = |item: &Node| SIGNS.iter().any(|sign| item.has(sign));
    matches!(value.value, Value::List(items) if !items.is_empty() && items.iter().all(is_part))
}

impl<'a> Parts<'a> {
    fn add(&mut self, part: Node<'a>, depth: usize) {
        if depth > DEPTH {
            return;
        }
        let text = part.text();
        let opened = part.open();
        if !text.is_empty() && !is_list_of_parts(opened) {
            return self.add_text(text);
        }
        match opened.value {
            Value::List(items) => items.iter().for_each(|item| self.add(*item, depth + 1)),
            Value::Map(_) => self.add_object(opened, depth),
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str) {
        // OpenInference writes a reply twice: as its content, and as its only part.
        if self.text == text {
            return;
        }
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(text);
    }

    fn add_object(&mut self, part: Node<'a>, depth: usize) {
        match part.get("type").text() {
            "tool_call" | "tool_use" | "function_call" | "tool-call" => {
                self.calls.push(tool_call(part));
            }
            "tool_call_response" | "tool_result" | "function_call_output" | "tool-result" => {
                self.results.push(tool_result(part));
            }
            "thinking" | "reasoning" => {}
            _ => self.add_fields(part, depth),
        }
    }

    fn add_fields(&mut self, part: Node<'a>, depth: usize) {
        let mut flattened_calls = BTreeMap::<u32, Vec<Field>>::new();
        for (key, value) in part.fields().iter().filter(|(_, value)| !value.is_null()) {
            if let Some((index, rest)) = in_flattened_call(key) {
                let rest = rest.rsplit_once('.').map_or(rest, |(_, last)| last);
                flattened_calls
                    .entry(index)
                    .or_default()
                    .push((rest, *value));
                continue;
            }
            match last_word(key) {
                "content" | "contents" | "parts" | "text" | "kwargs" | "data" | "message"
                | "message_content" => self.add(*value, depth + 1),
                "tool_calls" => self
                    .calls
                    .extend(value.items().iter().copied().map(tool_call)),
                "function_call" | "toolUse" => self.calls.push(tool_call(*value)),
                "function_response" | "toolResult" => self.results.push(tool_result(*value)),
                "tool_call_id" => self.answers = value.text(),
                "finish_reason" | "stop_reason" => self.finish_reason = value.text(),
                "response_metadata" => {
                    self.finish_reason = value.any(&["finish_reason", "stop_reason"]).text();
                }
                _ => {}
            }
        }
        for fields in flattened_calls.values() {
            let fields = part.arena.alloc_slice_copy(fields);
            self.calls.push(tool_call(part.with(Value::Map(fields))));
        }
    }
}

/// The number of the call and the rest of a key such as `message.tool_calls.0.tool_call.id`.
fn in_flattened_call(key: &str) -> Option<(u32, &str)> {
    let (_, numbered) = key.split_once("tool_calls.")?;
    let (index, rest) = numbered.split_once('.')?;
    Some((index.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_vendors_shape_gives_the_same_messages() {
        let arguments = json!({"ride": "R-1"});
        let result = r#"[{"dock":7}]"#;
        let shapes = [
            json!([
                {"role": "assistant", "tool_calls": [
                    {"id": "c1", "function": {"name": "find", "arguments": arguments.to_string()}}]},
                {"role": "tool", "tool_call_id": "c1", "content": result},
            ]),
            json!([
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "tool_use", "id": "c1", "name": "find", "input": arguments}]},
                {"role": "user", "content": [
                    {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": result}]}]},
            ]),
            json!([
                {"type": "function_call", "id": "f", "call_id": "c1", "name": "find", "arguments": arguments},
                {"type": "function_call_output", "call_id": "c1", "output": result},
            ]),
            json!({"contents": [
                {"role": "model", "parts": [{"function_call": {"id": "c1", "name": "find", "args": arguments}}]},
                {"role": "user", "parts": [{"function_response": {"id": "c1", "response": {"result": result}}}]},
            ]}),
            json!([
                {"message.role": "assistant",
                 "message.tool_calls.0.tool_call.id": "c1",
                 "message.tool_calls.0.tool_call.function.name": "find",
                 "message.tool_calls.0.tool_call.function.arguments": arguments.to_string()},
                {"message.role": "tool", "message.tool_call_id": "c1", "message.content": result},
            ]),
        ];
        let call = ToolCall {
            id: "c1".into(),
            name: "find".into(),
            arguments: arguments.into(),
        };
        let expected = [
            Message {
                calls: vec![call],
                ..Message::new(Speaker::Assistant, "")
            },
            Message {
                answers: "c1".into(),
                ..Message::new(Speaker::Tool, result)
            },
        ];
        for shape in shapes.map(|shape| shape.to_string()) {
            let arena = bumpalo::Bump::new();
            let found = Messages::find_in(Node::new(&arena, Value::Raw(&shape)));
            assert_eq!(found.list, expected, "{shape}");
        }
    }
}
