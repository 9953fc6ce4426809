//! Whether the eval would notice a broken handoff: production's chains against the tasks.

mod breaks;
mod drafts;
mod runs;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
pub use breaks::{BREAKS, BreakRow, Cell};
pub use drafts::drafts;
use runs::Routes;
use serde::{Deserialize, Serialize};

use super::{Results, Task};
use crate::audit::ChainReport;
use crate::words::{STAND_IN, chain, list, percent};

/// A chain seen once may be an accident.
pub const MIN_TRACES: u64 = 2;

/// What coverage is judged on. It needs results, tasks or both.
pub struct Inputs<'a> {
    pub chains: &'a [ChainReport],
    /// Conversations on rarer chains than those, which count as not covered.
    pub unlisted: u64,
    pub results: Option<&'a Results>,
    pub tasks: &'a [Task],
    /// Tools that change something, beyond those that tasks and results name.
    pub writes: &'a [String],
    /// `(alias, name)` for agents in the results.
    pub aliases: Vec<(String, String)>,
    /// Keeps the chains that hold one of these.
    pub agents: Vec<String>,
    pub min_traces: u64,
    pub pass_at: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Missing,
    Failing,
    Declared,
    Covered,
}

/// Shares are of the conversations that reach a specialist.
#[derive(Clone, Serialize)]
pub struct Coverage {
    pub traffic_covered: f64,
    pub traffic_declared: f64,
    /// The estimated share of traffic on chains that the traces do not hold.
    pub traffic_unseen: f64,
    pub conversations: u64,
    pub variant: Option<String>,
    pub min_traces: u64,
    /// Gaps first, and the busiest first among them.
    pub chains: Vec<ChainCoverage>,
    pub break_map: Vec<BreakRow>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct ChainCoverage {
    pub agents: Vec<String>,
    pub stages: Vec<Vec<String>>,
    pub traces: u64,
    pub share: f64,
    pub status: Status,
    /// Those that give it this status.
    pub tasks: Vec<String>,
    /// Tasks that declare a missing chain and have no result.
    pub unrun: Vec<String>,
    /// Under `min_traces`: it counts in the shares, and fails no gate by itself.
    pub rare: bool,
    pub example_traces: Vec<String>,
    /// The writes seen on it, in order.
    pub writes: Vec<String>,
}

impl ChainCoverage {
    pub fn is_gap(&self) -> bool {
        self.status <= Status::Failing && !self.rare
    }
}

impl Coverage {
    pub fn passes(&self, min_coverage: Option<f64>) -> bool {
        match min_coverage {
            Some(least) => self.traffic_covered + self.traffic_declared >= least - 1e-9,
            None => !self.chains.iter().any(ChainCoverage::is_gap),
        }
    }
}

pub fn coverage(inputs: &Inputs) -> Result<Coverage> {
    let chains = chosen_chains(inputs)?;
    let specialists: BTreeSet<&str> = inputs
        .chains
        .iter()
        .flat_map(|chain| chain.agents())
        .collect();
    let tasks: Vec<&Task> = inputs
        .tasks
        .iter()
        .filter(|task| !task.is_draft())
        .collect();
    let routes = Routes::of(inputs, &tasks, &specialists)?;
    let mut writing: BTreeSet<&str> = inputs.writes.iter().map(String::as_str).collect();
    writing.extend(tasks.iter().flat_map(|task| task.checks.tools()));
    writing.extend(
        inputs
            .results
            .iter()
            .flat_map(|results| &results.rows)
            .flat_map(|row| row.writes())
            .map(|write| &*write.name),
    );

    let conversations =
        inputs.unlisted + chains.iter().map(|chain| chain.conversations).sum::<u64>();
    let cover = |report: &&ChainReport| {
        let (status, tasks, unrun) = match routes.cover(&report.stages) {
            // Once there are results, a task that has none protects nothing yet.
            (Status::Declared, tasks) if inputs.results.is_some() => {
                (Status::Missing, Vec::new(), tasks)
            }
            (status, tasks) => (status, tasks, Vec::new()),
        };
        let traced: Vec<_> = report
            .tools
            .iter()
            .filter(|tool| writing.contains(tool.as_str()))
            .cloned()
            .collect();
        ChainCoverage {
            agents: report.stages.concat(),
            stages: report.stages.clone(),
            traces: report.conversations,
            share: report.conversations as f64 / conversations as f64,
            status,
            tasks,
            unrun,
            rare: report.conversations < inputs.min_traces,
            example_traces: report.example_traces.clone(),
            writes: if report.tools.is_empty() {
                routes.writes_on(&report.stages)
            } else {
                traced
            },
        }
    };
    let mut chains: Vec<_> = chains.iter().map(cover).collect();
    chains.sort_by_key(|chain| {
        (
            chain.status > Status::Failing,
            std::cmp::Reverse(chain.traces),
        )
    });
    let share = |holds: &dyn Fn(&ChainCoverage) -> bool| {
        chains
            .iter()
            .filter(|chain| holds(chain))
            .map(|chain| chain.traces)
            .sum::<u64>() as f64
            / conversations as f64
    };
    let mut warnings = inputs
        .results
        .map(|results| results.warnings.clone())
        .unwrap_or_default();
    warnings.extend(
        inputs
            .results
            .filter(|results| results.is_stand_in())
            .map(|_| STAND_IN.to_owned()),
    );
    warnings.extend(
        chains
            .iter()
            .filter(|chain| !chain.rare)
            .filter_map(|chain| unchecked_write(chain, &tasks)),
    );
    let unlisted = inputs.unlisted as f64 / conversations as f64;
    warnings.extend((unlisted > 0.0).then(|| format!("{} of traffic is on chains too rare to be kept here, and counts as not covered and as not seen. `onefold coverage` judges them all.", percent(unlisted))));
    let shown: BTreeSet<&str> = chains
        .iter()
        .flat_map(|chain| &chain.agents)
        .map(String::as_str)
        .collect();
    Ok(Coverage {
        traffic_covered: share(&|chain| chain.status == Status::Covered),
        traffic_declared: share(&|chain| chain.status == Status::Declared),
        // Good and Turing: the chains seen once stand for those not seen at all.
        traffic_unseen: share(&|chain| chain.traces == 1) + unlisted,
        conversations,
        variant: inputs.results.map(|results| results.name.clone()),
        min_traces: inputs.min_traces,
        break_map: if tasks.is_empty() {
            Vec::new()
        } else {
            breaks::map(&shown, &tasks, &routes)
        },
        chains,
        warnings,
    })
}

fn chosen_chains<'a>(inputs: &Inputs<'a>) -> Result<Vec<&'a ChainReport>> {
    let all = || {
        inputs
            .chains
            .iter()
            .filter(|chain| !chain.stages.is_empty())
    };
    let known: BTreeSet<&str> = all().flat_map(ChainReport::agents).collect();
    if known.is_empty() {
        bail!(
            "no trace reaches a specialist, so there is no chain to cover. Check the filters; `onefold audit` says what the traces hold"
        );
    }
    if let Some(unknown) = inputs
        .agents
        .iter()
        .find(|agent| !known.contains(agent.as_str()))
    {
        bail!(
            "--agent {unknown} matches no chain. The specialists are {}",
            list(&Vec::from_iter(known), 20)
        );
    }
    let is_chosen = |agent: &str| {
        inputs.agents.is_empty() || inputs.agents.iter().any(|chosen| chosen == agent)
    };
    let chosen: Vec<_> = all()
        .filter(|chain| chain.agents().any(is_chosen))
        .collect();
    if chosen
        .iter()
        .all(|chain| chain.conversations < inputs.min_traces)
    {
        bail!(
            "no chain has {} traces, so none would be checked. Lower --min-traces, or export more",
            inputs.min_traces
        );
    }
    Ok(chosen)
}

fn unchecked_write(covered: &ChainCoverage, tasks: &[&Task]) -> Option<String> {
    let last = covered
        .writes
        .last()
        .filter(|_| !covered.tasks.is_empty() && !tasks.is_empty())?;
    let mut own = tasks.iter().filter(|task| covered.tasks.contains(&task.id));
    (!own.any(|task| {
        task.checks
            .actions
            .iter()
            .any(|action| action.name == *last)
    }))
    .then(|| {
        format!(
            "No task on {} checks its last write, {last}. Add it to the `actions` of {}.",
            chain(&covered.stages),
            covered.tasks[0]
        )
    })
}
