//! What the runs have not ruled out yet, and which runs would tell most about it.
//!
//! A doubt is cleared once its odds against "no change" are low enough. Those odds are about the most often that such
//! a fall gets through.

use super::grades::{Grades, Scale};
use super::rates::Suite;

/// The odds at which a fall of many tasks by the margin is cleared.
const JOINT_FALL_CLEARED: f64 = 0.09;
/// Against a fall of many tasks, a round takes only those that tell this share of what the most telling one does.
const TELLING: f64 = 0.8;
/// Against a fall of one task, a round takes only those with this share of the highest odds.
const SUSPECT: f64 = 0.25;
/// The variance of a pair's difference that is assumed of fractional grades. It weighs as much as one pair.
const ASSUMED_VARIANCE: f64 = 0.0625;

/// A way in which one task may have fallen.
struct Fall {
    /// Only a task that passed this often can be seen to fall so.
    least_rate: f64,
    rate_after: fn(f64) -> f64,
    /// The mean of the tasks' odds at which it is cleared.
    cleared: f64,
    /// The share of a task's odds that one more pair is expected to remove if nothing changed.
    removed_by_a_pair: f64,
}

const BREAK: Fall = Fall {
    least_rate: 0.8,
    rate_after: |_| 0.05,
    cleared: 0.02,
    removed_by_a_pair: 0.8,
};
const HALVING: Fall = Fall {
    least_rate: 0.9,
    rate_after: |rate| rate / 2.0,
    cleared: 0.175,
    removed_by_a_pair: 0.5,
};

/// Each method gives the tasks to run once more, most useful first, and none if its doubt is cleared.
pub struct Doubts<'a> {
    tasks: &'a [Grades],
    /// The pass rates, which fractional grades do not have.
    suite: Option<Suite>,
}

impl<'a> Doubts<'a> {
    pub fn of(tasks: &'a [Grades], scale: Scale) -> Self {
        let suite = (scale == Scale::PassFail).then(|| Suite::of(tasks));
        Doubts { tasks, suite }
    }

    /// The doubt that some one task broke or halved.
    pub fn of_single_tasks(&self) -> Vec<usize> {
        let Some(suite) = &self.suite else {
            return self.far_lower_or_run_once();
        };
        // With no failure to follow up, a third run of every task would be most of the cost, for little.
        if self
            .tasks
            .iter()
            .all(|task| task.pairs() > 1 && task.always_passes())
        {
            return Vec::new();
        }
        let mut chosen = Vec::new();
        for fall in [BREAK, HALVING] {
            let odds = suite.odds_of_each(fall.least_rate, fall.rate_after);
            let excess = odds.iter().sum::<f64>() - fall.cleared * odds.len() as f64;
            let gains: Vec<_> = odds
                .iter()
                .map(|odds| odds * fall.removed_by_a_pair)
                .collect();
            chosen.extend(most_useful(&gains, excess, SUSPECT));
        }
        without_repeats(chosen)
    }

    /// The doubt that the mean of the tasks in `among` fell by `margin`.
    pub fn of_a_joint_fall(&self, among: &[usize], margin: f64) -> Vec<usize> {
        let Some(suite) = &self.suite else {
            return self.of_a_fractional_fall(among, margin);
        };
        let odds = suite.joint_odds(among, suite.share_left_after(margin));
        let excess = odds.log_odds - JOINT_FALL_CLEARED.ln();
        let chosen = most_useful(&odds.gains, excess, TELLING);
        chosen.into_iter().map(|place| among[place]).collect()
    }

    fn far_lower_or_run_once(&self) -> Vec<usize> {
        let mut chosen: Vec<_> = (0..self.tasks.len()).collect();
        chosen.retain(|task| self.tasks[*task].fell_far() || self.tasks[*task].pairs() == 1);
        chosen.sort_by(|a, b| self.tasks[*b].drop().total_cmp(&self.tasks[*a].drop()));
        chosen
    }

    /// Takes the pairs' differences as normal, around either the margin or zero.
    fn of_a_fractional_fall(&self, among: &[usize], margin: f64) -> Vec<usize> {
        let mut pairs = 0.0;
        let mut sum = 0.0;
        let mut squares = 0.0;
        for task in among.iter().map(|task| &self.tasks[*task]) {
            for (before, after) in task.before.iter().zip(&task.after) {
                pairs += 1.0;
                sum += before - after;
                squares += (before - after).powi(2);
            }
        }
        let variance = (squares - sum * sum / pairs + ASSUMED_VARIANCE) / pairs;
        let log_odds = margin * (sum - pairs * margin / 2.0) / variance;
        let gain_of_a_pair = margin * margin / (2.0 * variance);
        let needed = (log_odds - JOINT_FALL_CLEARED.ln()) / gain_of_a_pair;
        let mut chosen = among.to_vec();
        chosen.sort_by_key(|task| self.tasks[*task].pairs());
        chosen.truncate(needed.max(0.0).ceil() as usize);
        chosen
    }
}

/// The places of the largest gains, until they cover `excess` or fall under `least_share` of the first.
fn most_useful(gains: &[f64], mut excess: f64, least_share: f64) -> Vec<usize> {
    let mut places: Vec<_> = (0..gains.len()).collect();
    places.sort_by(|a, b| gains[*b].total_cmp(&gains[*a]));
    let mut chosen = Vec::new();
    for &place in &places {
        if excess <= 0.0 || gains[place] < least_share * gains[places[0]] {
            break;
        }
        excess -= gains[place];
        chosen.push(place);
    }
    chosen
}

/// Keeps the first mention of each task.
pub fn without_repeats(mut tasks: Vec<usize>) -> Vec<usize> {
    let mut seen = std::collections::HashSet::new();
    tasks.retain(|task| seen.insert(*task));
    tasks
}
