//! Trying a change on the app: its variant, the coverage gate, both sides' runs and the comparison.

mod attempt;
mod declare;
mod gaps;
mod variants;

pub use attempt::{Attempt, Ending, attempt};
pub use variants::{NewVariant, make_variant, open_variant};
