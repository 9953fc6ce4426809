//! Faults that a migration should mend on its way. Each rule would rather miss one than report a false one.

mod calls;
mod kind;
mod prompts;
mod targets;
mod tools;

pub use calls::in_calls;
pub use kind::MISSING_TARGET;
pub use prompts::in_prompts;
pub use targets::missing_targets;
pub use tools::{MOST_TOOLS, shared_tools, too_many_tools};
