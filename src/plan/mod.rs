//! One migration: its checkpoints, its decisions, and PLAN.md.

mod attempt;
mod blocks;
mod decide;
pub mod demo;
mod document;
mod evals;
mod inventory;
mod latest;
mod page;
mod pictures;
mod project;
mod record;
mod state;
mod trial;
mod variants;
mod worklist;

pub use attempt::{Attempt, Ending, attempt};
pub use document::{PLAN_FILE, is_started, write};
pub use page::{audit_page, plan_page};
pub use project::Project;
pub use record::{Decision, Signature};
pub use state::{Plan, Step};
pub use trial::Trial;
