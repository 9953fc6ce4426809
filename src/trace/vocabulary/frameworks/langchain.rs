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
