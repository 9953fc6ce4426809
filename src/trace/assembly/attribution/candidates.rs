//! Rule: which spans may be agents, and under what name. Frameworks often record one run as several nested spans.

use super::position::Position;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::{Name, SpanRecord};
use crate::trace::assembly::tree::Tree;
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It is an agent only if what runs inside it says so.
    Possible,
    /// An attribute or a convention says that it is an agent, under a name of the user's.
    Stated,
}

/// A span that is, or may be, one run of an agent.
#[derive(Clone, Copy)]
pub struct AgentSpan {
    pub name: Name,
    pub certainty: Certainty,
}

/// The spans that may be agents, and every span's position under them.
pub struct Candidates {
    pub spans: Vec<Option<AgentSpan>>,
    pub positions: Vec<Position>,
}

pub fn nominate(tree: &Tree, names: &Names) -> Candidates {
    let holds_steps = graph_parents(tree);
    let mut found = Candidates {
        spans: vec![None; tree.spans.len()],
        positions: vec![Position::default(); tree.spans.len()],
    };
    for &index in &tree.top_down {
        let span = &tree.spans[index];
        let position = Position::of(index, tree, &found.positions, &found.spans);
        found.positions[index] = position;
        let may_be_agent = match span.role {
            Role::Agent | Role::Unnamed | Role::Node | Role::Delegation => true,
            Role::Chain => holds_steps[index],
            _ => false,
        };
        if !may_be_agent || position.in_guardrail {
            continue;
        }
        let own = candidate(span, position, tree, names);
        let outer = position.owner.and_then(|owner| found.spans[owner].as_mut());
        match outer {
            Some(outer) if is_same_run(span, position, outer, names) => {
                if !names.is_generic(span.name) {
                    outer.name = span.name;
                }
                outer.certainty = outer.certainty.max(own.certainty);
            }
            _ => found.spans[index] = Some(own),
        }
    }
    found
}

/// For each span, whether a graph's steps or nodes run directly inside it.
fn graph_parents(tree: &Tree) -> Vec<bool> {
    let mut holds_steps = vec![false; tree.spans.len()];
    for (span, parent) in tree.spans.iter().zip(&tree.parents) {
        if let (Role::Step | Role::Node, Some(parent)) = (span.role, parent) {
            holds_steps[*parent] = true;
        }
    }
    holds_steps
}

/// A span with a framework's default name takes that of the tool that started it.
fn candidate(span: &SpanRecord, position: Position, tree: &Tree, names: &Names) -> AgentSpan {
    if !names.is_generic(span.name) {
        let certainty = match span.role {
            Role::Agent => Certainty::Stated,
            _ => Certainty::Possible,
        };
        return AgentSpan {
            name: span.name,
            certainty,
        };
    }
    let tool = position.called_by.map(|call| tree.spans[call].name);
    AgentSpan {
        name: tool
            .filter(|name| !names.is_generic(*name))
            .unwrap_or(span.name),
        certainty: Certainty::Possible,
    }
}

/// Whether `span` only describes again the run of `outer`, the candidate above it.
fn is_same_run(span: &SpanRecord, position: Position, outer: &AgentSpan, names: &Names) -> bool {
    // Every span inside a run may inherit the user's agent key, those inside its tools too.
    if span.is(flag::TRUE_NAME) && !span.is(flag::FROM_LOG) && names.same(outer.name, span.name) {
        return true;
    }
    let was_called =
        position.called_by.is_some() || span.role == Role::Delegation || span.is(flag::FROM_LOG);
    if was_called {
        return false;
    }
    let is_marked_as_agent = span.role >= Role::Unnamed;
    let is_new_agent = is_marked_as_agent && outer.certainty == Certainty::Stated;
    names.same(outer.name, span.name) || (names.is_generic(span.name) && !is_new_agent)
}

#[cfg(test)]
mod tests {
    use super::super::sketch::Sketch;

    #[test]
    fn two_spellings_of_one_agent_are_one_run() {
        let sketch = Sketch::of(
            "agent helm-agent
               agent helm_agent
                 model",
        );
        assert_eq!(sketch.agents(), ["helm_agent"]);
    }

    #[test]
    fn a_default_name_gives_way_to_the_tool_that_started_the_run() {
        let sketch = Sketch::of(
            "agent desk
               tool rides
                 agent Agent
                   model",
        );
        assert_eq!(sketch.agents(), ["desk", "rides"]);
    }

    #[test]
    fn nothing_inside_a_guardrail_is_an_agent() {
        let sketch = Sketch::of(
            "agent desk
               guardrail
                 agent checker
                   model",
        );
        assert_eq!(sketch.agents(), ["desk"]);
    }
}
