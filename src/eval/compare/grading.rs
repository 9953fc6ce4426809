//! Turns grades into scores on one scale for both sides.

use crate::eval::Row;
use crate::eval::row::PassMark;

pub struct Grading {
    pub metric: String,
    mark: PassMark,
    /// The user set the pass mark, so a score is 1 or 0.
    is_pass_or_fail: bool,
    /// The ends of the scale, which are 0 and 1 unless the scores go beyond them.
    lowest: f64,
    highest: f64,
}

impl Grading {
    /// Takes the scale from the rows of both sides.
    pub fn new(metric: String, pass_at: Option<f64>, rows: &[&Row]) -> Self {
        let grades = rows.iter().filter_map(|row| row.score(Some(&metric)));
        let mut grading = Grading {
            mark: PassMark::new(pass_at, grades),
            metric,
            is_pass_or_fail: pass_at.is_some(),
            lowest: 0.0,
            highest: 1.0,
        };
        for row in rows {
            let score = grading.score(row);
            grading.lowest = score.min(grading.lowest);
            grading.highest = score.max(grading.highest);
        }
        grading
    }

    fn grade(&self, row: &Row) -> f64 {
        row.score(Some(&self.metric)).unwrap_or_default()
    }

    pub fn passes(&self, row: &Row) -> bool {
        self.mark.is_met_by(self.grade(row))
    }

    pub fn score(&self, row: &Row) -> f64 {
        if self.is_pass_or_fail {
            f64::from(self.passes(row))
        } else {
            self.grade(row)
        }
    }

    /// A run's score as a share of the scale, from 0 to 1.
    pub fn share(&self, row: &Row) -> f64 {
        self.share_of(self.score(row))
    }

    pub fn share_of(&self, score: f64) -> f64 {
        (score - self.lowest) / self.width()
    }

    pub fn score_at(&self, share: f64) -> f64 {
        self.lowest + share * self.width()
    }

    pub fn width(&self) -> f64 {
        self.highest - self.lowest
    }
}
