//! What coverage holds. These types are its JSON.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Missing,
    Failing,
    Declared,
    Covered,
}

/// Shares are of the conversations that reach a specialist.
#[derive(Clone, Serialize)]
pub struct Coverage {
    pub traffic_covered: f64,
    pub traffic_declared: f64,
    /// The estimated share of traffic on chains that the traces do not hold.
    pub traffic_unseen: f64,
    pub conversations: u64,
    pub variant: Option<String>,
    pub min_traces: u64,
    /// Gaps first, and the busiest first among them.
    pub chains: Vec<ChainCoverage>,
    /// The writing tools that production uses, gaps first.
    pub writes: Vec<WriteCoverage>,
    pub break_map: Vec<BreakRow>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct ChainCoverage {
    pub agents: Vec<String>,
    pub stages: Vec<Vec<String>>,
    pub traces: u64,
    pub share: f64,
    pub status: Status,
    /// The tasks that give it this status.
    pub tasks: Vec<String>,
    /// Tasks that declare a missing chain and have no result.
    pub unrun: Vec<String>,
    /// Under `min_traces`: it counts in the shares, and fails no gate by itself.
    pub rare: bool,
    pub example_traces: Vec<String>,
    /// The writes seen on it, in order.
    pub writes: Vec<String>,
}

impl ChainCoverage {
    pub fn is_gap(&self) -> bool {
        self.status <= Status::Failing && !self.rare
    }
}

#[derive(Clone, Serialize)]
pub struct WriteCoverage {
    pub tool: String,
    /// The agents that call it in production.
    pub agents: Vec<String>,
    /// Only its name says that it writes.
    pub is_guessed: bool,
    pub status: Status,
    /// The tasks that give it this status.
    pub tasks: Vec<String>,
    /// Tasks that expect it and have no result.
    pub unrun: Vec<String>,
    /// Tasks whose passing runs all make this write, and which neither expect nor forbid it.
    pub made_by: Vec<String>,
    pub example_trace: String,
}

impl WriteCoverage {
    pub fn is_gap(&self) -> bool {
        self.status <= Status::Failing
    }
}

impl Coverage {
    pub fn passes(&self, min_coverage: Option<f64>) -> bool {
        match min_coverage {
            Some(least) => self.traffic_covered + self.traffic_declared >= least - 1e-9,
            None => {
                !self.chains.iter().any(ChainCoverage::is_gap)
                    && !self.writes.iter().any(WriteCoverage::is_gap)
            }
        }
    }
}

#[derive(Clone, Serialize)]
pub struct BreakRow {
    pub agent: String,
    /// In the order of `BREAKS`.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Serialize)]
pub struct Cell {
    pub kind: String,
    pub tagged: Vec<String>,
    pub inferred: Vec<String>,
}
