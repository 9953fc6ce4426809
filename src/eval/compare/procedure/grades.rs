//! One task's grades on both sides.

use crate::stats::{chance_of_an_even_split, mean};

/// As a share of a fractional grade's scale, a difference that is noise.
const NOISE: f64 = 0.05;
/// As a share of the scale, a task's drop that needs an explanation.
const LARGE_DROP: f64 = 0.25;

/// One task's grades, from 0 to 1 and in the order that they were run. Neither side is empty.
#[derive(Clone, Default)]
pub struct Grades {
    pub before: Vec<f64>,
    pub after: Vec<f64>,
}

/// What values the grades of a suite take.
#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    PassFail,
    Fractional,
}

/// How a task's pairs of runs went, from the baseline's run to the change's.
#[derive(Clone, Copy, Default)]
pub struct Moves {
    pub downs: u32,
    pub ties: u32,
    pub ups: u32,
}

impl Scale {
    pub fn of(tasks: &[Grades]) -> Self {
        let mut grades = tasks
            .iter()
            .flat_map(|task| task.before.iter().chain(&task.after));
        if grades.all(|grade| [0.0, 1.0].contains(grade)) {
            Scale::PassFail
        } else {
            Scale::Fractional
        }
    }
}

impl Grades {
    pub fn pairs(&self) -> usize {
        self.before.len().min(self.after.len())
    }

    /// How much lower the mean grade is after the change.
    pub fn drop(&self) -> f64 {
        let mean = |grades: &[f64]| mean(grades.iter().copied()).unwrap_or_default();
        // Equal grades in another order may differ in their last bit.
        ((mean(&self.before) - mean(&self.after)) * 1e9).round() / 1e9
    }

    pub fn fell_far(&self) -> bool {
        self.drop() >= LARGE_DROP
    }

    pub fn always_passes(&self) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .all(|grade| *grade == 1.0)
    }

    /// The chance that the two means would differ if these same runs were dealt to the sides at random.
    pub fn chance_of_moving(&self) -> f64 {
        let grades = || self.before.iter().chain(&self.after).copied();
        let lowest = grades().fold(f64::MAX, f64::min);
        let highest = grades().fold(f64::MIN, f64::max);
        if grades().any(|grade| grade != lowest && grade != highest) {
            // Means of finer grades hardly ever agree.
            return 1.0;
        }
        let highs = grades().filter(|grade| *grade == highest).count();
        1.0 - chance_of_an_even_split(
            grades().count() as u64,
            highs as u64,
            self.before.len() as u64,
        )
    }

    pub fn moves(&self) -> Moves {
        let mut moves = Moves::default();
        for (before, after) in self.before.iter().zip(&self.after) {
            if before - after > NOISE {
                moves.downs += 1;
            } else if after - before > NOISE {
                moves.ups += 1;
            } else {
                moves.ties += 1;
            }
        }
        moves
    }
}
