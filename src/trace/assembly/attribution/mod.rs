//! Decides which spans of a trace are agents and model calls, and whose they are. Each rule is one short pass.

mod agents;
mod candidates;
mod model_calls;
mod position;
#[cfg(test)]
mod sketch;

pub use candidates::{AgentSpan, Certainty};
pub use model_calls::Counting;
pub use position::Position;

use super::names::Names;
use super::tree::Tree;

/// What was decided about each span of a tree, by the span's index.
pub struct Attribution {
    /// The spans that are an agent's run.
    pub agents: Vec<Option<AgentSpan>>,
    /// Whether an agent runs somewhere below the span.
    pub holds_agent: Vec<bool>,
    pub positions: Vec<Position>,
    pub counting: Vec<Counting>,
}

impl Attribution {
    pub fn of(tree: &Tree, names: &Names) -> Self {
        let candidates = candidates::nominate(tree, names);
        let holds_usage = model_calls::usage_below(tree);
        let confirmed = agents::confirm(tree, names, &candidates, &holds_usage);
        Attribution {
            positions: position::under(tree, &confirmed.agents),
            counting: model_calls::count_once(tree, &confirmed.agents, &holds_usage),
            agents: confirmed.agents,
            holds_agent: confirmed.holds_agent,
        }
    }

    pub fn is_agent(&self, span: usize) -> bool {
        self.agents[span].is_some()
    }

    /// The span itself if it is an agent, or else the agent that it belongs to.
    pub fn agent_of(&self, span: usize) -> Option<usize> {
        if self.is_agent(span) {
            Some(span)
        } else {
            self.positions[span].owner
        }
    }
}
