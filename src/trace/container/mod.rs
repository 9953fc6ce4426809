//! Containers: the envelopes that tools put spans in. Each yields plain spans and knows nothing of
//! agents.
//!
//! A format is a file with a [`descriptor::Descriptor`], and a line in the list in [`format`].

mod bedrock;
mod call_keys;
mod call_line;
mod calls;
mod claude_code;
mod descriptor;
pub mod fields;
mod file;
mod flat;
mod format;
mod jaeger;
mod langfuse;
mod langsmith;
mod litellm;
mod mastra;
mod mlflow;
mod openai_agents;
mod otlp;
mod otlp_protobuf;
mod phoenix;
mod sink;
pub mod span;

pub use descriptor::{Definition, Harness, KnownFolders};
pub use file::TraceFile;
pub use format::Format;
pub use sink::{CallRow, ReadResult, Sink};
