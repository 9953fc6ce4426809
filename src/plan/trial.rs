//! One variant set against its baseline, cut down to what may be committed: names, but no values.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::evals::Renaming;
use crate::change::Change;
use crate::config::{BASELINE, Config};
use crate::eval::compare::{self, Comparison, Outcome, RouteChange, Side, compare};
use crate::eval::estimate::Estimate;
use crate::eval::{Prices, Results, Row};
use crate::files;
use crate::words::{about, percent};

/// A smaller rise in cost or latency is noise.
const NOTABLE_RISE: f64 = 0.05;
/// Nor does anyone notice fewer seconds.
const NOTABLE_SECONDS: f64 = 0.05;

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub variant: String,
    pub change: Change,
    /// Of the variant's results.
    pub stamp: String,
    pub comparison: Comparison,
    /// Against the original baseline, where that is another variant.
    pub overall: Option<Overall>,
    /// What a person should read first.
    pub alerts: Vec<String>,
    /// On tasks that the change should not touch.
    pub moved_routes: Vec<RouteChange>,
    /// What the variant's runs call the merged agent.
    pub merged_as: Option<String>,
    /// Each task with a mark for each run, before and after: `+` passed, `-` failed, `~` in between, `!` errored.
    pub grid: Vec<(String, [String; 2])>,
    pub stand_in: bool,
    /// Another runner made some of the results, so onefold cannot add to them.
    #[serde(default)]
    pub is_foreign: bool,
    pub estimate: Option<Estimate>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Overall {
    pub verdict: Outcome,
    pub before: Side,
    pub after: Side,
}

pub fn comparing(config: &Config) -> compare::Options {
    compare::Options {
        pass_at: config.pass_at,
        prices: Prices::of(config),
        ..compare::Options::default()
    }
}

pub fn stamp(results: &Results) -> String {
    let rows = results.rows.iter().map(|row| {
        format!(
            "{:?}",
            (
                row.task(),
                row.rep,
                row.score(None),
                row.latency_s,
                &row.variant_fingerprint
            )
        )
    });
    files::fingerprint(rows.collect::<String>())
}

impl Trial {
    /// `sides` are the original baseline, the one to compare with, and the variant.
    pub fn of(
        sides: [&Results; 3],
        change: Change,
        touched: &[String],
        renaming: &Renaming,
        config: &Config,
    ) -> Result<Self> {
        let [original, before, after] = sides;
        let mut comparison = compare(before, after, &comparing(config))?;
        let overall = (before.name != BASELINE && !original.rows.is_empty()).then(|| {
            // Tasks that were dropped since say nothing of this change.
            let (mut original, scored) = (original.clone(), before.by_task());
            original.rows.retain(|row| scored.contains_key(row.task()));
            compare(&original, after, &comparing(config)).ok()
        });
        let overall = overall.flatten().map(|overall| Overall {
            verdict: overall.verdict,
            before: overall.before,
            after: overall.after,
        });
        let aliases: Vec<_> = config.aliases().collect();
        let is_touched = |agent: &String| {
            renaming
                .of(crate::trace::alias_of(&aliases, agent))
                .is_some_and(|agent| touched.iter().any(|own| own == agent))
        };
        let is_stray = |route: &&RouteChange| {
            !touched.is_empty() && !route.slight && !route.used.iter().any(is_touched)
        };
        let moved_routes = comparison.routes.iter().filter(is_stray).cloned().collect();
        strip_values(&mut comparison);
        let (old, new) = (before.by_task(), after.by_task());
        let differs = |(task, rows): &(&&str, &&[Row])| {
            new.get(**task).is_some_and(|own| {
                own[0]
                    .task_fingerprint
                    .as_ref()
                    .zip(rows[0].task_fingerprint.as_ref())
                    .is_some_and(|(a, b)| a != b)
            })
        };
        let edited: Vec<_> = old.iter().filter(differs).map(|(task, _)| task).collect();
        if !edited.is_empty() {
            let regrade = format!(
                "The two sides were graded on different checks of {}. Run `onefold run VARIANT --regrade` on both.",
                crate::words::list(&edited, 8)
            );
            (comparison.verdict, comparison.reasons, comparison.rerun) =
                (Outcome::Incomplete, vec![regrade], Vec::new());
        }
        let errored = [before, after].map(Results::open_errors);
        let marks = |side: usize, rows: Option<&&[Row]>, task: &str| {
            let mark = |row: &Row| {
                if row.passes(config.pass_at) {
                    '+'
                } else if row.score(None) > Some(0.0) && config.pass_at.is_none() {
                    '~'
                } else {
                    '-'
                }
            };
            let errors = errored[side]
                .iter()
                .filter(|error| error.task() == task)
                .count();
            rows.into_iter()
                .copied()
                .flatten()
                .map(mark)
                .chain(std::iter::repeat_n('!', errors))
                .collect()
        };
        Ok(Trial {
            variant: after.name.clone(),
            stamp: stamp(after),
            alerts: alerts(&comparison, overall.as_ref()),
            merged_as: matches!(change, Change::Merge(_))
                .then(|| merged_name(before, after))
                .flatten(),
            grid: old
                .keys()
                .map(|task| {
                    (
                        task.to_string(),
                        [marks(0, old.get(task), task), marks(1, new.get(task), task)],
                    )
                })
                .collect(),
            stand_in: before.is_stand_in() || after.is_stand_in(),
            is_foreign: before
                .rows
                .iter()
                .chain(&after.rows)
                .any(|row| row.variant_fingerprint.is_none()),
            estimate: None,
            change,
            comparison,
            overall,
            moved_routes,
        })
    }
}

