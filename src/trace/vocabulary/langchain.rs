//! LangChain's and LangGraph's run metadata, and the keys that MLflow and LangSmith put around it.

use super::slot::{Slot::*, Table};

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
