//! Whether the change crashes or times out more. A retry does not undo a crash, as a user gets none.

use super::attempts::{Attempts, Harm, Rate, Rise};
use super::paired::{AFTER, BEFORE};
use crate::words::list;

/// A task is in doubt only while it crashes in this much larger a share of its attempts.
const DOUBTFUL_RISE: f64 = 0.15;

/// Attempts that something else ended count neither way.
pub fn rate(task: &Attempts, side: usize) -> Rate {
    let errors = task.errors[side].iter();
    let crashes = errors.filter(|error| error.is_apps_doing() && !error.is_unseen());
    let times = crashes.count();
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
            suite[side].add(rates[side]);
        }
        if rates.iter().any(|rate| rate.times > 0) {
            crashing.push((task, rates));
        }
    }

    let mut risen = Vec::new();
    let mut is_proven_for_a_task = false;
    for (task, [before, after]) in &crashing {
        let rise = task.weigh([*before, *after], crashing.len());
        let is_large = after.share() - before.share() >= DOUBTFUL_RISE;
        is_proven_for_a_task |= rise == Rise::Proven;
        if rise == Rise::Proven || (rise == Rise::Doubtful && is_large) {
            risen.push(format!("{} {}", task.id, before.step_to(*after)));
            harm.ask_for_more_of(task);
        }
    }

    let [before, after] = suite;
    let rise = Rise::over_a_suite(suite);
    let mut sentences = Vec::new();
    if rise != Rise::Chance {
        sentences.push(format!(
            "Crashes and timeouts rose {}.",
            before.step_to(after)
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
    if has_run && (rise == Rise::Proven || is_proven_for_a_task) {
        harm.proofs.extend(sentences);
    } else {
        harm.doubts.extend(sentences);
    }
}
