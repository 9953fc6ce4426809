//! Vocabularies: which attributes say that a span is an agent, a model call or a tool.
//!
//! Each vocabulary is a table from its keys to shared slots. One set of rules then reads the slots.

mod content;
mod genai;
mod langchain;
mod meaning;
mod messages;
mod names;
mod openinference;
mod slots;
mod usage;

pub use content::Content;
pub use meaning::{Meaning, Role};
pub use names::{is_generic, spelling_key};
pub use slots::Slots;
