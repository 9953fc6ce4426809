//! Turns every record that was read into conversations of runs.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::attribution::Attribution;
use super::names::Names;
use super::record::{Name, SpanRecord};
use super::run::{Agent, RunRecord};
use super::store::{SHARDS, Store};
use super::traffic::Traffic;
use super::tree::Tree;
use super::{entry, runs, turns};
use crate::trace::intake::{Gaps, Intake};
use crate::trace::options::ReadOptions;
use crate::trace::source::limits;
use crate::trace::source::time::UNKNOWN;
use crate::trace::vocabulary::Role;

/// The runs of some traces, before they are joined into conversations.
#[derive(Default)]
struct Assembled {
    runs: Vec<RunRecord>,
    /// For a trace with no conversation id, the trace that its root links to.
    links: HashMap<u64, u64>,
    gaps: Gaps,
}

pub fn assemble(store: Store, mut intake: Intake) -> Result<Traffic> {
    let options = &store.shared.options;
    check_conversation_key(&store)?;
    let mut names = Names::new(store.shared.span_names.names(), store.spans());
    names.set_agent_nodes(agent_nodes(&store, &names));
    let has_spans = store.spans().next().is_some();
    let mut all = Assembled::default();
    if has_spans {
        all.add_shards(|shard| assemble_spans(&store.spans_in(shard), &names, options));
    }

    let spellings = names.usual_spellings(&all.runs);
    let left_out = excluded(&spellings, &all.runs, options, &mut intake);
    let call_names = store.shared.call_names.names();
    let in_spans = spellings.iter().flatten().copied();
    let in_calls = call_names[1..].iter().map(String::as_str);
    let kept = in_spans.filter(|name| !left_out.contains(name));
    let agents = Vec::from_iter(kept.chain(in_calls).collect::<BTreeSet<_>>());
    if agents.len() > limits::AGENTS {
        bail!(limits::too_many_agents());
    }
    let number_of = |name: &str| agents.binary_search(&name).ok().map(|at| at as Agent);
    let numbers: Vec<_> = spellings.iter().map(|name| number_of((*name)?)).collect();
    renumber(&mut all.runs, &numbers);

    let mut loose_calls = Vec::new();
    if call_names.len() > 1 {
        let numbers = call_names.iter().map(|name| number_of(name).unwrap_or(0));
        let numbers: Vec<Agent> = numbers.collect();
        let is_filtered =
            !options.filters.is_empty() || options.since.is_some() || options.until.is_some();
        if has_spans || is_filtered {
            all.add_shards(|shard| assemble_calls(&store, shard, &numbers));
        } else {
            loose_calls = numbers;
        }
    }
    all.follow_links();
    divide_into_turns(&mut all.runs);
    intake.gaps = all.gaps;
    let mut traffic = Traffic {
        is_entry: vec![false; agents.len()],
        agents: agents.into_iter().map(String::from).collect(),
        names,
        is_pipeline: false,
        intake,
        store,
        runs: all.runs,
        loose_calls,
    };
    entry::find(&mut traffic)?;
    Ok(traffic)
}

/// The runs in the sorted `records` of one conversation. Agents are numbered as spans named them.
pub fn runs_in_turns(records: &[SpanRecord], names: &Names) -> Vec<RunRecord> {
    let mut runs = assemble_spans(records, names, &ReadOptions::default()).runs;
    // A handoff may spell its target otherwise than the target's own span does.
    let spellings = names.usual_spellings(&runs);
    let usual = |spelling: &Option<&str>| {
        let spelling = (*spelling)?;
        let own = names.all().iter().position(|name| name == spelling);
        Some(own.unwrap_or(0) as Name)
    };
    renumber(&mut runs, &spellings.iter().map(usual).collect::<Vec<_>>());
    for run in &mut runs {
        run.conversation = 0;
    }
    divide_into_turns(&mut runs);
    runs
}

fn divide_into_turns(runs: &mut [RunRecord]) {
    runs.par_sort_by_key(|run| (run.conversation, run.start, run.depth, run.trace, run.span));
    runs.par_chunk_by_mut(|a, b| a.conversation == b.conversation)
        .for_each(turns::assign);
}

fn check_conversation_key(store: &Store) -> Result<()> {
    let Some(key) = &store.shared.options.conversation_key else {
        return Ok(());
    };
    let mut batches = store.batches.iter();
    let has_records = batches.any(|batch| !batch.spans.is_empty() || !batch.calls.is_empty());
    if has_records && store.spans().all(|span| span.conversation().is_none()) {
        bail!(
            "no span or call has the conversation key `{key}`. \
             Correct it, or leave it out to use the usual ids"
        );
    }
    Ok(())
}

/// The agents to leave out. It also notes which of the user's names matched nothing.
fn excluded<'a>(
    spellings: &[Option<&'a str>],
    runs: &[RunRecord],
    options: &ReadOptions,
    intake: &mut Intake,
) -> Vec<&'a str> {
    let mut left_out = Vec::new();
    for (agent, name) in (0..).zip(spellings) {
        let Some(name) = name.filter(|name| options.exclude.iter().any(|own| own == name)) else {
            continue;
        };
        intake.excluded.insert(name.into());
        // A router is in no count of specialists anyway, and its runs are what shows the turns.
        if !is_router(agent, runs) {
            left_out.push(name);
        }
    }
    let unmatched = options.exclude.iter().cloned();
    intake.unmatched_excludes = unmatched
        .filter(|name| !intake.excluded.contains(name))
        .collect();
    left_out
}

