//! Finds the tools that a sample of conversations would miss.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::record::SpanRecord;
use super::traffic::Traffic;
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

/// Some apps put an id in each tool span's name, and each conversation costs reading a piece again.
const MOST_CONVERSATIONS: usize = 64;

impl Traffic {
    /// One conversation for each tool that answered a call, and none in the `sampled` conversations.
    pub fn conversations_with_other_tools(&self, sampled: &[u64]) -> Vec<u64> {
        let runs = sampled.iter().flat_map(|hash| self.conversation(*hash));
        let sampled_traces = HashSet::from_iter(runs.map(|run| run.trace));
        let mut is_sampled = HashMap::default();
        for call in self.answered_calls() {
            *is_sampled.entry(call.name).or_insert(false) |= sampled_traces.contains(&call.trace);
        }
        if is_sampled.values().all(|is_sampled| *is_sampled) {
            return Vec::new();
        }

        // A trace that a filter left out has spans, and no conversation.
        let conversations =
            HashMap::from_iter(self.runs.iter().map(|run| (run.trace, run.conversation)));
        let mut lowest = HashMap::default();
        for call in self.answered_calls().filter(|call| !is_sampled[&call.name]) {
            if let Some(&conversation) = conversations.get(&call.trace) {
                let known = lowest.entry(call.name).or_insert(conversation);
                *known = conversation.min(*known);
            }
        }
        let found = BTreeSet::from_iter(lowest.into_values());
        found.into_iter().take(MOST_CONVERSATIONS).collect()
    }

    fn answered_calls(&self) -> impl Iterator<Item = &SpanRecord> {
        let spans = self.store.spans();
        spans.filter(|span| span.role == Role::Tool && span.flags & flag::FAILED == 0)
    }
}
