//! Moves spans that an instrumentation put in the wrong place in their trace. Each rule is one short pass.

mod calls_beside;
mod family;
mod later_turns;
mod twin_calls;

pub use calls_beside::adopt_calls_beside;
pub use family::Family;
pub use later_turns::lift_later_turns;
pub use twin_calls::nest_twin_calls;
