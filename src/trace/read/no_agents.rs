//! Refuses traces that hold model calls and no agent, and shows what their spans hold instead.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use foldhash::HashMap;

use super::again::read_again;
use crate::escape;
use crate::trace::assembly::store::Store;
use crate::trace::assembly::traffic::Traffic;
use crate::trace::container::span::Span;
use crate::trace::container::{CallRow, Format, ReadResult, Sink};
use crate::trace::vocabulary::VOCABULARY_TEMPLATE;
use crate::words::{count, shortened, thousands};

/// This many pieces, spread over the input, are read again.
const MOST_PIECES: usize = 8;
const SHOWN_NAMES: usize = 10;
const SHOWN_KEYS: usize = 25;
const LONGEST_SHOWN: usize = 80;
/// An attribute whose key has one of these words probably describes a model call.
const MODEL_WORDS: [&str; 6] = ["token", "model", "llm", "prompt", "completion", "usage"];
const AGENT_KEY_LINE: &str = "agent_key = \"the attribute that holds the agent's name\"";

/// How often each text was seen.
#[derive(Default)]
struct Counts(HashMap<String, u64>);

/// The names and attribute keys of some spans.
#[derive(Default)]
struct Census {
    names: Counts,
    keys: Counts,
}

/// Fails if no agent was found, although the spans hold model calls or seem to.
pub fn refuse_if_none(traffic: &Traffic) -> Result<()> {
    let intake = &traffic.intake;
    let calls = intake.gaps.unowned_calls;
    let are_all_filtered = intake.gaps.filtered_out > 0 && calls == 0;
    if !traffic.agents.is_empty() || !intake.excluded.is_empty() || are_all_filtered {
        return Ok(());
    }
    let census = Census::of(&traffic.store)?;
    let cause = if calls > 0 {
        format!(
            "no agent was found for {}: no span names one, and the calls record \
             too little of their prompts and tools to infer any. {}",
            count(calls, "model call"),
            intake.advice(Format::to_get_content)
        )
    } else if census.suggests_model_calls() {
        "no agent was found: the spans seem to hold model calls, \
         in attributes that onefold does not know."
            .into()
    } else {
        return Ok(());
    };
    bail!(
        "{cause}\n\nThe commonest span names:\n{}\n\nThe commonest attribute keys:\n{}\n\n\
         To say which spans are agents, fill in these lines in onefold.toml \
         (docs/vocabularies.md explains them):\n\n{AGENT_KEY_LINE}\n\n\
         Or, if the tokens are in attributes of your own too, these:\n\n{}",
        census.names.commonest(SHOWN_NAMES),
        census.keys.commonest(SHOWN_KEYS),
        VOCABULARY_TEMPLATE.trim_end()
    )
}

impl Counts {
    fn add(&mut self, text: &str, times: u64) {
        *self.0.entry(text.into()).or_default() += times;
    }

    fn merge(&mut self, other: Counts) {
        for (text, times) in other.0 {
            self.add(&text, times);
        }
    }

    /// A line for each, which is safe to print.
    fn commonest(&self, most: usize) -> String {
        let mut sorted = Vec::from_iter(&self.0);
        sorted.sort_by_key(|(text, times)| (Reverse(**times), *text));
        let lines = sorted.into_iter().take(most).map(|(text, times)| {
            let text = escape::terminal(&shortened(text, LONGEST_SHOWN));
            format!("{:>8}  {text}", thousands(*times))
        });
        Vec::from_iter(lines).join("\n")
    }
}

impl Census {
    fn of(store: &Store) -> Result<Self> {
        let step = store.batches.len().div_ceil(MOST_PIECES).max(1);
        let batches = Vec::from_iter(store.batches.iter().step_by(step));
        let mut all = Census::default();
        for piece in read_again(store, &batches, true, Census::default, |census| census)? {
            all.names.merge(piece.names);
            all.keys.merge(piece.keys);
        }
        Ok(all)
    }

    fn suggests_model_calls(&self) -> bool {
        let mut keys = self.keys.0.keys().map(|key| key.to_lowercase());
        keys.any(|key| MODEL_WORDS.iter().any(|word| key.contains(word)))
    }
}

impl Sink for Census {
    fn span(&mut self, span: &Span) -> ReadResult {
        if !span.name.is_empty() {
            self.names.add(span.name, 1);
        }
        for (key, _) in span.attributes {
            self.keys.add(key, 1);
        }
        Ok(())
    }

    fn call(&mut self, _: &CallRow) -> ReadResult {
        Ok(())
    }

    fn project(&mut self, _: &str) {}
}
