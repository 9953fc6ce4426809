//! What the loop needs from a model, whoever serves it.

mod anthropic;
mod endpoint;
mod openai;
mod stand_in;

use std::time::{Duration, Instant};

pub use anthropic::Anthropic;
pub use endpoint::Endpoint;
pub use openai::OpenAi;
use serde_json::{Value, json};
pub use stand_in::StandIn;

use crate::recording::{Tokens, ToolDefinition};

pub trait Model: Send + Sync {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError>;
}

pub struct Request<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolDefinition],
    pub max_tokens: u64,
    pub deadline: Instant,
}

/// A history is only ever appended to: newer models refuse one that was edited.
#[derive(Clone)]
pub enum Message {
    User(String),
    Assistant(Reply),
    Results(Vec<ToolResult>),
}

#[derive(Clone, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub finish: Finish,
    /// As the server sent it, with thinking and unknown blocks, to be sent back unaltered.
    pub raw: Value,
    /// Cached input included. `None` is unknown.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    /// Failed attempts and the pauses between them, which are no latency of the system.
    pub waited: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Finish {
    #[default]
    Complete,
    /// The server wants the same request again, with this reply added.
    Paused,
    CutOff,
    Refused,
}

#[derive(Clone)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Or why they cannot be read.
    pub arguments: Result<Value, String>,
}

#[derive(Clone)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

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

    fn unknown_stop(reason: &str) -> Self {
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
        self.text.len()
            + self
                .calls
                .iter()
                .map(|call| call.name.len() + json!(call.arguments).to_string().len())
                .sum::<usize>()
    }

    pub fn rough_tokens(&self) -> u64 {
        self.bytes().div_ceil(TOKEN_BYTES) as u64
    }
}

impl Request<'_> {
    pub fn rough_tokens(&self) -> u64 {
        let bytes = |message: &Message| match message {
            Message::User(text) => text.len(),
            Message::Assistant(reply) => reply.bytes(),
            Message::Results(results) => results.iter().map(|result| result.text.len()).sum(),
        };
        let tools = json!(self.tools).to_string();
        (self.system.len() + tools.len() + self.messages.iter().map(bytes).sum::<usize>())
            .div_ceil(TOKEN_BYTES) as u64
    }
}
