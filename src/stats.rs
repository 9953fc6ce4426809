//! The statistics that several commands share. `docs/statistics.md` gives the reasons.

use statrs::distribution::{ContinuousCDF, Discrete, Hypergeometric, StudentsT};
use statrs::statistics::Min;

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;
/// The normal quantile of a two-sided 99.9% interval.
const Z_NEARLY_SURE: f64 = 3.290_526_731_491_926;

/// Wilson's 95% interval, which stays honest at small counts and at 0 or 100%.
pub fn share_interval(hits: f64, total: f64) -> [f64; 2] {
    wilson_interval(hits, total, Z)
}

/// Wilson's 99.9% interval, for a share in a sample that other ids would have drawn differently.
pub fn sampled_share_interval(hits: f64, total: f64) -> [f64; 2] {
    wilson_interval(hits, total, Z_NEARLY_SURE)
}

fn wilson_interval(hits: f64, total: f64, z: f64) -> [f64; 2] {
    if total <= 0.0 {
        return [0.0, 1.0];
    }
    let centre = hits + z * z / 2.0;
    let spread = z * (hits * (total - hits) / total + z * z / 4.0).sqrt();
    let bound = |edge: f64| (edge / (total + z * z)).clamp(0.0, 1.0);
    let low = if hits > 0.0 {
        bound(centre - spread)
    } else {
        0.0
    };
    let high = if hits < total {
        bound(centre + spread)
    } else {
        1.0
    };
    [low, high]
}

/// The mean, or `None` if there are no values.
pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values {
        sum += value;
        count += 1.0;
    }
    (count > 0.0).then(|| sum / count)
}

/// The 95% interval of the mean of tasks' scores from 0 to 1. Repeats of a task are not independent, so Wilson's
/// interval gets the sample size that their spread implies: between one for each task and one for each run.
pub fn clustered_interval(scores: &[f64], runs: usize) -> Option<[f64; 2]> {
    let centre = mean(scores.iter().copied())?;
    let tasks = scores.len() as f64;
    let squares: f64 = scores.iter().map(|score| (score - centre).powi(2)).sum();
    let variance = squares / (tasks * (tasks - 1.0));
    let size = if variance > 0.0 {
        (centre * (1.0 - centre) / variance).clamp(tasks, runs as f64)
    } else {
        tasks
    };
    Some(share_interval(centre * size, size))
}

/// The upper end of the 95% t-interval of the mean of differences from -1 to 1. Half an observation is added at each
/// extreme, so that a sample with no difference in it does not claim certainty.
pub fn upper_bound(differences: &[f64]) -> f64 {
    let squares = differences.iter().map(|value| value.powi(2)).sum();
    upper_bound_from_sums(differences.len(), differences.iter().sum(), squares)
}

/// The `upper_bound` of `count` differences with this sum and this sum of squares.
pub fn upper_bound_from_sums(count: usize, sum: f64, squares: f64) -> f64 {
    let size = count as f64 + 1.0;
    let centre = sum / size;
    let variance = (squares + 1.0) / size - centre.powi(2);
    let Ok(distribution) = StudentsT::new(0.0, 1.0, size - 1.0) else {
        return 1.0;
    };
    let margin = distribution.inverse_cdf(0.975) * (variance / size).sqrt();
    (centre + margin).min(1.0)
}

/// The exact median. Reorders `values`.
pub fn median<T: Copy + PartialOrd + Into<f64>>(values: &mut [T]) -> Option<f64> {
    let length = values.len();
    if length == 0 {
        return None;
    }
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
    let (below, middle, _) = values.select_nth_unstable_by(length / 2, order);
    let lower = if length.is_multiple_of(2) {
        below.iter().copied().max_by(order)?
    } else {
        *middle
    };
    Some((lower.into() + (*middle).into()) / 2.0)
}

/// Fisher's one-sided exact test: the chance that groups of `a` and `b` among `total` share `both` or more.
pub fn chance_of_overlap(total: u64, a: u64, b: u64, both: u64) -> f64 {
    // The exact sum has a term per count. Scaling down only makes the test more cautious.
    const LARGEST_GROUP: u64 = 2_000;
    let scale = a.min(b).div_ceil(LARGEST_GROUP).max(1);
    let most = a.min(b) / scale;
    let overlap = match Hypergeometric::new(total / scale, a.max(b) / scale, most) {
        Ok(overlap) if both >= scale => overlap,
        _ => return 1.0,
    };
    // The library's own tail goes on adding terms long after they have stopped counting.
    let expected = most as f64 * a.max(b) as f64 / total as f64;
    let mut chance = 0.0;
    for shared in (both / scale).max(overlap.min())..=most {
        let term = overlap.ln_pmf(shared).exp();
        chance += term;
        if shared as f64 > expected && term <= chance * f64::EPSILON {
            break;
        }
    }
    chance.min(1.0)
}

/// The chance that `drawn` of `total` things, taken at random, have exactly their share of the `marked` ones.
pub fn chance_of_an_even_split(total: u64, marked: u64, drawn: u64) -> f64 {
    if marked == total {
        return 1.0;
    }
    if !(marked * drawn).is_multiple_of(total) {
        return 0.0;
    }
    Hypergeometric::new(total, marked, drawn)
        .map_or(0.0, |split| split.ln_pmf(marked * drawn / total).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wilson_interval_matches_the_published_example() {
        // Newcombe (1998), table II: 81 of 263.
        let [low, high] = share_interval(81.0, 263.0);
        assert!((low - 0.2553).abs() < 1e-4 && (high - 0.3662).abs() < 1e-4);
    }

    #[test]
    fn the_tea_taster_has_one_chance_in_seventy() {
        assert!((chance_of_overlap(8, 4, 4, 4) - 1.0 / 70.0).abs() < 1e-12);
    }

    #[test]
    fn medians_are_exact() {
        assert_eq!(
            [
                median(&mut [9u32, 1, 4]),
                median(&mut [9u32, 1, 4, 2]),
                median::<u32>(&mut [])
            ],
            [Some(4.0), Some(3.0), None]
        );
    }
}
