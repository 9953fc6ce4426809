//! Learns how flaky a pass/fail suite is from its own runs, and weighs "it fell" against "nothing changed".
//!
//! These odds only choose what to run again, and between `unclear` and `holds`. No false alarm depends on them.

use std::array;

use super::grades::Grades;

const KINDS: usize = 9;
/// The pass rates that a task may have.
const RATES: [f64; KINDS] = [0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97];
/// The share of tasks with each rate that is assumed before a suite's own runs are seen.
const ASSUMED_SHARES: [f64; KINDS] = [0.06, 0.04, 0.04, 0.05, 0.06, 0.06, 0.07, 0.12, 0.5];
/// The number of tasks that the assumption weighs as much as.
const ASSUMED_TASKS: f64 = 7.0;
const FITTING_ROUNDS: usize = 15;

/// A number for each of `RATES`.
type ByRate = [f64; KINDS];

/// One task's passes and failures, on both sides.
struct Counts {
    passes_before: f64,
    fails_before: f64,
    passes_after: f64,
    fails_after: f64,
}

/// A suite's tasks, and how common each pass rate is among them if nothing changed.
pub struct Suite {
    tasks: Vec<Counts>,
    /// For each task, the logarithm of its likeliest fit, by which its fits are divided so that none underflows.
    scales: Vec<f64>,
    /// For each task, how well each rate fits its runs on both sides.
    unchanged: Vec<ByRate>,
    shares: ByRate,
}

/// The odds of a fall of several tasks at once.
pub struct JointOdds {
    pub log_odds: f64,
    /// For each of those tasks, how far one more pair is expected to lower `log_odds` if nothing changed.
    pub gains: Vec<f64>,
}

fn dot(a: &ByRate, b: &ByRate) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn normalised(weights: ByRate) -> ByRate {
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

/// The shares that explain these fits best, by expectation-maximisation.
fn fitted_shares(fits: &[ByRate]) -> ByRate {
    let mut shares = ASSUMED_SHARES;
    for _ in 0..FITTING_ROUNDS {
        let mut tasks = ASSUMED_SHARES.map(|share| share * ASSUMED_TASKS);
        for fit in fits {
            let total = dot(fit, &shares);
            for kind in 0..KINDS {
                tasks[kind] += fit[kind] * shares[kind] / total;
            }
        }
        shares = normalised(tasks);
    }
    shares
}

/// The logarithms of the chances of a pass and of a failure, for each rate.
struct LogChances {
    pass: ByRate,
    fail: ByRate,
}

impl LogChances {
    fn of(rates: ByRate) -> Self {
        LogChances {
            pass: rates.map(f64::ln),
            fail: rates.map(|rate| (1.0 - rate).ln()),
        }
    }
}

impl Counts {
    fn of(grades: &Grades) -> Self {
        let passes_before = grades.before.iter().sum();
        let passes_after = grades.after.iter().sum();
        Counts {
            passes_before,
            fails_before: grades.before.len() as f64 - passes_before,
            passes_after,
            fails_after: grades.after.len() as f64 - passes_after,
        }
    }

    fn log_fit(&self, before: &LogChances, after: &LogChances) -> ByRate {
        array::from_fn(|kind| {
            self.passes_before * before.pass[kind]
                + self.fails_before * before.fail[kind]
                + self.passes_after * after.pass[kind]
                + self.fails_after * after.fail[kind]
        })
    }
}

impl Suite {
    pub fn of(tasks: &[Grades]) -> Self {
        let chances = LogChances::of(RATES);
        let tasks: Vec<_> = tasks.iter().map(Counts::of).collect();
        let best_fit = |task: &Counts| {
            let fits = task.log_fit(&chances, &chances);
            fits.into_iter().fold(f64::MIN, f64::max)
        };
        let mut suite = Suite {
            scales: tasks.iter().map(best_fit).collect(),
            tasks,
            unchanged: Vec::new(),
            shares: ASSUMED_SHARES,
        };
        suite.unchanged = suite.fits(RATES, 0..suite.tasks.len());
        suite.shares = fitted_shares(&suite.unchanged);
        suite
    }

    /// For each of `tasks`, how well each rate fits if the change moved it to its entry in `after`.
    fn fits(&self, after: ByRate, tasks: impl Iterator<Item = usize>) -> Vec<ByRate> {
        /// Fits are kept within this logarithm of their scale, where sums of them stay finite and above zero.
        const WIDEST: f64 = 300.0;
        let before = LogChances::of(RATES);
        let after = LogChances::of(after);
        let fit = |task: usize| {
            let log_fit = self.tasks[task].log_fit(&before, &after);
            log_fit.map(|own| (own - self.scales[task]).clamp(-WIDEST, WIDEST).exp())
        };
        tasks.map(fit).collect()
    }

    fn no_change(&self, task: usize) -> f64 {
        dot(&self.unchanged[task], &self.shares)
    }

    /// For each task, the odds that its rate was `least_rate` or more, and that it alone fell to `fallen(rate)`.
    pub fn odds_of_each(&self, least_rate: f64, fallen: impl Fn(f64) -> f64) -> Vec<f64> {
        let is_reliable = |kind: usize| f64::from(RATES[kind] >= least_rate);
        let reliable = normalised(array::from_fn(|kind| self.shares[kind] * is_reliable(kind)));
        let fits = self.fits(RATES.map(fallen), 0..self.tasks.len());
        let odds = |(task, fit): (usize, &ByRate)| dot(fit, &reliable) / self.no_change(task);
        fits.iter().enumerate().map(odds).collect()
    }

    /// The share of its pass rate that each task would keep if the suite's mean fell by `margin`.
    pub fn share_left_after(&self, margin: f64) -> f64 {
        /// A suite that hardly ever passes has less than the margin to lose.
        const LEAST: f64 = 0.3;
        (1.0 - margin / dot(&self.shares, &RATES)).max(LEAST)
    }

    /// The odds that every one of `tasks` kept only `share` of its pass rate.
    pub fn joint_odds(&self, tasks: &[usize], share: f64) -> JointOdds {
        let lower = RATES.map(|rate| rate * share);
        let fits = self.fits(lower, tasks.iter().copied());
        // Had all fallen, the suite's runs would show other shares than they seem to.
        let shares = if tasks.len() == self.tasks.len() {
            fitted_shares(&fits)
        } else {
            self.shares
        };
        let gain_at: ByRate =
            array::from_fn(|kind| divergence(RATES[kind], lower[kind]) * self.shares[kind]);
        let mut odds = JointOdds {
            log_odds: 0.0,
            gains: Vec::new(),
        };
        for (&task, fit) in tasks.iter().zip(&fits) {
            odds.log_odds += (dot(fit, &shares) / self.no_change(task)).ln();
            odds.gains
                .push(dot(&self.unchanged[task], &gain_at) / self.no_change(task));
        }
        odds
    }
}

/// Kullback and Leibler's: what one run at `rate` is expected to say against `other`.
fn divergence(rate: f64, other: f64) -> f64 {
    rate * (rate / other).ln() + (1.0 - rate) * ((1.0 - rate) / (1.0 - other)).ln()
}
