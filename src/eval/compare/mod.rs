//! Whether a change held, and what it changed.

mod attempts;
mod changes;
mod crashes;
mod grading;
mod guards;
#[cfg(test)]
mod harm_simulation;
mod junit;
mod narrowing;
mod paired;
mod pricing;
mod procedure;
mod report;
pub mod spending;
mod summary;
mod unwanted;
mod verdict;
mod writes;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use attempts::Attempts;
use foldhash::HashSet;
use grading::Grading;
pub use junit::junit;
use paired::{AFTER, BEFORE, Paired};
pub use procedure::{Case, DEFAULT_MARGIN, Grades, GroupJudgement, Outcome, budget, judge_groups};
pub use report::*;
use spending::{Mix, Spending};
use verdict::Evidence;

use super::{Results, Row};
use crate::prices::Prices;
use crate::stats::upper_bound;
use crate::words::list;

#[derive(Clone, Default)]
pub struct Options {
    pub metric: Option<String>,
    /// The metric counts something bad, such as mistakes.
    pub lower_is_better: bool,
    /// Makes a fractional grade pass or fail.
    pub pass_at: Option<f64>,
    /// As a share of the scale, the drop of the score that matters, if not `DEFAULT_MARGIN`.
    pub margin: Option<f64>,
    pub skip_tags: Vec<String>,
    /// Agents whose coming and going is no change of route.
    pub exclude: Vec<String>,
    pub prices: Prices,
    /// The traffic by which cost, time, calls and tokens are also weighted.
    pub mix: Option<Mix>,
}

const FRACTIONAL: &str =
    "The grades are fractional, so only a full mark counts as passed. --pass-at sets a lower one.";
const ONLY_ZERO_PASSES: &str =
    "Lower is better, so only a grade of 0 counts as passed. --pass-at sets a higher one.";

pub fn compare(before: &Results, after: &Results, options: &Options) -> Result<Comparison> {
    let skipped = skipped_tasks([before, after], &options.skip_tags)?;
    let [old, new] = shown_tasks([before, after], &skipped)?;
    let mut attempts = Attempts::by_task([before, after]);
    attempts.retain(|task| !skipped.contains(task.id));
    let grading = grading([before, after], [&old, &new], options)?;
    let tasks: Vec<Paired> = old
        .iter()
        .filter_map(|(id, rows)| Some(Paired::new(id, [rows, new.get(id)?])))
        .collect();
    let shares = |rows: &Vec<&Row>| rows.iter().map(|row| grading.share(row)).collect();
    let graded = |[before, after]: &[Vec<&Row>; 2]| Grades {
        before: shares(before),
        after: shares(after),
    };
    let grades: Vec<_> = tasks.iter().map(|paired| graded(&paired.all)).collect();
    let k = tasks
        .iter()
        .flat_map(|paired| &paired.planned)
        .map(Vec::len)
        .min()
        .unwrap_or(0);
    let mix = options.mix.as_ref();
    let [old_side, new_side] = [(BEFORE, before), (AFTER, after)].map(|(side, results)| {
        let planned: Vec<_> = tasks
            .iter()
            .map(|paired| &paired.planned[side][..])
            .collect();
        Side {
            reruns: tasks.iter().map(|paired| paired.reruns(side)).sum(),
            errors: results.open_errors().len(),
            crashes: attempts
                .iter()
                .map(|task| crashes::rate(task, side).times)
                .sum(),
            unseen: attempts.iter().map(|task| task.unseen(side)).sum(),
            ..summary::side(&results.name, &planned, k, &grading, &options.prices, mix)
        }
    });

    let margin = options.margin.unwrap_or(DEFAULT_MARGIN);
    let evidence = Evidence {
        margin,
        attempts: &attempts,
        tasks: &tasks,
        grades: &grades,
        sides: [&old_side, &new_side],
        grading: &grading,
    };
    let verdict = evidence.verdict();
    let rerun = verdict.rerun.iter();
    let (rerun, rerun_to) = rerun.map(|(task, runs)| (task.to_string(), *runs)).unzip();
    let is_deterministic = verdict.is_deterministic;
    let broken_tasks = verdict.broken.iter().map(|task| task.to_string()).collect();

    let mut warnings = guards::warnings(&tasks, [before, after], [&old_side, &new_side]);
    warnings.extend(verdict.warnings);
    let added: Vec<_> = new.keys().filter(|id| !old.contains_key(*id)).collect();
    if !added.is_empty() {
        warnings.push(format!(
            "Left out, as {} has no score for them: {}.",
            before.name,
            list(&added, 8)
        ));
    }
    let mut all_shares = grades
        .iter()
        .flat_map(|grades| grades.before.iter().chain(&grades.after));
    if all_shares.any(|share| share.fract() != 0.0) {
        let warning = if options.lower_is_better {
            ONLY_ZERO_PASSES
        } else {
            FRACTIONAL
        };
        warnings.push(warning.into());
    }

    let mut fell = Vec::new();
    let mut rose = Vec::new();
    for (paired, grades) in tasks.iter().zip(&grades) {
        if grades.drop() > 0.0 {
            fell.push(changes::task(paired, AFTER, &grading));
        } else if grades.drop() < 0.0 {
            rose.push(changes::task(paired, BEFORE, &grading));
        }
    }
    let drops: Vec<_> = tasks
        .iter()
        .map(|paired| graded(&paired.planned).drop())
        .collect();
    let mut comparison = Comparison {
        verdict: verdict.outcome,
        reasons: verdict.reasons,
        warnings,
        tasks: tasks.len(),
        before: old_side,
        after: new_side,
        possible_drop: upper_bound(&drops).max(0.0) * grading.width(),
        margin,
        k,
        broken_tasks,
        moved_by_chance: Some(grades.iter().map(Grades::chance_of_moving).sum()),
        worse_tasks: fell.iter().map(|change| change.task.clone()).collect(),
        better_tasks: rose.iter().map(|change| change.task.clone()).collect(),
        rerun,
        rerun_to,
        changed: [fell, rose].concat(),
        writes: tasks.iter().flat_map(writes::changes).collect(),
        routes: tasks
            .iter()
            .filter_map(|paired| changes::route(paired, &options.exclude))
            .collect(),
        by_tag: changes::by_tag(&tasks, &grading),
        by_agent: changes::by_agent(&tasks),
        metric: grading.metric,
        lower_is_better: options.lower_is_better,
        spending: Spending::default(),
    };
    comparison.price(&options.prices, mix.map(|mix| mix.volume));
    if matches!(comparison.verdict, Outcome::Holds | Outcome::Unclear) {
        let planned = narrowing::Planned {
            drops: &drops,
            repeats: k,
            sides: [&comparison.before, &comparison.after],
            is_deterministic,
            lower_is_better: options.lower_is_better,
        };
        comparison.reasons.extend(planned.advice());
    }
    Ok(comparison)
}

