//! Trying a change on the app: its variant, the coverage gate, both sides' runs and the comparison.

mod attempt;
mod declare;
mod gaps;
mod probe;
mod request;
mod sides;
mod variants;

pub use attempt::attempt;
pub use request::{Attempt, Ending};
pub use variants::{NewVariant, open_variant};
