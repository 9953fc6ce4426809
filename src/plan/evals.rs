//! The baseline's numbers, and its coverage of production as the kept changes have reshaped both.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::trial::{Trial, comparing, stamp};
use crate::audit::{Audit, ChainReport};
use crate::change::Change;
use crate::config::Config;
use crate::eval::compare::{Side, compare};
use crate::eval::coverage::{Coverage, Inputs, MIN_TRACES, coverage};
use crate::eval::{Results, Task};

#[derive(Clone, Serialize, Deserialize)]
pub struct Evals {
    pub stamp: String,
    pub baseline: Side,
    pub tasks: usize,
    /// The fewest that a task has.
    pub repeats: usize,
    /// Tasks whose repeats disagree.
    pub flaky: Vec<String>,
    pub never_pass: Vec<String>,
    pub stand_in: bool,
    /// As it was when the baseline was agreed, for where its results are not at hand.
    pub coverage: Option<Coverage>,
}

impl Evals {
    /// The baseline has scored runs.
    pub fn of(baseline: &Results, config: &Config) -> Result<Self> {
        // Reruns come later and only for some tasks, so they would move these numbers.
        let planned = Results {
            rows: baseline
                .rows
                .iter()
                .filter(|row| !row.rerun)
                .cloned()
                .collect(),
            ..baseline.clone()
        };
        let planned = if planned.rows.is_empty() {
            baseline
        } else {
            &planned
        };
        let (itself, by_task) = (
            compare(planned, planned, &comparing(config))?,
            planned.by_task(),
        );
        let tasks_where = |holds: &dyn Fn(usize, usize) -> bool| {
            let passes = |rows: &[crate::eval::Row]| {
                rows.iter().filter(|row| row.passes(config.pass_at)).count()
            };
            by_task
                .iter()
                .filter(|(_, rows)| holds(passes(rows), rows.len()))
                .map(|(id, _)| id.to_string())
                .collect()
        };
        Ok(Evals {
            stamp: stamp(planned),
            baseline: itself.before,
            tasks: itself.tasks,
            repeats: itself.k,
            flaky: tasks_where(&|passes, runs| 0 < passes && passes < runs),
            never_pass: tasks_where(&|passes, _| passes == 0),
            stand_in: baseline.is_stand_in(),
            coverage: None,
        })
    }
}

/// What each name stands for once the kept changes are made. A folded agent stands for none.
#[derive(Default)]
pub struct Renaming(BTreeMap<String, Option<String>>);

impl Renaming {
    pub fn through(kept: &[&Trial], audit: Option<&Audit>) -> Self {
        let mut renaming = Renaming::default();
        for trial in kept {
            let members = renaming.members(&trial.change, audit);
            let becomes = match trial.change {
                Change::Fold(_) => None,
                Change::Merge(_) => Some(members.join("+")),
                _ => continue,
            };
            renaming
                .0
                .values_mut()
                .filter(|now| now.as_ref().is_some_and(|now| members.contains(now)))
                .for_each(|now| now.clone_from(&becomes));
            renaming.0.extend(
                members
                    .into_iter()
                    .chain(trial.merged_as.clone())
                    .map(|name| (name, becomes.clone())),
            );
        }
        renaming
    }

    pub fn of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.0.get(name).map_or(Some(name), Option::as_deref)
    }

    /// The agents that a change touches, under their present names.
    pub fn members(&self, change: &Change, audit: Option<&Audit>) -> Vec<String> {
        let mut members = Vec::new();
        for name in change
            .members(|name| audit.is_some_and(|audit| audit.agent(name).is_some()))
            .iter()
            .filter_map(|name| self.of(name))
        {
            members.extend((!members.iter().any(|member| member == name)).then(|| name.to_owned()));
        }
        members
    }

    fn chains(&self, chains: &[ChainReport]) -> Vec<ChainReport> {
        let mut renamed = BTreeMap::<_, ChainReport>::new();
        for chain in chains {
            let mut seen = foldhash::HashSet::default();
            let mut stage = |stage: &Vec<String>| {
                stage
                    .iter()
                    .filter_map(|name| self.of(name).map(String::from))
                    .filter(|name| seen.insert(name.clone()))
                    .collect()
            };
            let stages: Vec<Vec<String>> = chain
                .stages
                .iter()
                .map(&mut stage)
                .filter(|stage: &Vec<String>| !stage.is_empty())
                .collect();
            // Its tools may be those of an agent that has gone.
            let tools = if stages == chain.stages {
                chain.tools.clone()
            } else {
                Vec::new()
            };
            let first = || ChainReport {
                stages: stages.clone(),
                conversations: 0,
                tools,
                ..chain.clone()
            };
            renamed
                .entry(stages.clone())
                .or_insert_with(first)
                .conversations += chain.conversations;
        }
        renamed.into_values().collect()
    }

    /// Production goes on naming folded agents, and later variants do not, so the original baseline's routes are judged.
    /// `None` where no chain is left, or there is neither a route nor a task to judge by.
    pub fn coverage(
        &self,
        audit: &Audit,
        baseline: &Results,
        tasks: &[Task],
        config: &Config,
    ) -> Option<Coverage> {
        let results = Some(baseline)
            .filter(|baseline| baseline.rows.iter().any(|row| row.agents().is_some()));
        let configured = config
            .aliases()
            .filter_map(|(alias, name)| Some((alias, self.of(&name)?.to_owned())));
        let merged = self
            .0
            .iter()
            .filter_map(|(name, now)| Some((name.clone(), now.clone()?)));
        let inputs = Inputs {
            chains: &self.chains(&audit.chains),
            unlisted: audit
                .conversations
                .saturating_sub(audit.chains.iter().map(|chain| chain.conversations).sum()),
            results,
            tasks,
            writes: config.writes.as_deref().unwrap_or_default(),
            aliases: configured.chain(merged).collect(),
            agents: Vec::new(),
            min_traces: MIN_TRACES,
            pass_at: config.pass_at,
        };
        coverage(&inputs)
            .ok()
            .filter(|_| results.is_some() || !tasks.is_empty())
    }
}