fn strip_values(comparison: &mut Comparison) {
    for task in &mut comparison.changed {
        let kind = |check: &String| {
            check
                .split(['{', '/', '(', '[', '"', '\'', ':', '='])
                .next()
                .unwrap_or_default()
                .split(' ')
                .take(3)
                .collect::<Vec<_>>()
                .join(" ")
                .trim()
                .to_owned()
        };
        task.failed_checks =
            Vec::from_iter(task.failed_checks.iter().map(kind).collect::<BTreeSet<_>>());
    }
    for write in &mut comparison.writes {
        write.arguments = write
            .arguments
            .iter()
            .map(|name| crate::audit::field_name(name).to_owned())
            .collect();
        write.write = format!("{}({})", write.tool, write.arguments.join(", "));
    }
    (comparison.routes, comparison.by_tag, comparison.by_agent) = Default::default();
}

fn alerts(comparison: &Comparison, overall: Option<&Overall>) -> Vec<String> {
    let (before, after) = (&comparison.before, &comparison.after);
    let rise = |name: &str, unit: &str, least: f64, of: &dyn Fn(&Side) -> Option<f64>| {
        let (old, new) = of(before).zip(of(after)).filter(|(old, new)| {
            *new > old * (1.0 + NOTABLE_RISE) && *old > 0.0 && new - old > least
        })?;
        Some(format!(
            "{name} rose by {}, from {} to {} {unit} a run.",
            percent(new / old - 1.0),
            about(old),
            about(new)
        ))
    };
    let cost = match before.cost.and(after.cost) {
        Some(_) => rise("Cost", "dollars", 0.0, &|side| side.cost),
        None => rise("Token use", "tokens", 0.0, &|side| {
            Some(side.in_tokens? + side.out_tokens?)
        }),
    };
    let added_up = overall.and_then(|Overall { verdict, before, after }| {
        let (old, new) = before.score.zip(after.score).filter(|(old, new)| *verdict != Outcome::Holds && new < old)?;
        Some(format!("Against the original baseline, the score has fallen from {old:.2} to {new:.2} ({verdict})."))
    });
    [
        cost,
        rise("Latency", "seconds", NOTABLE_SECONDS, &|side| {
            side.latency_s
        }),
        added_up,
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The one agent that the variant has and its baseline has not.
fn merged_name(before: &Results, after: &Results) -> Option<String> {
    let agents = |results: &'_ Results| {
        results
            .rows
            .iter()
            .filter_map(Row::agents)
            .flatten()
            .map(String::from)
            .collect::<BTreeSet<_>>()
    };
    let new: Vec<_> = agents(after).difference(&agents(before)).cloned().collect();
    <[String; 1]>::try_from(new).ok().map(|[name]| name)
}
