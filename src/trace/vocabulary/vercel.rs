//! Vercel's AI SDK up to version 6. Later versions use the GenAI conventions.

use super::slot::{Slot::*, Table};

pub const KEYS: Table = &[
    (Kind, &["ai.operationId"]),
    (AgentName, &["ai.telemetry.functionId"]),
    (ToolName, &["ai.toolCall.name"]),
    (ToolCallId, &["ai.toolCall.id"]),
    (
        Conversation,
        &[
            "ai.telemetry.metadata.sessionId",
            "ai.settings.context.sessionId",
        ],
    ),
    (Model, &["ai.response.model", "ai.model.id"]),
    (
        InputTokens,
        &["ai.usage.inputTokens", "ai.usage.promptTokens"],
    ),
    (
        OutputTokens,
        &["ai.usage.outputTokens", "ai.usage.completionTokens"],
    ),
    (
        CacheRead,
        &[
            "ai.usage.inputTokenDetails.cacheReadTokens",
            "ai.usage.cachedInputTokens",
        ],
    ),
    (CacheWrite, &["ai.usage.inputTokenDetails.cacheWriteTokens"]),
    (Arguments, &["ai.toolCall.args", "ai.toolCall.input"]),
    (Result, &["ai.toolCall.result", "ai.toolCall.output"]),
    (InputMessages, &["ai.prompt.messages"]),
    (ReplyText, &["ai.response.text", "ai.response.object"]),
    (ReplyCalls, &["ai.response.toolCalls"]),
    (ToolDefinitions, &["ai.prompt.tools"]),
    (FinishReason, &["ai.response.finishReason"]),
];
