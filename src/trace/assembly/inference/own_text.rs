//! Rule: an agent's own text is what recurs in its prompt across conversations, and is not in other agents' prompts.
//!
//! That leaves out a preamble that all share, and the lines that give a date or a customer.

use foldhash::{HashMap, HashSet};

use super::delegations::RequestAt;
use super::loose::Call;
use super::setup::{Sentence, Setup};
use super::threads::Threads;
use crate::trace::assembly::names::Names;
use crate::trace::vocabulary::handoff_in;

/// The sentences that tell one agent from another.
pub struct OwnText(HashSet<Sentence>);

/// The conversations in which a sentence was seen.
enum Seen {
    OnlyIn(usize),
    InSeveral,
}

impl OwnText {
    pub fn of(
        calls: &[Call],
        threads: &Threads,
        started_by: &[Option<RequestAt>],
        names: &Names,
    ) -> Self {
        let recurring = OwnText(recurring(calls, threads, started_by));
        let mut sentences = recurring.0.clone();
        let mut compared = HashSet::default();
        for (a, b) in unlike_pairs(calls, threads, started_by, names) {
            let pair = [a, b].map(|call| &*calls[call].print.setup);
            // Equal setups share their memory, so addresses tell the pairs apart.
            if !compared.insert(pair.map(std::ptr::from_ref)) {
                continue;
            }
            // Prompts that differ only in lines that vary are one agent's after all.
            let [a, b] = pair.map(|setup| recurring.of_setup(setup));
            if a.sentences != b.sentences {
                for shared in a.sentences.iter().filter(|own| b.has(own)) {
                    sentences.remove(shared);
                }
            }
        }
        OwnText(sentences)
    }

    /// A setup without the sentences that say nothing of whose it is.
    pub fn of_setup(&self, setup: &Setup) -> Setup {
        let sentences = setup.sentences.iter().copied();
        Setup {
            sentences: sentences.filter(|own| self.0.contains(own)).collect(),
            tools: setup.tools.clone(),
        }
    }
}

/// The sentences that are in several conversations, or all of them if there is only one.
fn recurring(
    calls: &[Call],
    threads: &Threads,
    started_by: &[Option<RequestAt>],
) -> HashSet<Sentence> {
    let mut conversation_of = Vec::with_capacity(calls.len());
    let mut by_id = HashMap::default();
    let mut seen = HashMap::default();
    let mut counted = HashSet::default();
    for (index, call) in calls.iter().enumerate() {
        let earlier = started_by[index]
            .map(|at| at.call)
            .or(threads.before[index]);
        let id = match call.span.conversation {
            0 => call.span.trace,
            named => named,
        };
        let linked = earlier.map_or(index, |earlier| conversation_of[earlier]);
        let conversation: usize = *by_id.entry(id).or_insert(linked);
        conversation_of.push(conversation);
        if !counted.insert((conversation, std::sync::Arc::as_ptr(&call.print.setup))) {
            continue;
        }
        for sentence in &call.print.setup.sentences {
            let seen = seen.entry(*sentence).or_insert(Seen::OnlyIn(conversation));
            if !matches!(seen, Seen::OnlyIn(first) if *first == conversation) {
                *seen = Seen::InSeveral;
            }
        }
    }
    let is_alone = conversation_of
        .iter()
        .all(|conversation| *conversation == 0);
    seen.retain(|_, seen| is_alone || matches!(seen, Seen::InSeveral));
    seen.into_keys().collect()
}

/// Pairs of calls in one conversation that are surely by two agents.
fn unlike_pairs(
    calls: &[Call],
    threads: &Threads,
    started_by: &[Option<RequestAt>],
    names: &Names,
) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    let mut last_start_in = HashMap::default();
    for (index, call) in calls.iter().enumerate() {
        if let Some(at) = started_by[index] {
            pairs.push((at.call, index));
        }
        if let Some(before) = threads.before[index] {
            let earlier = calls[before].print;
            let mut tools = earlier
                .requests
                .iter()
                .map(|request| names.text(request.tool));
            if !earlier.setup.has_tools_like(&call.print.setup)
                || tools.any(|tool| handoff_in(tool).is_some())
            {
                pairs.push((before, index));
            }
            continue;
        }
        // Two runs that begin in one turn are two agents, unless the same route led to both.
        let route = |start: usize| Some(started_by[start]?.get(calls).route());
        let turn = started_by[index].map_or(call.span.trace, |at| calls[at.call].span.trace);
        if let Some(other) = last_start_in.insert(turn, index)
            && (route(index).is_none() || route(index) != route(other))
        {
            pairs.push((other, index));
        }
    }
    pairs
}
