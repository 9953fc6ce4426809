//! The rules that look at one agent alone: what onefold.toml declares, and then the shape of its runs.

use super::judgement::{Basis, Doubt, FEW};
use crate::audit::measures::Measures;
use crate::audit::tally::AgentTally;
use crate::config::{AgentConfig, Thresholds};
use crate::stats::share_interval;

/// An agent reads "far more" than it hands back from this ratio.
const READ_TO_RETURN: f64 = 4.0;
/// Reads of these multiples of the threshold are close to it.
const NEAR_THRESHOLD: std::ops::Range<f64> = 0.75..1.25;

/// What can be said of an agent without looking at its pairs.
pub struct Alone {
    /// `None` leaves the choice between a merge and a fold to its pairs.
    pub basis: Option<Basis>,
    pub doubts: Vec<Doubt<'static>>,
}

/// `total` is the number of conversations in the traffic.
pub fn judge(
    agent: &Measures,
    declared: &AgentConfig,
    total: u64,
    thresholds: &Thresholds,
) -> Alone {
    if let Some(basis) = by_declaration(agent, declared) {
        return Alone {
            basis: Some(basis),
            doubts: Vec::new(),
        };
    }
    let basis = by_shape(agent.tally, declared, thresholds);
    let doubts = doubts(basis.as_ref(), agent.tally, total, thresholds);
    Alone { basis, doubts }
}

fn by_declaration(agent: &Measures, declared: &AgentConfig) -> Option<Basis> {
    if agent.is_entry {
        Some(Basis::Entry)
    } else if let Some(verdict) = declared.verdict {
        let reason = declared.reason.clone().unwrap_or_default();
        Some(Basis::Overruled { verdict, reason })
    } else if declared.external == Some(true) {
        let owner = declared.owner.clone();
        Some(Basis::DeclaredExternal { owner })
    } else if declared.talks_to_user == Some(true) {
        Some(Basis::DeclaredToTalkToUser)
    } else {
        None
    }
}

fn by_shape(tally: &AgentTally, declared: &AgentConfig, thresholds: &Thresholds) -> Option<Basis> {
    if tally.several_turns * 2 > tally.conversations && declared.talks_to_user != Some(false) {
        return Some(Basis::HoldsUser);
    }
    if declared.isolated == Some(true) {
        return Some(Basis::DeclaredIsolated);
    }
    if let Some(reads) = tally.reads
        && reads.added >= f64::from(thresholds.heavy_tokens)
        && reads.added >= READ_TO_RETURN * reads.returns.unwrap_or(0.0)
    {
        return Some(Basis::ReadsMuch(reads));
    }
    let least_parallel = thresholds.min_parallel * tally.conversations as f64;
    if tally.parallel > 0 && tally.parallel as f64 >= least_parallel {
        return Some(Basis::RunsInParallel);
    }
    None
}

/// The doubts about what `by_shape` found.
fn doubts(
    basis: Option<&Basis>,
    tally: &AgentTally,
    total: u64,
    thresholds: &Thresholds,
) -> Vec<Doubt<'static>> {
    let mut doubts = Vec::new();
    if matches!(basis, Some(Basis::DeclaredIsolated)) {
        return doubts;
    }
    if tally.conversations < 2 * FEW {
        doubts.push(Doubt::SeldomSeen(tally.conversations));
    } else if total < thresholds.min_conversations {
        doubts.push(Doubt::SmallSample(total));
    }

    let may_be_either_side = |hits: u64, threshold: f64| {
        let [low, high] = share_interval(hits as f64, tally.conversations as f64);
        low < threshold && threshold < high
    };
    match basis {
        Some(Basis::HoldsUser) if may_be_either_side(tally.several_turns, 0.5) => {
            doubts.push(Doubt::TurnsNearThreshold);
        }
        Some(Basis::ReadsMuch(reads)) if reads.from_totals => doubts.push(Doubt::OnlyInputTotals),
        Some(Basis::RunsInParallel)
            if may_be_either_side(tally.parallel, thresholds.min_parallel) =>
        {
            doubts.push(Doubt::CopiesNearThreshold);
        }
        None if tally.reads.is_none() => doubts.push(Doubt::ReadsUnknown),
        _ => {}
    }

    // An agent that holds the user is kept whatever it reads.
    if !matches!(basis, Some(Basis::HoldsUser))
        && let Some(reads) = tally.reads
        && NEAR_THRESHOLD.contains(&(reads.added / f64::from(thresholds.heavy_tokens)))
    {
        doubts.push(Doubt::ReadsNearThreshold);
    }
    doubts
}
