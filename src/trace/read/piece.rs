//! Hands the records of one piece to their container.

use bumpalo::Bump;

use crate::trace::container::{Format, ReadResult, Sink, TraceFile};
use crate::trace::source::{Fault, Location, RawRecord, Rows, Table};

/// Reads the records of a piece into a sink.
pub struct PieceReader<'a, S> {
    pub file: &'a TraceFile<'a>,
    /// The file's format, once a record has shown it.
    pub format: Option<Format>,
    pub sink: S,
    /// Whether a table's columns of messages and schemas are read.
    pub wants_content: bool,
    pub faults: Faults,
}

/// The records of a piece that could not be read.
#[derive(Default)]
pub struct Faults {
    pub(super) count: u64,
    pub first: Option<Fault>,
    /// A last record that is still being written. It is not in the count.
    pub(super) torn: Option<Location>,
}

impl<S: Sink> Rows for PieceReader<'_, S> {
    #[inline]
    fn record(&mut self, record: RawRecord, position: u64) -> ReadResult {
        self.file
            .read(record, position, &mut self.format, &mut self.sink)
    }

    #[inline]
    fn plain_line(&mut self, arena: &Bump, line: &str) -> bool {
        self.format == Some(Format::Calls) && self.file.read_call(arena, line, &mut self.sink)
    }

    #[inline]
    fn plain_rows(&mut self, table: &Table, first: usize) -> usize {
        if self.format != Some(Format::Calls) {
            return first;
        }
        self.file.read_calls(table, first, &mut self.sink)
    }

    fn fault(&mut self, fault: Fault) {
        if fault.torn && self.format.is_some() {
            self.faults.torn = Some(fault.location);
        } else {
            self.faults.count += 1;
            self.faults.first.get_or_insert(fault);
        }
    }

    fn columns(&mut self, header: &[&str]) -> Vec<usize> {
        self.file.needed_columns(header, self.wants_content)
    }
}
