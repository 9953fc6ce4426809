//! Rule: a span belongs to the nearest agent above it, unless it is inside a guardrail.

use crate::trace::assembly::tree::Tree;
use crate::trace::vocabulary::Role;

/// Where a span stands among the agents and tool calls above it.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// The nearest agent above.
    pub owner: Option<usize>,
    /// The nearest tool call between the owner and here.
    pub called_by: Option<usize>,
    pub in_guardrail: bool,
}

impl Position {
    /// The position of the span at `index`, once `positions` and `agents` are known for those above it.
    pub(super) fn of<T>(
        index: usize,
        tree: &Tree,
        positions: &[Position],
        agents: &[Option<T>],
    ) -> Self {
        let Some(parent) = tree.parents[index] else {
            return Position::default();
        };
        let above = positions[parent];
        let role = tree.spans[parent].role;
        if above.in_guardrail || role == Role::Guardrail {
            Position {
                in_guardrail: true,
                ..Position::default()
            }
        } else if agents[parent].is_some() {
            Position {
                owner: Some(parent),
                ..Position::default()
            }
        } else if role.is_tool_call() {
            Position {
                called_by: Some(parent),
                ..above
            }
        } else {
            above
        }
    }
}

/// Every span's position under these agents.
pub fn under<T>(tree: &Tree, agents: &[Option<T>]) -> Vec<Position> {
    let mut positions = vec![Position::default(); tree.spans.len()];
    for &index in &tree.top_down {
        positions[index] = Position::of(index, tree, &positions, agents);
    }
    positions
}

#[cfg(test)]
mod tests {
    use super::super::sketch::Sketch;

    #[test]
    fn a_span_belongs_to_the_nearest_agent_but_a_guardrails_to_none() {
        let sketch = Sketch::of(
            "agent desk
               tool ask
                 agent rides
                   model
               guardrail
                 model",
        );
        let positions = sketch.attribution().positions;
        assert_eq!(positions[2].owner, Some(0));
        assert_eq!(positions[2].called_by, Some(1));
        assert_eq!(positions[3].owner, Some(2));
        assert_eq!(positions[3].called_by, None);
        assert_eq!(positions[5].owner, None);
    }
}