fn is_router(agent: Agent, runs: &[RunRecord]) -> bool {
    let own = || runs.iter().filter(|run| run.agent == agent);
    let calls_others = runs.iter().any(|run| run.caller == Some(agent));
    let hands_off = own().any(|run| run.hands_to.is_some());
    let is_handed_to = runs.iter().any(|run| run.hands_to == Some(agent));
    let is_called = own().any(|run| run.caller.is_some());
    (calls_others || hands_off) && !is_handed_to && !is_called
}

/// Gives each name its agent's number, and drops the runs of names that have none.
fn renumber(runs: &mut Vec<RunRecord>, numbers: &[Option<Agent>]) {
    let number_of = |name: Name| numbers[name as usize];
    runs.retain_mut(|run| {
        let Some(agent) = number_of(run.agent) else {
            return false;
        };
        run.agent = agent;
        run.caller = run.caller.and_then(number_of);
        run.hands_to = run.hands_to.and_then(number_of);
        true
    });
}

/// A graph node that calls a model in one run is an agent in every run, also where it returns early.
fn agent_nodes(store: &Store, names: &Names) -> HashSet<Name> {
    let is_node = |span: &SpanRecord| span.role == Role::Node;
    if !store.spans().any(is_node) {
        return HashSet::default();
    }
    let in_shard = |shard| {
        let mut found = HashSet::default();
        let records = store.spans_in(shard);
        let traces = records.chunk_by(|a, b| a.trace == b.trace);
        for trace in traces.filter(|trace| trace.iter().any(is_node)) {
            let tree = Tree::of(trace, names);
            for (span, agent) in tree.spans.iter().zip(Attribution::of(&tree, names).agents) {
                if let Some(agent) = agent.filter(|_| is_node(span)) {
                    found.insert(agent.name);
                }
            }
        }
        found
    };
    let shards = (0..SHARDS).into_par_iter();
    shards.flat_map_iter(in_shard).collect()
}

fn assemble_spans(records: &[SpanRecord], names: &Names, options: &ReadOptions) -> Assembled {
    let mut assembled = Assembled::default();
    for records in records.chunk_by(|a, b| a.trace == b.trace) {
        let tree = Tree::of(records, names);
        let attribution = Attribution::of(&tree, names);
        let runs = runs::of(&tree, &attribution);
        if !is_kept(records, tree.start().unwrap_or(UNKNOWN), options) {
            assembled.gaps.filtered_out += u64::from(!runs.is_empty());
            continue;
        }
        assembled.gaps += runs::gaps_in(&tree, &attribution);
        if runs.is_empty() {
            continue;
        }
        let trace = records[0].trace;
        let conversation = tree.conversation();
        assembled.gaps.traces += 1;
        if conversation.is_none() {
            assembled.gaps.traces_without_conversation += 1;
            if let Some(target) = tree.linked_trace() {
                assembled.links.insert(trace, target);
            }
        }
        assembled.runs.extend(runs.into_iter().map(|run| RunRecord {
            conversation: conversation.unwrap_or(trace),
            ..run
        }));
    }
    assembled
}

fn assemble_calls(store: &Store, shard: usize, agents: &[Agent]) -> Assembled {
    let mut assembled = Assembled::default();
    // A call's conversation and filters are kept in a record about its trace.
    let about_traces = store.spans_in(shard);
    for calls in store.calls_in(shard).chunk_by(|a, b| a.trace == b.trace) {
        let trace = calls[0].trace;
        let from = about_traces.partition_point(|record| record.trace < trace);
        let to = about_traces.partition_point(|record| record.trace <= trace);
        let about = &about_traces[from..to];
        if !is_kept(about, calls[0].start, &store.shared.options) {
            assembled.gaps.filtered_out += 1;
            continue;
        }
        let conversation = about.iter().find_map(SpanRecord::conversation);
        assembled.runs.extend(calls.iter().map(|call| RunRecord {
            conversation: conversation.unwrap_or(trace),
            ..RunRecord::of_call(call, agents)
        }));
    }
    assembled
}

fn is_kept(records: &[SpanRecord], start: i64, options: &ReadOptions) -> bool {
    let met = records.iter().fold(0, |met, own| met | own.filters_met);
    options.in_window(start) && met == options.all_filters()
}

impl Assembled {
    fn add_shards(&mut self, assemble: impl Fn(usize) -> Assembled + Send + Sync) {
        let shards: Vec<_> = (0..SHARDS).into_par_iter().map(assemble).collect();
        self.runs
            .reserve_exact(shards.iter().map(|shard| shard.runs.len()).sum());
        for shard in shards {
            self.runs.extend(shard.runs);
            self.links.extend(shard.links);
            self.gaps += shard.gaps;
        }
    }

    /// A trace that links to one with agents in it joins that one's conversation.
    fn follow_links(&mut self) {
        /// Links that go round in a circle must end somewhere.
        const LONGEST_PATH: usize = 1_000;
        if self.links.is_empty() {
            return;
        }
        let runs = self.runs.iter();
        let conversations: HashMap<_, _> = runs.map(|run| (run.trace, run.conversation)).collect();
        self.links
            .retain(|_, target| conversations.contains_key(target));
        self.gaps.traces_without_conversation -= self.links.len() as u64;
        for run in &mut self.runs {
            let path = std::iter::successors(self.links.get(&run.trace), |at| self.links.get(at));
            if let Some(first) = path.take(LONGEST_PATH).last() {
                run.conversation = conversations[first];
            }
        }
    }
}
