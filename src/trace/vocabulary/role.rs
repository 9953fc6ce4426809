//! What a span can be.

/// What a span is, as far as its own attributes say. Of two records of one span, the role that stands later wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Other,
    /// An agent if a graph's steps run directly inside it.
    Chain,
    /// A step of one agent's loop.
    Step,
    /// A graph's node: an agent if it calls a model itself.
    Node,
    /// Marked as an agent but named by the span alone, as wrappers are too.
    Unnamed,
    Agent,
    /// Nothing inside it is an agent.
    Guardrail,
    Tool,
    /// A tool whose arguments name the agent that it runs.
    Delegation,
    /// A tool such as `transfer_to_x`. The assembly makes it a handoff if `x` is an agent, and a tool if not.
    NamedLikeHandoff,
    Handoff,
    Model,
}

/// A role, with the name of the agent or the tool. For a handoff, a delegation or a model call, the name is that of the
/// agent that it sends for.
#[derive(Clone, Copy)]
pub struct Marked<'a> {
    pub role: Role,
    pub name: &'a str,
}

impl Role {
    pub fn named(self, name: &str) -> Marked<'_> {
        Marked { role: self, name }
    }

    /// Whether a model asked for it as a tool.
    pub fn is_tool_call(self) -> bool {
        matches!(self, Role::Tool | Role::Delegation | Role::Handoff)
    }
}
