//! Whether the change crashes or times out more. A retry does not undo a crash, as a user gets none.

use super::attempts::{Attempts, Harm, RARE, Rate};
use super::paired::{AFTER, BEFORE};
use crate::words::{count, list};

/// A task is in doubt while it crashes in this much larger a share of its attempts.
const DOUBTFUL_RISE: f64 = 0.15;

/// Attempts that something else ended count neither way.
pub fn rate(task: &Attempts, side: usize) -> Rate {
    let errors = task.errors[side].iter();
    let times = errors.filter(|error| error.is_apps_doing()).count();
    Rate {
        times,
        attempts: times + task.rows[side].len(),
    }
}

pub fn look<'a>(tasks: &[Attempts<'a>], harm: &mut Harm<'a>) {
    let mut suite = [Rate::default(); 2];
    let mut crashing = Vec::new();
    for task in tasks {
        let rates = [BEFORE, AFTER].map(|side| rate(task, side));
        if rates.iter().any(|rate| rate.attempts == 0) {
            continue;
        }
        for side in [BEFORE, AFTER] {
            suite[side].times += rates[side].times;
            suite[side].attempts += rates[side].attempts;
        }
        if rates.iter().any(|rate| rate.times > 0) {
            crashing.push((task, rates));
        }
    }

    let mut risen = Vec::new();
    let mut is_proven_for_a_task = false;
    for (task, [before, after]) in &crashing {
        // Each task that crashes at all is one more chance of a false alarm.
        let is_proven = after.chance_of_rise_from(*before) < RARE / crashing.len() as f64;
        is_proven_for_a_task |= is_proven;
        if is_proven || after.share() - before.share() >= DOUBTFUL_RISE {
            risen.push(format!("{} {}", task.id, rise(*before, *after)));
            harm.ask_for_more_of(task);
        }
    }

    let [before, after] = suite;
    let chance = after.chance_of_rise_from(before);
    let mut sentences = Vec::new();
    if chance < 2.0 * RARE {
        sentences.push(format!(
            "Crashes and timeouts rose {}.",
            rise(before, after)
        ));
    }
    if !risen.is_empty() {
        sentences.push(format!(
            "The app crashed or timed out more often in {}.",
            list(&risen, 4)
        ));
    }
    // An app that never got as far as a grade may only lack its set-up.
    let has_run = tasks.iter().any(|task| !task.rows[AFTER].is_empty());
    if has_run && (chance < RARE || is_proven_for_a_task) {
        harm.proofs.extend(sentences);
    } else {
        harm.doubts.extend(sentences);
    }
}

fn rise(before: Rate, after: Rate) -> String {
    format!(
        "from {} of {} to {} of {}",
        before.times,
        count(before.attempts as u64, "attempt"),
        after.times,
        after.attempts
    )
}
