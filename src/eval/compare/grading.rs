//! Turns grades into scores on one scale for both sides.

use crate::eval::Row;
use crate::eval::row::PassMark;

pub struct Grading {
    pub metric: String,
    pub lower_is_better: bool,
    mark: PassMark,
    /// The user set the pass mark, so a score is 1 or 0.
    is_pass_or_fail: bool,
    /// The ends of the scale, which are 0 and 1 unless the scores go beyond them.
    lowest: f64,
    highest: f64,
    is_all_zero_or_one: bool,
}

impl Grading {
    /// Takes the scale from the rows of both sides.
    pub fn new(metric: String, pass_at: Option<f64>, lower_is_better: bool, rows: &[&Row]) -> Self {
        let grades = rows.iter().filter_map(|row| row.score(Some(&metric)));
        let mark = if lower_is_better {
            PassMark::new(pass_at.or(Some(0.0)), [])
        } else {
            PassMark::new(pass_at, grades)
        };
        let mut grading = Grading {
            mark,
            metric,
            lower_is_better,
            is_pass_or_fail: pass_at.is_some(),
            lowest: 0.0,
            highest: 1.0,
            is_all_zero_or_one: true,
        };
        let mut top = 0.0;
        for row in rows {
            let score = grading.score(row);
            grading.lowest = score.min(grading.lowest);
            grading.is_all_zero_or_one &= score == 0.0 || score == 1.0;
            top = score.max(top);
        }
        // A cost has no full mark. On a scale up to 1, one cent that triples would look like noise.
        if top > 1.0 || (lower_is_better && top > 0.0) {
            grading.highest = top;
        }
        grading
    }

    /// Whether a score can be so bad that it cannot get worse, which a cost never is.
    pub fn has_a_worst_score(&self) -> bool {
        !self.lower_is_better || self.is_all_zero_or_one
    }

    fn grade(&self, row: &Row) -> f64 {
        row.score(Some(&self.metric)).unwrap_or_default()
    }

    pub fn passes(&self, row: &Row) -> bool {
        if self.lower_is_better {
            self.mark.is_not_exceeded_by(self.grade(row))
        } else {
            self.mark.is_met_by(self.grade(row))
        }
    }

    pub fn score(&self, row: &Row) -> f64 {
        if self.is_pass_or_fail {
            // The score keeps the metric's direction, so where lower is better a failure is the 1.
            f64::from(self.passes(row) != self.lower_is_better)
        } else {
            self.grade(row)
        }
    }

    /// A run's score as a share of the scale, from 0 for the worst to 1 for the best.
    pub fn share(&self, row: &Row) -> f64 {
        self.share_of(self.score(row))
    }

    pub fn share_of(&self, score: f64) -> f64 {
        self.directed((score - self.lowest) / self.width())
    }

    pub fn score_at(&self, share: f64) -> f64 {
        self.lowest + self.directed(share) * self.width()
    }

    fn directed(&self, share: f64) -> f64 {
        if self.lower_is_better {
            1.0 - share
        } else {
            share
        }
    }

    pub fn width(&self) -> f64 {
        self.highest - self.lowest
    }
}
