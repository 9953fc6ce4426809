//! What the next run will use, from one that is on record.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Prices, Results, Row};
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

#[derive(Clone, Serialize, Deserialize)]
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
#[derive(Clone, Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub likely: Option<f64>,
    pub low: f64,
    pub high: f64,
    pub actual: Option<f64>,
}

type Measure<'a> = (&'static str, Box<dyn Fn(&Row) -> Option<f64> + 'a>);

fn measures(prices: &Prices) -> [Measure<'_>; 5] {
    let counted =
        |of: fn(&Row) -> Option<u64>| Box::new(move |row: &Row| of(row).map(|count| count as f64));
    [
        ("input tokens", counted(|row| row.in_tokens)),
        ("output tokens", counted(|row| row.out_tokens)),
        ("model calls", counted(|row| row.model_calls)),
        ("seconds, one at a time", Box::new(|row| row.latency_s)),
        ("dollars", Box::new(|row| prices.dollars(row))),
    ]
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
    let errored: std::collections::BTreeSet<_> =
        source.errors.iter().map(|error| error.task()).collect();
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
    } else if tasks < on_record.len() {
        bail!(
            "--tasks is {tasks}, but {} covers {}. Choose among them with --only",
            source.name,
            on_record.len()
        );
    } else if request.heavy.is_some_and(|heavy| heavy > tasks) {
        bail!(
            "--heavy cannot be more than the {}",
            count(tasks as u64, "task")
        );
    }

    let (is_probe, reps) = (tasks > on_record.len(), request.reps as f64);
    let figure = |(name, of): Measure| {
        let name = name.into();
        let means: Vec<f64> = on_record
            .values()
            .map(|rows| mean(rows.iter().filter_map(&of)))
            .collect::<Option<_>>()?;
        let (least, most) = means.iter().fold((f64::MAX, 0.0), |(least, most), mean| {
            (mean.min(least), mean.max(most))
        });
        let with_heavy = |heavy: usize| {
            two_figures((heavy as f64 * most + (tasks - heavy) as f64 * least) * reps)
        };
        let sum = two_figures(means.iter().sum::<f64>() * reps);
        Some(match is_probe {
            true => Figure {
                name,
                likely: request.heavy.map(with_heavy),
                low: with_heavy(0),
                high: with_heavy(tasks),
                actual: None,
            },
            false => Figure {
                name,
                likely: Some(sum),
                low: sum,
                high: sum,
                actual: None,
            },
        })
    };
    let figures: Vec<_> = measures(&request.prices)
        .into_iter()
        .filter_map(figure)
        .collect();
    Ok(Estimate {
        source: source.name.clone(),
        tasks,
        tasks_on_record: on_record.len(),
        reps: request.reps,
        is_probe,
        stand_in: source.is_stand_in(),
        figures,
        actual: None,
        warnings: [
            source.warnings.clone(),
            request.prices.caveats(source.rows.iter()),
        ]
        .concat(),
    })
}

/// For a list of conversations, each named by its task and estimated from a source.
/// A task that its source never ran may be like the lightest or like the heaviest.
pub fn of_runs(parts: &[(&Results, Vec<&str>)], prices: &Prices) -> Option<Estimate> {
    let (source, _) = parts.first()?;
    let figure = |(name, of): Measure| {
        let [mut low, mut likely, mut high] = [0.0; 3];
        for (source, tasks) in parts {
            let by_task = source
                .by_task()
                .into_iter()
                .map(|(id, rows)| Some((id, mean(rows.iter().filter_map(&of))?)));
            let means: foldhash::HashMap<_, _> = by_task.collect::<Option<_>>()?;
            let (least, most) = means.values().fold((f64::MAX, 0.0), |(least, most), mean| {
                (mean.min(least), mean.max(most))
            });
            let usual = mean(means.values().copied())?;
            for own in tasks.iter().map(|task| means.get(task).copied()) {
                (low, likely, high) = (
                    low + own.unwrap_or(least),
                    likely + own.unwrap_or(usual),
                    high + own.unwrap_or(most),
                );
            }
        }
        let [low, likely, high] = [low, likely, high].map(two_figures);
        Some(Figure {
            name: name.into(),
            likely: Some(likely),
            low,
            high,
            actual: None,
        })
    };
    let figures: Vec<_> = measures(prices).into_iter().filter_map(figure).collect();
    Some(Estimate {
        source: list(
            &Vec::from_iter(
                parts
                    .iter()
                    .map(|(source, _)| &source.name)
                    .collect::<std::collections::BTreeSet<_>>(),
            ),
            2,
        ),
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
        for (name, of) in measures(prices) {
            let used = rows.iter().map(|row| of(row)).sum();
            self.figures
                .iter_mut()
                .filter(|figure| figure.name == name)
                .for_each(|figure| figure.actual = used);
        }
    }
}
