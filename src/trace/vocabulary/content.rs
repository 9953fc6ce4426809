//! A span's prompts, replies and tool values. They are read for a sample of conversations only.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::meaning::{Role, tool_name};
use super::messages::{self, Message, Speaker};
use super::slots::{Slot, Slots};
use crate::recording::ToolDefinition;
use crate::trace::container::span::Span;
use crate::trace::source::value::node::{Field, Node, Value};

/// Longer text is cut, so that a sample's memory is bounded.
const TEXT_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct Content {
    pub system: String,
    /// The first and the last message in the user's role. Those between were the last of earlier calls.
    pub prompts: Vec<String>,
    pub offered: Vec<ToolDefinition>,
    /// `None` when no reply was recorded.
    pub reply: Option<String>,
    pub calls_tools: bool,
    pub cut_off: bool,
    pub tool: String,
    pub arguments: Json,
    pub result: Json,
    /// Some JSON stops before its end, as an attribute length limit leaves it.
    pub partial: bool,
}

fn bounded(text: &str) -> String {
    text[..text.floor_char_boundary(TEXT_BYTES)].to_owned()
}

impl Content {
    pub fn of<'a>(span: &Span<'a>, role: Role) -> Self {
        let (attributes, recorded) = (regrouped(span), span.events);
        let slots = Slots::of(attributes);
        let event = |name: &str, key: &str| {
            let fields = recorded
                .iter()
                .filter(|event| event.name == name)
                .flat_map(|event| event.attributes);
            fields
                .filter(|(own, _)| *own == key)
                .map(|(_, value)| *value)
                .next_back()
        };
        let large = [
            Slot::Arguments,
            Slot::Result,
            Slot::InputMessages,
            Slot::OutputMessages,
        ];
        let mut content = Content {
            partial: large
                .into_iter()
                .filter_map(|slot| slots.get(slot))
                .any(is_cut_json),
            ..Content::default()
        };
        content.offered = slots
            .get(Slot::ToolDefinitions)
            .map(definitions)
            .unwrap_or_default();
        match role {
            Role::Model => content.read_exchange(span, &slots),
            Role::Chain | Role::Step | Role::Node | Role::Guardrail if !span.name.is_empty() => {}
            _ => {
                content.tool = tool_name(span, &slots).into();
                content.arguments = slots
                    .arguments()
                    .or(event("gen_ai.tool.message", "content"))
                    .map(value_of)
                    .unwrap_or_default();
                let result = slots
                    .get(Slot::Result)
                    .or(event("gen_ai.choice", "message"));
                content.result = result
                    .map(|result| value_of(unwrapped(result)))
                    .unwrap_or_default();
                if let Some(description) = slots
                    .get(Slot::ToolDescription)
                    .filter(|_| role == Role::Tool)
                {
                    let (name, description) = (content.tool.clone(), bounded(description.text()));
                    content.offered.push(ToolDefinition {
                        name,
                        description,
                        parameters: Json::Null,
                    });
                }
            }
        }
        content
    }

    fn read_exchange<'a>(&mut self, span: &Span<'a>, slots: &Slots<'a>) {
        let first_with_messages = |places: [Slot; 2]| {
            places
                .into_iter()
                .filter_map(|slot| slots.get(slot))
                .map(messages::read)
                .find(|found| !found.is_empty())
                .unwrap_or_default()
        };
        let mut sent = first_with_messages([Slot::InputMessages, Slot::Arguments]);
        let mut received = first_with_messages([Slot::OutputMessages, Slot::Result]);
        sent.extend(
            slots
                .get(Slot::System)
                .map(|system| Message::of(Speaker::System, system)),
        );
        for event in span.events {
            for (key, value) in event.attributes {
                match (event.name, *key) {
                    ("gen_ai.system.message", "content") => {
                        sent.push(Message::of(Speaker::System, *value))
                    }
                    ("gen_ai.user.message", "content") => {
                        sent.push(Message::of(Speaker::User, *value))
                    }
                    ("gen_ai.choice", "message") => {
                        received.push(Message::of(Speaker::Assistant, *value))
                    }
                    _ => {}
                }
            }
        }
        let said_by = |speaker| {
            sent.iter()
                .filter(move |message| message.speaker == speaker && !message.text.is_empty())
        };
        self.system = said_by(Speaker::System)
            .next()
            .map(|message| bounded(&message.text))
            .unwrap_or_default();
        let mut users = said_by(Speaker::User);
        self.prompts = users
            .next()
            .into_iter()
            .chain(users.next_back())
            .map(|message| bounded(&message.text))
            .collect();
        received.retain(|message| message.speaker == Speaker::Assistant);
        self.calls_tools = received.iter().any(|message| !message.calls.is_empty());
        self.reply = (!received.is_empty()).then(|| {
            bounded(
                &received
                    .iter()
                    .map(|message| &*message.text)
                    .collect::<String>(),
            )
        });
        let stated = slots
            .get(Slot::FinishReason)
            .map(|reason| reason.first().or(reason).name());
        let mut reasons = received
            .iter()
            .map(|message| message.finish_reason)
            .chain(stated);
        self.cut_off = reasons.any(|reason| {
            matches!(
                &*reason.to_ascii_lowercase(),
                "length" | "max_tokens" | "max_output_tokens"
            )
        });
        if self.offered.is_empty() {
            let request = slots
                .get(Slot::InputMessages)
                .or(slots.get(Slot::Arguments))
                .map(Node::open);
            self.offered = request
                .map(|request| definitions(request.get("config").or(request).get("tools")))
                .unwrap_or_default();
        }
    }

    /// Takes from another record of the same span, or from a span that wraps it, what this one lacks.
    pub fn fill_from(&mut self, other: &Content) {
        fn fill<T: Clone + Default + PartialEq>(own: &mut T, other: &T) {
            if *own == T::default() {
                own.clone_from(other);
            }
        }
        fill(&mut self.system, &other.system);
        fill(&mut self.prompts, &other.prompts);
        fill(&mut self.offered, &other.offered);
        fill(&mut self.tool, &other.tool);
        fill(&mut self.arguments, &other.arguments);
        fill(&mut self.result, &other.result);
        self.reply = self.reply.take().max(other.reply.clone());
        self.calls_tools |= other.calls_tools;
        self.cut_off |= other.cut_off;
        self.partial |= other.partial;
    }
}

