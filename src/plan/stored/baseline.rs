//! The baseline that was agreed, with its coverage.

use super::convert::stored;
use super::trial::Side;
use crate::eval::coverage::{self, Status};
use crate::plan::evals;

stored! {
    struct Evals for evals::Evals {
        stamp: String,
        baseline: Side,
        tasks: usize,
        repeats: usize,
        flaky: Vec<String>,
        never_pass: Vec<String>,
        stand_in: bool,
        coverage: Option<Coverage>,
    }
}

stored! {
    struct Coverage for coverage::Coverage {
        traffic_covered: f64,
        traffic_declared: f64,
        traffic_unseen: f64,
        conversations: u64,
        variant: Option<String>,
        min_traces: u64,
        chains: Vec<ChainCoverage>,
        #[serde(default)]
        writes: Vec<WriteCoverage>,
        break_map: Vec<BreakRow>,
        warnings: Vec<String>,
    }
}

stored! {
    struct ChainCoverage for coverage::ChainCoverage {
        agents: Vec<String>,
        stages: Vec<Vec<String>>,
        traces: u64,
        share: f64,
        status: Status,
        tasks: Vec<String>,
        unrun: Vec<String>,
        rare: bool,
        example_traces: Vec<String>,
        writes: Vec<String>,
    }
}

stored! {
    struct WriteCoverage for coverage::WriteCoverage {
        tool: String,
        agents: Vec<String>,
        is_guessed: bool,
        status: Status,
        tasks: Vec<String>,
        unrun: Vec<String>,
        made_by: Vec<String>,
        example_trace: String,
    }
}

stored! {
    struct BreakRow for coverage::BreakRow {
        agent: String,
        cells: Vec<Cell>,
    }
}

stored! {
    struct Cell for coverage::Cell {
        kind: String,
        tagged: Vec<String>,
        inferred: Vec<String>,
    }
}
