//! The verdict, from the scores, the harm that was seen and what is missing.

use std::collections::BTreeMap;

use super::attempts::{Attempts, Harm};
use super::grading::Grading;
use super::paired::{AFTER, BEFORE, Paired};
use super::procedure::{self, Grades, Judgement, Outcome};
use super::report::Side;
use super::{crashes, guards, unwanted};
use crate::words::{count, list};

const ONE_SAMPLE: &str =
    "Every repeat gave the same replies, so repeats are one sample and reruns would add nothing.";

/// All that a verdict rests on.
pub struct Evidence<'a> {
    pub attempts: &'a [Attempts<'a>],
    /// The tasks that both sides scored, and their grades.
    pub tasks: &'a [Paired<'a>],
    pub grades: &'a [Grades],
    pub sides: [&'a Side; 2],
    pub grading: &'a Grading,
}

pub struct Verdict<'a> {
    pub outcome: Outcome,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    /// Each task to run again, with the runs that both sides should reach.
    pub rerun: BTreeMap<&'a str, usize>,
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
            procedure::judge_deterministic(self.grades)
        } else {
            procedure::judge(self.grades)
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

        let mut rerun = BTreeMap::new();
        if outcome == Outcome::Incomplete {
            rerun = missing.runs;
        } else if is_complete && judgement.outcome != Outcome::Worse {
            rerun = harm.rerun;
            if outcome != Outcome::Worse {
                for (task, runs) in &judgement.rerun {
                    rerun.insert(self.tasks[*task].id, *runs);
                }
            }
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
        harm.doubts
            .extend(guards::weak_baseline(self.sides[BEFORE], self.grading));
        harm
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
        let names: Vec<_> = suspects.map(|task| self.tasks[*task].id).collect();
        let named = list(&names, 8);
        let [fell, lower, drop] = if self.grading.lower_is_better {
            ["rose", "higher", "rise"]
        } else {
            ["fell", "lower", "drop"]
        };
        match (judgement.outcome, names.is_empty()) {
            (Outcome::Worse, false) if is_deterministic => {
                format!("{named} {fell} in every repeat.")
            }
            (Outcome::Worse, false) => format!("{named} {fell} by more than chance explains."),
            (Outcome::Worse, true) => {
                format!("The suite as a whole {fell} by more than chance explains.")
            }
            (Outcome::Unclear, false) if judgement.rerun.is_empty() => format!(
                "{named} stayed {lower} after every rerun, but chance could explain it. Read the \
                 transcripts."
            ),
            (Outcome::Unclear, false) => {
                format!("Too few runs to tell a break from chance in {named}.")
            }
            (Outcome::Unclear, true) => {
                format!("No task collapsed, but a {drop} across the suite is not ruled out.")
            }
            _ => format!(
                "None of the {} collapsed.",
                count(self.tasks.len() as u64, "task")
            ),
        }
    }
}
