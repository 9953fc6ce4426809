//! The model calls and tool calls of a trace that no named agent owns.

use super::print::CallPrint;
use crate::trace::assembly::attribution::Attribution;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::Name;
use crate::trace::assembly::tree::Tree;
use crate::trace::container::span::flag;
use crate::trace::vocabulary::Role;

/// A span that no named agent owns. Spans are named by the hash of their id.
#[derive(Clone, Copy)]
pub struct LooseSpan {
    pub trace: u64,
    /// The conversation that its trace names. Zero if it names none.
    pub conversation: u64,
    pub id: u64,
    /// The outermost of the spans that describe the same call, and that span's parent.
    pub outermost: u64,
    pub parent: u64,
    pub start: i64,
    pub end: i64,
    pub name: Name,
    pub failed: bool,
    /// It belongs to a span that is marked as an agent, and has no name.
    pub has_nameless_owner: bool,
}

#[derive(Default)]
pub struct Loose {
    pub model_calls: Vec<LooseSpan>,
    pub tool_calls: Vec<LooseSpan>,
}

/// A loose model call whose content was recorded. Calls name each other by their index, in the order of their start.
pub struct Call<'a> {
    pub span: LooseSpan,
    pub print: &'a CallPrint,
}

impl Loose {
    pub fn add_trace(&mut self, tree: &Tree, attribution: &Attribution, names: &Names) {
        let mut conversation = None;
        for (index, span) in tree.spans.iter().enumerate() {
            let is_model_call = attribution.counting[index].is_model_call;
            let position = attribution.positions[index];
            let owner = position.owner.and_then(|owner| attribution.agents[owner]);
            let is_owned = owner.is_some_and(|owner| !names.is_nameless(owner.name));
            if is_owned || position.in_guardrail || !(is_model_call || span.role.is_tool_call()) {
                continue;
            }
            let wrappers = tree.upward(index).map(|above| &tree.spans[above]);
            let outermost = wrappers.take_while(|own| own.role == Role::Model).last();
            let outermost = outermost.unwrap_or(span);
            let loose = LooseSpan {
                trace: span.trace,
                conversation: *conversation.get_or_insert_with(|| tree.conversation().unwrap_or(0)),
                id: span.id,
                outermost: outermost.id,
                parent: outermost.parent,
                start: span.start,
                end: span.end.max(span.start),
                name: span.name,
                failed: span.is(flag::FAILED),
                has_nameless_owner: owner.is_some(),
            };
            if is_model_call {
                self.model_calls.push(loose);
            } else {
                self.tool_calls.push(loose);
            }
        }
    }

    pub fn append(&mut self, mut other: Loose) {
        self.model_calls.append(&mut other.model_calls);
        self.tool_calls.append(&mut other.tool_calls);
    }
}
