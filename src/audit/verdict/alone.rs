//! The rules that look at one agent alone: what onefold.toml declares, and then the shape of its runs.

use super::judgement::{Basis, Doubt, FEW};
use super::weight;
use crate::audit::measures::Measures;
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
        let mut doubts = Vec::new();
        let mostly_asks_once = agent.turns.asked_once * 2 > agent.tally.conversations;
        if matches!(basis, Basis::DeclaredToTalkToUser) && mostly_asks_once {
            doubts.push(Doubt::OnlyAsksOnce);
        }
        return Alone {
            basis: Some(basis),
            doubts,
        };
    }
    let basis = by_shape(agent, declared, thresholds);
    let mut doubts = doubts(basis.as_ref(), agent, total, thresholds);
    if declared.talks_to_user.is_none() && are_turns_unsettled(agent) {
        doubts.push(Doubt::TurnsNearThreshold);
    }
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

fn by_shape(agent: &Measures, declared: &AgentConfig, thresholds: &Thresholds) -> Option<Basis> {
    let tally = agent.tally;
    if agent.turns.held * 2 > tally.conversations && declared.talks_to_user != Some(false) {
        return Some(Basis::HoldsUser);
    }
    if declared.isolated == Some(true) {
        return Some(Basis::DeclaredIsolated);
    }
    let spread = tally.sizes.spread_of_reads(thresholds.heavy_tokens);
    if let Some(medians) = tally.reads
        && weight::is_heavy(spread, thresholds)
        && spread.heavy_mean >= READ_TO_RETURN * medians.returns.unwrap_or(0.0)
    {
        return Some(Basis::ReadsMuch { medians, spread });
    }
    let least_parallel = thresholds.min_parallel * tally.conversations as f64;
    if tally.parallel > 0 && tally.parallel as f64 >= least_parallel {
        return Some(Basis::RunsInParallel);
    }
    None
}

/// Whether other traffic of the same kind, or another sample of this one, could hold the user the other way.
fn are_turns_unsettled(agent: &Measures) -> bool {
    let conversations = agent.tally.conversations as f64;
    let held = agent.turns.held as f64;
    let half = conversations / 2.0;
    let [fewest, most] = agent.turns.held_interval;
    if held <= half {
        return most > half;
    }
    let [lowest_share, _] = share_interval(held, conversations);
    fewest <= half || lowest_share < 0.5
}

/// The doubts about what `by_shape` found.
fn doubts(
    basis: Option<&Basis>,
    agent: &Measures,
    total: u64,
    thresholds: &Thresholds,
) -> Vec<Doubt<'static>> {
    let tally = agent.tally;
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
        Some(Basis::ReadsMuch { medians, .. }) if medians.from_totals => {
            doubts.push(Doubt::OnlyInputTotals);
        }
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
        && let Some(doubt) = doubt_about_reads(basis, agent, thresholds)
    {
        doubts.push(doubt);
    }
    doubts
}

fn doubt_about_reads(
    basis: Option<&Basis>,
    agent: &Measures,
    thresholds: &Thresholds,
) -> Option<Doubt<'static>> {
    let median = agent.tally.reads?.added;
    let spread = agent.tally.sizes.spread_of_reads(thresholds.heavy_tokens);
    let is_near =
        |tokens: f64| NEAR_THRESHOLD.contains(&(tokens / f64::from(thresholds.heavy_tokens)));
    match basis {
        _ if is_near(median) => Some(Doubt::ReadsNearThreshold),
        Some(Basis::ReadsMuch { .. }) if !weight::is_surely_heavy(spread, thresholds) => {
            Some(Doubt::ReadsNearThreshold)
        }
        None if weight::has_heavy_tail(spread) && !weight::is_heavy(spread, thresholds) => {
            Some(Doubt::HeavyTail)
        }
        _ => None,
    }
}
