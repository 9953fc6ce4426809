//! Makes tasks that are ready to run. `docs/tasks.md` gives the method.
//!
//! Each recorded conversation that can be played again is a `candidate`, with the `checks` that it would pass. A
//! `choice` of them goes into a `file` that git ignores.

mod arguments;
mod candidate;
mod checks;
mod choice;
mod file;
mod recorded;
mod survey;
#[cfg(test)]
mod tests;

pub use file::{Saved, Setting, save};
pub use recorded::{FromTraces, LeftOut, TaskSummary, from_traces};
