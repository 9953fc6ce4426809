//! When something happened.

use serde::{Deserialize, Serialize};

/// A start and an end, in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub start: i64,
    pub end: i64,
}

impl Times {
    pub fn seconds(self) -> f64 {
        self.end.saturating_sub(self.start) as f64 / 1e9
    }
}
