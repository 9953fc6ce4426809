//! What the next run will use, from one that is on record.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::Serialize;

use super::{Results, Row};
use crate::prices::Prices;
use crate::stats::mean;
use crate::words::{count, list, two_figures};

#[derive(Default)]
pub struct Request {
    /// The size of the suite, where the source covers only part of it.
    pub tasks: Option<usize>,
    pub reps: u64,
    /// How many tasks are like the probe's heaviest.
    pub heavy: Option<usize>,
    pub only: Vec<String>,
    pub prices: Prices,
}

#[derive(Clone, Serialize)]
pub struct Estimate {
    pub source: String,
    pub tasks: usize,
    pub tasks_on_record: usize,
    pub reps: u64,
    pub is_probe: bool,
    pub stand_in: bool,
    pub figures: Vec<Figure>,
    /// The variant whose use stands beside the estimate, and its number of runs.
    pub actual: Option<(String, usize)>,
    pub warnings: Vec<String>,
}

/// All but `actual` have two significant figures.
#[derive(Clone, Serialize)]
pub struct Figure {
    pub name: String,
    pub likely: Option<f64>,
    pub low: f64,
    pub high: f64,
    pub actual: Option<f64>,
}

#[derive(Clone, Copy)]
enum Measure {
    InputTokens,
    OutputTokens,
    ModelCalls,
    Seconds,
    Dollars,
}

impl Measure {
    const ALL: [Measure; 5] = [
        Measure::InputTokens,
        Measure::OutputTokens,
        Measure::ModelCalls,
        Measure::Seconds,
        Measure::Dollars,
    ];

    fn name(self) -> &'static str {
        match self {
            Measure::InputTokens => "input tokens",
            Measure::OutputTokens => "output tokens",
            Measure::ModelCalls => "model calls",
            Measure::Seconds => "seconds, one at a time",
            Measure::Dollars => "dollars",
        }
    }

    fn of(self, row: &Row, prices: &Prices) -> Option<f64> {
        match self {
            Measure::InputTokens => Some(row.in_tokens? as f64),
            Measure::OutputTokens => Some(row.out_tokens? as f64),
            Measure::ModelCalls => Some(row.model_calls? as f64),
            Measure::Seconds => row.latency_s,
            Measure::Dollars => row.dollars(prices),
        }
    }

    fn figure(self, low: f64, likely: Option<f64>, high: f64) -> Figure {
        Figure {
            name: self.name().into(),
            likely: likely.map(two_figures),
            low: two_figures(low),
            high: two_figures(high),
            actual: None,
        }
    }
}

/// Each task's mean of one measure.
struct TaskMeans<'a> {
    by_task: BTreeMap<&'a str, f64>,
    lightest: f64,
    heaviest: f64,
}

impl<'a> TaskMeans<'a> {
    /// There are none unless every task has the measure.
    fn of(tasks: &BTreeMap<&'a str, &[Row]>, measure: Measure, prices: &Prices) -> Option<Self> {
        let mut by_task = BTreeMap::new();
        for (id, rows) in tasks {
            let values = rows.iter().filter_map(|row| measure.of(row, prices));
            by_task.insert(*id, mean(values)?);
        }
        Some(TaskMeans {
            lightest: by_task.values().copied().reduce(f64::min)?,
            heaviest: by_task.values().copied().reduce(f64::max)?,
            by_task,
        })
    }
}

