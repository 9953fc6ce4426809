//! What happened in one conversation: user turns, the agent runs in each, and their steps.
//!
//! Spans, the app protocol and the bundled loop each produce a [`Recording`], and everything that needs to know what
//! was said or done reads one.

mod conversation;
mod message;
mod outline;
mod pool;
mod private;
mod run;
mod step;
mod times;
mod tokens;

pub use conversation::{Recording, Turn};
pub use message::{Message, Speaker, ToolCall, ToolDefinition};
pub use outline::{Detail, outline};
pub use pool::{Id, Pool};
pub use private::{Cut, Private};
pub use run::{Run, Via};
pub use step::{Exchange, ModelStep, Step, ToolKind, ToolStep};
pub use times::Times;
pub use tokens::Tokens;
