//! A span's prompts, replies and tool values. They are read for a sample of conversations only.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::cost;
use super::frameworks::{mastra, monocle};
use super::index::Vocabularies;
use super::meaning::tool_name;
use super::messages::Messages;
use super::role::Role;
use super::slots::Slots;
use super::values::{self, is_cut_json, private_value};
use crate::config::Slot;
use crate::recording::{Message, Private, Speaker, ToolDefinition};
use crate::trace::container::span::Span;
use crate::trace::source::value::node::{Field, Node, Value};

/// The finish reasons of each vendor and framework.
const TOOLS_ASKED_FOR: [&str; 5] = [
    "tool_calls",
    "tool-calls",
    "tool_call",
    "tool_use",
    "function_call",
];
const TOKEN_LIMIT: [&str; 3] = ["length", "max_tokens", "max_output_tokens"];

/// What one span holds beyond its counts.
#[derive(Clone, Default)]
pub struct Content {
    pub offered: Vec<Arc<ToolDefinition>>,
    pub system: Option<Arc<Message>>,
    pub history: Vec<Arc<Message>>,
    pub reply: Option<Message>,
    pub asks_for_tools: bool,
    pub hit_token_limit: bool,
    /// Some of its JSON stops before its end.
    pub is_cut: bool,
    pub dollars: Option<f64>,
    pub tool: String,
    pub call_id: String,
    pub arguments: Private<Json>,
    pub result: Private<Json>,
}

/// Reads the content of spans on many threads. Every call repeats its history and its tools, so each is kept once.
#[derive(Default)]
pub struct ContentReader {
    vocabularies: Vocabularies,
    messages: Mutex<HashSet<Arc<Message>>>,
    /// Each list of tools, by the hash of its text. Most calls repeat one, and parsing its schemas is slow.
    tool_lists: Mutex<HashMap<u64, Vec<Arc<ToolDefinition>>>>,
}

fn share<T: Hash + Eq>(known: &Mutex<HashSet<Arc<T>>>, items: Vec<T>) -> Vec<Arc<T>> {
    let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
    let mut shared = Vec::with_capacity(items.len());
    for item in items {
        let item = known.get(&item).cloned().unwrap_or_else(|| Arc::new(item));
        known.insert(Arc::clone(&item));
        shared.push(item);
    }
    shared
}

impl ContentReader {
    pub fn new(vocabularies: &Vocabularies) -> Self {
        ContentReader {
            vocabularies: vocabularies.clone(),
            ..ContentReader::default()
        }
    }

    pub fn read(&self, span: &Span, role: Role) -> Content {
        const MAY_BE_CUT: [Slot; 4] = [
            Slot::Arguments,
            Slot::Result,
            Slot::InputMessages,
            Slot::OutputMessages,
        ];
        let slots = Slots::of(span, regrouped(span), &self.vocabularies);
        let mut content = match role {
            Role::Model => self.read_exchange(span, &slots),
            Role::Chain | Role::Step | Role::Node | Role::Guardrail if !span.name.is_empty() => {
                Content::default()
            }
            _ => read_call(span, &slots),
        };
        let in_request = || tools_in_request(&slots).filter(|_| role == Role::Model);
        if let Some(list) = slots.get(Slot::ToolDefinitions).or_else(in_request) {
            content.offered = self.tools_in(list);
        }
        if let (Role::Tool, Some(description)) = (role, slots.get(Slot::ToolDescription)) {
            let own = values::described_tool(&content.tool, description);
            content.offered.push(Arc::new(own));
        }
        content.is_cut = MAY_BE_CUT
            .into_iter()
            .filter_map(|slot| slots.get(slot))
            .any(is_cut_json);
        content
    }

