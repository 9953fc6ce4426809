//! Whether a change held, from grades alone. `docs/statistics.md` gives the reasons and the error rates.

use serde::{Deserialize, Serialize};

/// An e-value of 40 has a false alarm rate of 2.5%, however often the user looks. There are two tests.
const ALARM: f64 = 40.0;
const MOST_PAIRS: usize = 12;
const MOST_ROUNDS: usize = 8;
/// A task is run again while the odds that it collapsed have not fallen to this.
const TASK_CLEARED: f64 = 0.15;
/// The suite is run again while the odds of a general drop of `SUITE_DROP` have not fallen to this.
const SUITE_CLEARED: f64 = 0.25;
const SUITE_DROP: f64 = 0.1;
/// How often tasks have each pass rate. It steers reruns only, so no false alarm depends on it.
const USUAL_RATES: [(f64, f64); 6] = [
    (0.97, 0.76),
    (0.85, 0.05),
    (0.7, 0.05),
    (0.55, 0.05),
    (0.35, 0.04),
    (0.05, 0.05),
];
/// As shares of a fractional grade's scale: a difference that is noise, and a drop that needs an explanation.
const NOISE: f64 = 0.05;
const LARGE_DROP: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Holds,
    Worse,
    Unclear,
    Incomplete,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// One task's grades, from 0 to 1 and in the order that they were run. Neither side is empty.
#[derive(Clone, Default)]
pub struct Grades {
    pub before: Vec<f64>,
    pub after: Vec<f64>,
}

/// Tasks are indexes into the grades.
#[derive(Debug)]
pub struct Judgement {
    pub outcome: Outcome,
    /// The tasks that are proven worse or still in doubt. Empty where the suite as a whole is.
    pub suspects: Vec<usize>,
    /// Each task to run again, with the number of pairs that it should then have.
    pub rerun: Vec<(usize, usize)>,
}

impl Grades {
    pub fn pairs(&self) -> usize {
        self.before.len().min(self.after.len())
    }

    pub fn drop(&self) -> f64 {
        let mean = |grades: &[f64]| crate::stats::mean(grades.iter().copied()).unwrap_or_default();
        // Equal grades in another order may differ in their last bit.
        ((mean(&self.before) - mean(&self.after)) * 1e9).round() / 1e9
    }

    /// The logarithm of the product, over pairs, of the factor for a down, a tie or an up.
    fn bet(&self, [down, tie, up]: [f64; 3], noise: f64) -> f64 {
        let factor = |difference: f64| match difference {
            _ if difference > noise => down,
            _ if difference < -noise => up,
            _ => tie,
        };
        self.before
            .iter()
            .zip(&self.after)
            .map(|(before, after)| factor(before - after).ln())
            .sum()
    }

    fn collapse_evidence(&self, pass_fail: bool) -> f64 {
        // Only pass/fail grades are sure to tie half the time, so only they can bet against ties.
        if pass_fail {
            self.bet([3.24, 0.36, 0.04], 0.0)
        } else {
            self.bet([1.95, 1.0, 0.05], NOISE)
        }
    }

    /// The log odds that the pass rate became `fallen(rate)`, against no change.
    fn odds_of(&self, fallen: impl Fn(f64) -> f64) -> f64 {
        let fit = |grades: &[f64], rate: f64| {
            grades
                .iter()
                .map(|pass| (1.0 - (pass - rate).abs()).ln())
                .sum::<f64>()
        };
        let averaged = |after: &dyn Fn(f64) -> f64| {
            let fits = USUAL_RATES.map(|(rate, share)| {
                share.ln() + fit(&self.before, rate) + fit(&self.after, after(rate))
            });
            let best = fits.into_iter().fold(f64::MIN, f64::max);
            best + fits.iter().map(|fit| (fit - best).exp()).sum::<f64>().ln()
        };
        averaged(&fallen) - averaged(&|rate| rate)
    }

