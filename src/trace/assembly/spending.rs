//! The calls and tokens of all traffic, for each agent and model.

use std::ops::AddAssign;

use foldhash::HashMap;

use super::attribution::Attribution;
use super::names::Names;
use super::record::{NO_NAME, Name};
use super::run::{Agent, RunRecord};
use super::tree::Tree;
use crate::prices::UNNAMED_MODEL;
use crate::recording::Tokens;
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

/// Sums over model calls.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub calls: u64,
    /// The calls that did not fail and have no token counts.
    pub uncounted_calls: u64,
    /// Cached input included.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// What one agent spent on one model.
pub struct Spending {
    /// `None` for calls that no agent owns.
    pub agent: Option<Agent>,
    pub model: String,
    pub spent: Spent,
}

/// Spending by the names that spans gave: the agent's, if there is one, and the model's.
#[derive(Default)]
pub struct Ledger(HashMap<(Option<Name>, Name), Spent>);

impl Spent {
    pub fn tokens(&self) -> Tokens {
        Tokens::of_total_input(
            Some(self.input),
            Some(self.cache_read),
            Some(self.cache_write),
            Some(self.output),
        )
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Spent) {
        self.calls += other.calls;
        self.uncounted_calls += other.uncounted_calls;
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
    }
}

impl Ledger {
    pub fn add_trace(&mut self, tree: &Tree, attribution: &Attribution, runs: &[RunRecord]) {
        // Such a run's own span holds its totals.
        for run in runs
            .iter()
            .filter(|run| run.model_calls == 0 && run.input_tokens.is_some())
        {
            *self.0.entry((Some(run.agent), NO_NAME)).or_default() += Spent {
                input: run.input_tokens.unwrap_or(0),
                cache_read: run.cached_tokens,
                output: run.output_tokens.unwrap_or(0),
                ..Spent::default()
            };
        }
        let is_model = |index: &usize| tree.spans[*index].role == Role::Model;
        for index in (0..tree.spans.len()).filter(is_model) {
            let span = &tree.spans[index];
            let counting = attribution.counting[index];
            let same_call = || {
                tree.upward(index)
                    .take_while(is_model)
                    .map(|at| &tree.spans[at])
            };
            let mut spent = Spent::default();
            if counting.is_model_call {
                spent.calls = 1;
                let is_counted = span.is(flag::FAILED) || same_call().any(|own| own.has_usage());
                spent.uncounted_calls = u64::from(!is_counted);
            }
            if counting.counts_usage {
                spent.input = span.input.wide().unwrap_or(0);
                spent.cache_read = span.cache_read.wide().unwrap_or(0);
                spent.cache_write = span.cache_write.wide().unwrap_or(0);
                spent.output = span.output.wide().unwrap_or(0);
            }
            let model = same_call()
                .map(|own| own.model)
                .find(|model| *model != NO_NAME);
            let owner = attribution.positions[index].owner;
            let agent = owner.and_then(|owner| attribution.agents[owner]);
            let key = (agent.map(|agent| agent.name), model.unwrap_or(NO_NAME));
            *self.0.entry(key).or_default() += spent;
        }
    }

    pub fn add(&mut self, other: Ledger) {
        for (key, spent) in other.0 {
            *self.0.entry(key).or_default() += spent;
        }
    }

    /// `numbers` gives the agent of each name. What an agent without a number spent is left out, as its runs are.
    pub fn into_spending(self, numbers: &[Option<Agent>], names: &Names) -> Vec<Spending> {
        let mut spending = Vec::new();
        for ((name, model), spent) in self.0 {
            let agent = name.map(|name| numbers[name as usize]);
            if agent != Some(None) {
                spending.push(Spending {
                    agent: agent.flatten(),
                    model: names.given(model).unwrap_or(UNNAMED_MODEL.into()),
                    spent,
                });
            }
        }
        spending.sort_by(|a, b| {
            (a.agent, &a.model, a.spent.input).cmp(&(b.agent, &b.model, b.spent.input))
        });
        spending
    }
}
