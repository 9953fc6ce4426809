//! What a parser hands its records to.

use bumpalo::Bump;
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;

use super::fault::{Fault, Location};
use super::table::Table;
use super::value::node::Node;

/// One record as its file holds it, before any container has read it.
pub enum RawRecord<'a> {
    Row(Node<'a>),
    Protobuf(&'a Bump, &'a ResourceSpans),
}

/// Reads the records of a piece.
pub trait Rows {
    /// Reads a record, or says why it cannot. `position` orders the records of a file.
    fn record(&mut self, record: RawRecord, position: u64) -> Result<(), String>;
    /// Reads a line that needs no parsing first, and says whether this was one.
    fn plain_line(&mut self, arena: &Bump, line: &str) -> bool;
    /// Reads a table's rows from `first` on, for as long as they need no record. Returns the row that it stopped at.
    fn plain_rows(&mut self, table: &Table, first: usize) -> usize;
    /// Takes note of a record that cannot be read.
    fn fault(&mut self, fault: Fault);
    /// The indexes of the columns that are needed from a table with this header.
    fn columns(&mut self, header: &[&str]) -> Vec<usize>;

    /// Reads a record, and notes a fault at `location` if it cannot.
    #[inline]
    fn offer(&mut self, record: RawRecord, position: u64, location: Location) {
        if let Err(cause) = self.record(record, position) {
            self.fault(Fault::new(location, cause));
        }
    }

    /// Reads each row that is not empty. `position` is the first row's.
    fn offer_table(&mut self, table: &Table, position: u64, location: impl Fn(usize) -> Location) {
        let mut arena = Bump::new();
        let mut row = self.plain_rows(table, 0);
        while row < table.height {
            arena.reset();
            let record = table.record(&arena, row);
            // Spreadsheets save rows of bare separators below the data.
            if record.fields().iter().any(|(_, value)| !value.is_null()) {
                self.offer(RawRecord::Row(record), position + row as u64, location(row));
            }
            row = self.plain_rows(table, row + 1);
        }
    }
}
