//! One side's headline numbers.

use std::collections::BTreeSet;

use super::grading::Grading;
use super::report::Side;
use super::spending::{Mix, TaskUse};
use crate::eval::Row;
use crate::prices::Prices;
use crate::stats::{clustered_interval, mean, median};

/// A task dominates when leaving it out lowers the mean latency by this share.
const DOMINATES: f64 = 0.2;

/// The mean of the tasks' means.
pub fn over_tasks(tasks: &[&[&Row]], of: impl Fn(&Row) -> Option<f64>) -> Option<f64> {
    mean(
        tasks
            .iter()
            .filter_map(|rows| mean(rows.iter().filter_map(|row| of(row)))),
    )
}

/// `tasks` holds each task's planned runs, of which there are `k` or more.
pub fn side(
    name: &str,
    tasks: &[&[&Row]],
    k: usize,
    grading: &Grading,
    prices: &Prices,
    mix: Option<&Mix>,
) -> Side {
    let rows = || tasks.iter().copied().flatten().copied();
    let counted =
        |of: fn(&Row) -> Option<u64>| over_tasks(tasks, |row| of(row).map(|count| count as f64));
    let shares: Vec<f64> = tasks
        .iter()
        .filter_map(|rows| mean(rows.iter().map(|row| grading.share(row))))
        .collect();
    let all_of_k_pass = |rows: &&[&Row]| {
        let passes = rows.iter().filter(|row| grading.passes(row)).count();
        (0..k)
            .map(|drawn| passes.saturating_sub(drawn) as f64 / (rows.len() - drawn) as f64)
            .product()
    };
    let models = rows().flat_map(|row| {
        row.by_model
            .keys()
            .chain(row.model.iter().filter(|_| row.by_model.is_empty()))
    });
    let task_use = |rows: &&[&Row]| {
        let chain = mix.and_then(|mix| mix.chain_of(rows[0].task()));
        TaskUse::of(rows, chain, prices)
    };
    Side {
        name: name.into(),
        passed: rows().filter(|row| grading.passes(row)).count(),
        runs: rows().count(),
        score: over_tasks(tasks, |row| Some(grading.score(row))),
        score_interval: clustered_interval(&shares, rows().count())
            .map(|ends| ends.map(|end| grading.score_at(end)))
            .map(|[a, b]| [a.min(b), a.max(b)]),
        pass_k: mean(tasks.iter().map(all_of_k_pass)),
        latency_s: over_tasks(tasks, |row| row.latency_s),
        median_latency_s: median(&mut rows().filter_map(|row| row.latency_s).collect::<Vec<_>>()),
        slowest_task: dominating(tasks),
        model_calls: counted(|row| row.model_calls),
        in_tokens: counted(|row| row.in_tokens),
        cached_tokens: counted(|row| row.cached_tokens.or(row.in_tokens.map(|_| 0)))
            .filter(|_| rows().any(|row| row.cached_tokens.is_some())),
        out_tokens: counted(|row| row.out_tokens),
        by_task: tasks.iter().map(task_use).collect(),
        models: models
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect(),
        ..Side::default()
    }
}

/// The task without which the mean latency would be far lower.
fn dominating(tasks: &[&[&Row]]) -> Option<String> {
    let mut latencies = Vec::new();
    for rows in tasks {
        if let Some(latency) = mean(rows.iter().filter_map(|row| row.latency_s)) {
            latencies.push((rows[0].task(), latency));
        }
    }
    let count = latencies.len() as f64;
    let total: f64 = latencies.iter().map(|(_, latency)| latency).sum();
    let (task, most) = latencies.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let mean_without = (total - most) / (count - 1.0);
    (count > 2.0 && mean_without < (1.0 - DOMINATES) * total / count).then(|| task.into())
}
