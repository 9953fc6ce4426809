//! One variant set against its baseline, cut down to what may be committed: names, but no values.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::grid::grid;
use super::made::Made;
use super::renaming::Renaming;
use super::rises::{COST_ROSE, is_rise, rises};
use super::vocabulary::Vocabulary;
use crate::audit::Volume;
use crate::change::{Change, MergedAgent};
use crate::config::{BASELINE, Config};
use crate::eval::compare::spending::{Mix, Spending};
use crate::eval::compare::{self, Comparison, Outcome, RouteChange, Side, compare};
use crate::eval::estimate::Estimate;
use crate::eval::{Results, Row};
use crate::files;
use crate::prices::Prices;
use crate::words::{about, count, list};

const EDITED: &str = "The app was edited after this trial";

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
    /// The code and settings that the variant's rows are of.
    pub variant_fingerprint: Option<String>,
    /// The stamp of the kept trial whose variant this one was compared with.
    pub on_top_of: Option<String>,
    /// The runs show an agent that the change does away with.
    pub is_unmade: bool,
    /// The margin that `try` was given, by which the plan goes on judging this trial.
    pub asked_margin: Option<f64>,
    /// The files that were edited since it was scored. They are for the terminal alone.
    pub edits: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Overall {
    pub verdict: Outcome,
    pub before: Side,
    pub after: Side,
    pub spending: Spending,
}

pub fn compare_options(config: &Config) -> compare::Options {
    compare::Options {
        pass_at: config.pass_at,
        margin: config.margin,
        lower_is_better: config.lower_is_better,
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
    /// The margin to judge them by, in place of the configured one.
    pub asked_margin: Option<f64>,
    /// The traffic that their tasks stand for.
    pub mix: Option<Mix>,
}

impl Trial {
    /// Compares the sides. `touched` holds the agents that the change is meant to affect.
    pub fn of(
        sides: &Sides,
        change: Change,
        touched: &[MergedAgent],
        renaming: &Renaming,
        vocabulary: &Vocabulary,
        config: &Config,
    ) -> Result<Self> {
        let Sides { before, after, .. } = *sides;
        let options = compare::Options {
            mix: sides.mix.clone(),
            margin: sides.asked_margin.or(config.margin),
            ..compare_options(config)
        };
        let mut comparison = compare(before, after, &options)?;
        let moved_routes = moved_routes(&comparison, touched, renaming, config);
        vocabulary.confine(&mut comparison);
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
        let overall = overall(sides, &options);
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
            grid: grid(before, after, config),
            stand_in: before.is_stand_in() || after.is_stand_in(),
            is_foreign: rows.any(|row| row.variant_fingerprint.is_none()),
            estimate: None,
            variant_fingerprint: variant_fingerprint(after).cloned(),
            on_top_of: None,
            is_unmade: false,
            asked_margin: sides.asked_margin,
            edits: Vec::new(),
            change,
            comparison,
            overall,
            moved_routes,
        })
    }

    /// Brings its dollars, and what it says of them, up to today's prices and volume.
    pub fn price(&mut self, prices: &Prices, volume: Option<Volume>) {
        let old_cost = self.comparison.after.cost;
        self.comparison.price(prices, volume);
        if let Some(Overall {
            before,
            after,
            spending,
            ..
        }) = &mut self.overall
        {
            before.price(prices);
            after.price(prices);
            *spending = Spending::of(&before.by_task, &after.by_task, prices, volume);
        }
        let after = &self.comparison.after;
        if !after.by_task.is_empty() {
            self.alerts.retain(|alert| !is_rise(alert));
            self.alerts.splice(..0, rises(&self.comparison.spending));
        } else if old_cost
            .zip(after.cost)
            .is_some_and(|(old, new)| about(old) != about(new))
        {
            // An older record has too little for a new alert, and its own is of other prices.
            self.alerts.retain(|alert| !alert.starts_with(COST_ROSE));
        }
    }

    /// What it and the changes beneath it did together, unless the baseline's results were gone.
    pub fn since_baseline(&self) -> Option<&Spending> {
        if self.comparison.before.name == BASELINE {
            return Some(&self.comparison.spending);
        }
        self.overall.as_ref().map(|overall| &overall.spending)
    }

    /// Takes in whether the change was made. One that was not never holds.
    pub fn take_in(&mut self, made: Made) {
        match made {
            Made::Yes => {}
            Made::Unknown(doubt) => self.comparison.warnings.insert(0, doubt),
            Made::No(reason) => {
                self.is_unmade = true;
                self.comparison.rerun.clear();
                self.comparison.rerun_to.clear();
                self.leave_incomplete(reason);
            }
        }
    }

    /// Rules out `holds`. What is worse already stays so.
    pub fn leave_incomplete(&mut self, reason: String) {
        let comparison = &mut self.comparison;
        if comparison.verdict == Outcome::Holds {
            comparison.reasons.clear();
        }
        if comparison.verdict != Outcome::Worse {
            comparison.verdict = Outcome::Incomplete;
        }
        comparison.reasons.insert(0, reason);
    }

    /// Takes in the files that were edited since the variant was scored.
    pub fn note_edits(&mut self, edits: Vec<String>) {
        self.alerts.retain(|alert| !alert.starts_with(EDITED));
        if !edits.is_empty() {
            let files = count(edits.len() as u64, "file");
            let alert = format!("{EDITED}, in {files}, so these results are of older code.");
            self.alerts.insert(0, alert);
        }
        self.edits = edits;
    }

    /// Whether these are its results, with or without later repeats.
    pub fn is_of(&self, results: &Results) -> bool {
        let is_same_code = match &self.variant_fingerprint {
            Some(own) => variant_fingerprint(results) == Some(own),
            None => self.stamp == stamp(results),
        };
        self.variant == results.name && is_same_code
    }
}

fn variant_fingerprint(results: &Results) -> Option<&String> {
    results.rows.first()?.variant_fingerprint.as_ref()
}

fn overall(sides: &Sides, options: &compare::Options) -> Option<Overall> {
    if sides.before.name == BASELINE || sides.original.rows.is_empty() {
        return None;
    }
    // Tasks that were dropped since say nothing of this change.
    let scored = sides.before.by_task();
    let original = sides.original.only(|row| scored.contains_key(row.task()));
    let comparison = compare(&original, sides.after, options).ok()?;
    Some(Overall {
        verdict: comparison.verdict,
        before: comparison.before,
        after: comparison.after,
        spending: comparison.spending,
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

fn alerts(comparison: &Comparison, overall: Option<&Overall>) -> Vec<String> {
    let mut alerts = rises(&comparison.spending);
    alerts.extend(overall.and_then(|overall| overall_fall(overall, comparison.lower_is_better)));
    alerts
}

fn overall_fall(overall: &Overall, lower_is_better: bool) -> Option<String> {
    let (old, new) = overall.before.score.zip(overall.after.score)?;
    let is_worse = if lower_is_better {
        new > old
    } else {
        new < old
    };
    if overall.verdict == Outcome::Holds || !is_worse {
        return None;
    }
    Some(format!(
        "Against the original baseline, the score has gone from {old:.2} to {new:.2} ({}).",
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
