//! The spans of one trace while their parents may still change.

use crate::trace::assembly::record::SpanRecord;
use crate::trace::vocabulary::Role;

/// Spans name each other by their index.
pub struct Family<'a> {
    pub spans: &'a mut [SpanRecord],
    pub parents: &'a mut [Option<usize>],
    /// Every parent before its children, as they were recorded.
    pub top_down: &'a [usize],
    pub has_moved: bool,
}

impl Family<'_> {
    pub(super) fn move_under(&mut self, span: usize, parent: usize) {
        self.spans[span].parent = self.spans[parent].id;
        self.parents[span] = Some(parent);
        self.has_moved = true;
    }

    pub(super) fn move_beside(&mut self, span: usize, sibling: usize) {
        self.spans[span].parent = self.spans[sibling].parent;
        self.parents[span] = self.parents[sibling];
        self.has_moved = true;
    }

    pub(super) fn parent_role(&self, span: usize) -> Option<Role> {
        self.parents[span].map(|parent| self.spans[parent].role)
    }
}

pub(super) fn is_marked_as_agent(span: &SpanRecord) -> bool {
    matches!(span.role, Role::Agent | Role::Unnamed)
}
