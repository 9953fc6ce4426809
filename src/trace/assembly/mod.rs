//! From records to runs, and from runs to conversations. Every format shares it.

pub mod collect;
mod entry;
mod log;
mod names;
pub mod record;
pub mod run;
mod runs;
pub mod store;
pub mod traffic;
mod tree;
mod turns;
mod walk;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
pub use names::Names;
use rayon::prelude::*;
pub use runs::of as runs_of;
pub use tree::Tree;
pub use walk::Walk;

use crate::trace::ReadOptions;
use crate::trace::assembly::record::{Name, SpanRecord};
use crate::trace::assembly::run::{Agent, RunRecord};
use crate::trace::assembly::store::{SHARDS, Store};
use crate::trace::assembly::traffic::{Traffic, run_of};
use crate::trace::intake::{Gaps, Intake};
use crate::trace::source::limits;
use crate::trace::vocabulary::Role;

#[derive(Default)]
struct Assembled {
    runs: Vec<RunRecord>,
    /// Traces with no conversation id whose root links to another trace.
    links: Vec<(u64, u64)>,
    gaps: Gaps,
}

pub fn assemble(store: Store, mut intake: Intake) -> Result<Traffic> {
    let options = &store.shared.options;
    let mut names = Names::new(store.shared.span_names.names());
    names.set_agent_nodes(agent_nodes(&store, &names));
    let has_spans = store.batches.iter().any(|batch| !batch.spans.is_empty());
    let has_records = store
        .batches
        .iter()
        .any(|batch| !batch.spans.is_empty() || !batch.calls.is_empty());
    let is_joined = || {
        store
            .batches
            .iter()
            .flat_map(|batch| batch.spans.iter())
            .any(|span| span.link != 0)
    };
    if let Some(key) = options
        .conversation_key
        .as_ref()
        .filter(|_| has_records && !is_joined())
    {
        bail!(
            "no span or call has the conversation key `{key}`. Correct it, or leave it out to use the usual ids"
        );
    }
    let shards: Vec<_> = (0..if has_spans { SHARDS } else { 0 })
        .into_par_iter()
        .map(|shard| assemble_spans(&store.spans_in(shard), &names, options))
        .collect();
    let mut all = Assembled {
        runs: Vec::with_capacity(shards.iter().map(|shard| shard.runs.len()).sum()),
        ..Assembled::default()
    };
    shards.into_iter().for_each(|shard| all.absorb(shard));

    let spelled = names.usual_spellings(&all.runs);
    let is_named = |name: &&str| options.exclude.iter().any(|excluded| excluded == name);
    intake.excluded.extend(
        spelled
            .iter()
            .flatten()
            .copied()
            .filter(is_named)
            .map(String::from),
    );
    // A router is in no count of specialists anyway, and its runs are what shows the turns.
    let excluded = (0..).zip(&spelled).filter_map(|(agent, name)| {
        name.filter(|name| is_named(name) && !routes(agent, &all.runs))
    });
    let excluded: Vec<_> = excluded.collect();
    let is_excluded = |name: &str| excluded.contains(&name);
    intake.unmatched_excludes = options
        .exclude
        .iter()
        .filter(|name| !intake.excluded.contains(*name))
        .cloned()
        .collect();
    let call_names = store.shared.call_names.names();
    let agents = spelled
        .iter()
        .flatten()
        .copied()
        .filter(|name| !is_excluded(name))
        .chain(call_names[1..].iter().map(String::as_str));
    let agents: Vec<String> = agents
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(String::from)
        .collect();
    if agents.len() > limits::AGENTS {
        bail!(limits::too_many_agents());
    }
    let number = |name: &str| {
        agents
            .binary_search_by(|agent| agent.as_str().cmp(name))
            .ok()
            .map(|index| index as Agent)
    };
    let numbers: Vec<_> = spelled.iter().map(|name| name.and_then(number)).collect();
    all.runs.retain_mut(|run| {
        let renumbered = |name: Option<Agent>| numbers[name? as usize];
        (run.caller, run.hands_to) = (renumbered(run.caller), renumbered(run.hands_to));
        renumbered(Some(run.agent))
            .map(|agent| run.agent = agent)
            .is_some()
    });

    let mut loose_calls: Vec<Agent> = call_names
        .iter()
        .map(|name| number(name).unwrap_or(0))
        .collect();
    let is_filtered =
        !options.filters.is_empty() || options.since.is_some() || options.until.is_some();
    if call_names.len() > 1 && (has_spans || is_filtered) {
        let shards: Vec<_> = (0..SHARDS)
            .into_par_iter()
            .map(|shard| assemble_calls(&store, shard, &loose_calls))
            .collect();
        shards.into_iter().for_each(|shard| all.absorb(shard));
    }
    if call_names.len() == 1 || has_spans || is_filtered {
        loose_calls.clear();
    }
    all.follow_links();
    let Assembled { mut runs, gaps, .. } = all;
    runs.par_sort_by_key(|run| (run.conversation, run.start, run.depth, run.trace, run.span));
    runs.par_chunk_by_mut(|a, b| a.conversation == b.conversation)
        .for_each(turns::assign);
    intake.gaps = gaps;
    let is_entry = vec![false; agents.len()];
    let mut traffic = Traffic {
        agents,
        names,
        is_entry,
        is_pipeline: false,
        intake,
        store,
        runs,
        loose_calls,
    };
    entry::find(&mut traffic)?;
    Ok(traffic)
}

