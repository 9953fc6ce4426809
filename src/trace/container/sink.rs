//! Where a container puts what it has read.

use super::span::Span;
use crate::trace::source::value::node::{Field, Node};

/// The result of reading one record. The error says why it cannot be read.
pub type ReadResult = Result<(), String>;

/// Receives the spans and calls of a file.
pub trait Sink {
    fn span(&mut self, span: &Span) -> ReadResult;
    fn call(&mut self, call: &CallRow) -> ReadResult;
    /// Notes a folder that the traced program worked in, where its agents may be defined.
    fn project(&mut self, folder: &str);
    /// Notes the end of an API's page, and whether it says that another follows.
    fn page(&mut self, _has_next: bool) {}
}

/// One row of a calls file.
pub struct CallRow<'a> {
    pub trace: &'a str,
    pub agent: &'a str,
    /// The agent that called, which is empty where a person did or the file does not say.
    pub caller: &'a str,
    pub conversation: &'a str,
    pub start: i64,
    /// The start as the file wrote it.
    pub ts: Node<'a>,
    pub end: Option<i64>,
    pub input: Option<u32>,
    pub output: Option<u32>,
    /// The whole row, which only `--where` and `--conversation-key` search.
    pub row: &'a [Field<'a>],
}
