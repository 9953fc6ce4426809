//! Makes tasks that are ready to run. `docs/tasks.md` gives the method.
//!
//! Each recorded conversation that can be played again is a `candidate`, with the `checks` that it would pass. A
//! `choice` of them goes into a `file` that git ignores, as do the tests that `promptfoo` converts.

mod arguments;
mod candidate;
mod checks;
mod choice;
mod file;
mod ids;
mod promptfoo;
mod recorded;
mod survey;
#[cfg(test)]
mod tests;

pub use candidate::Flaw;
pub use file::{Saved, Setting, save};
pub use promptfoo::{FromPromptfoo, Omission, from_promptfoo};
pub use recorded::{FromTraces, LeftOut, TaskSummary, from_traces};
