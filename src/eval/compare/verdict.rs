//! The verdict, from the scores, the harm that was seen and what is missing.

use std::collections::BTreeMap;

use super::attempts::{Attempts, Harm};
use super::grading::Grading;
use super::narrowing::points;
use super::paired::{AFTER, BEFORE, Paired};
use super::procedure::{self, Grades, Judgement, Outcome};
use super::report::Side;
use super::{crashes, guards, unwanted};
use crate::words::{count, list};

const ONE_SAMPLE: &str = "Every repeat gave the same replies, so reruns would add nothing.";

/// All that a verdict rests on.
pub struct Evidence<'a> {
    pub attempts: &'a [Attempts<'a>],
    /// The tasks that both sides scored, and their grades.
    pub tasks: &'a [Paired<'a>],
    pub grades: &'a [Grades],
    pub sides: [&'a Side; 2],
    pub grading: &'a Grading,
    /// As a share of the scale, the drop of the mean that matters.
    pub margin: f64,
}

pub struct Verdict<'a> {
    pub outcome: Outcome,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    /// Each task to run again, most useful first, with the runs that both sides should reach.
    pub rerun: Vec<(&'a str, usize)>,
    /// The tasks whose own scores prove them worse.
    pub broken: Vec<&'a str>,
    /// Repeats are one sample, so more of them would tell nothing.
    pub is_deterministic: bool,
}

/// The scores without which the sides cannot be compared.
#[derive(Default)]
struct Missing<'a> {
    reasons: Vec<String>,
    runs: BTreeMap<&'a str, usize>,
}

impl<'a> Evidence<'a> {
    pub fn verdict(&self) -> Verdict<'a> {
        let is_deterministic = guards::is_deterministic(self.tasks, self.grading);
        let judgement = if is_deterministic {
            procedure::judge_deterministic(self.grades, self.margin)
        } else {
            procedure::judge(self.grades, self.margin)
        };
        let harm = self.harm(is_deterministic);
        let missing = self.missing();
        let is_complete = missing.runs.is_empty();

        let outcome = if !harm.proofs.is_empty() {
            Outcome::Worse
        } else if !is_complete {
            Outcome::Incomplete
        } else if judgement.outcome == Outcome::Holds && !harm.doubts.is_empty() {
            Outcome::Unclear
        } else {
            judgement.outcome
        };

        let mut rerun = Vec::new();
        if outcome == Outcome::Incomplete {
            rerun.extend(missing.runs);
        } else if is_complete && judgement.outcome != Outcome::Worse {
            rerun.extend(harm.rerun.clone());
            if outcome != Outcome::Worse {
                let next = |task: &usize| (self.tasks[*task].id, self.grades[*task].pairs() + 1);
                let for_scores = judgement.rerun.iter().map(next);
                rerun.extend(for_scores.filter(|(id, _)| !harm.rerun.contains_key(id)));
            }
        }
        let mut broken = Vec::new();
        if judgement.outcome == Outcome::Worse {
            broken.extend(judgement.suspects.iter().map(|task| self.tasks[*task].id));
        }

