//! Turns the records of each trace into runs, a shard of traces at a time.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::attribution::Attribution;
use super::inference::Loose;
use super::names::Names;
use super::record::{Name, SpanRecord};
use super::run::{Agent, RunRecord};
use super::spending::Ledger;
use super::store::{SHARDS, Store};
use super::tree::Tree;
use super::{runs, turns};
use crate::trace::intake::Gaps;
use crate::trace::options::ReadOptions;
use crate::trace::source::time::UNKNOWN;
use crate::trace::vocabulary::Role;

/// The runs of some traces, before they are joined into conversations.
#[derive(Default)]
pub struct Assembled {
    pub runs: Vec<RunRecord>,
    /// For a trace with no conversation id, the trace that its root links to.
    links: HashMap<u64, u64>,
    pub gaps: Gaps,
    pub loose: Loose,
    pub ledger: Ledger,
}

/// The names in a store's spans, and their runs. Agents are numbered as spans named them.
pub fn assemble_all_spans(store: &Store) -> (Names, Assembled) {
    let mut names = Names::new(store.shared.span_names.names(), store.spans());
    names.set_agent_nodes(agent_nodes(store, &names));
    let mut all = Assembled::default();
    if store.spans().next().is_some() {
        let options = &store.shared.options;
        all.add_shards(|shard| assemble_spans(&store.spans_in(shard), &names, options));
    }
    (names, all)
}

/// Also sorts the runs by conversation, turn and start.
pub fn divide_into_turns(runs: &mut [RunRecord]) {
    runs.par_sort_by_key(|run| (run.conversation, run.start, run.depth, run.trace, run.span));
    runs.par_chunk_by_mut(|a, b| a.conversation == b.conversation)
        .for_each(turns::assign);
}

/// Gives each name its agent's number, and drops the runs of names that have none.
pub fn renumber(runs: &mut Vec<RunRecord>, numbers: &[Option<Agent>]) {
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

pub fn assemble_spans(records: &[SpanRecord], names: &Names, options: &ReadOptions) -> Assembled {
    let mut assembled = Assembled::default();
    for records in records.chunk_by(|a, b| a.trace == b.trace) {
        let tree = Tree::of(records, names);
        let attribution = Attribution::of(&tree, names);
        let runs = runs::of(&tree, &attribution);
        let gaps = runs::gaps_in(&tree, &attribution);
        if gaps.unowned_calls > 0 || runs.iter().any(|run| names.is_nameless(run.agent)) {
            assembled.loose.add_trace(&tree, &attribution, names);
        }
        if !is_kept(records, tree.start().unwrap_or(UNKNOWN), options) {
            assembled.gaps.filtered_out += u64::from(!runs.is_empty());
            continue;
        }
        assembled.gaps += gaps;
        assembled.ledger.add_trace(&tree, &attribution, &runs);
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
        let later = tree.later_conversations();
        assembled.runs.extend(runs.into_iter().map(|run| {
            RunRecord {
                conversation: later
                    .get(&run.span)
                    .copied()
                    .or(conversation)
                    .unwrap_or(trace),
                ..run
            }
        }));
    }
    assembled
}

pub fn assemble_calls(store: &Store, shard: usize, agents: &[Agent]) -> Assembled {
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
    pub fn add_shards(&mut self, assemble: impl Fn(usize) -> Assembled + Send + Sync) {
        let shards: Vec<_> = (0..SHARDS).into_par_iter().map(assemble).collect();
        self.runs
            .reserve_exact(shards.iter().map(|shard| shard.runs.len()).sum());
        for shard in shards {
            self.runs.extend(shard.runs);
            self.links.extend(shard.links);
            self.gaps += shard.gaps;
            self.loose.append(shard.loose);
            self.ledger.add(shard.ledger);
        }
    }

    /// A trace that links to one with agents in it joins that one's conversation.
    pub fn follow_links(&mut self) {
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
