//! Rule: two unlike prompts are one agent's if they are sent for by one name, or if one took the other's place.

use std::cmp::Reverse;

use foldhash::HashSet;
use petgraph::unionfind::UnionFind;

use super::delegations::RequestAt;
use super::loose::Call;
use super::reach::{self, Reach};
use super::runs::{InferredRun, tools_called};
use super::setup::{Sentence, Setup};
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::Name;

/// One prompt replaced another if two that ran side by side would so seldom fall apart in time.
const SIGNIFICANCE: f64 = 0.05;

/// The runs that have like prompts and tools.
struct Group<'a> {
    runs: &'a [usize],
    /// The setup of its commonest version, and the own text of all its versions.
    setup: &'a Setup,
    text: HashSet<Sentence>,
    reach: Option<Reach<'a>>,
    started_by: HashSet<RequestAt>,
    /// The tools by which it sent for other agents.
    sends_by: HashSet<Name>,
    first_start: i64,
    last_start: i64,
}

/// Joins those of `groups`, which are lists of runs, that are one agent. The busiest agent comes first.
pub fn join(
    groups: &[Vec<usize>],
    runs: &[InferredRun],
    calls: &[Call],
    names: &Names,
) -> Vec<Vec<usize>> {
    let reaches = reach::of(groups, runs, calls, names);
    let routes: HashSet<Name> = reaches.iter().flatten().map(|reach| reach.tool).collect();
    let mut all = Vec::new();
    for (own, reach) in groups.iter().zip(reaches) {
        let starts = own.iter().map(|run| calls[runs[*run].calls[0]].span.start);
        let tools = tools_called(own, runs, calls);
        let sentences = own.iter().flat_map(|run| &runs[*run].setup.sentences);
        all.push(Group {
            runs: own,
            setup: &runs[own[0]].setup,
            text: sentences.copied().collect(),
            reach,
            started_by: own.iter().filter_map(|run| runs[*run].route()).collect(),
            sends_by: tools.filter(|tool| routes.contains(tool)).collect(),
            first_start: starts.clone().min().unwrap_or_default(),
            last_start: starts.max().unwrap_or_default(),
        });
    }
    let mut joined = UnionFind::<usize>::new(all.len());
    for (index, group) in all.iter().enumerate() {
        let busier = &all[..index];
        // Joining every prompt that it may have replaced would make one agent of several.
        if let Some(first) = busier.iter().position(|other| group.is_rewrite_of(other)) {
            joined.union(first, index);
        }
        for (earlier, other) in busier.iter().enumerate() {
            if group.is_same_router_as(other) {
                joined.union(earlier, index);
            }
        }
    }
    let mut agents = vec![Vec::new(); all.len()];
    for (index, group) in all.iter().enumerate() {
        agents[joined.find(index)].extend(group.runs);
    }
    agents.retain(|agent| !agent.is_empty());
    agents.sort_by_key(|agent| Reverse(agent.len()));
    agents
}

impl Group<'_> {
    fn is_rewrite_of(&self, other: &Group) -> bool {
        // Two prompts that one tool call started are two stages behind that tool.
        if self.reach != other.reach || !self.started_by.is_disjoint(&other.started_by) {
            return false;
        }
        match self.reach {
            Some(Reach {
                target: Some(_), ..
            }) => true,
            Some(_) => self.setup.has_tools_like(other.setup) && self.came_apart_from(other),
            None => self.has_job_like(other) && self.came_apart_from(other),
        }
    }

    /// What a router shares with its specialists is not in its own text, so any that two have in common is its own.
    fn is_same_router_as(&self, other: &Group) -> bool {
        let are_unreached = self.reach.is_none() && other.reach.is_none();
        let one_routes = !self.sends_by.is_empty() || !other.sends_by.is_empty();
        are_unreached
            && one_routes
            && self.setup.has_tools_like(other.setup)
            && !self.text.is_disjoint(&other.text)
    }

    /// Some instrumentations do not record the tools that were offered, which leaves those that were called.
    fn has_job_like(&self, other: &Group) -> bool {
        let is_known = !self.setup.tools.is_empty() || !self.sends_by.is_disjoint(&other.sends_by);
        is_known && self.setup.has_tools_like(other.setup)
    }

    fn came_apart_from(&self, other: &Group) -> bool {
        let are_apart = self.last_start < other.first_start || other.last_start < self.first_start;
        are_apart && chance_of_parting(self.runs.len(), other.runs.len()) <= SIGNIFICANCE
    }
}

/// The chance that, in a random order, all of one group's runs come before all of the other's.
fn chance_of_parting(runs: usize, other_runs: usize) -> f64 {
    let mut chance = 2.0;
    for placed in 1..=runs.min(other_runs) {
        chance *= placed as f64 / (runs.max(other_runs) + placed) as f64;
    }
    chance
}
