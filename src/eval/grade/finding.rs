//! What one check found.

use crate::eval::row::CheckResult;

/// The outcome of a check, with a sentence that gives the reason.
pub enum Finding {
    Passed(String),
    Failed(String),
    /// What it depends on was not seen, or cannot be read.
    Undecided(String),
}

impl Finding {
    pub fn of(self, check: impl Into<String>) -> CheckResult {
        let (ok, reason) = match self {
            Finding::Passed(reason) => (Some(true), reason),
            Finding::Failed(reason) => (Some(false), reason),
            Finding::Undecided(reason) => (None, reason),
        };
        CheckResult {
            check: check.into(),
            ok,
            reason: Some(reason),
        }
    }
}
