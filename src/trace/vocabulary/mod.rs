//! Vocabularies: which attributes say that a span is an agent, a model call or a tool.
//!
//! Each vocabulary is a table, in `tables/` or in onefold.toml, from its keys to shared slots. One set of rules then reads the slots.

mod content;
mod cost;
mod frameworks;
mod index;
mod meaning;
mod messages;
mod names;
mod role;
mod slots;
mod usage;
mod values;

pub use content::{Content, ContentReader};
pub use index::{VOCABULARY_TEMPLATE, Vocabularies};
pub use meaning::Meaning;
pub use names::{handoff_in, is_generic, is_random_id, spelling_key};
pub use role::Role;
pub use slots::Slots;
