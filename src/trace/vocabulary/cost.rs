//! The cost that a tracing tool recorded for a model call. Only the second pass reads it.

use super::slots::Slots;
use crate::config::Slot;
use crate::trace::container::span::Span;
use crate::trace::source::value::node::Node;

/// The fields of Langfuse's, LangSmith's and LiteLLM's own rows.
const IN_ROW: [&str; 9] = [
    "costDetails",
    "cost_details",
    "totalCost",
    "total_cost",
    "calculatedTotalCost",
    "calculated_total_cost",
    "costs",
    "response_cost",
    "spend",
];

/// The call's cost in dollars.
pub fn recorded<'a>(span: &Span<'a>, slots: &Slots<'a>) -> Option<f64> {
    let [row, _] = span.surroundings;
    let in_row = row.iter().filter(|(key, _)| IN_ROW.contains(key));
    let mut stated = in_row.map(|(_, cost)| *cost).chain(slots.get(Slot::Cost));
    stated.find_map(total)
}

/// A tool that has no price for a model writes zero.
fn total(cost: Node) -> Option<f64> {
    let dollars = cost.any(&["total", "total_cost"]).or(cost).number();
    dollars.filter(|dollars| *dollars > 0.0)
}
