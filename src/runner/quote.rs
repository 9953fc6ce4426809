//! What a run would take, and whether it could run, before it is paid for.

use anyhow::{Result, bail};
use serde::Serialize;

use super::jobs;
use super::side::Side;
use super::suite::{Suite, Wanted};
use crate::config::BASELINE;
use crate::eval::Results;
use crate::eval::estimate::{self, Estimate};
use crate::prices::Prices;

/// The size of a run, before it is paid for.
#[derive(Clone, Default, Serialize)]
pub struct Quote {
    pub conversations: usize,
    /// The conversations of each variant.
    pub sides: Vec<(String, usize)>,
    pub is_paid: bool,
    /// The further conversations that reruns may take.
    pub allowance: usize,
    pub estimate: Option<Estimate>,
}

fn has_rows(results: &&Results) -> bool {
    !results.rows.is_empty()
}

fn has_scored(results: &Results, tasks: &[&str]) -> bool {
    let scored = results.by_task();
    tasks.iter().all(|task| scored.contains_key(task))
}

impl Suite<'_> {
    pub fn quote(&self, sides: &[Side], wanted: &Wanted) -> Quote {
        let jobs = jobs::lacking(self, sides, wanted);
        // A side with no rows is estimated from any other results, and at last from the baseline's.
        let mut fallback = sides
            .iter()
            .flat_map(|side| side.outgoing.iter().chain([&side.results]))
            .find(has_rows);
        let baseline;
        if fallback.is_none() {
            baseline = Results::read_or_empty(&self.config.runs, BASELINE).ok();
            fallback = baseline.as_ref().filter(has_rows);
        }

        let mut quote = Quote {
            conversations: jobs.len(),
            ..Quote::default()
        };
        let mut parts = Vec::new();
        for (index, side) in sides.iter().enumerate() {
            let tasks: Vec<_> = jobs::tasks_of(&jobs, index)
                .map(|task| self.tasks[task].id.as_str())
                .collect();
            if tasks.is_empty() {
                continue;
            }
            quote.sides.push((side.name().into(), tasks.len()));
            quote.is_paid |= side.source.is_paid();
            let own = Some(&side.results).filter(has_rows);
            // A probe's few tasks are no fair sample, so results that have every task come first.
            let whole = [own, fallback]
                .into_iter()
                .flatten()
                .find(|results| has_scored(results, &tasks));
            if let Some(results) = whole.or(own).or(fallback) {
                parts.push((results, tasks));
            }
        }
        quote.estimate = estimate::of_runs(&parts, &Prices::of(self.config));
        quote
    }

    /// Refuses what could not run, before anyone is asked to pay.
    pub fn check(&self, sides: &[Side], quote: &Quote) -> Result<()> {
        for side in sides {
            let has_jobs = quote.sides.iter().any(|(name, _)| name == side.name());
            if !has_jobs {
                continue;
            }
            if let Some(closed) = &side.closed {
                bail!("{closed}");
            }
            if side.source.runs_commands() || self.has_graders() {
                self.config.require_sandbox()?;
            }
        }
        self.refuse_unknown_bans(sides)
    }
}
