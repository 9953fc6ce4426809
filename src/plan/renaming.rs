//! What became of each agent through the kept changes, and coverage under those names.

use std::collections::BTreeMap;

use crate::audit::{Audit, ChainReport};
use crate::change::{Change, MergedAgent};
use crate::config::Config;
use crate::eval::compare::spending::{Mix, Production};
use crate::eval::coverage::{Coverage, Inputs, MIN_TRACES, coverage};
use crate::eval::{Results, Task};

/// The agent that each changed name stands for now. A folded agent's name stands for none.
#[derive(Default)]
pub struct Renaming(BTreeMap<String, Option<MergedAgent>>);

impl Renaming {
    /// Takes in a kept change. `merged_as` is what the app calls a merged agent.
    pub fn apply(&mut self, change: &Change, merged_as: Option<&str>, audit: Option<&Audit>) {
        let members = self.members(change, audit);
        let becomes = match change {
            Change::Fold(_) => None,
            Change::Merge(_) => Some(MergedAgent::of(
                members.iter().flat_map(MergedAgent::members),
            )),
            Change::AsTool(_) | Change::Other(_) => return,
        };
        for now in self.0.values_mut() {
            if now.as_ref().is_some_and(|now| members.contains(now)) {
                now.clone_from(&becomes);
            }
        }
        for agent in members.iter().chain(&becomes) {
            self.0.insert(agent.to_string(), becomes.clone());
        }
        if let Some(name) = merged_as {
            self.0.insert(name.into(), becomes);
        }
    }

    /// The agent that a name stands for now, unless it was folded.
    pub fn of(&self, name: &str) -> Option<MergedAgent> {
        match self.0.get(name) {
            Some(now) => now.clone(),
            None => Some(MergedAgent::of([name])),
        }
    }

    /// Whether an agent still goes by this name.
    pub fn keeps(&self, name: &str) -> bool {
        self.of(name).is_some_and(|now| now.to_string() == name)
    }

    /// Whether a name stands for one of `agents` now.
    pub fn is_among(&self, name: &str, agents: &[MergedAgent]) -> bool {
        self.of(name).is_some_and(|now| agents.contains(&now))
    }

    /// The agents that a change touches, as they are now.
    pub fn members(&self, change: &Change, audit: Option<&Audit>) -> Vec<MergedAgent> {
        let is_agent = |name: &str| audit.is_some_and(|audit| audit.agent(name).is_some());
        let mut members = Vec::new();
        for name in change.members(is_agent) {
            if let Some(now) = self.of(&name)
                && !members.contains(&now)
            {
                members.push(now);
            }
        }
        members
    }

    /// A chain's stages under the present names, with each agent at its first place only.
    fn stages(&self, chain: &ChainReport) -> Vec<Vec<String>> {
        let mut seen = foldhash::HashSet::default();
        let mut stages = Vec::new();
        for stage in &chain.stages {
            let present = stage.iter().filter_map(|name| self.of(name));
            let mut names: Vec<_> = present.map(|agent| agent.to_string()).collect();
            names.retain(|name| seen.insert(name.clone()));
            if !names.is_empty() {
                stages.push(names);
            }
        }
        stages
    }

    /// The chains under the present names. Those that have become the same are added up.
    fn chains(&self, chains: &[ChainReport]) -> Vec<ChainReport> {
        let mut renamed = BTreeMap::<_, ChainReport>::new();
        for chain in chains {
            let stages = self.stages(chain);
            if let Some(same) = renamed.get_mut(&stages) {
                same.conversations += chain.conversations;
                continue;
            }
            let mut first = chain.clone();
            if stages != chain.stages {
                first.stages.clone_from(&stages);
                // Its tools may be those of an agent that has gone.
                first.tools.clear();
            }
            renamed.insert(stages, first);
        }
        renamed.into_values().collect()
    }

    /// The configured aliases and the merged agents' old names, each with its present name.
    fn aliases(&self, config: &Config) -> Vec<(String, String)> {
        let configured = config.aliases();
        let changed = self.0.keys().map(|name| (name.clone(), name.clone()));
        configured
            .chain(changed)
            .filter_map(|(alias, name)| Some((alias, self.of(&name)?.to_string())))
            .collect()
    }

    /// The traffic that each task stands for, by the routes that it took in `routed`.
    pub fn mix(&self, audit: &Audit, routed: &Results, config: &Config) -> Mix {
        let production = Production {
            chains: &self.chains(&audit.chains),
            conversations: audit.conversations,
            others: [&audit.entry_agents[..], &config.exclude].concat(),
            aliases: self.aliases(config),
            volume: audit.volume(config),
        };
        Mix::of(&production, routed)
    }

    /// Judges the original baseline, as production names folded agents and later variants do not.
    /// There is no coverage where no chain is left, or without a route or a task to judge by.
    pub fn coverage(
        &self,
        audit: &Audit,
        baseline: &Results,
        tasks: &[Task],
        config: &Config,
    ) -> Option<Coverage> {
        let has_routes = baseline.rows.iter().any(|row| row.agents().is_some());
        if !has_routes && tasks.is_empty() {
            return None;
        }
        let listed = audit.chains.iter().map(|chain| chain.conversations).sum();
        let inputs = Inputs {
            chains: &self.chains(&audit.chains),
            unlisted: audit.conversations.saturating_sub(listed),
            results: has_routes.then_some(baseline),
            tasks,
            used_tools: &audit.used_tools,
            writes: config.writes.as_deref(),
            aliases: self.aliases(config),
            agents: Vec::new(),
            min_traces: MIN_TRACES,
            pass_at: config.pass_at,
        };
        coverage(&inputs).ok()
    }
}
