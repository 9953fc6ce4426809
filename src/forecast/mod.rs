//! What a change does to calls, tokens, time and cost, from the traces alone.
//!
//! Each sampled conversation becomes a `script`. It is replayed once as it was and once as the changed `system` would
//! have taken it, and the difference moves the totals of the whole traffic. `docs/forecast.md` gives the method.

mod assumptions;
mod cache;
mod equipment;
mod extrapolation;
mod fit;
mod forecaster;
mod meter;
mod replay;
mod report;
mod roles;
mod script;
mod size;
mod stack;
mod system;
mod tariff;
mod timing;
mod today;

pub use extrapolation::method_error;
pub use forecaster::{Forecaster, Weighted};
pub use report::{AgentShare, Figures, Forecast, Hazards, Passing, Range, Shift};
pub use stack::{Effect, Stack};
pub use system::Planned;
