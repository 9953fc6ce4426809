//! From spans to records, from records to runs, and from runs to conversations. Every format shares it.

mod attribution;
pub mod collect;
mod conversations;
mod entry;
pub mod inference;
mod live;
mod message_log;
pub mod names;
pub mod record;
pub mod recorder;
pub mod run;
mod runs;
pub mod spending;
pub mod store;
mod traces;
pub mod traffic;
mod tree;
mod turns;

pub use conversations::assemble;
pub use live::{LiveConversation, assemble_live};
