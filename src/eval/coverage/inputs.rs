//! What coverage is judged on.

use crate::audit::{ChainReport, UsedTool};
use crate::eval::{Results, Task};

/// A chain seen once may be an accident.
pub const MIN_TRACES: u64 = 2;

/// Production's chains and the eval. It needs results, tasks or both.
pub struct Inputs<'a> {
    pub chains: &'a [ChainReport],
    /// Conversations on rarer chains than those, which count as not covered.
    pub unlisted: u64,
    pub results: Option<&'a Results>,
    pub tasks: &'a [Task],
    pub used_tools: &'a [UsedTool],
    /// Tools that change something, beyond those that tasks and results name. `None` has them guessed.
    pub writes: Option<&'a [String]>,
    /// `(alias, name)` for agents in the results.
    pub aliases: Vec<(String, String)>,
    /// Keeps the chains that hold one of these.
    pub agents: Vec<String>,
    pub min_traces: u64,
    pub pass_at: Option<f64>,
}
