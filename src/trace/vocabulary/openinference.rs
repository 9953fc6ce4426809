//! OpenInference, as written for the OpenAI Agents SDK, LangGraph, CrewAI and smolagents. Containers with
//! fields of their own (Langfuse, LangSmith, Claude Code) are mapped to these keys, `span_kind` and `usage`.

use super::slot::{Slot::*, Table};

pub const KEYS: Table = &[
    (Kind, &["openinference.span.kind"]),
    (OtherKind, &["span_kind"]),
    (AgentName, &["agent.name", "graph.node.id"]),
    (ToolName, &["tool.name"]),
    (ToolCallId, &["tool.id"]),
    (ToolDescription, &["tool.description"]),
    (Model, &["llm.model_name"]),
    (Usage, &["usage"]),
    (InputTokens, &["llm.token_count.prompt"]),
    (OutputTokens, &["llm.token_count.completion"]),
    (TotalTokens, &["llm.token_count.total"]),
    (CacheRead, &["llm.token_count.prompt_details.cache_read"]),
    (CacheWrite, &["llm.token_count.prompt_details.cache_write"]),
    (Arguments, &["input.value"]),
    (Result, &["output.value"]),
    (InputMessages, &["llm.input_messages"]),
    (OutputMessages, &["llm.output_messages"]),
    (ToolDefinitions, &["llm.tools"]),
    (FinishReason, &["llm.finish_reason"]),
];
