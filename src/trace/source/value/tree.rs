//! The shape of a value, apart from how it is parsed and read.

use bumpalo::Bump;

/// A key and its value.
pub type Field<'a> = (&'a str, Node<'a>);

/// A value, with the arena that its parts go to when they are parsed.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub arena: &'a Bump,
    pub value: Value<'a>,
}

/// A value that borrows from its file or its arena.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
    /// Valid JSON that has not been parsed.
    Raw(&'a str),
    List(&'a [Node<'a>]),
    Map(&'a [Field<'a>]),
}

impl<'a> Node<'a> {
    pub fn new(arena: &'a Bump, value: Value<'a>) -> Self {
        Node { arena, value }
    }

    /// Another value in the same arena.
    pub fn with(self, value: Value<'a>) -> Self {
        Node { value, ..self }
    }

    /// A null in the same arena.
    pub fn null(self) -> Self {
        self.with(Value::Null)
    }

    /// Whether this is null or empty text, which a CSV file cannot tell apart.
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self.value, Value::Null | Value::Text(""))
    }

    /// This value, or `other` if this is null.
    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }
}
