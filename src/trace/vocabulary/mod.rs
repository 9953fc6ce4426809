//! Vocabularies: which attributes say that a span is an agent, a model call or a tool.
//!
//! Each vocabulary is a table from its keys to shared slots. One set of rules then reads the slots.

mod content;
mod frameworks;
mod genai;
mod langchain;
mod langfuse;
mod meaning;
mod messages;
mod names;
mod openinference;
mod role;
mod slot;
mod slots;
mod usage;
mod values;
mod vercel;

pub use content::{Content, ContentReader};
pub use meaning::Meaning;
pub use names::{handoff_in, is_generic, is_uuid, spelling_key};
pub use role::Role;
pub use slots::Slots;
