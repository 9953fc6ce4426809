//! The table that says what a tracing library's attributes mean. The built-in ones have this shape too.

use std::collections::BTreeMap;

use serde::Deserialize;

/// For each fact, the attributes that may hold it, the most trusted first.
pub type SlotKeys = BTreeMap<Slot, Vec<String>>;

/// One `[[vocabulary]]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Vocabulary {
    /// They are read on every span.
    pub attributes: SlotKeys,
    pub spans: Vec<SpanRule>,
}

/// Says which spans are of one kind.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpanRule {
    pub is: SpanKind,
    /// The attribute to test. Without one, the span's name is tested.
    pub key: Option<String>,
    /// Each may start or end with `*`.
    pub values: Vec<String>,
    /// The span is an agent's run only if it calls a model itself.
    #[serde(default)]
    pub needs_model_call: bool,
    /// They are read on these spans only, and in their events.
    #[serde(default)]
    pub attributes: SlotKeys,
}

/// The kind of span that an instrumentation states.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    Agent,
    Model,
    Tool,
    Handoff,
    Guardrail,
    Chain,
    Embedding,
    Other,
    #[serde(skip)]
    Unstated,
}

/// One fact that a span can state, whatever its vocabulary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    /// The model as the caller named it, which may lack the version of the one that answered.
    RequestedModel,
    /// An object of token counts.
    Usage,
    InputTokens,
    OutputTokens,
    ReasoningTokens,
    TotalTokens,
    CacheRead,
    CacheWrite,
    /// The dollars for a model call, or an object with their `total`.
    Cost,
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

impl Slot {
    pub const COUNT: usize = Slot::FinishReason as usize + 1;
}

impl Vocabulary {
    /// Why a well-formed table cannot be used, with the way out.
    pub fn fault(&self) -> Option<String> {
        if self.attributes.is_empty() && self.spans.is_empty() {
            return Some(
                "a [[vocabulary]] is empty. Give it `attributes` or [[vocabulary.spans]], \
                 as docs/vocabularies.md shows"
                    .into(),
            );
        }
        if self.spans.iter().any(|rule| rule.values.is_empty()) {
            return Some(
                "`values` is empty in a [[vocabulary.spans]], so no span matches it. \
                 List the values, or write [\"*\"] for any"
                    .into(),
            );
        }
        let mut values = self.spans.iter().flat_map(|rule| &rule.values);
        let misplaced = values.find(|value| value.trim_matches('*').contains('*'))?;
        Some(format!(
            "{misplaced:?} in `values` of a [[vocabulary.spans]] has a * in its middle. \
             Put it at the start or the end"
        ))
    }
}
