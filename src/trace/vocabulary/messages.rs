//! Finds chat messages in the shapes that vendors and frameworks give them.

use crate::trace::source::value::node::{Field, Node, Value};

const DEPTH: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    System,
    User,
    Assistant,
    Tool,
}

pub struct Message<'a> {
    pub speaker: Speaker,
    pub text: String,
    /// The tools that it calls.
    pub calls: Vec<&'a str>,
    pub finish_reason: &'a str,
}

/// Flattened keys such as `message.role` are told by their end.
fn last(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn speaker_of(fields: &[Field]) -> Option<Speaker> {
    fields.iter().find_map(|(key, value)| {
        let word = match (last(key), key.contains("content")) {
            ("role" | "type", false) => value.text(),
            ("id", false) => value.items().last()?.text(),
            _ => return None,
        };
        match word {
            "system" | "developer" | "SystemMessage" => Some(Speaker::System),
            "user" | "human" | "HumanMessage" => Some(Speaker::User),
            "assistant" | "ai" | "model" | "AIMessage" | "AIMessageChunk" | "function_call" => {
                Some(Speaker::Assistant)
            }
            "tool" | "ToolMessage" | "function_call_output" | "tool-response" => {
                Some(Speaker::Tool)
            }
            _ => None,
        }
    })
}

pub fn read(value: Node<'_>) -> Vec<Message<'_>> {
    let mut messages = Vec::new();
    collect(value.open(), 0, &mut messages);
    messages
}

fn collect<'a>(value: Node<'a>, depth: usize, messages: &mut Vec<Message<'a>>) {
    match value.value {
        _ if depth > DEPTH => {}
        Value::List(items) => items
            .iter()
            .for_each(|item| collect(*item, depth + 1, messages)),
        Value::Map(fields) => match speaker_of(fields) {
            Some(speaker) => messages.push(Message::of(speaker, value)),
            None => {
                for (key, inner) in fields {
                    match *key {
                        "system" | "system_instruction" | "instructions" => {
                            messages.push(Message::of(Speaker::System, *inner))
                        }
                        "messages" | "message" | "input" | "output" | "contents" | "content"
                        | "config" | "choices" | "generations" => {
                            collect(inner.open(), depth + 1, messages);
                        }
                        _ => {}
                    }
                }
            }
        },
        _ => {}
    }
}

impl<'a> Message<'a> {
    pub fn of(speaker: Speaker, body: Node<'a>) -> Self {
        let mut message = Message {
            speaker,
            text: String::new(),
            calls: Vec::new(),
            finish_reason: "",
        };
        message.add(body, 0);
        message
    }

    fn add(&mut self, part: Node<'a>, depth: usize) {
        // Only a list of parts is opened: a message's own text may be JSON.
        let opened = part.open();
        let is_parts = matches!(opened.value, Value::List(items) if items.iter().all(|item| matches!(item.value, Value::Map(_))));
        match if is_parts || part.text().is_empty() {
            opened.value
        } else {
            part.value
        } {
            _ if depth > DEPTH => {}
            Value::List(items) => items.iter().for_each(|item| self.add(*item, depth + 1)),
            Value::Map(fields) => self.add_fields(part.with(Value::Map(fields)), depth),
            _ if part.text().is_empty() => {}
            _ => {
                self.text.extend((!self.text.is_empty()).then_some('\n'));
                self.text.push_str(part.text());
            }
        }
    }

    fn add_fields(&mut self, part: Node<'a>, depth: usize) {
        match part.get("type").text() {
            "tool_call" | "tool_use" | "function_call" => {
                return self.calls.push(part.get("name").text());
            }
            "tool_call_response" | "tool_result" => return self.speaker = Speaker::Tool,
            "thinking" | "reasoning" => return,
            _ => {}
        }
        for (key, value) in part.fields().iter().filter(|(_, value)| !value.is_null()) {
            match last(key) {
                "content" | "contents" | "parts" | "text" | "kwargs" | "data" | "message"
                | "message_content" => self.add(*value, depth + 1),
                "tool_calls" => self.calls.extend(value.items().iter().map(|call| {
                    call.any(&["name", "tool_call.function.name"])
                        .or(call.get("function").get("name"))
                        .text()
                })),
                "function_call" | "toolUse" => self.calls.push(value.get("name").text()),
                "name" if key.contains("tool_calls") => self.calls.push(value.text()),
                "function_response" | "toolResult" => self.speaker = Speaker::Tool,
                "finish_reason" | "stop_reason" => self.finish_reason = value.text(),
                "response_metadata" => {
                    self.finish_reason = value.any(&["finish_reason", "stop_reason"]).text()
                }
                _ => {}
            }
        }
    }
}
