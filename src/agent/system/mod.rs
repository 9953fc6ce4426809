//! A system of agents that is declared, in files or in memory, and run on the loop.

mod change;
mod connect;
mod declaration;
mod definition;
mod files;
mod mcp;
mod mcp_result;
mod recorded;
mod routes;
mod session;
mod slots;
mod stubs;
mod toolbox;
mod validate;

pub use super::conversation::Returns;
pub use super::run::answer_in;
pub use declaration::{
    AgentDeclaration, Api, Contents, Declaration, Inputs, ModelDeclaration, Pick, Precondition,
    Reach, Route, Schema, ServerDeclaration, ToolDeclaration,
};
pub use definition::System;
pub use files::{SYSTEM_FILE, prompt_path};
pub use recorded::{RECORDING, RecordedCall, RecordedTools, UNAVAILABLE, call_key};
pub use session::{Approver, Prepared, Session};
pub use slots::{fill_slots, slot};
pub use toolbox::{Offer, Scope, ToolError, Toolbox, Toolboxes};
