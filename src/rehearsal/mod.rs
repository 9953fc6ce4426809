//! Tries a change on recorded conversations, without the app. `docs/rehearsal.md` gives the method.
//!
//! The traced system is `rebuild`-ed as a declared one. Each of the `cases` is a user's turn, which both sides `play`
//! from its `history`, with `answers` from the recording. A `grade` holds each run against what was recorded.

mod answers;
mod bound;
mod caching;
mod calls;
mod cases;
mod changed;
mod folder;
mod grade;
mod history;
mod judge;
mod latest;
mod play;
mod rebuild;
mod report;
#[cfg(test)]
mod samples;
mod schedule;
mod session;
mod side;

pub use latest::{CaseRuns, case_called, looks_like_a_case};
pub use report::*;
pub use schedule::{Limits, Observer};
pub use session::{Ending, Rehearsal, Request};
