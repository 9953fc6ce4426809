//! One trace's spans, each once, joined by their parent ids.

use super::{Names, log};
use crate::trace::assembly::record::{NO_COUNT, NO_NAME, SpanRecord};
use crate::trace::container::span::flag;
use crate::trace::source::time::UNKNOWN;

pub struct Tree {
    /// Sorted by id.
    pub spans: Vec<SpanRecord>,
    pub parents: Vec<Option<usize>>,
    /// Every parent before its children.
    pub top_down: Vec<usize>,
    /// The conversation id of the trace as a whole, or zero.
    stated_conversation: u64,
}

impl Tree {
    /// `records` are sorted.
    pub fn of(records: &[SpanRecord], names: &Names) -> Self {
        let (about, records) = records.split_at(records.partition_point(|record| record.id == 0));
        let mut spans: Vec<_> = records
            .chunk_by(|a, b| a.id == b.id)
            .map(|same| same[1..].iter().fold(same[0], |a, b| merge(a, b, names)))
            .collect();
        if spans.iter().any(|span| span.is(flag::FROM_LOG)) {
            log::link(&mut spans);
        }
        let mut parents: Vec<_> = spans
            .iter()
            .map(|span| {
                spans
                    .binary_search_by_key(&span.parent, |other| other.id)
                    .ok()
            })
            .collect();
        let top_down = order(&mut parents);
        Tree {
            spans,
            parents,
            top_down,
            stated_conversation: about.iter().map(|record| record.link).max().unwrap_or(0),
        }
    }

    /// Nested agents often have ids of their own, so the highest span with one decides.
    pub fn conversation(&self) -> Option<u64> {
        let mut depths = vec![0; self.spans.len()];
        let mut highest = None;
        for &index in &self.top_down {
            let span = &self.spans[index];
            depths[index] = self.parents[index].map_or(0, |parent| depths[parent] + 1);
            if span.link != 0
                && !span.is(flag::LINKS_TRACE)
                && (!span.is(flag::FROM_LOG) || span.is(flag::OPENS_TURN))
            {
                let rank = (
                    span.parent != 0 && depths[index] == 0,
                    depths[index],
                    span.start,
                    span.link,
                );
                highest = Some(highest.map_or(rank, |other| rank.min(other)));
            }
        }
        Some(self.stated_conversation)
            .filter(|id| *id != 0)
            .or(highest.map(|(.., link)| link))
    }

    pub fn linked_trace(&self) -> Option<u64> {
        self.spans
            .iter()
            .find(|span| span.is(flag::LINKS_TRACE) && span.link != span.trace)
            .map(|span| span.link)
    }
}

/// Two records of one span: a resend, an update, or two lines of a log. `later` ended no earlier.
fn merge(earlier: SpanRecord, later: &SpanRecord, names: &Names) -> SpanRecord {
    let or = |a: u64, b: u64| if a != 0 { a } else { b };
    let count = |a: u32, b: u32| match (a, b) {
        (NO_COUNT, only) | (only, NO_COUNT) => only,
        _ if later.is(flag::FROM_LOG) || earlier.end == later.end => a.max(b),
        _ => b,
    };
    let text = |name: u32| &names.text[name as usize];
    let naming = std::cmp::max_by_key(&earlier, later, |span| {
        (span.role, span.is(flag::TRUE_NAME), text(span.name))
    });
    SpanRecord {
        start: [earlier.start, later.start]
            .into_iter()
            .filter(|start| *start != UNKNOWN)
            .min()
            .unwrap_or(UNKNOWN),
        parent: or(later.parent, earlier.parent),
        link: or(later.link, earlier.link),
        input: count(earlier.input, later.input),
        output: count(earlier.output, later.output),
        cached: count(earlier.cached, later.cached),
        role: naming.role,
        name: naming.name,
        model: if later.model != NO_NAME {
            later.model
        } else {
            earlier.model
        },
        flags: earlier.flags | later.flags,
        ..*later
    }
}

/// Also cuts any cycle of parents, which only a damaged export has.
fn order(parents: &mut [Option<usize>]) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        OnPath,
        Placed,
    }
    let mut states = vec![State::New; parents.len()];
    let mut order = Vec::with_capacity(parents.len());
    for start in 0..parents.len() {
        let (path_start, mut at) = (order.len(), Some(start));
        while let Some(index) = at.filter(|index| states[*index] == State::New) {
            states[index] = State::OnPath;
            order.push(index);
            parents[index] = parents[index].filter(|parent| states[*parent] != State::OnPath);
            at = parents[index];
        }
        order[path_start..].reverse();
        order[path_start..]
            .iter()
            .for_each(|index| states[*index] = State::Placed);
    }
    order
}
