//! OpenTelemetry's GenAI conventions, with the older and vendor keys of Pydantic AI, Google ADK,
//! Strands, Agent Framework, AutoGen and OpenLLMetry.

use super::slot::{Slot::*, Table};

pub const KEYS: Table = &[
    (Kind, &["gen_ai.operation.name"]),
    (OtherKind, &["llm.request.type", "traceloop.span.kind"]),
    (AgentName, &["gen_ai.agent.name", "agent_name"]),
    (PlainName, &["traceloop.entity.name"]),
    (HandoffTarget, &["gen_ai.handoff.to_agent"]),
    (ToolName, &["gen_ai.tool.name"]),
    (ToolCallId, &["gen_ai.tool.call.id"]),
    (ToolDescription, &["gen_ai.tool.description"]),
    (Note, &["logfire.msg"]),
    (ErrorType, &["error.type"]),
    // A nested agent often has a fresh `gen_ai.conversation.id`, so that comes last.
    (
        Conversation,
        &[
            "langfuse.session.id",
            "session.id",
            "pydantic_ai.root_conversation_id",
            "gen_ai.conversation.id",
        ],
    ),
    (Model, &["gen_ai.response.model", "gen_ai.request.model"]),
    (
        InputTokens,
        &[
            "gen_ai.usage.input_tokens",
            "gen_ai.usage.prompt_tokens",
            "gen_ai.aggregated_usage.input_tokens",
        ],
    ),
    (
        OutputTokens,
        &[
            "gen_ai.usage.output_tokens",
            "gen_ai.usage.completion_tokens",
            "gen_ai.aggregated_usage.output_tokens",
        ],
    ),
    (
        TotalTokens,
        &["gen_ai.usage.total_tokens", "llm.usage.total_tokens"],
    ),
    (
        CacheRead,
        &[
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
            "gen_ai.usage.details.cache_read_tokens",
        ],
    ),
    (
        CacheWrite,
        &[
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_creation_input_tokens",
            "gen_ai.usage.cache_write_input_tokens",
        ],
    ),
    (
        Arguments,
        &[
            "gen_ai.tool.call.arguments",
            "tool_arguments",
            "gcp.vertex.agent.tool_call_args",
            "traceloop.entity.input",
        ],
    ),
    (
        Result,
        &[
            "gen_ai.tool.call.result",
            "tool_response",
            "gcp.vertex.agent.tool_response",
            "traceloop.entity.output",
        ],
    ),
    (System, &["gen_ai.system_instructions"]),
    (
        InputMessages,
        &["gen_ai.input.messages", "gcp.vertex.agent.llm_request"],
    ),
    (
        OutputMessages,
        &["gen_ai.output.messages", "gcp.vertex.agent.llm_response"],
    ),
    (ToolDefinitions, &["gen_ai.tool.definitions"]),
    (FinishReason, &["gen_ai.response.finish_reasons"]),
];
