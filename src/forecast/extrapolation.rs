//! From the difference between two replays of a sample to what a change does to the whole traffic.

use super::meter::{Reading, Used};
use super::report::Shift;
use super::today::Today;

/// The error of the method on changes that were measured: 3 points, or a quarter of the change.
const LEAST_ERROR: f64 = 0.03;
const ERROR_OF_CHANGE: f64 = 0.25;
const STANDARD_ERRORS: f64 = 1.96;

/// The error of the method on a figure that moves by this share.
pub fn method_error(share: f64) -> f64 {
    LEAST_ERROR.max(ERROR_OF_CHANGE * share.abs())
}

/// One script, replayed without and with a change.
#[derive(Clone, Copy)]
pub struct Difference {
    /// How many of the traffic's conversations it stands for.
    pub weight: f64,
    pub before: Reading,
    pub after: Reading,
}

impl Difference {
    fn used(&self) -> Used {
        self.after.used - self.before.used
    }
}

pub struct Extrapolation<'a> {
    pub today: &'a Today,
    /// What the sampled conversations were recorded to use, weighted.
    pub recorded: Used,
    pub total_weight: f64,
}

impl Extrapolation<'_> {
    pub fn mean(&self, differences: &[Difference], figure: impl Fn(&Difference) -> f64) -> f64 {
        let weighted = differences.iter().map(|own| own.weight * figure(own));
        weighted.sum::<f64>() / self.total_weight
    }

    /// What turns a weighted sum over the sample into a mean for the traffic. Scaling the sample's own recorded sum to
    /// the true mean takes out much of its luck.
    fn scale(&self) -> Used {
        let scale = |today: f64, recorded: f64| {
            if today > 0.0 && recorded > 0.0 {
                today / recorded
            } else {
                1.0 / self.total_weight
            }
        };
        self.today.used.zip(self.recorded, scale)
    }

    pub fn moved(&self, differences: &[Difference]) -> Used {
        let mut sum = Used::default();
        for difference in differences {
            sum += difference.used() * difference.weight;
        }
        sum.zip(self.scale(), |sum, scale| sum * scale)
    }

    /// Today's figures, of which tokens are no longer known once calls go that were never recorded. Seconds are
    /// not either, if the time of none of those calls shows.
    pub fn known_after(&self, differences: &[Difference]) -> Today {
        let are_recorded = differences
            .iter()
            .all(|own| own.after.unrecorded_calls_gone == own.before.unrecorded_calls_gone);
        let some_are_timed = differences
            .iter()
            .any(|own| own.after.timed_calls_gone != own.before.timed_calls_gone);
        Today {
            has_seconds: self.today.has_seconds && (are_recorded || some_are_timed),
            has_tokens: self.today.has_tokens && are_recorded,
            has_dollars: self.today.has_dollars && are_recorded,
            by_agent: Default::default(),
            ..*self.today
        }
    }

    pub fn shift(&self, differences: &[Difference]) -> Shift {
        let moved = self.moved(differences);
        let today = self.known_after(differences);
        let has_seconds = today.has_seconds && today.used.seconds > 0.0;
        let context = self.mean(differences, |own| {
            own.after.main_context - own.before.main_context
        });
        Shift {
            model_calls: moved.calls,
            seconds: has_seconds.then_some(moved.seconds),
            dollars: today.has_dollars.then_some(moved.cost),
            bill_share: (today.has_tokens && today.used.cost > 0.0)
                .then(|| moved.cost / today.used.cost),
            time_share: has_seconds.then(|| moved.seconds / today.used.seconds),
            main_context_tokens: today.has_tokens.then_some(context),
        }
    }

    /// The share of conversations in which runs that overlapped no longer do.
    pub fn serial_share(&self, differences: &[Difference]) -> f64 {
        self.mean(differences, |own| {
            f64::from(own.after.has_serial_runs && !own.before.has_serial_runs)
        })
    }

    /// The error of the method, and that of the sample.
    pub fn error(&self, differences: &[Difference]) -> Used {
        let mut mean = Used::default();
        for difference in differences {
            mean += difference.used() * (difference.weight / self.total_weight);
        }
        let mut variance = Used::default();
        for difference in differences {
            let squared = difference
                .used()
                .zip(mean, |own, mean| (own - mean).powi(2));
            variance += squared * (difference.weight * (difference.weight - 1.0));
        }
        let mut error = variance.zip(self.scale(), |variance, scale| {
            STANDARD_ERRORS * variance.max(0.0).sqrt() * scale
        });
        error += self
            .moved(differences)
            .zip(self.today.used, |moved, today| {
                if moved == 0.0 {
                    0.0
                } else {
                    (LEAST_ERROR * today).max(ERROR_OF_CHANGE * moved.abs())
                }
            });
        error
    }
}
