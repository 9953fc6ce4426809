//! What the loop needs from a model, whoever serves it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::recording::{Tokens, ToolDefinition};

/// Anything that replies to a request as a language model does.
pub trait Model: Send + Sync {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError>;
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
const TOKEN_BYTES: usize = 4;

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

    fn bytes(&self) -> usize {
        let call_bytes = |call: &Call| call.name.len() + json!(call.arguments).to_string().len();
        self.text.len() + self.calls.iter().map(call_bytes).sum::<usize>()
    }

    /// An estimate of its tokens, for when nobody counts them.
    pub fn rough_tokens(&self) -> u64 {
        self.bytes().div_ceil(TOKEN_BYTES) as u64
    }
}

impl Request<'_> {
    /// An estimate of its tokens, for when nobody counts them.
    pub fn rough_tokens(&self) -> u64 {
        let mut bytes = self.system.len() + json!(self.tools).to_string().len();
        for message in self.messages {
            bytes += match message {
                Message::User(text) => text.len(),
                Message::Assistant(reply) => reply.bytes(),
                Message::Results(results) => results.iter().map(|result| result.text.len()).sum(),
            };
        }
        bytes.div_ceil(TOKEN_BYTES) as u64
    }
}
