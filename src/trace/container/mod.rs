//! Containers: the envelopes that tools put spans in. Each yields plain spans and knows nothing of
//! agents.
//!
//! A format is a file with a [`descriptor::Descriptor`], and a line in the list in [`format`].

mod call_keys;
mod call_line;
mod calls;
mod claude_code;
pub mod definitions;
mod descriptor;
mod fields;
mod file;
mod flat;
mod format;
mod jaeger;
mod langfuse;
mod langsmith;
mod mlflow;
mod openai_agents;
mod otlp;
mod otlp_protobuf;
mod phoenix;
mod sink;
pub mod span;

pub use file::File;
pub use format::Format;
pub use sink::{Call, Outcome, Sink};
