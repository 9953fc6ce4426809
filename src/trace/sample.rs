//! Reads chosen traces again, for their ids and their content.

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::trace::assembly::collect::Collector;
use crate::trace::assembly::record::{SpanRecord, hash, hash_id};
use crate::trace::assembly::run::RunRecord;
use crate::trace::assembly::store::Batch;
use crate::trace::assembly::traffic::Traffic;
use crate::trace::assembly::{Names, Tree, Walk};
use crate::trace::container::span::Span;
use crate::trace::container::{Call, File, Outcome, Sink};
use crate::trace::read::{Faults, PieceReader};
use crate::trace::source::Pieces;
use crate::trace::vocabulary::{Content, Role};

#[derive(Clone)]
pub struct ToolUse {
    pub start: i64,
    pub failed: bool,
    /// It ran or handed off to an agent, so it is no tool of the agent's own.
    pub reaches_agent: bool,
    pub content: Content,
}

#[derive(Default)]
pub struct RunContent {
    /// The arguments of the call that started the run, where it was one.
    pub brief: serde_json::Value,
    /// Tools that the run's own span lists.
    pub offered: Vec<crate::recording::ToolDefinition>,
    pub model_calls: Vec<Content>,
    pub tools: Vec<ToolUse>,
}

impl RunContent {
    /// Every definition of a tool that the run records, wherever the framework puts it. One tool may have several.
    pub fn definitions(&self) -> impl Iterator<Item = &crate::recording::ToolDefinition> {
        let calls = self
            .model_calls
            .iter()
            .take(1)
            .chain(self.tools.iter().map(|call| &call.content));
        self.offered
            .iter()
            .chain(calls.flat_map(|call| &call.offered))
    }
}

#[derive(Default)]
pub struct Sample {
    ids: HashMap<u64, String>,
    runs: HashMap<(u64, u64), RunContent>,
}

impl Sample {
    /// The id of a trace or conversation that was asked for.
    pub fn id(&self, hash: u64) -> &str {
        self.ids.get(&hash).map_or("", String::as_str)
    }

    pub fn content(&self, run: &RunRecord) -> Option<&RunContent> {
        self.runs.get(&(run.trace, run.span))
    }
}

struct Revisit<'a> {
    collector: Collector<'a>,
    joined: &'a HashMap<u64, u64>,
    /// `None` asks for every id.
    ids: Option<&'a HashSet<u64>>,
    content: &'a HashSet<u64>,
    found: Found,
}

#[derive(Default)]
struct Found {
    ids: HashMap<u64, String>,
    spans: Vec<(SpanRecord, Content)>,
}

impl Revisit<'_> {
    fn note(&mut self, hash: u64, id: &str) {
        if hash != 0
            && self
                .ids
                .is_none_or(|wanted| wanted.contains(&hash) || self.content.contains(&hash))
        {
            self.found.ids.entry(hash).or_insert_with(|| id.into());
        }
    }
}

impl Sink for Revisit<'_> {
    fn span(&mut self, span: &Span) -> Outcome {
        let own = hash_id(span.trace);
        let trace = self.joined.get(&own).copied().unwrap_or(own);
        self.note(own, span.trace);
        // A span without a trace id ends its line here, as it did in the first pass.
        if self.ids.is_none() || self.content.contains(&trace) || span.trace.is_empty() {
            let (record, conversation) = self.collector.record_of(span)?;
            self.note(hash(conversation), conversation);
            if self.content.contains(&trace) {
                self.found.spans.push((
                    SpanRecord { trace, ..record },
                    Content::of(span, record.role),
                ));
            }
        }
        Ok(())
    }

    fn call(&mut self, call: &Call) -> Outcome {
        let conversation = self.collector.conversation_of(call);
        self.note(hash(call.trace), call.trace);
        self.note(hash(conversation), conversation);
        Ok(())
    }

    fn project(&mut self, _: &str) {}
}

impl Traffic {
    /// The ids of `cited` traces, and the ids and content of the traces of `conversations`.
    pub fn sample(
        &self,
        cited: impl IntoIterator<Item = u64>,
        conversations: &[u64],
    ) -> Result<Sample> {
        let content: HashSet<u64> = conversations
            .iter()
            .flat_map(|hash| self.conversation(*hash))
            .filter(|run| run.span != 0)
            .map(|run| run.trace)
            .collect();
        self.revisit(Some(&cited.into_iter().collect()), &content)
    }

