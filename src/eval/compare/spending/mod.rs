//! Cost, time, calls and tokens: what a change did to them, and whether that is more than noise.

mod difference;
mod figures;
mod mix;
mod task_use;

pub use difference::Difference;
pub use figures::{Figures, NOTABLE_SECONDS, Spending, Weighted};
pub use mix::{ChainShare, Mix, Production};
pub use task_use::{ModelTokens, TaskUse};