    fn is_in_doubt(&self, pass_fail: bool, tasks: usize) -> bool {
        let halved = || self.odds_of(|rate| rate / 2.0);
        match (pass_fail, self.pairs()) {
            (false, 1) => true,
            (false, _) => self.drop() >= LARGE_DROP,
            (true, ..MOST_PAIRS) => {
                self.collapse_evidence(true) >= TASK_CLEARED.ln()
                    || (self.drop() > 0.0 && halved() >= 0.0)
            }
            // Among many flaky tasks some always look lower, so the doubt must outweigh their number.
            (true, _) => {
                self.drop() > 0.0
                    && halved()
                        >= (tasks as f64 / 5.0)
                            .max((tasks as f64 / 10.0).powf(1.6))
                            .max(1.0)
                            .ln()
            }
        }
    }
}

fn tasks_where<'a>(tasks: &'a [Grades], holds: impl Fn(&Grades) -> bool + 'a) -> Vec<usize> {
    (0..tasks.len())
        .filter(|task| holds(&tasks[*task]))
        .collect()
}

fn many_more_fell(tasks: &[Grades], noise: f64) -> bool {
    let [fell, rose] = [1.0, -1.0].map(|sign| {
        tasks
            .iter()
            .filter(|task| sign * task.drop() > noise)
            .count() as f64
    });
    fell - rose >= (fell + rose).sqrt().max(2.0)
}

pub fn judge(tasks: &[Grades]) -> Judgement {
    let pass_fail = tasks
        .iter()
        .flat_map(|task| task.before.iter().chain(&task.after))
        .all(|grade| [0.0, 1.0].contains(grade));
    let noise = if pass_fail { 0.0 } else { NOISE };
    let collapsed = tasks_where(tasks, |task| {
        task.collapse_evidence(pass_fail) >= (ALARM * tasks.len() as f64).ln()
    });
    let suite_evidence: f64 = tasks
        .iter()
        .map(|task| task.bet([1.5, 1.0, 0.5], noise))
        .sum();
    // A small bet keeps growing where a large one is ruined by many ups: on a large suite, or a noisy judge's scores.
    let slow_evidence: f64 = tasks
        .iter()
        .map(|task| task.bet([1.2, 1.0, 0.8], noise))
        .sum();
    if !collapsed.is_empty() || (suite_evidence.exp() + slow_evidence.exp()) / 2.0 >= ALARM {
        return Judgement {
            outcome: Outcome::Worse,
            suspects: collapsed,
            rerun: Vec::new(),
        };
    }

    let suspects = tasks_where(tasks, |task| task.is_in_doubt(pass_fail, tasks.len()));
    let open = suspects
        .iter()
        .map(|task| (*task, tasks[*task].pairs()))
        .filter(|(_, pairs)| *pairs < MOST_PAIRS);
    let mut rerun: Vec<_> = open.map(|(task, pairs)| (task, pairs + 2)).collect();
    let fewest = tasks.iter().map(Grades::pairs).min().unwrap_or(0);
    let suite_in_doubt = match pass_fail {
        true if tasks.iter().all(|task| task.drop() <= 0.0) => false,
        true => {
            let odds: f64 = tasks
                .iter()
                .map(|task| task.odds_of(|rate| (rate - SUITE_DROP).max(rate / 2.0)))
                .sum();
            odds >= if fewest < MOST_ROUNDS {
                SUITE_CLEARED.ln()
            } else {
                0.0
            }
        }
        false => many_more_fell(tasks, noise),
    };
    if rerun.is_empty() && suite_in_doubt && fewest < MOST_ROUNDS {
        rerun = tasks_where(tasks, |task| task.pairs() == fewest)
            .into_iter()
            .map(|task| (task, fewest + 1))
            .collect();
    }
    let outcome = if suite_in_doubt || !suspects.is_empty() {
        Outcome::Unclear
    } else {
        Outcome::Holds
    };
    Judgement {
        outcome,
        suspects,
        rerun,
    }
}

/// Where every repeat gives the same reply, repeats are one sample and more of them tell nothing.
pub fn judge_deterministic(tasks: &[Grades]) -> Judgement {
    let suspects = tasks_where(tasks, |task| task.drop() >= LARGE_DROP);
    let outcome = match suspects.is_empty() {
        false => Outcome::Worse,
        true if many_more_fell(tasks, 0.0) => Outcome::Unclear,
        true => Outcome::Holds,
    };
    Judgement {
        outcome,
        suspects,
        rerun: Vec::new(),
    }
}
