//! Phoenix's dataframes and REST API, whose rows are flat spans.

use super::call_keys::Keys;
use super::descriptor::{Advice, Column, Descriptor, PAGE_LIMITS};
use super::flat;
use crate::trace::source::value::node::Node;

pub static FORMAT: Descriptor = Descriptor {
    column: Column::by_attribute,
    advice: Advice {
        everything: "Export from Phoenix with a higher limit, and with root_spans_only off.",
        ..Advice::OPENTELEMETRY
    },
    row_limits: PAGE_LIMITS,
    ..Descriptor::new("Phoenix", recognises, flat::read)
};

fn recognises(row: Node, _: &Keys) -> bool {
    row.has("span_kind") && (row.has("context.trace_id") || row.get("context").has("span_id"))
}
