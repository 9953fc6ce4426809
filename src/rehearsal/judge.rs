//! Compares the runs of two sides.

use std::collections::{BTreeMap, BTreeSet};

use super::cases::Case;
use super::grade::{Graded, grade};
use super::report::{Difference, Finding};
use super::side::{Played, Side};
use crate::eval::compare::{self, Grades, GroupJudgement};
use crate::forecast::Figures;
use crate::prices::{Prices, UNNAMED_MODEL};
use crate::recording::ModelStep;
use crate::stats::mean;

pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

/// A case that ran on both sides.
pub struct Pair<'a> {
    pub case: &'a Case<'a>,
    /// For each side, a grade for each repeat that both have.
    pub graded: [Vec<Graded>; 2],
}

/// `repeats` says how often each case has been asked for.
pub fn pairs<'a>(cases: &'a [Case], repeats: &[usize], sides: [&Side; 2]) -> Vec<Pair<'a>> {
    // One yardstick for both, whatever was edited in the changed side.
    let matcher = sides[BEFORE].matcher();
    let mut pairs = Vec::new();
    for (case, repeats) in cases.iter().zip(repeats) {
        let mut graded = [Vec::new(), Vec::new()];
        for repeat in 0..*repeats {
            let of_run = |played: &Played| {
                Some(grade(
                    case.recording,
                    case.turn,
                    case.facts(),
                    played.turn()?,
                    matcher,
                ))
            };
            if let [Some(before), Some(after)] =
                sides.map(|side| side.with_run(case, repeat, of_run))
            {
                graded[BEFORE].push(before);
                graded[AFTER].push(after);
            }
        }
        if !graded[BEFORE].is_empty() {
            pairs.push(Pair { case, graded });
        }
    }
    pairs
}

pub fn judge<'a>(pairs: &[Pair<'a>], margin: f64) -> GroupJudgement<'a> {
    let grades = |pair: &Pair, of: fn(&Graded) -> Option<f64>| {
        let [before, after] = pair
            .graded
            .each_ref()
            .map(|runs| runs.iter().map(of).collect::<Option<_>>());
        Some(Grades {
            before: before?,
            after: after?,
        })
    };
    let case = |pair: &Pair<'a>| compare::Case {
        group: pair.case.agent,
        grades: vec![
            grades(pair, |own| Some(f64::from(own.actions))),
            grades(pair, |own| own.facts),
        ],
    };
    compare::judge_groups(&Vec::from_iter(pairs.iter().map(case)), margin)
}

/// The mean of a grade over the first run of each case. Later runs are of cases in doubt, and would skew it.
pub fn mean_grade(pairs: &[Pair], side: usize, of: impl Fn(&Graded) -> Option<f64>) -> Option<f64> {
    mean(pairs.iter().filter_map(|pair| of(&pair.graded[side][0])))
}

/// What one side did differently from the recording. On the changed side, only what it did more often counts.
pub fn findings(pairs: &[Pair], side: usize) -> Vec<Finding> {
    let mut found = BTreeMap::<Difference, Vec<String>>::new();
    for pair in pairs {
        let in_runs = |side: usize| {
            let differences = pair.graded[side].iter().flat_map(|run| &run.differences);
            differences.map(|own| Difference {
                agent: Some(owner(own, pair.case)),
                ..own.clone()
            })
        };
        let times = |side, wanted: &Difference| in_runs(side).filter(|own| own == wanted).count();
        for difference in in_runs(side).collect::<BTreeSet<_>>() {
            if side == BEFORE || times(AFTER, &difference) > times(BEFORE, &difference) {
                found
                    .entry(difference)
                    .or_default()
                    .push(pair.case.id.clone());
            }
        }
    }
    let mut findings = Vec::from_iter(
        found
            .into_iter()
            .map(|(difference, cases)| Finding { difference, cases }),
    );
    findings.sort_by_key(|own| (own.difference.cause, std::cmp::Reverse(own.cases.len())));
    findings
}

/// The recorded agent whose tool it is, or else whose turn: after a fold, the main agent makes every call.
fn owner(difference: &Difference, case: &Case) -> String {
    let recording = case.recording;
    let has_tool = |run: &&crate::recording::Run| {
        let offered = run.offered.iter().map(|id| &recording.tools[*id].name);
        offered
            .chain(run.tool_steps().map(|step| &step.name))
            .any(|name| Some(name) == difference.tool.as_ref())
    };
    let holder = recording.turns[case.turn].runs.iter().rfind(has_tool);
    holder
        .and_then(|run| run.agent.as_deref())
        .unwrap_or(case.agent)
        .into()
}

/// The means for a conversation, from the first run of each case: later ones find everything cached.
pub fn figures(pairs: &[Pair], side: &Side, all: &[Case], prices: &Prices) -> Figures {
    let ran: f64 = pairs.iter().map(|pair| pair.case.weight).sum();
    let scale = all.iter().map(|case| case.weight).sum::<f64>() / ran;
    let of_runs = |of: &dyn Fn(&Played) -> Option<f64>| {
        let weighted = pairs
            .iter()
            .map(|pair| Some(side.with_run(pair.case, 0, of)? * pair.case.weight * scale));
        weighted.sum::<Option<f64>>().filter(|_| !pairs.is_empty())
    };
    let of_calls = |of: &dyn Fn(&ModelStep) -> Option<f64>| {
        of_runs(&|played| {
            played
                .recording
                .model_steps()
                .map(|(_, step)| of(step))
                .sum()
        })
    };
    Figures {
        model_calls: of_calls(&|_| Some(1.0)),
        input_tokens: of_calls(&|step| Some(step.tokens.input()? as f64)),
        cached_tokens: of_calls(&|step| Some(step.tokens.cache_read? as f64)),
        output_tokens: of_calls(&|step| Some(step.tokens.output? as f64)),
        seconds: of_runs(&|played| Some(played.seconds)),
        dollars: of_calls(&|step| {
            prices.dollars(step.model.as_deref().unwrap_or(UNNAMED_MODEL), &step.tokens)
        }),
    }
}
