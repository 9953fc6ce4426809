//! What LangChain and LangGraph record that is no agent and no failure.

/// Nodes inside one agent's loop, and middleware, which is named `Class.hook`.
pub fn is_plumbing(node: &str) -> bool {
    let steps = [
        "agent",
        "model",
        "model_request",
        "tools",
        "call_model",
        "llm",
        "llm_call",
        "pre_model_hook",
        "post_model_hook",
        "generate_structured_response",
    ];
    node.starts_with("__") || node.contains('.') || steps.contains(&node)
}

/// LangGraph hands off and pauses by raising.
pub fn is_control_flow(error: &str) -> bool {
    let first_line = error.lines().next().unwrap_or_default();
    [
        "ParentCommand",
        "GraphInterrupt",
        "Command(graph=",
        "Command(update=",
        "Interrupt(value=",
    ]
    .iter()
    .any(|sign| first_line.contains(sign))
}

/// Whether a span is one of LangChain's building blocks, which some instrumentations mark as agents.
pub fn is_runnable(name: &str) -> bool {
    name.ends_with("Parser") || name.starts_with("Runnable")
}

/// The metadata key inside an attribute's name, for exporters that flatten metadata under a prefix of their own.
pub fn metadata_key(attribute: &str) -> Option<&str> {
    let (prefix, key) = attribute.rsplit_once('.')?;
    (prefix.ends_with(".association.properties")
        || prefix.ends_with(".metadata") && !prefix.starts_with("metadata"))
    .then_some(key)
}

/// The name of a graph that was given none. Inside an agent's span, it is that agent's own loop.
pub const DEFAULT_GRAPH_NAME: &str = "LangGraph";
