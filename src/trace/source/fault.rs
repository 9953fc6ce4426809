//! A record that cannot be read: where it is, and why.

use std::io;

use super::files::Source;
use super::stream::Stream;

pub const NOT_UTF8: &str = "it is not UTF-8 text. Save the file as UTF-8";

/// A record that cannot be read.
#[derive(Clone)]
pub struct Fault {
    pub location: Location,
    pub cause: String,
    /// Whether the file ends in the middle of this record, as a live log does.
    pub torn: bool,
}

impl Fault {
    pub fn new(location: Location, cause: impl Into<String>) -> Self {
        Fault {
            location,
            cause: cause.into(),
            torn: false,
        }
    }

    pub fn torn_if(self, torn: bool) -> Self {
        Fault { torn, ..self }
    }

    /// The place and the cause, such as "line 2: it is not a JSON object".
    pub fn describe(&self, source: &Source) -> String {
        format!("{}: {}", self.location.describe(source), self.cause)
    }
}

/// Where in its file a record is.
#[derive(Clone, Copy)]
pub enum Location {
    /// A decoded byte of a text file.
    Byte(u64),
    /// The nth record at or after a byte. In a document, records have no line of their own.
    Record {
        from_byte: u64,
        number: usize,
    },
    /// A row of a Parquet file, counted from one.
    Row(u64),
    BinaryByte(u64),
}

impl Location {
    /// The place in the user's terms. Lines are counted only now, which keeps that out of reading.
    pub fn describe(self, source: &Source) -> String {
        match self {
            Location::Byte(offset) => match line_of(source, offset) {
                Ok(line) => format!("line {line}"),
                Err(_) => format!("byte {offset}"),
            },
            Location::Record {
                from_byte: 0,
                number,
            } => format!("record {number}"),
            Location::Record { from_byte, number } => {
                let start = Location::Byte(from_byte).describe(source);
                format!("record {number} from {start}")
            }
            Location::Row(row) => format!("row {row}"),
            Location::BinaryByte(offset) => format!("byte {offset}"),
        }
    }
}

/// The line that holds this decoded byte.
fn line_of(source: &Source, offset: u64) -> io::Result<u64> {
    let mut line = 1;
    Stream::open(source)?.for_each_block(offset, |block| {
        line += memchr::memchr_iter(b'\n', block).count() as u64;
        Ok(())
    })?;
    Ok(line)
}
