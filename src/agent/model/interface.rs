//! What the loop needs from a model, whoever serves it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::recording::{Tokens, ToolDefinition};

/// Anything that replies to a request as a language model does.
pub trait Model: Send + Sync {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// Whether its conversations run on a simulated clock, which each reply's `simulated_time`
    /// moves. Such a model makes one tool call at a time, as that clock knows no overlap.
    fn simulates_time(&self) -> bool {
        false
    }

    /// A copy for one conversation, if it has state that conversations must not share.
    fn for_conversation(&self) -> Option<Arc<dyn Model>> {
        None
    }

    /// Tells a model that simulates a cache what other conversations would have left in it.
    fn warm_cache(&self, _tools: &[ToolDefinition], _system: &str) {}
}

/// All that a model is sent in one call.
pub struct Request<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolDefinition],
    pub max_tokens: u64,
    pub deadline: Instant,
}

/// One entry of a history, which is only ever appended to: newer models refuse one that was edited.
#[derive(Clone)]
pub enum Message {
    User(String),
    Assistant(Reply),
    Results(Vec<ToolResult>),
}

/// What a model sent back.
#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub finish: Finish,
    /// The reply as the server sent it, thinking included, to be sent back unaltered. It is null
    /// for a reply that no server wrote.
    pub raw: Value,
    /// All input, cached or not. A count that is `None` is unknown.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// The part of the input that was read from a cache.
    pub cached_tokens: Option<u64>,
    /// The part of the input that was written to a cache.
    pub cache_write_tokens: Option<u64>,
    /// The time that went on failed attempts, the pauses between them, and waiting under a rate limit.
    pub waited: Duration,
    /// How long it would have taken, from a model that simulates time.
    pub simulated_time: Duration,
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Finish {
    #[default]
    Complete,
    /// The server wants the same request again, with this reply added.
    Paused,
    CutOff,
    Refused,
    /// The server threw the reply away, as the model wrote a call or a format that is not valid.
    Malformed,
}

/// A model's request for a tool.
#[derive(Clone)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments, or why they cannot be read.
    pub arguments: Result<Value, String>,
}

/// What a model is told of one of its calls.
#[derive(Clone)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

/// Why a model gave no reply.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelError {
    pub message: String,
    /// Waiting will not help, and no other conversation would work: a spend limit, or a bad key.
    pub is_final: bool,
}

impl ModelError {
    pub fn new(message: impl Into<String>) -> Self {
        ModelError {
            message: message.into(),
            is_final: false,
        }
    }

    pub(super) fn unknown_stop(reason: &str) -> Self {
        ModelError::new(format!(
            "the model stopped for a reason that onefold does not know: `{reason}`"
        ))
    }
}

/// About four bytes of English make a token.
pub(super) const TOKEN_BYTES: usize = 4;

pub(super) fn rough_tokens(text: &str) -> u64 {
    text.len().div_ceil(TOKEN_BYTES) as u64
}

/// The start of a request as one text, in the order in which providers cache it.
pub(super) fn opening(tools: &[ToolDefinition], system: &str) -> String {
    serde_json::to_string(tools).unwrap_or_default() + system
}

impl Call {
    /// Its arguments, or null if they cannot be read.
    pub fn readable_arguments(&self) -> &Value {
        self.arguments.as_ref().unwrap_or(&Value::Null)
    }
}

impl Reply {
    /// Its token counts, split as they are priced.
    pub fn tokens(&self) -> Tokens {
        Tokens::of_total_input(
            self.input_tokens,
            self.cached_tokens,
            self.cache_write_tokens,
            self.output_tokens,
        )
    }

    fn as_text(&self) -> String {
        let mut text = self.text.clone();
        for call in &self.calls {
            text += &call.name;
            text += &json!(call.arguments).to_string();
        }
        text
    }

    /// An estimate of its tokens, for when nobody counts them.
    pub fn rough_tokens(&self) -> u64 {
        rough_tokens(&self.as_text())
    }
}

impl Request<'_> {
    /// All that it holds, as one text.
    pub(super) fn as_text(&self) -> String {
        let mut text = opening(self.tools, self.system);
        for message in self.messages {
            match message {
                Message::User(said) => text += said,
                Message::Assistant(reply) => text += &reply.as_text(),
                Message::Results(results) => {
                    text.extend(results.iter().map(|result| result.text.as_str()));
                }
            }
        }
        text
    }

    /// An estimate of its tokens, for when nobody counts them.
    pub fn rough_tokens(&self) -> u64 {
        rough_tokens(&self.as_text())
    }
}
