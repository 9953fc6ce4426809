//! Which entries of the record count. A git merge can join entries that were made without knowing of each other.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Act, Decision, Entry};
use super::trial::Trial;
use crate::change::Change;
use crate::config::{BASELINE, Config};

/// The one chain of kept changes, and what is not on it. Numbers index the entries.
#[derive(Default)]
pub struct Line {
    /// The keeps that count, each tried on top of the one before.
    pub kept: Vec<usize>,
    /// The keeps that were tried on top of something else.
    pub stranded: BTreeSet<usize>,
    /// The entries about another change that a teammate gave the same variant's name.
    pub namesakes: BTreeSet<usize>,
}

impl Line {
    pub fn of(entries: &[Entry], config: &Config) -> Self {
        let mut line = Line {
            namesakes: namesakes(entries, config),
            ..Line::default()
        };
        let mut kept = Vec::<(usize, &Trial)>::new();
        for (index, entry) in entries.iter().enumerate() {
            let Act::Decide(decision, trial) = &entry.act else {
                continue;
            };
            if line.namesakes.contains(&index) {
                continue;
            }
            let place = kept
                .iter()
                .position(|(_, own)| own.variant == trial.variant);
            match (decision, place) {
                (Decision::Keep, Some(_)) | (Decision::Fix | Decision::Revert, None) => {}
                (Decision::Keep, None) => {
                    if follows(trial, kept.last().map(|(_, last)| *last)) {
                        kept.push((index, trial));
                    } else {
                        line.stranded.insert(index);
                    }
                }
                (Decision::Fix | Decision::Revert, Some(place)) => {
                    for (_, later) in kept.drain(place..).skip(1) {
                        line.stranded
                            .extend(keeps_of(&later.variant, &entries[..index]));
                    }
                }
            }
        }
        line.kept = kept.into_iter().map(|(index, _)| index).collect();
        line
    }

    pub fn counts(&self, index: usize) -> bool {
        !self.stranded.contains(&index) && !self.namesakes.contains(&index)
    }
}

/// Whether a trial was made on top of the last kept one, or on the baseline where none is kept.
pub fn follows(trial: &Trial, last: Option<&Trial>) -> bool {
    let against = &trial.comparison.before.name;
    let Some(last) = last else {
        return against == BASELINE;
    };
    let stamp = trial.on_top_of.as_ref();
    *against == last.variant && stamp.is_none_or(|stamp| *stamp == last.stamp)
}

fn keeps_of(variant: &str, entries: &[Entry]) -> Vec<usize> {
    let mut keeps = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        if let Act::Decide(Decision::Keep, trial) = &entry.act
            && trial.variant == variant
        {
            keeps.push(index);
        }
    }
    keeps
}

/// A name belongs to the tried change that onefold.toml gives it, or else to the last that was decided on.
fn namesakes(entries: &[Entry], config: &Config) -> BTreeSet<usize> {
    let mut owners = BTreeMap::<&str, &Change>::new();
    for entry in entries {
        if let Act::Decide(_, trial) = &entry.act {
            owners.insert(&trial.variant, &trial.change);
        }
    }
    for trial in entries.iter().filter_map(Entry::trial) {
        let declared = config.variants.get(&trial.variant);
        if declared.is_some_and(|variant| variant.change.as_ref() == Some(&trial.change)) {
            owners.insert(&trial.variant, &trial.change);
        }
    }
    let mut namesakes = BTreeSet::new();
    for (index, entry) in entries.iter().enumerate() {
        if let Some(trial) = entry.trial()
            && let Some(owner) = owners.get(&*trial.variant)
            && **owner != trial.change
        {
            namesakes.insert(index);
        }
    }
    namesakes
}
