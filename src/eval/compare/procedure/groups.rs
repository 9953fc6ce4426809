//! Judges many cases that come in named groups, such as the recorded cases of each agent.
//!
//! There are too many to clear one by one, so a case is run again for its own sake only while it looks broken.

use std::collections::{BTreeMap, BTreeSet};

use super::doubts::{Doubts, without_repeats};
use super::evidence;
use super::grades::{Grades, Scale};
use super::outcome::Outcome;

/// A group has few cases to tell by, so it is held to this multiple of the margin.
const GROUP_MARGINS: f64 = 2.0;

/// One case's runs on both sides.
pub struct Case<'a> {
    pub group: &'a str,
    /// An entry for each grade, in the same order in every case. It is `None` where the grade does not apply.
    pub grades: Vec<Option<Grades>>,
}

/// What the grades of grouped cases show. Cases are indexes.
#[derive(Debug)]
pub struct GroupJudgement<'a> {
    pub outcome: Outcome,
    /// The cases that are proven to have broken.
    pub broken: BTreeSet<usize>,
    /// The groups that are proven lower as a whole. If this and `broken` are empty, `Worse` is about all cases.
    pub worse_groups: BTreeSet<&'a str>,
    /// The groups in which a drop is not ruled out.
    pub doubtful_groups: BTreeSet<&'a str>,
    /// The cases to run once more on both sides, most useful first.
    pub rerun: Vec<usize>,
}

/// The cases that have one of the grades.
#[derive(Default)]
struct Column<'a> {
    grades: Vec<Grades>,
    /// For each entry of `grades`, its case.
    cases: Vec<usize>,
    /// Each group's places in `grades`.
    groups: BTreeMap<&'a str, Vec<usize>>,
}

impl Column<'_> {
    fn cases_at(&self, places: Vec<usize>) -> impl Iterator<Item = usize> {
        places.into_iter().map(|place| self.cases[place])
    }
}

fn columns<'a>(cases: &[Case<'a>]) -> Vec<Column<'a>> {
    let mut columns = BTreeMap::<usize, Column>::new();
    for (index, case) in cases.iter().enumerate() {
        for (grade, grades) in case.grades.iter().enumerate() {
            let Some(grades) = grades else { continue };
            let column = columns.entry(grade).or_default();
            column
                .groups
                .entry(case.group)
                .or_default()
                .push(column.grades.len());
            column.grades.push(grades.clone());
            column.cases.push(index);
        }
    }
    columns.into_values().collect()
}

/// `margin` is the drop of a grade's mean over all cases that matters. With no grade at all, it is `Incomplete`.
pub fn judge_groups<'a>(cases: &[Case<'a>], margin: f64) -> GroupJudgement<'a> {
    let columns = columns(cases);
    let mut judgement = GroupJudgement {
        outcome: Outcome::Holds,
        broken: BTreeSet::new(),
        worse_groups: BTreeSet::new(),
        doubtful_groups: BTreeSet::new(),
        rerun: Vec::new(),
    };
    if columns.is_empty() {
        judgement.outcome = Outcome::Incomplete;
        return judgement;
    }
    judgement.look_for_proof(&columns);
    if judgement.outcome != Outcome::Worse {
        judgement.look_for_doubt(&columns, margin);
    }
    judgement
}

impl<'a> GroupJudgement<'a> {
    fn look_for_proof(&mut self, columns: &[Column<'a>]) {
        // Each grade is tested in each group, and once over all cases.
        let tests = columns.iter().map(|column| column.groups.len() + 1).sum();
        let mut all_fell = false;
        for column in columns {
            let scale = Scale::of(&column.grades);
            let broken = evidence::broken_tasks(&column.grades, scale, columns.len());
            self.broken.extend(column.cases_at(broken));
            for (group, places) in &column.groups {
                let grades = places.iter().map(|place| &column.grades[*place]);
                if evidence::fell_together(grades, tests) {
                    self.worse_groups.insert(group);
                }
            }
            all_fell |= evidence::fell_together(column.grades.iter(), tests);
        }
        if all_fell || !self.broken.is_empty() || !self.worse_groups.is_empty() {
            self.outcome = Outcome::Worse;
        }
    }

    fn look_for_doubt(&mut self, columns: &[Column<'a>], margin: f64) {
        let mut single = Vec::new();
        let mut joint = Vec::new();
        for column in columns {
            let scale = Scale::of(&column.grades);
            let doubts = Doubts::of(&column.grades, scale);
            for (group, places) in &column.groups {
                let mut suspects = places.clone();
                suspects.retain(|place| looks_broken(&column.grades[*place], scale));
                // However small a group is, it raises no doubt while no run of it is lower.
                let has_a_down = places
                    .iter()
                    .any(|place| column.grades[*place].moves().downs > 0);
                let mut telling = Vec::new();
                if has_a_down {
                    telling = doubts.of_a_joint_fall(places, GROUP_MARGINS * margin);
                }
                if !suspects.is_empty() || !telling.is_empty() {
                    self.doubtful_groups.insert(group);
                }
                single.extend(column.cases_at(suspects));
                joint.extend(column.cases_at(telling));
            }
            let all = Vec::from_iter(0..column.grades.len());
            joint.extend(column.cases_at(doubts.of_a_joint_fall(&all, margin)));
        }
        self.rerun = without_repeats([single, joint].concat());
        if !self.rerun.is_empty() {
            self.outcome = Outcome::Unclear;
        }
    }
}

fn looks_broken(case: &Grades, scale: Scale) -> bool {
    case.fell_far() && evidence::of_a_break(case, scale) > 0.0
}
