//! The one definition of "passed".

/// The lowest grade with which a run has passed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PassMark(f64);

impl PassMark {
    /// The user's `pass_at`, or else a full mark: 1, or the highest of `grades` where they go beyond it.
    pub fn new(pass_at: Option<f64>, grades: impl IntoIterator<Item = f64>) -> Self {
        PassMark(pass_at.unwrap_or_else(|| grades.into_iter().fold(1.0, f64::max)))
    }

    /// The mark of two sets of runs that are judged together.
    pub fn shared_with(self, other: PassMark) -> Self {
        PassMark(self.0.max(other.0))
    }

    pub fn is_met_by(self, grade: f64) -> bool {
        grade >= self.0
    }

    /// Whether a grade passes where lower is better.
    pub fn is_not_exceeded_by(self, grade: f64) -> bool {
        grade <= self.0
    }
}
