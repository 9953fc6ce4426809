//! What rules out `holds` whatever the scores say, and what makes two sides less than comparable.

use std::collections::BTreeSet;

use super::grading::Grading;
use super::paired::{AFTER, BEFORE, Paired};
use super::report::Side;
use super::writes::keyed;
use crate::eval::{Results, Row};
use crate::stats::chance_of_overlap;
use crate::words::{STAND_IN, count, list};

/// A baseline under this share of the scale has too little to lose.
const LEAST_BASELINE: f64 = 0.2;

pub fn objections(
    tasks: &[Paired],
    sides: [&Results; 2],
    before: &Side,
    grading: &Grading,
) -> Vec<String> {
    let mut objections = Vec::new();
    let unwanted: Vec<_> = tasks
        .iter()
        .filter_map(|paired| new_write(paired, sides, grading))
        .collect();
    if !unwanted.is_empty() {
        objections.push(format!(
            "A run that failed made a write that its task never made before: {}.",
            list(&unwanted, 8)
        ));
    }
    objections.extend(rise_in_errors(sides));
    if before
        .score
        .is_some_and(|score| grading.share_of(score) < LEAST_BASELINE)
    {
        objections.push(format!(
            "{} passes almost nothing, so a break could not show. Mend it or the tasks first.",
            before.name
        ));
    }
    objections
}

fn rise_in_errors([before, after]: [&Results; 2]) -> Option<String> {
    // A grader that fails says nothing of the variant.
    let errors = |side: &Results| {
        side.errors
            .iter()
            .filter(|error| error.class != "grader")
            .count() as u64
    };
    let old_errors = errors(before);
    let new_errors = errors(after);
    let old_attempts = old_errors + before.rows.len() as u64;
    let new_attempts = new_errors + after.rows.len() as u64;
    let chance = chance_of_overlap(
        old_attempts + new_attempts,
        new_attempts,
        old_errors + new_errors,
        new_errors,
    );
    (chance < 0.05).then(|| {
        format!(
            "Crashes and timeouts rose from {old_errors} of {} to {new_errors} of {new_attempts}.",
            count(old_attempts, "attempt")
        )
    })
}

/// The tool and task of a write that a failed run made and no run before did.
fn new_write(paired: &Paired, sides: [&Results; 2], grading: &Grading) -> Option<String> {
    let errored = |side: usize| {
        sides[side]
            .errors
            .iter()
            .filter(|error| error.task() == paired.id)
            .map(|error| &error.actions[..])
    };
    let failed = paired.all[AFTER]
        .iter()
        .filter(|row| !grading.passes(row))
        .map(|row| row.writes());
    let suspect: Vec<_> = failed.chain(errored(AFTER)).flat_map(keyed).collect();
    if suspect.is_empty() || paired.all[BEFORE].iter().all(|row| row.actions.is_none()) {
        return None;
    }
    let earlier = paired.all[BEFORE]
        .iter()
        .map(|row| row.writes())
        .chain(errored(BEFORE));
    let known: BTreeSet<_> = earlier.flat_map(keyed).map(|(key, _)| key).collect();
    let (_, write) = suspect.iter().find(|(key, _)| !known.contains(key))?;
    Some(format!("{} in {}", write.name, paired.id))
}

/// Whether every task has two repeats or more, all with the same reply and the same grade.
pub fn is_deterministic(tasks: &[Paired], grading: &Grading) -> bool {
    let repeats_itself = |rows: &Vec<&Row>| {
        let same = |row: &&Row| {
            row.answer == rows[0].answer && grading.score(row) == grading.score(rows[0])
        };
        rows.len() > 1 && !rows[0].answer.is_null() && rows.iter().all(same)
    };
    tasks
        .iter()
        .flat_map(|paired| &paired.all)
        .all(repeats_itself)
}

pub fn warnings(tasks: &[Paired], results: [&Results; 2], sides: [&Side; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    if results.iter().any(|side| side.is_stand_in()) {
        warnings.push(STAND_IN.to_owned());
    }
    let [before, after] = sides;
    if before.models != after.models && !before.models.is_empty() && !after.models.is_empty() {
        let [old, new] = [before, after].map(|side| list(&side.models, 4));
        warnings.push(format!(
            "The sides ran on different models ({old}, then {new}), so a difference may be the \
             model's."
        ));
    }
    let was_edited = |paired: &&Paired| {
        let [old, new] = paired.all.each_ref().map(|rows| rows[0]);
        match (&old.task_fingerprint, &new.task_fingerprint) {
            (Some(old), Some(new)) => old != new,
            _ => !old.prompt.is_null() && !new.prompt.is_null() && old.prompt != new.prompt,
        }
    };
    let edited: Vec<_> = tasks
        .iter()
        .filter(was_edited)
        .map(|paired| paired.id)
        .collect();
    if !edited.is_empty() {
        warnings.push(format!(
            "The task definition changed between the sides for {}. Run or regrade both on the \
             same tasks.",
            list(&edited, 8)
        ));
    }
    for (results, side) in results.into_iter().zip(sides) {
        let open = results.open_errors();
        if !open.is_empty() {
            let ids: BTreeSet<_> = open.iter().map(|error| error.task()).collect();
            warnings.push(format!(
                "{} has {} with no score ({}). Counted as failures, it passes {} of {}.",
                side.name,
                count(open.len() as u64, "errored run"),
                list(&Vec::from_iter(ids), 8),
                side.passed,
                side.runs + open.len()
            ));
        }
        warnings.extend_from_slice(&results.warnings);
    }
    warnings
}
