//! Faults that a migration should mend on its way. Each rule would rather miss one than report a false one.

mod calls;
mod kind;
mod prompts;
mod tools;

pub use calls::in_calls;
pub use prompts::in_prompts;
pub use tools::{MOST_TOOLS, shared_tools, too_many_tools};
