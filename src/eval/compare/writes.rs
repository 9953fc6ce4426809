//! The writes that differ between the two sides.

use std::collections::BTreeMap;

use super::paired::Paired;
use super::report::WriteChange;
use crate::eval::{Action, Row};

/// What makes a write in one run the same as a write in another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct WriteKey {
    signature: String,
    /// Which of the run's writes with this signature it is, from 1.
    time: usize,
}

/// One run's writes, each with its key.
pub fn keyed(writes: &[Action]) -> Vec<(WriteKey, &Action)> {
    let mut times = BTreeMap::<String, usize>::new();
    let mut keyed = Vec::new();
    for write in writes {
        let signature = write.signature();
        let time = times.entry(signature.clone()).or_default();
        *time += 1;
        keyed.push((
            WriteKey {
                signature,
                time: *time,
            },
            write,
        ));
    }
    keyed
}

/// The writes with one key, of which each run has one at most.
#[derive(Default)]
struct Made<'a> {
    before: Vec<&'a Action>,
    after: Vec<&'a Action>,
}

pub fn changes(paired: &Paired) -> Vec<WriteChange> {
    let [old_runs, new_runs] = paired.all.each_ref().map(|rows| known_writes(rows));
    if old_runs.is_empty() || new_runs.is_empty() {
        return Vec::new();
    }
    if old_runs
        .iter()
        .chain(&new_runs)
        .all(|writes| *writes == old_runs[0])
    {
        return Vec::new();
    }
    let mut made = BTreeMap::<WriteKey, Made>::new();
    for (key, write) in old_runs.iter().copied().flat_map(keyed) {
        made.entry(key).or_default().before.push(write);
    }
    for (key, write) in new_runs.iter().copied().flat_map(keyed) {
        made.entry(key).or_default().after.push(write);
    }
    let mut changes = Vec::new();
    for (key, Made { before, after }) in &made {
        let again = if key.time > 1 { ", again" } else { "" };
        let change = |write: &Action, runs_before: usize, runs_after: usize| WriteChange {
            task: paired.id.into(),
            tool: write.name.clone(),
            arguments: write.arguments().map(|(name, _)| name.clone()).collect(),
            write: format!("{write}{again}"),
            before: [runs_before, old_runs.len()],
            after: [runs_after, new_runs.len()],
        };
        let reworded: Vec<_> = after
            .iter()
            .filter(|write| rewords(before, write))
            .collect();
        let has_same_share = before.len() * new_runs.len() == after.len() * old_runs.len();
        if let Some(new) = reworded.first() {
            changes.push(change(
                before[0],
                before.len(),
                after.len() - reworded.len(),
            ));
            changes.push(change(new, 0, reworded.len()));
        } else if !has_same_share && let Some(write) = before.first().or(after.first()) {
            changes.push(change(write, before.len(), after.len()));
        }
    }
    changes
}

/// The writes of each run that recorded them.
fn known_writes<'a>(rows: &[&'a Row]) -> Vec<&'a [Action]> {
    rows.iter()
        .filter_map(|row| row.actions.as_deref())
        .collect()
}

/// Whether `write` has other text in an argument on which all of `before` agree.
fn rewords(before: &[&Action], write: &Action) -> bool {
    let Some(first) = before.first() else {
        return false;
    };
    first.arguments().any(|(name, value)| {
        write.args[name] != *value && before.iter().all(|other| other.args[name] == *value)
    })
}
