//! The habits of single frameworks. Each rule first checks that the span is that framework's.

mod agent_framework;
pub mod langchain;
pub mod llamaindex;
pub mod mastra;
pub mod monocle;
mod own_tools;

pub use agent_framework::handoff_in_reply;
pub use own_tools::own_tool;
