//! What the loop needs from a model, and the models that provide it.

mod anthropic;
mod endpoint;
mod interface;
mod openai;
mod script;
mod stand_in;

pub use anthropic::Anthropic;
pub use endpoint::Endpoint;
pub use interface::{Call, Finish, Message, Model, ModelError, Reply, Request, ToolResult};
pub use openai::OpenAi;
pub use stand_in::StandIn;
