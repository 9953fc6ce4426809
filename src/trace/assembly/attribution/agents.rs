//! Rule: a candidate is an agent if it is stated to be one, or does an agent's work itself.

use super::candidates::{AgentSpan, Candidates, Certainty};
use crate::trace::assembly::names::Names;
use crate::trace::assembly::tree::Tree;
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

/// The candidates that are agents, and for each span whether one runs below it.
pub struct Confirmed {
    pub agents: Vec<Option<AgentSpan>>,
    pub holds_agent: Vec<bool>,
}

/// The most telling work that a candidate does itself, and not through a candidate below it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OwnWork {
    Nothing,
    CallsTools,
    CallsModel,
}

fn own_work(tree: &Tree, candidates: &Candidates) -> Vec<OwnWork> {
    let mut work = vec![OwnWork::Nothing; tree.spans.len()];
    for (span, position) in tree.spans.iter().zip(&candidates.positions) {
        let Some(owner) = position.owner else {
            continue;
        };
        if span.role == Role::Model {
            work[owner] = OwnWork::CallsModel;
        } else if span.role.is_tool_call() {
            work[owner] = work[owner].max(OwnWork::CallsTools);
        }
    }
    work
}

pub fn confirm(
    tree: &Tree,
    names: &Names,
    candidates: &Candidates,
    holds_usage: &[bool],
) -> Confirmed {
    let work = own_work(tree, candidates);
    let has_model_calls = tree.spans.iter().any(|span| span.role == Role::Model);
    let mut agents = vec![None; tree.spans.len()];
    let mut holds_agent = vec![false; tree.spans.len()];
    for index in tree.bottom_up() {
        let span = &tree.spans[index];
        let holds_other = holds_agent[index];
        let is_agent = |candidate: &AgentSpan| {
            if span.is(flag::NEEDS_MODEL_CALL) {
                return work[index] == OwnWork::CallsModel;
            }
            if candidate.certainty == Certainty::Stated || work[index] == OwnWork::CallsModel {
                return true;
            }
            match span.role {
                Role::Node => names.is_agent_node(candidate.name) && !holds_other,
                Role::Delegation => !holds_other && !span.is(flag::FAILED),
                Role::Agent | Role::Unnamed => {
                    let is_wrapper = holds_other && has_model_calls;
                    let has_own_name = !names.is_generic(candidate.name);
                    let has_own_usage = span.has_usage() && !holds_usage[index];
                    work[index] == OwnWork::CallsTools
                        || has_own_usage
                        || (has_own_name && !is_wrapper)
                }
                _ => false,
            }
        };
        agents[index] = candidates.spans[index].filter(is_agent);
        if let Some(parent) = tree.parents[index] {
            holds_agent[parent] |= holds_other || agents[index].is_some();
        }
    }
    Confirmed {
        agents,
        holds_agent,
    }
}

#[cfg(test)]
mod tests {
    use super::super::sketch::Sketch;

    #[test]
    fn a_wrapper_that_does_no_work_itself_is_no_agent() {
        let sketch = Sketch::of(
            "unnamed Support
               agent desk
                 model",
        );
        assert_eq!(sketch.agents(), ["desk"]);
    }

    #[test]
    fn a_graphs_node_is_an_agent_only_if_it_calls_a_model() {
        let sketch = Sketch::of(
            "other
               node route
               node billing
                 model",
        );
        assert_eq!(sketch.agents(), ["billing"]);
    }
}