    /// With no `ids`, those of every trace and conversation.
    pub(super) fn revisit(
        &self,
        ids: Option<&HashSet<u64>>,
        content: &HashSet<u64>,
    ) -> Result<Sample> {
        let store = &self.store;
        let batches = ids.map_or_else(
            || store.batches.iter().collect(),
            |ids| batches_with(&store.batches, ids, content),
        );
        let read_source = |batches: &[&Batch]| -> Result<Vec<Found>> {
            let (source, layout) = (
                &store.sources[batches[0].source],
                &store.layouts[batches[0].source],
            );
            let file = File::new(&source.path, &store.shared.options);
            let read_piece = |piece: Result<crate::trace::source::Piece>| {
                let sink = Revisit {
                    collector: Collector::new(&store.shared),
                    joined: &store.joined,
                    ids,
                    content,
                    found: Found::default(),
                };
                let mut reader = PieceReader {
                    file: &file,
                    format: Some(batches[0].format),
                    sink,
                    wants_content: !content.is_empty(),
                    faults: Faults::default(),
                };
                piece?
                    .parse(layout, &mut reader)
                    .map(|()| reader.sink.found)
            };
            let read = Pieces::again(source, layout, batches.iter().map(|batch| &batch.place))
                .and_then(|pieces| pieces.par_bridge().map(read_piece).collect());
            read.with_context(|| {
                format!(
                    "cannot read {} a second time; copy it first if it is being rotated",
                    source.name()
                )
            })
        };
        let found: Vec<Vec<Found>> = batches
            .par_chunk_by(|a, b| a.source == b.source)
            .map(read_source)
            .collect::<Result<_>>()?;
        let (mut sample, mut spans) = (Sample::default(), Vec::new());
        for found in found.into_iter().flatten() {
            // Two containers may spell one id differently.
            for (hash, id) in found.ids {
                sample
                    .ids
                    .entry(hash)
                    .and_modify(|kept| *kept = std::mem::take(kept).min(id.clone()))
                    .or_insert(id);
            }
            spans.extend(found.spans);
        }
        // A file that was rewritten since the first pass may hold names that nothing else knows.
        spans.retain(|(record, _)| (record.name as usize) < self.names.text.len());
        spans.sort_by_key(|(record, _)| *record);
        for trace in spans.chunk_by(|a, b| a.0.trace == b.0.trace) {
            add_trace(trace, &self.names, &mut sample.runs);
        }
        Ok(sample)
    }
}

/// Every batch with part of a trace in `content`, and one batch for each trace in `ids`.
fn batches_with<'a>(
    batches: &'a [Batch],
    ids: &HashSet<u64>,
    content: &HashSet<u64>,
) -> Vec<&'a Batch> {
    // Most records are ruled out by their low bits, without a lookup.
    let mut may_be_wanted = vec![false; 1 << 16];
    ids.iter()
        .chain(content)
        .for_each(|trace| may_be_wanted[usize::from(*trace as u16)] = true);
    let wanted_in = |batch: &Batch| {
        let traces = batch
            .spans
            .iter()
            .map(|span| span.trace)
            .chain(batch.calls.iter().map(|call| call.trace));
        let likely = traces.filter(|trace| may_be_wanted[usize::from(*trace as u16)]);
        likely
            .filter(|trace| ids.contains(trace) || content.contains(trace))
            .collect()
    };
    let wanted: Vec<Vec<u64>> = batches.par_iter().map(wanted_in).collect();
    let mut seen = HashSet::default();
    let mut is_needed = |traces: &[u64]| {
        traces
            .iter()
            .filter(|trace| seen.insert(**trace) || content.contains(trace))
            .count()
            > 0
    };
    batches
        .iter()
        .zip(wanted)
        .filter(|(_, traces)| is_needed(traces))
        .map(|(batch, _)| batch)
        .collect()
}

fn add_trace(
    spans: &[(SpanRecord, Content)],
    names: &Names,
    runs: &mut HashMap<(u64, u64), RunContent>,
) {
    let tree = Tree::of(
        &spans.iter().map(|(record, _)| *record).collect::<Vec<_>>(),
        names,
    );
    let walk = Walk::of(&tree, names);
    let content_of = |index: usize| {
        let first = spans.partition_point(|(record, _)| record.id < tree.spans[index].id);
        let mut merged = Content::default();
        let records = spans[first..]
            .iter()
            .take_while(|(record, _)| record.id == tree.spans[index].id);
        records
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .for_each(|(_, content)| merged.fill_from(content));
        merged
    };
    let mut in_time: Vec<usize> = (0..tree.spans.len()).collect();
    in_time.sort_by_key(|index| tree.spans[*index].start);
    for index in in_time {
        let (span, place) = (&tree.spans[index], &walk.places[index]);
        let Some(owner) = (if place.is_agent {
            Some(index)
        } else {
            place.owner
        }) else {
            continue;
        };
        let run = runs.entry((span.trace, tree.spans[owner].id)).or_default();
        let mut content = if place.is_agent || place.is_model_call || span.role >= Role::Tool {
            content_of(index)
        } else {
            Content::default()
        };
        if place.is_agent {
            run.brief = place
                .called_by
                .map_or(content.arguments, |call| content_of(call).arguments);
            run.offered = content.offered;
        } else if place.is_model_call {
            let wrappers = std::iter::successors(tree.parents[index], |above| tree.parents[*above]);
            wrappers
                .take_while(|above| tree.spans[*above].role == Role::Model)
                .for_each(|above| content.fill_from(&content_of(above)));
            run.model_calls.push(content);
        } else if matches!(span.role, Role::Tool | Role::Delegation | Role::Handoff) {
            let reaches_agent = span.role != Role::Tool || place.holds_agent;
            run.tools.push(ToolUse {
                start: span.start,
                failed: span.is(crate::trace::container::span::flag::FAILED),
                reaches_agent,
                content,
            });
        }
    }
}
