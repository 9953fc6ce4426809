//! Finds the values that one agent's tools found and the next agent's tools took. Only field names leave this file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::report::Flow;
use super::sampled::{Sampled, SampledConversation, SampledRun};
use super::succession;
use super::values::{for_each_identifier, said_by_user};
use crate::trace::{Agent, RunRecord, Traffic};

const FLOWS_LISTED: usize = 5;

/// The values that travel from one agent to the one that follows it.
#[derive(Default)]
pub struct PairFlows<'a> {
    /// The sampled conversations that hold the pair.
    pub read: BTreeSet<u64>,
    /// The conversations in which both agents' tool values could be read.
    pub sampled: BTreeSet<u64>,
    /// For each route, its first sighting in each conversation.
    routes: BTreeMap<Route<'a>, BTreeMap<u64, Sighting>>,
    /// The keys on those routes that the audience may be told.
    nameable: BTreeSet<String>,
}

/// A field of a tool's result, or one of its arguments.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ToolField<'a> {
    tool: &'a str,
    name: String,
}

/// Where a value was found, and where it was used.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Route<'a> {
    from: ToolField<'a>,
    to: ToolField<'a>,
}

/// One value seen on a route.
struct Sighting {
    value: String,
    trace: String,
}

/// The flows of each pair of agents, keyed by the first and the one that follows it.
pub fn find<'a>(
    traffic: &Traffic,
    sampled: &Sampled<'a>,
) -> HashMap<(Agent, Agent), PairFlows<'a>> {
    let mut pairs = HashMap::<_, PairFlows>::default();
    for conversation in &sampled.conversations {
        let records = conversation.records.iter();
        let specialists: Vec<_> = records.filter(|run| traffic.is_specialist(run)).collect();
        if specialists.len() < 2 {
            continue;
        }
        let from_user = said_by_user(conversation);
        let mut by_turn_and_agent = HashMap::<_, Found>::default();
        succession::for_each(&specialists, |firsts, then| {
            let first = firsts[0];
            let found = by_turn_and_agent
                .entry((first.turn, first.agent))
                .or_default();
            found.add(firsts, conversation, &from_user);
            if first.agent != then.agent
                && conversation.run_of(first).is_some()
                && let Some(taker) = conversation.run_of(then)
            {
                let pair = pairs.entry((first.agent, then.agent)).or_default();
                pair.add(&found.values, taker, sampled);
            }
        });
    }
    pairs
}

/// What the runs of one agent have found so far in a turn.
#[derive(Default)]
struct Found<'a> {
    values: HashMap<String, ToolField<'a>>,
    /// The trace and span of each run that has been searched.
    searched: HashSet<(u64, u64)>,
}

impl<'a> Found<'a> {
    /// Searches those of the runs that are new, which come last.
    fn add(
        &mut self,
        runs: &[&RunRecord],
        conversation: &SampledConversation<'a>,
        from_user: &HashSet<String>,
    ) {
        for run in runs.iter().rev() {
            if !self.searched.insert((run.trace, run.span)) {
                return;
            }
            if let Some(finder) = conversation.run_of(run) {
                self.values.extend(found_by(finder, from_user));
            }
        }
    }
}

/// The values in a run's tool results that it was not given, each with where it first stood.
fn found_by<'a>(
    finder: SampledRun<'a>,
    from_user: &HashSet<String>,
) -> HashMap<String, ToolField<'a>> {
    let mut given = HashSet::<String>::default();
    let mut found = HashMap::default();
    for step in finder.run.own_tool_steps() {
        for_each_identifier(step.arguments.reveal(), |_, value| {
            given.insert(value.into());
        });
        for_each_identifier(step.result.reveal(), |field, value| {
            if !given.contains(value) && !from_user.contains(value) {
                found.entry(value.to_owned()).or_insert_with(|| ToolField {
                    tool: &step.name,
                    name: field.into(),
                });
            }
        });
    }
    found
}

impl<'a> PairFlows<'a> {
    /// Notes each of the `found` values that the taker passed to a tool.
    fn add(
        &mut self,
        found: &HashMap<String, ToolField<'a>>,
        taker: SampledRun<'a>,
        sampled: &Sampled,
    ) {
        let conversation = taker.record.conversation;
        self.read.insert(conversation);
        for step in taker.run.own_tool_steps() {
            let arguments = step.arguments.reveal();
            if arguments.is_null() {
                continue;
            }
            self.sampled.insert(conversation);
            for_each_identifier(arguments, |argument, value| {
                let Some(from) = found.get(value).cloned() else {
                    return;
                };
                let name = match argument {
                    "" => taker.only_parameter(&step.name).unwrap_or_default(),
                    named => named,
                };
                let to = ToolField {
                    tool: &step.name,
                    name: name.into(),
                };
                for key in [&from.name, &to.name] {
                    if sampled.may_name(key) {
                        self.nameable.insert(key.clone());
                    }
                }
                let sightings = self.routes.entry(Route { from, to }).or_default();
                sightings.entry(conversation).or_insert_with(|| Sighting {
                    value: value.into(),
                    trace: sampled.cite(taker.record.trace),
                });
            });
        }
    }

    /// The most frequent flows, in that order.
    pub fn flows(&self) -> Vec<Flow> {
        // A key that does not recur is no field that a reader could look for.
        let least_to_be_named = self.sampled.len().div_ceil(2).clamp(2, 3);
        let mut flows = Vec::new();
        for (route, sightings) in &self.routes {
            let Some(first) = sightings.values().next() else {
                continue;
            };
            // A value that never varies is a constant, such as a currency, not something that was found.
            if sightings.len() >= 3 && sightings.values().all(|seen| seen.value == first.value) {
                continue;
            }
            let shown = |field: &ToolField| {
                if self.nameable.contains(&field.name) && sightings.len() >= least_to_be_named {
                    field.name.clone()
                } else {
                    String::new()
                }
            };
            flows.push(Flow {
                from_tool: route.from.tool.into(),
                field: shown(&route.from),
                to_tool: route.to.tool.into(),
                argument: shown(&route.to),
                conversations: sightings.len() as u64,
                example_trace: first.trace.clone(),
            });
        }
        flows.sort_by_key(|flow| Reverse(flow.conversations));
        flows.truncate(FLOWS_LISTED);
        flows
    }
}