fn routes(agent: Agent, runs: &[RunRecord]) -> bool {
    let own = || runs.iter().filter(|run| run.agent == agent);
    let passes_work_on =
        runs.iter().any(|run| run.caller == Some(agent)) || own().any(|run| run.hands_to.is_some());
    let is_reached = runs.iter().any(|run| run.hands_to == Some(agent));
    passes_work_on && !is_reached && own().all(|run| run.caller.is_none())
}

/// A graph node that calls a model in one run is an agent in every run, also where it returns early.
fn agent_nodes(store: &Store, names: &Names) -> HashSet<Name> {
    let has_nodes = |records: &[SpanRecord]| records.iter().any(|record| record.role == Role::Node);
    let in_shard = |shard| {
        let mut found = HashSet::default();
        for records in store
            .spans_in(shard)
            .chunk_by(|a, b| a.trace == b.trace)
            .filter(|trace| has_nodes(trace))
        {
            let tree = Tree::of(records, names);
            let placed = tree.spans.iter().zip(Walk::of(&tree, names).places);
            found.extend(
                placed
                    .filter(|(span, place)| span.role == Role::Node && place.is_agent)
                    .map(|(_, place)| place.name),
            );
        }
        found
    };
    let shards = if store.batches.iter().any(|batch| has_nodes(&batch.spans)) {
        SHARDS
    } else {
        0
    };
    (0..shards)
        .into_par_iter()
        .flat_map_iter(in_shard)
        .collect()
}

fn assemble_spans(records: &[SpanRecord], names: &Names, options: &ReadOptions) -> Assembled {
    let mut shard = Assembled::default();
    for records in records.chunk_by(|a, b| a.trace == b.trace) {
        let tree = Tree::of(records, names);
        let (mut runs, mut gaps) = runs::of(&tree, &Walk::of(&tree, names));
        let start = tree
            .spans
            .iter()
            .filter(|span| {
                span.start > 0 && !span.is(crate::trace::container::span::flag::NO_CLOCK)
            })
            .map(|span| span.start)
            .min();
        if !is_kept(
            records,
            start.unwrap_or(crate::trace::source::time::UNKNOWN),
            options,
        ) {
            shard.gaps.filtered_out += u64::from(!runs.is_empty());
            continue;
        }
        let (trace, conversation) = (records[0].trace, tree.conversation());
        runs.iter_mut()
            .for_each(|run| run.conversation = conversation.unwrap_or(trace));
        if !runs.is_empty() {
            let link = tree.linked_trace().filter(|_| conversation.is_none());
            shard.links.extend(link.map(|target| (trace, target)));
            (gaps.traces, gaps.traces_without_conversation) =
                (1, u64::from(conversation.is_none()));
        }
        shard.gaps += gaps;
        shard.runs.extend(runs);
    }
    shard
}

fn assemble_calls(store: &Store, shard: usize, agents: &[Agent]) -> Assembled {
    let (notes, mut assembled) = (store.spans_in(shard), Assembled::default());
    for calls in store.calls_in(shard).chunk_by(|a, b| a.trace == b.trace) {
        let rest = &notes[notes.partition_point(|note| note.trace < calls[0].trace)..];
        let notes = &rest[..rest
            .iter()
            .take_while(|note| note.trace == calls[0].trace)
            .count()];
        if is_kept(notes, calls[0].start, &store.shared.options) {
            let conversation = notes
                .iter()
                .map(|note| note.link)
                .find(|link| *link != 0)
                .unwrap_or(calls[0].trace);
            assembled.runs.extend(calls.iter().map(|call| RunRecord {
                conversation,
                ..run_of(call, agents)
            }));
        } else {
            assembled.gaps.filtered_out += 1;
        }
    }
    assembled
}

fn is_kept(records: &[SpanRecord], start: i64, options: &ReadOptions) -> bool {
    options.in_window(start)
        && records
            .iter()
            .fold(0, |met, record| met | record.filters_met)
            == options.all_filters()
}

impl Assembled {
    fn absorb(&mut self, other: Assembled) {
        self.runs.extend(other.runs);
        self.links.extend(other.links);
        self.gaps += other.gaps;
    }

    /// A trace that links to one with agents in it joins that one's conversation.
    fn follow_links(&mut self) {
        const LONGEST_PATH: usize = 1_000;
        if self.links.is_empty() {
            return;
        }
        let conversations: HashMap<u64, u64> = self
            .runs
            .iter()
            .map(|run| (run.trace, run.conversation))
            .collect();
        let links: HashMap<u64, u64> = self
            .links
            .iter()
            .copied()
            .filter(|(_, target)| conversations.contains_key(target))
            .collect();
        self.gaps.traces_without_conversation -= links.len() as u64;
        for run in self
            .runs
            .iter_mut()
            .filter(|run| links.contains_key(&run.trace))
        {
            let path = std::iter::successors(Some(run.trace), |trace| links.get(trace).copied());
            run.conversation = conversations[&path.take(LONGEST_PATH).last().unwrap_or(run.trace)];
        }
    }
}
