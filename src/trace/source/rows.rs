//! What a parser hands its records to.

use bumpalo::Bump;
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;

use super::fault::{Fault, Location};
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
}
