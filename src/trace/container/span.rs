//! A plain span: what a container yields and a vocabulary reads.

use crate::trace::source::value::node::{Field, Node};

#[derive(Default)]
pub struct Span<'a> {
    pub trace: &'a str,
    /// Empty for a record that describes the trace as a whole.
    pub id: &'a str,
    pub parent: &'a str,
    pub name: &'a str,
    /// The name of the library that made it, where the format has one.
    pub scope: &'a str,
    pub start: Option<i64>,
    pub end: Option<i64>,
    /// The status message of a span that failed.
    pub error: Option<&'a str>,
    pub attributes: &'a [Field<'a>],
    pub events: &'a [Event<'a>],
    /// The one other trace that this span links to.
    pub linked_trace: &'a str,
    /// The row and its resource, which only `--where` and `--conversation-key` search.
    pub surroundings: [&'a [Field<'a>]; 2],
    pub lost_attributes: bool,
    pub log: LogHints<'a>,
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub name: &'a str,
    pub attributes: &'a [Field<'a>],
}

/// What a message log knows in place of parent ids. The assembly builds the tree from it.
#[derive(Default)]
pub struct LogHints<'a> {
    pub flags: u16,
    /// The prompt that a call gave and that the called agent's thread starts with.
    pub brief: &'a str,
}

/// Bits of `LogHints::flags` and of a stored record.
pub mod flag {
    pub const FAILED: u16 = 1;
    pub const LOST_ATTRIBUTES: u16 = 1 << 1;
    /// The id is unique across traces, so two traces that share it are one.
    pub const FROM_LOG: u16 = 1 << 2;
    pub const OPENS_TURN: u16 = 1 << 3;
    /// The top of a called agent's messages.
    pub const OPENS_THREAD: u16 = 1 << 4;
    /// A call that was refused and never ran.
    pub const REFUSED: u16 = 1 << 5;
    /// Times give the order only.
    pub const NO_CLOCK: u16 = 1 << 6;
    /// The reply was logged with its final token count.
    pub const FINAL_USAGE: u16 = 1 << 7;
    /// This name outranks others given for the same span.
    pub const TRUE_NAME: u16 = 1 << 8;
    /// The parent is the place in the log, and may be absent without anything being lost.
    pub const WEAK_PARENT: u16 = 1 << 9;
    /// It is one step of the agent that it names, whose run has no span.
    pub const ONE_STEP: u16 = 1 << 14;
    /// It is an agent's run only if it calls a model itself.
    pub const NEEDS_MODEL_CALL: u16 = 1 << 15;
}

/// Collects the attributes that a container derives from a row's own fields.
pub struct Attributes<'a> {
    fields: bumpalo::collections::Vec<'a, Field<'a>>,
    row: Node<'a>,
}

impl<'a> Attributes<'a> {
    pub fn of(row: Node<'a>) -> Self {
        Attributes {
            fields: bumpalo::collections::Vec::with_capacity_in(12, row.arena),
            row,
        }
    }

    pub fn set(mut self, key: &'a str, value: Node<'a>) -> Self {
        if !value.is_null() {
            self.fields.push((key, value));
        }
        self
    }

    pub fn text(self, key: &'a str, text: &'a str) -> Self {
        let value = self
            .row
            .with(crate::trace::source::value::node::Value::Text(text));
        self.set(key, value)
    }

    pub fn extend(mut self, fields: impl IntoIterator<Item = Field<'a>>) -> Self {
        self.fields.extend(fields);
        self
    }

    pub fn done(self) -> &'a [Field<'a>] {
        self.fields.into_bump_slice()
    }
}
