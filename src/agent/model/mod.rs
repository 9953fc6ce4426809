//! What the loop needs from a model, and the models that provide it.

mod anthropic;
mod client;
mod endpoint;
mod interface;
mod openai;
mod prefix_cache;
mod refusal;
mod responses;
mod script;
mod stand_in;
mod thinking;
mod throttle;

pub use anthropic::Anthropic;
pub use endpoint::{Cache, Endpoint};
pub use interface::{Call, Finish, Message, Model, ModelError, Reply, Request, ToolResult};
pub use openai::OpenAi;
pub use responses::OpenAiResponses;
pub use stand_in::StandIn;
pub(crate) use thinking::without_thinking;