    fn tools_in(&self, list: Node) -> Vec<Arc<ToolDefinition>> {
        let lists = || {
            self.tool_lists
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let key = values::hash_of(list, 0);
        if let Some(known) = lists().get(&key) {
            return known.clone();
        }
        let tools = Vec::from_iter(values::tool_definitions(list).into_iter().map(Arc::new));
        lists().insert(key, tools.clone());
        tools
    }

    fn read_exchange<'a>(&self, span: &Span<'a>, slots: &Slots<'a>) -> Content {
        let mut sent = first_with_messages(slots, [Slot::InputMessages, Slot::Arguments]);
        let mut received = first_with_messages(slots, [Slot::OutputMessages, Slot::Result]);
        if let Some(system) = slots.get(Slot::System) {
            sent.add(Speaker::System, system);
        }
        if received.list.is_empty() {
            received.add_reply(slots.get(Slot::ReplyText), slots.get(Slot::ReplyCalls));
        }
        if received.list.is_empty() {
            let step = slots.get(Slot::OutputMessages).and_then(mastra::reply);
            received.add_all(step.or_else(|| monocle::reply(span)));
        }
        if sent.list.is_empty() {
            sent.add_all(monocle::request(span));
        }
        add_messages_in_events(span, &mut sent, &mut received);

        let mut history = share(&self.messages, sent.list);
        let is_prompt = |message: &Arc<Message>| {
            message.speaker == Speaker::System && !message.text.reveal().is_empty()
        };
        let system = history.iter().find(|message| is_prompt(message)).cloned();
        history.retain(|message| {
            message.speaker != Speaker::System
                || (is_prompt(message) && Some(message) != system.as_ref())
        });

        let stated = slots
            .get(Slot::FinishReason)
            .map(|reason| reason.first().or(reason).name());
        let mut reasons = received.finish_reasons;
        reasons.extend(stated);
        let stopped_for = |causes: &[&str]| {
            let is_cause = |reason: &&str| {
                causes
                    .iter()
                    .any(|cause| reason.eq_ignore_ascii_case(cause))
            };
            reasons.iter().any(is_cause)
        };
        let answers = received.list.into_iter();
        let reply = answers
            .filter(|message| message.speaker == Speaker::Assistant)
            .reduce(joined);
        let has_calls = reply.as_ref().is_some_and(|reply| !reply.calls.is_empty());
        Content {
            system,
            history,
            asks_for_tools: has_calls || stopped_for(&TOOLS_ASKED_FOR),
            hit_token_limit: stopped_for(&TOKEN_LIMIT),
            reply,
            dollars: cost::recorded(span, slots),
            ..Content::default()
        }
    }
}

fn first_with_messages<'a>(slots: &Slots<'a>, places: [Slot; 2]) -> Messages<'a> {
    places
        .into_iter()
        .filter_map(|slot| slots.get(slot))
        .map(Messages::find_in)
        .find(|found| !found.list.is_empty())
        .unwrap_or_default()
}

/// The older GenAI conventions record each message as an event.
fn add_messages_in_events<'a>(
    span: &Span<'a>,
    sent: &mut Messages<'a>,
    received: &mut Messages<'a>,
) {
    for event in span.events {
        for (key, value) in event.attributes {
            match (event.name, *key) {
                ("gen_ai.system.message", "content") => sent.add(Speaker::System, *value),
                ("gen_ai.user.message", "content") => sent.add(Speaker::User, *value),
                ("gen_ai.assistant.message", "content") => sent.add(Speaker::Assistant, *value),
                ("gen_ai.tool.message", "content") => sent.add(Speaker::Tool, *value),
                ("gen_ai.choice", "message") => received.add(Speaker::Assistant, *value),
                ("gen_ai.choice", "finish_reason") => received.finish_reasons.push(value.text()),
                _ => {}
            }
        }
    }
}

fn tools_in_request<'a>(slots: &Slots<'a>) -> Option<Node<'a>> {
    let request = slots
        .get(Slot::InputMessages)
        .or(slots.get(Slot::Arguments))?
        .open();
    request.get("config").or(request).find("tools")
}

