//! Whether a change held, from grades alone. `docs/statistics.md` gives the reasons and the error rates.

pub mod budget;
mod doubts;
mod evidence;
mod grades;
mod groups;
mod outcome;
mod rates;
#[cfg(test)]
pub(super) mod simulation;
mod tasks;

pub use grades::Grades;
pub use groups::{Case, GroupJudgement, judge_groups};
pub use outcome::Outcome;
pub use tasks::{Judgement, judge, judge_deterministic};

/// As a share of the scale, the drop of the mean grade that matters unless the user says otherwise.
pub const DEFAULT_MARGIN: f64 = 0.1;
