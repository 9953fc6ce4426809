//! A system of agents that is declared, in files or in memory, and run on the loop.

mod change;
mod connect;
mod declaration;
mod definition;
mod files;
mod mcp;
mod session;
mod stubs;
mod toolbox;
mod validate;

pub use declaration::{
    AgentDeclaration, Api, Contents, Declaration, Inputs, ModelDeclaration, Precondition, Reach,
    ServerDeclaration, ToolDeclaration,
};
pub use definition::System;
pub use files::SYSTEM_FILE;
pub use session::{Approver, Prepared, Session};
pub use toolbox::{Offer, Scope, ToolError, Toolbox, Toolboxes};
