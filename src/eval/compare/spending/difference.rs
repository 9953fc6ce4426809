//! The difference between two sides' means, with its 95% interval. `docs/statistics.md` gives the reasons.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// Fewer tasks agree by chance too often for their spread to say anything.
const LEAST_TASKS: usize = 3;
/// A smaller share of the mean is an error of rounding.
const ROUNDING: f64 = 1e-9;

/// One task's mean on both sides. A task is one observation, however often it was repeated.
#[derive(Clone, Copy)]
pub struct Pair {
    pub before: f64,
    pub after: f64,
    pub weight: f64,
    /// The tasks of one group stand for a known share, so differences between groups are no noise.
    pub group: usize,
}

/// One measure before and after.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub before: f64,
    pub after: f64,
    /// The 95% interval of `after - before`. Too few tasks give none.
    pub interval: Option<[f64; 2]>,
    /// The interval leaves out zero.
    pub is_clear: bool,
    /// The change and its interval in words.
    pub change: String,
}

impl Difference {
    pub fn of(pairs: &[Pair]) -> Option<Self> {
        if pairs.is_empty() {
            return None;
        }
        let before = weighted_mean(pairs, |pair| pair.before);
        let after = weighted_mean(pairs, |pair| pair.after);
        let rise = after - before;
        let margin = margin(pairs);
        let is_clear = margin.is_some_and(|margin| rise.abs() > margin + ROUNDING * before);
        // Nothing falls below zero.
        let interval = margin.map(|margin| [(rise - margin).max(-before), rise + margin]);
        Some(Difference {
            before,
            after,
            interval,
            is_clear,
            change: in_words(before, rise, interval, is_clear),
        })
    }

    /// The same difference over `times` conversations.
    pub fn times(&self, times: f64) -> Self {
        Difference {
            before: self.before * times,
            after: self.after * times,
            interval: self.interval.map(|ends| ends.map(|end| end * times)),
            ..self.clone()
        }
    }
}

fn in_words(before: f64, rise: f64, interval: Option<[f64; 2]>, is_clear: bool) -> String {
    let Some([low, high]) = interval else {
        return "too few tasks to tell".into();
    };
    if !is_clear && high - low <= ROUNDING * before {
        return "no change".into();
    }
    if before == 0.0 {
        let words = if is_clear { "up" } else { "no clear change" };
        return words.into();
    }
    let percent = |amount: f64| {
        let percent = 100.0 * amount / before;
        if percent.abs() < 0.05 {
            return "0%".to_owned();
        }
        let digits = usize::from(percent.abs() < 1.0);
        format!("{percent:+.digits$}%")
    };
    let range = format!("{} to {}", percent(low), percent(high));
    if is_clear {
        format!("{} ({range})", percent(rise))
    } else {
        format!("no clear change ({range})")
    }
}

fn total_weight(pairs: &[Pair]) -> f64 {
    pairs.iter().map(|pair| pair.weight).sum()
}

fn weighted_mean(pairs: &[Pair], of: impl Fn(&Pair) -> f64) -> f64 {
    let sum: f64 = pairs.iter().map(|pair| pair.weight * of(pair)).sum();
    sum / total_weight(pairs)
}

/// Half the width of the t-interval, with Satterthwaite's degrees of freedom.
fn margin(pairs: &[Pair]) -> Option<f64> {
    if pairs.len() < LEAST_TASKS {
        return None;
    }
    let mut variance = 0.0;
    let mut doubt = 0.0;
    for group in groups(pairs) {
        let own = variance_of_sum(&group);
        variance += own;
        doubt += own.powi(2) / (effective_size(&group) - 1.0).max(1.0);
    }
    if doubt == 0.0 {
        return Some(0.0);
    }
    let distribution = StudentsT::new(0.0, 1.0, variance.powi(2) / doubt).ok()?;
    Some(distribution.inverse_cdf(0.975) * variance.sqrt() / total_weight(pairs))
}

/// The groups, with those that are too small for a spread of their own joined into one.
fn groups(pairs: &[Pair]) -> Vec<Vec<Pair>> {
    let mut by_group = BTreeMap::<usize, Vec<Pair>>::new();
    for pair in pairs {
        by_group.entry(pair.group).or_default().push(*pair);
    }
    let (mut groups, small): (Vec<_>, Vec<_>) = by_group
        .into_values()
        .partition(|group| group.len() >= LEAST_TASKS);
    if !small.is_empty() {
        groups.push(small.concat());
    }
    groups
}

/// The variance of a group's weighted sum of differences.
fn variance_of_sum(group: &[Pair]) -> f64 {
    let rise = |pair: &Pair| pair.after - pair.before;
    if group.len() < LEAST_TASKS {
        // With no spread to judge by, all of a difference may be noise.
        let squares = group.iter().map(|pair| (pair.weight * rise(pair)).powi(2));
        return squares.sum();
    }
    let centre = weighted_mean(group, rise);
    let total = total_weight(group);
    let mut variance = 0.0;
    for pair in group {
        // A heavy task pulls the centre towards itself, which hides part of its noise.
        let shown = 1.0 - pair.weight / total;
        variance += (pair.weight * (rise(pair) - centre)).powi(2) / shown;
    }
    variance
}

/// The number of equal tasks that would say as much as these.
fn effective_size(group: &[Pair]) -> f64 {
    let squares: f64 = group.iter().map(|pair| pair.weight.powi(2)).sum();
    total_weight(group).powi(2) / squares
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of 1,000 seeded suites that show a clear change, where every run is `factor` times as dear.
    fn share_clear(tasks: usize, chains: usize, factor: f64) -> f64 {
        let mut random = fastrand::Rng::with_seed(13);
        let mut clear = 0.0;
        for _ in 0..1_000 {
            let mut pairs = Vec::new();
            for task in 0..tasks {
                let size = (2.0 * random.f64()).exp();
                let mut run = || {
                    let outlier = if random.f64() < 0.03 { 2.0 } else { 1.0 };
                    size * outlier * (0.7 + 0.6 * random.f64())
                };
                let group = task % chains;
                pairs.push(Pair {
                    before: (run() + run()) / 2.0,
                    after: factor * (run() + run()) / 2.0,
                    weight: 1.0 / (group + 1) as f64,
                    group,
                });
            }
            if Difference::of(&pairs).unwrap().is_clear {
                clear += 1.0;
            }
        }
        clear / 1_000.0
    }

    #[test]
    fn identical_sides_seldom_show_a_clear_change() {
        for (tasks, chains) in [(3, 1), (5, 1), (20, 1), (200, 1), (6, 6), (14, 6), (40, 6)] {
            let share = share_clear(tasks, chains, 1.0);
            assert!(share <= 0.065, "{share} of {tasks} tasks on {chains}");
        }
    }

    #[test]
    fn a_real_change_is_found() {
        assert!(share_clear(20, 1, 0.7) >= 0.9);
        assert!(share_clear(40, 6, 1.4) >= 0.9);
    }

    #[test]
    fn the_interval_is_that_of_students_sleep_data() {
        let rises = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4];
        let pairs = rises.map(|rise| Pair {
            before: 10.0,
            after: 10.0 + rise,
            weight: 1.0,
            group: 0,
        });
        let difference = Difference::of(&pairs).unwrap();
        let [low, high] = difference.interval.unwrap();
        assert!((low - 0.7001).abs() < 1e-3 && (high - 2.4599).abs() < 1e-3);
        assert_eq!(difference.change, "+16% (+7% to +25%)");
        assert!(!Difference::of(&pairs[..2]).unwrap().is_clear);
    }
}
