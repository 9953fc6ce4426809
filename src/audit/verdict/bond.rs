//! What binds two agents of which one follows the other, and whether another sample could say otherwise.

use super::judgement::FEW;
use crate::audit::report::Pair;
use crate::config::Thresholds;
use crate::stats::sampled_share_interval;

/// A value travels if it does so in this share of the sampled conversations.
const LEAST_CARRIED: f64 = 0.5;
const SIGNIFICANCE: f64 = 0.05;

/// What a pair's counts say about merging it.
#[derive(Clone, Copy, PartialEq)]
pub enum Bond {
    /// One seldom follows the other.
    Loose,
    /// The commoner agent is nearly as frequent without the rarer one.
    Chance,
    /// Too few conversations to rule chance out.
    Unproven,
    /// Both run in nearly every conversation, so only their order is evidence.
    FixedOrder,
    BeyondChance,
    ValueTravels,
}

impl Bond {
    /// `total` is the number of conversations in the traffic.
    pub fn of(pair: &Pair, total: u64, thresholds: &Thresholds) -> Bond {
        if pair.share < thresholds.min_share {
            return Bond::Loose;
        }
        Bond::at_any_share(pair, total, thresholds)
    }

    /// The bond that the pair has, however small a part of the traffic it is.
    pub fn at_any_share(pair: &Pair, total: u64, thresholds: &Thresholds) -> Bond {
        if pair.coupling < thresholds.min_coupling {
            return Bond::Loose;
        }
        let carried = carried(pair);
        if carried >= 2 && carried as f64 >= LEAST_CARRIED * pair.sampled as f64 {
            return Bond::ValueTravels;
        }
        Bond::by_counts(pair, total, thresholds)
    }

    fn by_counts(pair: &Pair, total: u64, thresholds: &Thresholds) -> Bond {
        let is_in_nearly_all = pair.rarer_conversations * 20 >= total * 19;
        if is_in_nearly_all {
            return Bond::by_order(pair);
        }
        if let Some(without_rarer) = pair.without_rarer
            && pair.with_rarer < thresholds.min_lift * without_rarer
        {
            return Bond::Chance;
        }
        if pair.p_value > SIGNIFICANCE {
            return Bond::Unproven;
        }
        Bond::BeyondChance
    }

    fn by_order(pair: &Pair) -> Bond {
        if pair.conversations < FEW {
            Bond::Unproven
        } else if pair.reversed * 10 <= pair.conversations {
            Bond::FixedOrder
        } else {
            Bond::Chance
        }
    }

    pub fn binds(self) -> bool {
        matches!(
            self,
            Bond::FixedOrder | Bond::BeyondChance | Bond::ValueTravels
        )
    }
}

/// The sampled conversations in which the pair's commonest value travelled.
fn carried(pair: &Pair) -> u64 {
    pair.values.first().map_or(0, |flow| flow.conversations)
}

/// Whether only a value could bind the pair, and the sample is too small to tell if one travels often enough.
pub fn rests_on_the_sample(pair: &Pair, total: u64, thresholds: &Thresholds) -> bool {
    let is_sampled = pair.sampled > 0 && pair.read < pair.conversations;
    let [low, high] = sampled_share_interval(carried(pair) as f64, pair.sampled as f64);
    is_sampled
        && (low..=high).contains(&LEAST_CARRIED)
        && pair.coupling >= thresholds.min_coupling
        && !Bond::by_counts(pair, total, thresholds).binds()
}
