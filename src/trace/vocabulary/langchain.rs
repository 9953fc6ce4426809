//! LangChain's and LangGraph's run metadata, and the keys that MLflow and LangSmith put around it.

use super::slots::{Slot::*, Table};

pub const KEYS: Table = &[
    (GraphNode, &["metadata.langgraph_node"]),
    (GraphAgent, &["metadata.lc_agent_name"]),
    (
        Conversation,
        &[
            "metadata.thread_id",
            "metadata.session_id",
            "metadata.conversation_id",
        ],
    ),
    (Kind, &["mlflow.spanType", "langsmith.span.kind"]),
    (Model, &["mlflow.llm.model", "metadata.ls_model_name"]),
    (Usage, &["mlflow.chat.tokenUsage"]),
    (Arguments, &["mlflow.spanInputs"]),
    (Result, &["mlflow.spanOutputs"]),
    (ToolDefinitions, &["mlflow.chat.tools"]),
];

/// The metadata key inside an attribute's name, for exporters that flatten metadata under a prefix of their own.
pub fn metadata_key(attribute: &str) -> Option<&str> {
    let (prefix, key) = attribute.rsplit_once('.')?;
    (prefix.ends_with(".association.properties")
        || prefix.ends_with(".metadata") && !prefix.starts_with("metadata"))
    .then_some(key)
}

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
