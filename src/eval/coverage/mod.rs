//! Whether the eval would notice a break: production's chains and writes against the tasks.

mod breaks;
mod drafts;
mod inputs;
mod report;
mod runs;
mod writes;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
pub use breaks::BREAKS;
pub use drafts::drafts;
pub use inputs::{Inputs, MIN_TRACES};
pub use report::{BreakRow, Cell, ChainCoverage, Coverage, Status, WriteCoverage};
use runs::{RECORD_ROUTES, Routes};
use writes::Writes;

use super::Task;
use crate::audit::ChainReport;
use crate::words::{STAND_IN, list, percent};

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
    let writes = Writes::of(inputs, &tasks);

    let conversations =
        inputs.unlisted + chains.iter().map(|chain| chain.conversations).sum::<u64>();
    let cover = |report: &&ChainReport| {
        let (status, tasks, unrun) = match routes.cover(&report.stages) {
            // Once there are results, a task that has none protects nothing yet.
            (Status::Declared, tasks) if inputs.results.is_some() && !routes.are_unrecorded => {
                (Status::Missing, Vec::new(), tasks)
            }
            (status, tasks) => (status, tasks, Vec::new()),
        };
        let traced: Vec<_> = report
            .tools
            .iter()
            .filter(|tool| writes.is_known(tool))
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
    let mut warnings = Vec::new();
    if let Some(results) = inputs.results {
        warnings.extend_from_slice(&results.warnings);
        if results.is_stand_in() {
            warnings.push(STAND_IN.to_owned());
        }
    }
    if routes.are_unrecorded {
        warnings.push(format!(
            "The results do not say which agents ran, so a chain is at best declared, by a task that passed. {RECORD_ROUTES}."
        ));
    }
    let write_coverage = writes.coverage();
    for chain in chains.iter().filter(|chain| !chain.rare) {
        let is_reported =
            |write: &WriteCoverage| write.is_gap() && chain.writes.last() == Some(&write.tool);
        if !write_coverage.iter().any(is_reported) {
            warnings.extend(writes.warning_for(chain));
        }
    }
    let unlisted = inputs.unlisted as f64 / conversations as f64;
    if unlisted > 0.0 {
        warnings.push(format!(
            "{} of traffic is on chains too rare to be kept here, and counts as not covered \
             and as not seen. `onefold coverage` judges them all.",
            percent(unlisted)
        ));
    }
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
        variant: inputs
            .results
            .filter(|_| !routes.are_unrecorded)
            .map(|results| results.name.clone()),
        min_traces: inputs.min_traces,
        break_map: if tasks.is_empty() {
            Vec::new()
        } else {
            breaks::map(&shown, &tasks, &routes)
        },
        chains,
        writes: write_coverage,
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
            "no trace reaches a specialist, so there is no chain to cover. Check the filters; \
             `onefold audit` says what the traces hold"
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