/// What a tool or an agent was given, and what it returned.
fn read_call<'a>(span: &Span<'a>, slots: &Slots<'a>) -> Content {
    let in_event = |name: &str, key: &str| {
        let events = span.events.iter().filter(|event| event.name == name);
        let mut fields = events.flat_map(|event| event.attributes);
        fields
            .rfind(|(own, _)| *own == key)
            .map(|(_, value)| *value)
    };
    let arguments = slots
        .arguments()
        .or_else(|| in_event("gen_ai.tool.message", "content"));
    let result = slots
        .get(Slot::Result)
        .or_else(|| in_event("gen_ai.choice", "message"));
    Content {
        tool: tool_name(span, slots).into(),
        call_id: slots.name(Slot::ToolCallId).into(),
        arguments: arguments.map(private_value).unwrap_or_default(),
        result: result
            .map(|result| private_value(values::tool_result(mastra::tool_result(result))))
            .unwrap_or_default(),
        ..Content::default()
    }
}

/// One reply from two parts of it. What both hold is kept once.
fn joined(mut reply: Message, more: Message) -> Message {
    let own_text = reply.text.reveal();
    let more_text = more.text.reveal();
    if more_text.contains(own_text.as_str()) {
        reply.text = more.text;
    } else if !own_text.contains(more_text.as_str()) {
        reply.text = values::private_text(&format!("{own_text}\n{more_text}"));
    }
    for call in more.calls {
        if !reply.calls.contains(&call) {
            reply.calls.push(call);
        }
    }
    reply
}

impl Content {
    /// Adds an earlier record of the same span: a resend, or a line of a log with another part of the reply.
    pub fn add_earlier_record(&mut self, earlier: &Content) {
        let parts = earlier.reply.clone().into_iter().chain(self.reply.take());
        self.reply = parts.reduce(joined);
        self.fill_from(earlier);
    }

    /// Takes what this lacks from another span that describes the same call.
    pub fn fill_from(&mut self, other: &Content) {
        fn fill<T: Clone + Default + PartialEq>(own: &mut T, other: &T) {
            if *own == T::default() {
                own.clone_from(other);
            }
        }
        fill(&mut self.system, &other.system);
        fill(&mut self.history, &other.history);
        fill(&mut self.offered, &other.offered);
        fill(&mut self.dollars, &other.dollars);
        fill(&mut self.tool, &other.tool);
        fill(&mut self.call_id, &other.call_id);
        fill(&mut self.arguments, &other.arguments);
        fill(&mut self.result, &other.result);
        fill(&mut self.reply, &other.reply);
        if let (Some(own), Some(other)) = (&mut self.reply, &other.reply) {
            fill(&mut own.text, &other.text);
            fill(&mut own.calls, &other.calls);
        }
        self.asks_for_tools |= other.asks_for_tools;
        self.hit_token_limit |= other.hit_token_limit;
        self.is_cut |= other.is_cut;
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
    let Some((_, first)) = span.attributes.first() else {
        return &[];
    };
    let mut fields = span.attributes.to_vec();
    for event in span.events {
        if event.name.ends_with("operation.details") {
            fields.extend(event.attributes);
        }
    }
    for (prefix, key) in LISTS {
        if let Some(list) = numbered_list(span.attributes, prefix) {
            fields.push((key, list));
        }
    }
    first.arena.alloc_slice_copy(&fields)
}

fn numbered_list<'a>(attributes: &[Field<'a>], prefix: &str) -> Option<Node<'a>> {
    let mut items = BTreeMap::<u32, Vec<Field>>::new();
    for (key, value) in attributes {
        if let Some(numbered) = key.strip_prefix(prefix)
            && let Some((index, rest)) = numbered.split_once('.')
            && let Ok(index) = index.parse()
        {
            items.entry(index).or_default().push((rest, *value));
        }
    }
    let arena = items.values().next()?[0].1.arena;
    let objects = items
        .values()
        .map(|fields| Node::new(arena, Value::Map(arena.alloc_slice_copy(fields))));
    let list = Value::List(arena.alloc_slice_fill_iter(objects));
    Some(Node::new(arena, list))
}
