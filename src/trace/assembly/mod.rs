//! From spans to records, from records to runs, and from runs to conversations. Every format shares it.

mod attribution;
pub mod collect;
mod conversations;
mod entry;
mod message_log;
pub mod names;
pub mod record;
pub mod recorder;
pub mod run;
mod runs;
pub mod store;
pub mod traffic;
mod tree;
mod turns;

pub use conversations::{assemble, runs_in_turns};
