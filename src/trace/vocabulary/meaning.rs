//! Says what one span is, from its own attributes. What depends on its neighbours is left to the assembly.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::messages::Messages;
use super::role::Role;
use super::slots::{Slot, Slots};
use super::usage::Usage;
use super::{langchain, names};
use crate::trace::container::span::Span;

pub struct Meaning<'a> {
    pub role: Role,
    /// The agent or the tool. For a handoff, a delegation or a model call: the agent that it sends for.
    pub name: &'a str,
    pub model: &'a str,
    pub conversation: &'a str,
    pub usage: Usage,
    pub failed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unstated,
    Agent,
    Model,
    Tool,
    Handoff,
    Guardrail,
    Chain,
    Other,
}

fn kind_of(word: &str) -> Kind {
    match word {
        "" | "span" | "unknown" => Kind::Unstated,
        "invoke_agent" | "agent" => Kind::Agent,
        "chat" | "generate_content" | "text_completion" | "completion" | "llm" | "chat_model"
        | "generation" => Kind::Model,
        "execute_tool" | "tool" | "retriever" | "retrieval" => Kind::Tool,
        "agent_handoff" | "handoff" => Kind::Handoff,
        "guardrail" | "evaluator" | "guardrail_check" => Kind::Guardrail,
        "chain" | "task" | "workflow" | "execute_task" => Kind::Chain,
        _ if word.bytes().any(|byte| byte.is_ascii_uppercase()) => {
            kind_of(&word.to_ascii_lowercase())
        }
        _ => Kind::Other,
    }
}

impl<'a> Meaning<'a> {
    pub fn of(span: &Span<'a>, slots: &Slots<'a>) -> Self {
        let kind = Some(kind_of(slots.name(Slot::Kind))).filter(|kind| *kind != Kind::Unstated);
        let kind = kind.unwrap_or_else(|| kind_of(slots.name(Slot::OtherKind)));
        let (model, mut usage) = (slots.name(Slot::Model), Usage::of(slots));
        let calls_model =
            !model.is_empty() && usage.input.is_some() && slots.get(Slot::AgentName).is_none();
        let (role, name) = match kind {
            Kind::Model => (Role::Model, handoff_in_reply(slots)),
            Kind::Unstated if calls_model => (Role::Model, ""),
            Kind::Tool => tool(span, slots),
            Kind::Unstated if slots.get(Slot::ToolName).is_some() => tool(span, slots),
            Kind::Handoff => (Role::Handoff, slots.name(Slot::HandoffTarget)),
            Kind::Guardrail => (Role::Guardrail, ""),
            Kind::Other => (Role::Other, ""),
            Kind::Agent | Kind::Chain | Kind::Unstated => agent(span, slots, kind),
        };
        // An embedding's tokens are no agent's context.
        if kind == Kind::Other
            && [Slot::Kind, Slot::OtherKind]
                .iter()
                .any(|slot| slots.name(*slot).to_ascii_lowercase().starts_with("embed"))
        {
            usage = Usage::default();
        }
        let name = if role == Role::Tool {
            name
        } else {
            names::without_request_id(name.trim())
        };
        Meaning {
            role,
            name,
            model,
            conversation: slots.name(Slot::Conversation),
            usage,
            failed: failed(span, slots),
        }
    }
}

fn agent<'a>(span: &Span<'a>, slots: &Slots<'a>, kind: Kind) -> (Role, &'a str) {
    let (in_name, name_says_agent) = names::agent_in(span.name);
    let own = Some(slots.name(Slot::PlainName))
        .filter(|name| !name.is_empty())
        .unwrap_or(in_name);
    let (node, graph_agent, stated) = (
        slots.name(Slot::GraphNode),
        slots.name(Slot::GraphAgent),
        slots.name(Slot::AgentName),
    );
    // Every descendant inherits a graph's metadata, so only the span with the same name is meant.
    match kind {
        _ if own == graph_agent && !own.is_empty() => (Role::Agent, own),
        Kind::Agent
            if !stated.is_empty() && (node.is_empty() || !langchain::is_plumbing(stated)) =>
        {
            (Role::Agent, stated)
        }
        _ if own == node && !own.is_empty() => (
            if langchain::is_plumbing(node) {
                Role::Step
            } else {
                Role::Node
            },
            own,
        ),
        _ if name_says_agent => (Role::Agent, own),
        Kind::Agent if own.ends_with("Parser") || own.starts_with("Runnable") => (Role::Other, ""),
        // Inside a graph, OpenInference marks any run with "agent" in its name.
        Kind::Agent if node.is_empty() => (Role::Unnamed, own),
        Kind::Unstated if !stated.is_empty() => (Role::Node, stated),
        _ => (Role::Chain, own),
    }
}

pub fn tool_name<'a>(span: &Span<'a>, slots: &Slots<'a>) -> &'a str {
    Some(slots.name(Slot::ToolName))
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| names::tool_in(span.name))
}

fn tool<'a>(span: &Span<'a>, slots: &Slots<'a>) -> (Role, &'a str) {
    let name = tool_name(span, slots);
    let argument = |keys: &[&str]| {
        slots
            .arguments()
            .map_or("", |arguments| arguments.any(keys).text())
    };
    if let Some(target) = names::handoff_in(name) {
        return (
            Role::Handoff,
            if target == "agent" {
                argument(&["agent_name"])
            } else {
                target
            },
        );
    }
    if slots.name(Slot::Note).contains("output function") || span.name.contains("output function") {
        return (Role::Handoff, "");
    }
    if name.starts_with("(merged") || matches!(name, "final_answer" | "final_result") {
        return (Role::Other, "");
    }
    let delegates = matches!(name, "Task" | "task" | "Agent") || name.contains("coworker");
    match delegates.then(|| argument(&["subagent_type", "coworker"])) {
        Some(target) if !target.is_empty() => (Role::Delegation, target),
        _ => (Role::Tool, name),
    }
}

/// Agent Framework records a handoff only as a call in the model's reply.
fn handoff_in_reply<'a>(slots: &Slots<'a>) -> &'a str {
    static HANDOFF: LazyLock<Finder> = LazyLock::new(|| Finder::new("handoff_to_"));
    let reply = slots.get(Slot::OutputMessages).filter(|reply| {
        reply
            .undecoded()
            .is_none_or(|text| HANDOFF.find(text.as_bytes()).is_some())
    });
    let Some(reply) = reply else { return "" };
    let messages = Messages::find_in(reply).list;
    let mut calls = messages.iter().flat_map(|message| &message.calls);
    let target = calls.find_map(|call| call.name.strip_prefix("handoff_to_"));
    target.map_or("", |target| reply.arena.alloc_str(target))
}

fn failed(span: &Span, slots: &Slots) -> bool {
    let error_type = slots.name(Slot::ErrorType);
    if span.error.is_none() && error_type.is_empty() {
        return false;
    }
    let raised = span
        .events
        .iter()
        .flat_map(|event| event.attributes)
        .filter(|(key, _)| *key == "exception.type");
    !raised
        .map(|(_, kind)| kind.name())
        .chain(span.error)
        .chain([error_type])
        .any(langchain::is_control_flow)
}
