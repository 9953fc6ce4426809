//! Rule: an agent that starts inside its own span, after that span has ended, is running again.

use super::family::{Family, is_marked_as_agent};
use crate::trace::assembly::names::Names;
use crate::trace::container::span::flag;

/// Puts each such run beside the first. Returns those that no agent is above, which are the user's later turns.
pub fn lift_later_turns(family: &mut Family, names: &Names) -> Vec<usize> {
    let mut turns = Vec::new();
    for &index in family.top_down {
        let Some(first) = family.parents[index] else {
            continue;
        };
        let span = &family.spans[index];
        let outer = &family.spans[first];
        let runs_again = is_marked_as_agent(span)
            && is_marked_as_agent(outer)
            && outer.is_timed()
            && span.start >= outer.end
            && span.start > outer.start
            && names.same(span.name, outer.name);
        if !runs_again {
            continue;
        }
        family.move_beside(index, first);
        let mut above = std::iter::successors(family.parents[index], |at| family.parents[*at]);
        if !above.any(|at| is_marked_as_agent(&family.spans[at])) {
            family.spans[index].flags |= flag::OPENS_TURN;
            turns.push(index);
        }
    }
    turns
}
