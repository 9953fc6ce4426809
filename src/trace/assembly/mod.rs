//! From spans to records, from records to runs, and from runs to conversations. Every format shares it.

mod attribution;
pub mod collect;
mod conversations;
mod copies;
mod entry;
mod guardrail;
pub mod inference;
mod live;
mod mends;
mod message_log;
pub mod names;
mod rare_tools;
pub mod record;
pub mod recorder;
mod remote;
pub mod run;
mod runs;
pub mod spending;
mod step_runs;
pub mod store;
mod stray_calls;
mod traces;
pub mod traffic;
mod tree;
mod turns;
mod twins;

pub use conversations::assemble;
pub use live::{LiveConversation, assemble_live};
