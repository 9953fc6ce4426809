//! One variant set against its baseline, cut down to what may be committed: names, but no values.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::renaming::Renaming;
use crate::change::{Change, MergedAgent};
use crate::config::{BASELINE, Config};
use crate::eval::PassMark;
use crate::eval::compare::{self, Comparison, Outcome, RouteChange, Side, compare};
use crate::eval::estimate::Estimate;
use crate::eval::{Prices, Results, Row};
use crate::files;
use crate::words::{about, list, percent};

/// A smaller rise in cost or latency is noise.
const NOTABLE_RISE: f64 = 0.05;
/// Nor does anyone notice fewer seconds.
const NOTABLE_SECONDS: f64 = 0.05;

#[derive(Clone, Serialize)]
pub struct Trial {
    pub variant: String,
    pub change: Change,
    /// The fingerprint of the variant's results.
    pub stamp: String,
    pub comparison: Comparison,
    /// The comparison with the original baseline, where that is another variant.
    pub overall: Option<Overall>,
    /// What a person should read first.
    pub alerts: Vec<String>,
    /// The routes that moved on tasks which the change should not touch.
    pub moved_routes: Vec<RouteChange>,
    /// What the variant's runs call the merged agent.
    pub merged_as: Option<String>,
    /// Each task with a mark for each run, before and after: `+` passed, `-` failed, `~` in between, `!` errored.
    pub grid: Vec<(String, [String; 2])>,
    pub stand_in: bool,
    /// Another runner made some of the results, so onefold cannot add to them.
    pub is_foreign: bool,
    pub estimate: Option<Estimate>,
}

#[derive(Clone, Serialize)]
pub struct Overall {
    pub verdict: Outcome,
    pub before: Side,
    pub after: Side,
}

pub fn compare_options(config: &Config) -> compare::Options {
    compare::Options {
        pass_at: config.pass_at,
        prices: Prices::of(config),
        ..compare::Options::default()
    }
}

/// A fingerprint of results. The record holds it, so what goes into it must not change.
pub fn stamp(results: &Results) -> String {
    let mut text = String::new();
    for row in &results.rows {
        let run = (
            row.task(),
            row.rep,
            row.score(None),
            row.latency_s,
            &row.variant_fingerprint,
        );
        text += &format!("{run:?}");
    }
    files::fingerprint(text)
}

/// The results that a trial is made from.
pub struct Sides<'a> {
    /// The original baseline, which is empty where `before` is that one.
    pub original: &'a Results,
    pub before: &'a Results,
    pub after: &'a Results,
}

impl Trial {
    /// Compares the sides. `touched` holds the agents that the change is meant to affect.
    pub fn of(
        sides: &Sides,
        change: Change,
        touched: &[MergedAgent],
        renaming: &Renaming,
        config: &Config,
    ) -> Result<Self> {
        let Sides { before, after, .. } = *sides;
        let mut comparison = compare(before, after, &compare_options(config))?;
        let moved_routes = moved_routes(&comparison, touched, renaming, config);
        strip_values(&mut comparison);
        let edited = edited_tasks(before, after);
        if !edited.is_empty() {
            comparison.verdict = Outcome::Incomplete;
            comparison.reasons = vec![format!(
                "The two sides were graded on different checks of {}. \
                 Run `onefold run VARIANT --regrade` on both.",
                list(&edited, 8)
            )];
            comparison.rerun.clear();
        }
        let overall = overall(sides, config);
        let merged_as = match change {
            Change::Merge(_) => merged_name(before, after),
            _ => None,
        };
        let mut rows = before.rows.iter().chain(&after.rows);
        Ok(Trial {
            variant: after.name.clone(),
            stamp: stamp(after),
            alerts: alerts(&comparison, overall.as_ref()),
            merged_as,
            grid: grid(before, after, config.pass_at),
            stand_in: before.is_stand_in() || after.is_stand_in(),
            is_foreign: rows.any(|row| row.variant_fingerprint.is_none()),
            estimate: None,
            change,
            comparison,
            overall,
            moved_routes,
        })
    }
}

fn overall(sides: &Sides, config: &Config) -> Option<Overall> {
    if sides.before.name == BASELINE || sides.original.rows.is_empty() {
        return None;
    }
    // Tasks that were dropped since say nothing of this change.
    let scored = sides.before.by_task();
    let mut original = sides.original.clone();
    original.rows.retain(|row| scored.contains_key(row.task()));
    let comparison = compare(&original, sides.after, &compare_options(config)).ok()?;
    Some(Overall {
        verdict: comparison.verdict,
        before: comparison.before,
        after: comparison.after,
    })
}

fn moved_routes(
    comparison: &Comparison,
    touched: &[MergedAgent],
    renaming: &Renaming,
    config: &Config,
) -> Vec<RouteChange> {
    if touched.is_empty() {
        return Vec::new();
    }
    let aliases: Vec<_> = config.aliases().collect();
    let is_touched =
        |agent: &String| renaming.is_among(crate::trace::alias_of(&aliases, agent), touched);
    let is_stray = |route: &&RouteChange| !route.slight && !route.used.iter().any(is_touched);
    comparison.routes.iter().filter(is_stray).cloned().collect()
}

