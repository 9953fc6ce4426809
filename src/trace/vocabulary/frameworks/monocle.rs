//! Monocle's messages. Each is an object whose one key is the role, in an event of the model call's span.

use crate::trace::container::fields::{map_of, message};
use crate::trace::container::span::Span;
use crate::trace::source::value::node::{Node, Value};

/// What a model was sent, as messages of the usual shape. Other spans have none.
pub fn request<'a>(span: &Span<'a>) -> Vec<Node<'a>> {
    let Some(input) = in_event(span, "data.input", "input") else {
        return Vec::new();
    };
    let said = match input.items() {
        [] => &[input],
        items => items,
    };
    Vec::from_iter(said.iter().map(|one| as_message(*one, "user")))
}

/// The model's reply. Where the call failed, the error stands in its place.
pub fn reply<'a>(span: &Span<'a>) -> Option<Node<'a>> {
    let response = in_event(span, "data.output", "response").filter(|_| span.error.is_none())?;
    Some(as_message(response, "assistant"))
}

fn in_event<'a>(span: &Span<'a>, event: &str, key: &str) -> Option<Node<'a>> {
    let event = span.events.iter().find(|own| own.name == event)?;
    let (_, value) = event.attributes.iter().find(|(own, _)| *own == key)?;
    let is_monocle = span.attributes.iter().any(|(own, _)| *own == "span.type");
    let is_empty = value.text().is_empty() && value.items().is_empty();
    (is_monocle && !is_empty).then_some(*value)
}

/// A bare text has `usual_role`.
fn as_message<'a>(said: Node<'a>, usual_role: &'a str) -> Node<'a> {
    let opened = said.open();
    if let Some(calls) = tool_calls(opened) {
        return message("assistant", said.null(), calls);
    }
    match opened.fields() {
        [("call_id", id), ("output", output)] => {
            let role = ("role", said.with(Value::Text("tool")));
            map_of(said, &[role, ("tool_call_id", *id), ("content", *output)])
        }
        [(role @ ("assistant" | "ai" | "model" | "tools"), body)] => match tool_calls(*body) {
            Some(calls) => message("assistant", said.null(), calls),
            None => message(role, *body, said.null()),
        },
        [(role @ ("system" | "developer" | "user" | "human" | "tool"), body)] => {
            message(role, *body, said.null())
        }
        _ => message(usual_role, said, said.null()),
    }
}

/// The calls that a value holds, if it is one call or a list of them.
fn tool_calls(value: Node) -> Option<Node> {
    let listed = match value.items() {
        [] => &[value],
        items => items,
    };
    let mut calls = Vec::new();
    for call in listed.iter().map(|call| call.open()) {
        let arguments = call.find("tool_arguments")?;
        let id = call.any(&["tool_id", "call_id"]);
        let name = call.any(&["tool_name", "tool_function"]);
        calls.push(map_of(
            value,
            &[("id", id), ("name", name), ("arguments", arguments)],
        ));
    }
    Some(value.with(Value::List(value.arena.alloc_slice_copy(&calls))))
}