/// Turns numbered keys (`llm.input_messages.0.message.role`) back into lists, and takes in the attributes of events
/// that stand for the span's own.
fn regrouped<'a>(span: &Span<'a>) -> &'a [Field<'a>] {
    const LISTS: [(&str, &str); 6] = [
        ("llm.input_messages.", "llm.input_messages"),
        ("llm.output_messages.", "llm.output_messages"),
        ("llm.tools.", "llm.tools"),
        ("gen_ai.prompt.", "llm.input_messages"),
        ("gen_ai.completion.", "llm.output_messages"),
        ("llm.request.functions.", "llm.tools"),
    ];
    let Some((_, any)) = span.attributes.first() else {
        return &[];
    };
    let details = span
        .events
        .iter()
        .filter(|event| event.name.ends_with("operation.details"))
        .flat_map(|event| event.attributes);
    let mut fields: Vec<Field> = span.attributes.iter().chain(details).copied().collect();
    for (prefix, list) in LISTS {
        let mut items = BTreeMap::<u32, Vec<Field>>::new();
        for (key, value) in span.attributes {
            if let Some((index, rest)) = key
                .strip_prefix(prefix)
                .and_then(|rest| rest.split_once('.'))
                && let Ok(index) = index.parse()
            {
                items.entry(index).or_default().push((rest, *value));
            }
        }
        if !items.is_empty() {
            let items = items
                .values()
                .map(|item| any.with(Value::Map(any.arena.alloc_slice_copy(item))));
            fields.push((
                list,
                any.with(Value::List(any.arena.alloc_slice_fill_iter(items))),
            ));
        }
    }
    any.arena.alloc_slice_copy(&fields)
}

fn is_cut_json(value: Node) -> bool {
    let text = value.text();
    (text.starts_with("{\"") || text.starts_with("[{\"")) && !text.trim_end().ends_with(['}', ']'])
}

fn value_of(value: Node) -> Json {
    match value.undecoded() {
        Some(text) if text.len() > 4 * TEXT_BYTES => bounded(text).into(),
        _ => value.to_json(),
    }
}

/// A tool's own result, from inside the message that a framework made of it.
fn unwrapped(mut result: Node) -> Node {
    for _ in 0..6 {
        result = result.open();
        let is_message = result.has("tool_call_id")
            || matches!(result.get("type").text(), "tool" | "text" | "constructor");
        result = match result.value {
            Value::List([only]) if only.has("text") || only.has("json") => {
                only.any(&["text", "json"])
            }
            Value::Map([("result" | "output", inner)]) => *inner,
            Value::Map(_) if is_message => result.any(&["content", "data", "kwargs", "text"]),
            _ => break,
        };
    }
    result
}

fn definitions(list: Node) -> Vec<ToolDefinition> {
    let tools =
        list.items()
            .iter()
            .flat_map(|tool| match tool.get("function_declarations").items() {
                [] => std::slice::from_ref(tool),
                declared => declared,
            });
    let definition = |tool: &Node| {
        let tool = tool
            .get("tool.json_schema")
            .or(tool.get("tool").get("json_schema"))
            .or(*tool)
            .open();
        let tool = tool.get("function").or(tool).open();
        let schema = tool
            .any(&[
                "parameters",
                "input_schema",
                "inputSchema",
                "parameters_json_schema",
            ])
            .open();
        let (name, description) = (
            tool.get("name").text().to_owned(),
            bounded(tool.get("description").text()),
        );
        (!name.is_empty()).then(|| ToolDefinition {
            name,
            description,
            parameters: value_of(schema.get("json").or(schema)),
        })
    };
    tools.filter_map(definition).collect()
}