/// The tasks whose definition differs between the sides.
fn edited_tasks<'a>(before: &'a Results, after: &Results) -> Vec<&'a str> {
    let after = after.by_task();
    let mut edited = Vec::new();
    for (task, old_rows) in before.by_task() {
        if let Some(new_rows) = after.get(task)
            && let Some(old) = &old_rows[0].task_fingerprint
            && let Some(new) = &new_rows[0].task_fingerprint
            && old != new
        {
            edited.push(task);
        }
    }
    edited
}

fn grid(before: &Results, after: &Results, pass_at: Option<f64>) -> Vec<(String, [String; 2])> {
    let pass_mark = before
        .pass_mark(pass_at)
        .shared_with(after.pass_mark(pass_at));
    let [old, new] = [before, after].map(|side| marks_by_task(side, pass_mark, pass_at.is_none()));
    let line = |task: &str| {
        let marks = [&old, &new].map(|side| side.get(task).cloned().unwrap_or_default());
        (task.to_owned(), marks)
    };
    before.by_task().into_keys().map(line).collect()
}

fn marks_by_task(
    results: &Results,
    pass_mark: PassMark,
    has_partial_marks: bool,
) -> BTreeMap<&str, String> {
    let mut marks = BTreeMap::<&str, String>::new();
    for row in &results.rows {
        let mark = if row.meets(pass_mark) {
            '+'
        } else if has_partial_marks && row.score(None) > Some(0.0) {
            '~'
        } else {
            '-'
        };
        marks.entry(row.task()).or_default().push(mark);
    }
    for error in results.open_errors() {
        marks.entry(error.task()).or_default().push('!');
    }
    marks
}

fn strip_values(comparison: &mut Comparison) {
    for task in &mut comparison.changed {
        let kinds: BTreeSet<_> = task
            .failed_checks
            .iter()
            .map(|check| kind_of(check))
            .collect();
        task.failed_checks = Vec::from_iter(kinds);
    }
    for write in &mut comparison.writes {
        for name in &mut write.arguments {
            *name = crate::audit::field_name(name).to_owned();
        }
        write.write = format!("{}({})", write.tool, write.arguments.join(", "));
    }
    comparison.routes.clear();
    comparison.by_tag.clear();
    comparison.by_agent.clear();
}

/// The first words of a check, up to where a value could begin.
fn kind_of(check: &str) -> String {
    let end = check.find(['{', '/', '(', '[', '"', '\'', ':', '=']);
    let words: Vec<_> = check[..end.unwrap_or(check.len())]
        .split(' ')
        .take(3)
        .collect();
    words.join(" ").trim().to_owned()
}

fn alerts(comparison: &Comparison, overall: Option<&Overall>) -> Vec<String> {
    let Comparison { before, after, .. } = comparison;
    let tokens = |side: &Side| Some(side.in_tokens? + side.out_tokens?);
    let cost = if before.cost.is_some() && after.cost.is_some() {
        rise("Cost", "dollars", 0.0, before.cost, after.cost)
    } else {
        rise("Token use", "tokens", 0.0, tokens(before), tokens(after))
    };
    let latency = rise(
        "Latency",
        "seconds",
        NOTABLE_SECONDS,
        before.latency_s,
        after.latency_s,
    );
    let fall = overall.and_then(overall_fall);
    [cost, latency, fall].into_iter().flatten().collect()
}

/// The alert for a figure that rose notably, and by more than `least`.
fn rise(name: &str, unit: &str, least: f64, old: Option<f64>, new: Option<f64>) -> Option<String> {
    let (old, new) = old.zip(new)?;
    if old <= 0.0 || new <= old * (1.0 + NOTABLE_RISE) || new - old <= least {
        return None;
    }
    Some(format!(
        "{name} rose by {}, from {} to {} {unit} a run.",
        percent(new / old - 1.0),
        about(old),
        about(new)
    ))
}

fn overall_fall(overall: &Overall) -> Option<String> {
    let (old, new) = overall.before.score.zip(overall.after.score)?;
    if overall.verdict == Outcome::Holds || new >= old {
        return None;
    }
    Some(format!(
        "Against the original baseline, the score has fallen from {old:.2} to {new:.2} ({}).",
        overall.verdict
    ))
}

/// The one agent that the variant has and its baseline has not.
fn merged_name(before: &Results, after: &Results) -> Option<String> {
    let new = &agents_in(after) - &agents_in(before);
    match Vec::from_iter(new)[..] {
        [only] => Some(only.into()),
        _ => None,
    }
}

fn agents_in(results: &Results) -> BTreeSet<&str> {
    results
        .rows
        .iter()
        .filter_map(Row::agents)
        .flatten()
        .collect()
}
