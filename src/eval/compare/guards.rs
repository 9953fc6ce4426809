//! What rules out `holds` whatever the scores say, and what makes two sides less than comparable.

use std::collections::BTreeSet;

use super::grading::Grading;
use super::paired::Paired;
use super::report::Side;
use crate::eval::{Results, Row};
use crate::words::{STAND_IN, count, list};

/// A baseline under this share of the scale has too little to lose.
const LEAST_BASELINE: f64 = 0.2;

/// Says so if the baseline scores too badly for a break to show.
pub fn weak_baseline(before: &Side, grading: &Grading) -> Option<String> {
    let is_weak = grading.has_a_worst_score() && grading.share_of(before.score?) < LEAST_BASELINE;
    is_weak.then(|| {
        format!(
            "{} passes almost nothing, so a break could not show. Mend it or the tasks first.",
            before.name
        )
    })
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
