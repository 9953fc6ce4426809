//! The facts that a span can state, whatever its vocabulary.

/// One fact. A vocabulary says which attributes hold it.
#[derive(Clone, Copy)]
pub enum Slot {
    /// From an instrumentation.
    Kind,
    /// From the tool that stored the span, or an older convention.
    OtherKind,
    AgentName,
    /// The span's name without what an instrumentation adds to it.
    PlainName,
    GraphNode,
    GraphAgent,
    HandoffTarget,
    ToolName,
    ToolCallId,
    ToolDescription,
    Note,
    ErrorType,
    Conversation,
    Model,
    /// An object of token counts.
    Usage,
    InputTokens,
    OutputTokens,
    TotalTokens,
    CacheRead,
    CacheWrite,
    Arguments,
    Result,
    System,
    InputMessages,
    OutputMessages,
    /// A reply that is not recorded as a message: its text, and its list of tool calls.
    ReplyText,
    ReplyCalls,
    ToolDefinitions,
    FinishReason,
}

pub const SLOTS: usize = Slot::FinishReason as usize + 1;

/// A vocabulary: for each slot its attributes, the most trusted first.
pub type Table = &'static [(Slot, &'static [&'static str])];