pub fn estimate(source: &Results, request: &Request) -> Result<Estimate> {
    let mut on_record = source.by_task();
    let unknown: Vec<_> = request
        .only
        .iter()
        .filter(|id| !on_record.contains_key(id.as_str()))
        .collect();
    if !unknown.is_empty() {
        bail!(
            "{} has no scored run of {}. Correct --only, or run them first",
            source.name,
            list(&unknown, 10)
        );
    }
    on_record.retain(|id, _| request.only.is_empty() || request.only.iter().any(|only| only == id));
    let errored: BTreeSet<_> = source.errors.iter().map(|error| error.task()).collect();
    let unscored = errored
        .iter()
        .filter(|id| request.only.is_empty() && !on_record.contains_key(*id))
        .count();
    let tasks = request.tasks.unwrap_or(on_record.len() + unscored);
    if on_record.is_empty() {
        bail!(
            "{} has no scored runs to estimate from. Run a probe: `onefold run {} --only ID,ID`",
            source.name,
            source.name
        );
    }
    if tasks < on_record.len() {
        bail!(
            "--tasks is {tasks}, but {} covers {}. Choose among them with --only",
            source.name,
            on_record.len()
        );
    }
    if request.heavy.is_some_and(|heavy| heavy > tasks) {
        bail!(
            "--heavy cannot be more than the {}",
            count(tasks as u64, "task")
        );
    }

    let is_probe = tasks > on_record.len();
    let reps = request.reps as f64;
    let figure = |measure: Measure| {
        let means = TaskMeans::of(&on_record, measure, &request.prices)?;
        if !is_probe {
            let sum = means.by_task.values().sum::<f64>() * reps;
            return Some(measure.figure(sum, Some(sum), sum));
        }
        let with_heavy = |heavy: usize| {
            let light = tasks - heavy;
            (heavy as f64 * means.heaviest + light as f64 * means.lightest) * reps
        };
        let likely = request.heavy.map(with_heavy);
        Some(measure.figure(with_heavy(0), likely, with_heavy(tasks)))
    };
    let figures = Measure::ALL.into_iter().filter_map(figure).collect();
    let used = source
        .rows
        .iter()
        .flat_map(|row| row.tokens_by_model(&request.prices));
    Ok(Estimate {
        source: source.name.clone(),
        tasks,
        tasks_on_record: on_record.len(),
        reps: request.reps,
        is_probe,
        stand_in: source.is_stand_in(),
        figures,
        actual: None,
        warnings: [source.warnings.clone(), request.prices.caveats(used)].concat(),
    })
}

/// Estimates a list of conversations, each named by its task and estimated from a source.
/// A task that its source never ran may be like the lightest or like the heaviest.
pub fn of_runs(parts: &[(&Results, Vec<&str>)], prices: &Prices) -> Option<Estimate> {
    let (source, _) = parts.first()?;
    let figure = |measure: Measure| {
        let [mut low, mut likely, mut high] = [0.0; 3];
        for (source, tasks) in parts {
            let means = TaskMeans::of(&source.by_task(), measure, prices)?;
            let usual = mean(means.by_task.values().copied())?;
            for task in tasks {
                let own = means.by_task.get(task).copied();
                low += own.unwrap_or(means.lightest);
                likely += own.unwrap_or(usual);
                high += own.unwrap_or(means.heaviest);
            }
        }
        Some(measure.figure(low, Some(likely), high))
    };
    let figures = Measure::ALL.into_iter().filter_map(figure).collect();
    let names: BTreeSet<_> = parts.iter().map(|(source, _)| &source.name).collect();
    Some(Estimate {
        source: list(&Vec::from_iter(names), 2),
        tasks: parts.iter().map(|(_, tasks)| tasks.len()).sum(),
        tasks_on_record: source.by_task().len(),
        reps: 1,
        is_probe: parts.iter().any(|(source, tasks)| {
            let on_record = source.by_task();
            tasks.iter().any(|task| !on_record.contains_key(task))
        }),
        stand_in: source.is_stand_in(),
        figures,
        actual: None,
        warnings: Vec::new(),
    })
}

impl Estimate {
    pub fn set_beside(&mut self, name: &str, rows: &[&Row], prices: &Prices) {
        self.actual = Some((name.into(), rows.len()));
        for measure in Measure::ALL {
            let is_own = |figure: &&mut Figure| figure.name == measure.name();
            if let Some(figure) = self.figures.iter_mut().find(is_own) {
                figure.actual = rows.iter().map(|row| measure.of(row, prices)).sum();
            }
        }
    }
}