        let mut reasons = Vec::new();
        if is_complete && outcome == judgement.outcome {
            reasons.push(self.explain(&judgement, is_deterministic));
        }
        reasons.extend(harm.proofs);
        reasons.extend(missing.reasons);
        reasons.extend(harm.doubts);
        if is_deterministic && !self.tasks.is_empty() && rerun.is_empty() {
            reasons.push(ONE_SAMPLE.into());
        }
        Verdict {
            outcome,
            reasons,
            warnings: harm.warnings,
            rerun,
            broken,
            is_deterministic,
        }
    }

    fn harm(&self, is_deterministic: bool) -> Harm<'a> {
        let mut harm = Harm::default();
        crashes::look(self.attempts, &mut harm);
        if !harm.proofs.is_empty() {
            harm.rerun.clear();
        }
        let for_crashes = harm.rerun.clone();
        let is_settled = is_deterministic || !harm.proofs.is_empty();
        unwanted::look(self.attempts, self.grading, &mut harm);
        if is_settled {
            harm.rerun = for_crashes;
        }

        let only_errored = |task: &&Attempts| {
            task.rows.iter().all(|rows| rows.is_empty())
                && task.errors.iter().all(|errors| !errors.is_empty())
        };
        let unknown = self.attempts.iter().filter(only_errored);
        let unknown: Vec<_> = unknown.map(|task| task.id).collect();
        if !unknown.is_empty() {
            harm.doubts.push(format!(
                "Both sides only errored on {}, so a break there could not show.",
                list(&unknown, 8)
            ));
        }
        harm.doubts.extend(self.doubt_about_unseen_writes());
        harm.doubts
            .extend(guards::weak_baseline(self.sides[BEFORE], self.grading));
        harm
    }

    /// A retry gets a grade, but cannot tell what the attempt before it wrote.
    fn doubt_about_unseen_writes(&self) -> Option<String> {
        let unseen = self.attempts.iter().filter(|task| task.unseen(AFTER) > 0);
        let tasks: Vec<_> = unseen.map(|task| task.id).collect();
        if tasks.is_empty() {
            return None;
        }
        Some(format!(
            "In {}, {} may have made a write that could not be checked, and no retry rules that \
             out. Mend the cause that its errors.jsonl gives, and score it again with --fresh.",
            list(&tasks, 8),
            self.sides[AFTER].name
        ))
    }

    fn missing(&self) -> Missing<'a> {
        let mut missing = Missing::default();
        let mut unscored = Vec::new();
        let mut failed_alone = Vec::new();
        for task in self.attempts {
            let [before, after] = task.rows;
            let only_errored_before = before.is_empty() && !task.errors[BEFORE].is_empty();
            if after.is_empty() && !before.is_empty() {
                unscored.push(task.id);
                missing.runs.insert(task.id, before.len());
            } else if only_errored_before && after.iter().any(|row| !self.grading.passes(row)) {
                failed_alone.push(task.id);
                missing.runs.insert(task.id, after.len());
            }
        }
        let [before, after] = [BEFORE, AFTER].map(|side| &self.sides[side].name);
        if !unscored.is_empty() {
            let tasks = list(&unscored, 8);
            missing
                .reasons
                .push(format!("{after} has no score for {tasks}."));
        }
        if !failed_alone.is_empty() {
            let tasks = list(&failed_alone, 8);
            missing.reasons.push(format!(
                "{after} fails {tasks}, on which {before} only errored."
            ));
        }
        missing
    }

    fn explain(&self, judgement: &Judgement, is_deterministic: bool) -> String {
        let suspects = judgement.suspects.iter();
        let lower = suspects
            .filter(|task| judgement.outcome == Outcome::Worse || self.grades[**task].drop() > 0.0);
        let names: Vec<_> = lower.map(|task| self.tasks[*task].id).collect();
        let named = list(&names, 8);
        let tasks = count(self.tasks.len() as u64, "task");
        let [fell, drop] = if self.grading.lower_is_better {
            ["rose", "rise"]
        } else {
            ["fell", "drop"]
        };
        let joint_fall = format!("a {drop} of {} across these tasks", points(self.margin));
        match judgement.outcome {
            Outcome::Worse if names.is_empty() => {
                format!("The suite as a whole {fell} by more than chance explains.")
            }
            Outcome::Worse if is_deterministic => {
                format!("The score of {named} {fell} in every repeat.")
            }
            Outcome::Worse => format!("The score of {named} {fell} by more than chance explains."),
            Outcome::Holds if is_deterministic => {
                format!("None of the {tasks} broke, and the runs do not show {joint_fall}.")
            }
            Outcome::Holds => format!(
                "The runs rule out a break in any of the {tasks}, and make {joint_fall} unlikely."
            ),
            _ if judgement.suspects.is_empty() => {
                format!("No task broke, but {joint_fall} is not ruled out.")
            }
            _ => {
                let single = if names.is_empty() {
                    "There are too few runs to rule out that one task broke or now passes half as often".to_owned()
                } else {
                    format!("There are too few runs to tell a break from chance in {named}")
                };
                if judgement.doubts_the_suite {
                    format!("{single}, or to rule out {joint_fall}.")
                } else {
                    format!("{single}, though {joint_fall} is unlikely.")
                }
            }
        }
    }
}
