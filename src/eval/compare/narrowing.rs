//! What it would take to bring the drop that the runs cannot rule out down to a small one.

use super::report::Side;
use crate::stats::{upper_bound, upper_bound_from_sums};
use crate::words::{about, count};

/// As a share of the scale, a possible drop that is small enough for most decisions.
const SMALL_DROP: f64 = 0.05;
/// Nobody runs more repeats than this to narrow an interval.
const MOST_REPEATS: usize = 50;

/// A share of the scale in hundredths, as in "10 points".
pub fn points(share: f64) -> String {
    let points = (share * 1000.0).round() / 10.0;
    format!(
        "{points} {}",
        if points == 1.0 { "point" } else { "points" }
    )
}

/// The planned runs of both sides.
pub struct Planned<'a> {
    /// How much lower each task's mean is after the change, as a share of the scale.
    pub drops: &'a [f64],
    pub repeats: usize,
    pub sides: [&'a Side; 2],
    pub is_deterministic: bool,
    pub lower_is_better: bool,
}

impl Planned<'_> {
    /// Says how many more tasks or repeats it takes, unless the possible drop is small already.
    pub fn advice(&self) -> Option<String> {
        if self.drops.is_empty() || upper_bound(self.drops) <= SMALL_DROP {
            return None;
        }
        let more_tasks = self.tasks_needed() - self.drops.len();
        let mut ways = format!(
            "about {} ({})",
            count(more_tasks as u64, "more task"),
            self.bill(more_tasks * self.repeats)
        );
        if let Some(repeats) = self.repeats_needed() {
            let bill = self.bill((repeats - self.repeats) * self.drops.len());
            ways += &format!(", or {repeats} planned repeats of each task ({bill})");
        }
        let drop = if self.lower_is_better { "rise" } else { "drop" };
        Some(format!(
            "If the change is harmless, ruling out even a {drop} of {} on other tasks like these would take {ways}.",
            points(SMALL_DROP)
        ))
    }

    fn squares(&self) -> f64 {
        self.drops.iter().map(|drop| drop.powi(2)).sum()
    }

    /// Tasks that are added are taken to spread as these do, around no change.
    fn tasks_needed(&self) -> usize {
        let sum = self.drops.iter().sum();
        let mean_square = self.squares() / self.drops.len() as f64;
        let mut tasks = self.drops.len() + 1;
        while upper_bound_from_sums(tasks, sum, mean_square * tasks as f64) > SMALL_DROP {
            tasks += tasks.div_ceil(100);
        }
        tasks
    }

    /// Repeats narrow only the noise within tasks, so for a small suite no number of them is enough.
    fn repeats_needed(&self) -> Option<usize> {
        if self.is_deterministic {
            return None;
        }
        let sum: f64 = self.drops.iter().sum();
        let squares = self.squares();
        (self.repeats + 1..=MOST_REPEATS).find(|repeats| {
            let share = self.repeats as f64 / *repeats as f64;
            upper_bound_from_sums(self.drops.len(), sum * share, squares * share) <= SMALL_DROP
        })
    }

    /// The runs of so many more pairs, with their cost in dollars, or else in tokens.
    fn bill(&self, pairs: usize) -> String {
        let total = |of: fn(&Side) -> Option<f64>| {
            let [before, after] = self.sides.map(of);
            Some(about((before? + after?) * pairs as f64))
        };
        let runs = count(2 * pairs as u64, "more run");
        if let Some(dollars) = total(|side| side.cost) {
            format!("{runs}, {dollars} dollars")
        } else if let Some(tokens) = total(|side| Some(side.in_tokens? + side.out_tokens?)) {
            format!("{runs}, {tokens} tokens")
        } else {
            runs
        }
    }
}
