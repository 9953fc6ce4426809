//! The rises in cost and time that lead a check-in.

use crate::eval::compare::spending::{Difference, Figures, NOTABLE_SECONDS, Spending};
use crate::words::{about, percent};

/// A smaller rise needs nobody's attention, even where it is clear.
const NOTABLE_RISE: f64 = 0.05;

pub const COST_ROSE: &str = "Cost rose by";
const TOKENS_ROSE: &str = "Token use rose by";
const LATENCY_ROSE: &str = "Latency rose by";

/// An alert for each measure that clearly rose, in the eval's runs or else in the traffic.
pub fn rises(spending: &Spending) -> Vec<String> {
    let mut cost = cost_rise(&spending.per_run, "a run");
    let mut latency = latency_rise(&spending.per_run, "a run");
    if let Some(traffic) = &spending.traffic {
        let each = "a conversation, weighted by traffic";
        cost = cost.or(cost_rise(&traffic.per_conversation, each));
        latency = latency.or(latency_rise(&traffic.per_conversation, each));
    }
    cost.into_iter().chain(latency).collect()
}

pub fn is_rise(alert: &str) -> bool {
    let openings = [COST_ROSE, TOKENS_ROSE, LATENCY_ROSE];
    openings.iter().any(|opening| alert.starts_with(opening))
}

fn cost_rise(figures: &Figures, each: &str) -> Option<String> {
    match &figures.cost {
        Some(cost) => rise(COST_ROSE, cost, &format!("dollars {each}")),
        None => rise(
            TOKENS_ROSE,
            figures.tokens.as_ref()?,
            &format!("tokens {each}"),
        ),
    }
}

fn latency_rise(figures: &Figures, each: &str) -> Option<String> {
    let latency = figures.latency_s.as_ref()?;
    if latency.after - latency.before <= NOTABLE_SECONDS {
        return None;
    }
    rise(LATENCY_ROSE, latency, &format!("seconds {each}"))
}

fn rise(opening: &str, difference: &Difference, unit: &str) -> Option<String> {
    let Difference { before, after, .. } = *difference;
    if !difference.is_clear || before <= 0.0 || after <= before * (1.0 + NOTABLE_RISE) {
        return None;
    }
    Some(format!(
        "{opening} {}, from {} to {} {unit}.",
        percent(after / before - 1.0),
        about(before),
        about(after)
    ))
}
