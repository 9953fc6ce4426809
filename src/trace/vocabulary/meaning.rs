//! Says what one span is, from its own attributes. What depends on its neighbours is left to the assembly.

use super::frameworks::{self, langchain, llamaindex};
use super::names;
use super::role::{Marked, Role};
use super::slots::Slots;
use super::usage::Usage;
use crate::config::{Slot, SpanKind as Kind};
use crate::trace::container::span::{Span, flag};

/// What one span says of itself.
pub struct Meaning<'a> {
    pub role: Role,
    /// The agent or the tool. For a handoff, a delegation or a model call: the agent that it sends for.
    pub name: &'a str,
    pub model: &'a str,
    pub conversation: &'a str,
    pub usage: Usage,
    pub failed: bool,
    /// Bits of `flag` that tell the assembly how to take an agent's span.
    pub flags: u16,
}

/// The kind that one of the words in common use stands for.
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
        _ if word.starts_with("embed") => Kind::Embedding,
        _ => Kind::Other,
    }
}

fn stated_kind(slots: &Slots) -> Kind {
    match kind_of(slots.name(Slot::Kind)) {
        Kind::Unstated => kind_of(slots.name(Slot::OtherKind)),
        stated => stated,
    }
}

impl<'a> Meaning<'a> {
    /// Gives the span to the agent that the user's own attribute names. On a tool, that attribute names the caller.
    pub fn name_agent(&mut self, name: &'a str) {
        if self.role == Role::Model {
            self.flags |= flag::ONE_STEP;
        } else if self.role <= Role::Agent {
            self.role = Role::Agent;
            self.flags |= flag::TRUE_NAME;
        } else {
            return;
        }
        self.name = names::without_request_id(name.trim());
    }

    pub fn of(span: &Span<'a>, slots: &Slots<'a>) -> Self {
        let kind = slots.ruled_kind.unwrap_or_else(|| stated_kind(slots));
        let model = slots.name(Slot::Model);
        let usage = match kind {
            // An embedding's tokens are no agent's context.
            Kind::Embedding => Usage::default(),
            _ => Usage::of(slots),
        };
        let calls_model =
            !model.is_empty() && usage.input.is_some() && slots.get(Slot::AgentName).is_none();
        let mut flags = 0;
        if slots.needs_model_call {
            flags |= flag::NEEDS_MODEL_CALL;
        }
        let marked = match kind {
            Kind::Agent | Kind::Chain
                if let Some(agent) = llamaindex::agent_of_step(span, slots) =>
            {
                flags |= flag::ONE_STEP;
                Role::Agent.named(agent)
            }
            Kind::Model => Role::Model.named(frameworks::handoff_in_reply(slots)),
            Kind::Unstated if calls_model => Role::Model.named(""),
            Kind::Tool => tool(span, slots),
            Kind::Unstated if slots.get(Slot::ToolName).is_some() => tool(span, slots),
            Kind::Handoff => Role::Handoff.named(slots.name(Slot::HandoffTarget)),
            Kind::Guardrail => Role::Guardrail.named(""),
            Kind::Embedding | Kind::Other => Role::Other.named(""),
            Kind::Agent | Kind::Chain | Kind::Unstated => agent(span, slots, kind),
        };
        Meaning {
            role: marked.role,
            name: match marked.role {
                Role::Tool => marked.name,
                _ => names::without_request_id(marked.name.trim()),
            },
            model,
            conversation: slots.name(Slot::Conversation),
            usage,
            flags,
            failed: failed(span, slots),
        }
    }
}

fn agent<'a>(span: &Span<'a>, slots: &Slots<'a>, kind: Kind) -> Marked<'a> {
    let (in_name, name_says_agent) = names::agent_in(span.name);
    let own = match slots.name(Slot::PlainName) {
        "" => in_name,
        plain => plain,
    };
    let stated = slots.name(Slot::AgentName);
    let node = slots.name(Slot::GraphNode);
    // Every descendant inherits a graph's metadata, so only the span with the same name is meant.
    let is_called = |name: &str| !name.is_empty() && name == own;
    let is_plumbing = |name: &str| !node.is_empty() && langchain::is_plumbing(name);

    if kind == Kind::Agent && stated == langchain::DEFAULT_GRAPH_NAME {
        return Role::Node.named(stated);
    }
    // The GenAI conventions let a span with no agent's name carry its model's.
    let is_called_as_model =
        is_called(slots.name(Slot::RequestedModel)) || is_called(slots.name(Slot::Model));
    if kind == Kind::Agent && stated.is_empty() && is_called_as_model {
        return Role::Unnamed.named("");
    }
    if is_called(slots.name(Slot::GraphAgent)) {
        return Role::Agent.named(own);
    }
    if kind == Kind::Agent && !stated.is_empty() && !is_plumbing(stated) {
        return Role::Agent.named(stated);
    }
    if is_called(node) && is_plumbing(node) {
        return Role::Step.named(own);
    }
    if is_called(node) {
        return Role::Node.named(own);
    }
    if name_says_agent {
        return Role::Agent.named(own);
    }
    match kind {
        Kind::Agent if langchain::is_runnable(own) => Role::Other.named(""),
        // Inside a graph, OpenInference marks any run with "agent" in its name.
        Kind::Agent if node.is_empty() => Role::Unnamed.named(own),
        Kind::Unstated if !stated.is_empty() => Role::Node.named(stated),
        _ => Role::Chain.named(own),
    }
}

pub fn tool_name<'a>(span: &Span<'a>, slots: &Slots<'a>) -> &'a str {
    match slots.name(Slot::ToolName) {
        "" => names::tool_in(span.name),
        stated => stated,
    }
}

fn tool<'a>(span: &Span<'a>, slots: &Slots<'a>) -> Marked<'a> {
    let name = tool_name(span, slots);
    if let Some(marked) = frameworks::own_tool(name, span, slots) {
        return marked;
    }
    match names::handoff_in(name) {
        Some("agent") => Role::NamedLikeHandoff.named(slots.argument("agent_name")),
        Some(target) => Role::NamedLikeHandoff.named(target),
        None => Role::Tool.named(name),
    }
}

fn failed(span: &Span, slots: &Slots) -> bool {
    let error_type = slots.name(Slot::ErrorType);
    if span.error.is_none() && error_type.is_empty() {
        return false;
    }
    let attributes = span.events.iter().flat_map(|event| event.attributes);
    let raised = attributes
        .filter(|(key, _)| *key == "exception.type")
        .map(|(_, kind)| kind.name());
    let mut errors = raised.chain(span.error).chain([error_type]);
    !errors.any(langchain::is_control_flow)
}