type ByTask<'a> = BTreeMap<&'a str, &'a [Row]>;

fn skipped_tasks<'a>(sides: [&'a Results; 2], skip_tags: &[String]) -> Result<HashSet<&'a str>> {
    let rows = || sides.into_iter().flat_map(|side| &side.rows);
    if let Some(tag) = skip_tags
        .iter()
        .find(|tag| !rows().any(|row| row.tags.contains(tag)))
    {
        bail!("no task has the tag `{tag}`. Correct --skip-tag");
    }
    Ok(rows()
        .filter(|row| row.tags.iter().any(|tag| skip_tags.contains(tag)))
        .map(Row::task)
        .collect())
}

fn shown_tasks<'a>(sides: [&'a Results; 2], skipped: &HashSet<&str>) -> Result<[ByTask<'a>; 2]> {
    let shown = sides.map(|side| {
        side.by_task()
            .into_iter()
            .filter(|(id, _)| !skipped.contains(id))
            .collect::<ByTask>()
    });
    if shown[BEFORE].is_empty() {
        bail!(
            "{} has no scored task to compare. Run `onefold run {0}`, or skip fewer tags",
            sides[BEFORE].name
        );
    }
    Ok(shown)
}

fn grading(sides: [&Results; 2], tasks: [&ByTask; 2], options: &Options) -> Result<Grading> {
    let rows = |side: usize| tasks[side].values().copied().flatten();
    let first = rows(BEFORE).flat_map(|row| row.grade.keys()).next();
    let metric = options
        .metric
        .clone()
        .or(first.cloned())
        .unwrap_or_default();
    for side in [BEFORE, AFTER] {
        if let Some(row) = rows(side).find(|row| !row.grade.contains_key(&metric)) {
            bail!(
                "{}: repeat {} of {} has no grade `{metric}`, only {}. Choose one with --metric",
                sides[side].file().display(),
                row.repeat(),
                row.task(),
                list(&row.grade.keys().collect::<Vec<_>>(), 8)
            );
        }
    }
    let rows: Vec<_> = rows(BEFORE).chain(rows(AFTER)).collect();
    Ok(Grading::new(
        metric,
        options.pass_at,
        options.lower_is_better,
        &rows,
    ))
}
