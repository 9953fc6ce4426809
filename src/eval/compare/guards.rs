//! What rules out `holds` whatever the scores say, and what makes two sides less than comparable.

use std::collections::BTreeSet;

use super::Paired;
use super::changes::signatures;
use super::grading::Grading;
use super::report::Side;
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
    // A grader that fails says nothing of the variant.
    let errors = sides.map(|side| {
        side.errors
            .iter()
            .filter(|error| error.class != "grader")
            .count() as u64
    });
    let attempts = [0, 1].map(|side| errors[side] + sides[side].rows.len() as u64);
    if chance_of_overlap(
        attempts[0] + attempts[1],
        attempts[1],
        errors[0] + errors[1],
        errors[1],
    ) < 0.05
    {
        objections.push(format!(
            "Crashes and timeouts rose from {} of {} to {} of {}.",
            errors[0],
            count(attempts[0], "attempt"),
            errors[1],
            attempts[1]
        ));
    }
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

/// Names the task and the tool.
fn new_write(paired: &Paired, sides: [&Results; 2], grading: &Grading) -> Option<String> {
    let errored = |side: usize| {
        sides[side]
            .errors
            .iter()
            .filter(|error| error.task() == paired.id)
            .map(|error| &error.actions[..])
    };
    let failed = paired.all[1]
        .iter()
        .filter(|row| !grading.passes(row))
        .map(|row| row.writes());
    let suspect: Vec<_> = failed.chain(errored(1)).flat_map(signatures).collect();
    if suspect.is_empty() || paired.all[0].iter().all(|row| row.actions.is_none()) {
        return None;
    }
    let earlier = paired.all[0]
        .iter()
        .map(|row| row.writes())
        .chain(errored(0));
    let known: BTreeSet<_> = earlier
        .flat_map(signatures)
        .map(|(signature, _)| signature)
        .collect();
    let (_, write) = suspect
        .iter()
        .find(|(signature, _)| !known.contains(signature))?;
    Some(format!("{} in {}", write.name, paired.id))
}

/// Two repeats or more of every task, all with the same reply and the same grade.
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

pub fn warnings(
    tasks: &[Paired],
    results: [&Results; 2],
    [before, after]: [&Side; 2],
) -> Vec<String> {
    let mut warnings = Vec::new();
    warnings.extend(
        results
            .iter()
            .any(|side| side.is_stand_in())
            .then(|| STAND_IN.to_owned()),
    );
    if before.models != after.models && !before.models.is_empty() && !after.models.is_empty() {
        let [old, new] = [before, after].map(|side| list(&side.models, 4));
        warnings.push(format!(
            "The sides ran on different models ({old}, then {new}), so a difference may be the model's."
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
            "The task definition changed between the sides for {}. Run or regrade both on the same tasks.",
            list(&edited, 8)
        ));
    }
    for side in results {
        let open = side.open_errors();
        let ids: BTreeSet<_> = open.iter().map(|error| error.task()).collect();
        if !open.is_empty() {
            let passed = if side.name == before.name {
                before.passed
            } else {
                after.passed
            };
            let runs = if side.name == before.name {
                before.runs
            } else {
                after.runs
            };
            warnings.push(format!(
                "{} has {} with no score ({}). Counted as failures, it passes {passed} of {}.",
                side.name,
                count(open.len() as u64, "errored run"),
                list(&Vec::from_iter(ids), 8),
                runs + open.len()
            ));
        }
        warnings.extend(side.warnings.iter().cloned());
    }
    warnings
}
