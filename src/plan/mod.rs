//! One migration: its stored decisions, its next step, and PLAN.md.

mod blocks;
mod decide;
mod document;
mod entry;
mod evals;
mod grid;
mod how;
mod inventory;
mod latest;
mod line;
mod made;
mod project;
mod record;
mod rehearsed;
mod renaming;
mod rises;
mod state;
mod stored;
mod trial;
mod vocabulary;
mod worklist;

pub use document::{PLAN_FILE, is_started, write};
pub use entry::{Act, Decision, Signature};
pub(crate) use grid::passes;
pub use latest::keep_audit;
pub use made::{Made, Removal};
pub use project::{Project, tasks_if_any};
pub use rehearsed::{Amounts, Moves, Rehearsed};
pub use renaming::Renaming;
pub use state::{ChangeState, Plan, Step};
pub use trial::Trial;
