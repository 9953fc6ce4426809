//! CSV rows, through polars.

use std::io::Cursor;
use std::sync::Arc;

use polars::io::csv::read::SplitLines;
use polars::prelude::*;

use super::fault::{Fault, Location, NOT_UTF8};
use super::piece::{Cut, Piece};
use super::rows::Rows;
use super::table::{guarded, offer_table};

const BACKSLASH_QUOTE: &str = "it has a backslash before a quote. Inside a quoted cell, \
                               a quote is written \"\". Export as JSON instead";
const UNPAIRED_QUOTES: &str =
    "its quotes do not pair up. Inside a quoted cell, a quote is written \"\"";

/// The text of one row, which may span lines.
struct Row<'a> {
    /// Where it starts in its piece.
    start: usize,
    bytes: &'a [u8],
}

/// The separator that a header uses most.
pub fn separator_of(header: &[u8]) -> Option<u8> {
    let count = |separator: &u8| header.iter().filter(|byte| *byte == separator).count();
    b"|\t;,"
        .iter()
        .copied()
        .max_by_key(count)
        .filter(|separator| count(separator) > 0)
}

/// A cut before the last row, which may be incomplete. The next piece repeats the header.
pub fn find_cut(bytes: &[u8]) -> Option<Cut> {
    let mut rows = rows_in(bytes);
    let header = rows.next()?;
    let last = rows.skip(1).last()?;
    let newline = header.start + header.bytes.len();
    Some(Cut {
        reopening: bytes[header.start..=newline].into(),
        ..Cut::at(last.start)
    })
}

pub fn parse(piece: &Piece, separator: u8, rows: &mut impl Rows) {
    let mut all = rows_in(&piece.bytes);
    let Some(header) = all.next() else {
        return;
    };
    let table = Table {
        piece,
        header: header.bytes,
        separator,
    };
    let Ok(empty) = table.read(&[], None) else {
        return rows.fault(Fault::new(
            Location::Byte(0),
            "its first row is no CSV header",
        ));
    };
    let names: Vec<_> = empty
        .columns()
        .iter()
        .map(|column| column.name().trim())
        .collect();
    let columns = rows.columns(&names);
    let mut sound = Vec::new();
    for row in all {
        match table.fault_in(&row, names.len()) {
            Some(fault) => rows.fault(fault),
            None => sound.push(row),
        }
    }
    table.offer(&sound, &columns, rows);
}

/// A piece of a CSV file.
struct Table<'a> {
    piece: &'a Piece,
    header: &'a [u8],
    separator: u8,
}

impl Table<'_> {
    fn location(&self, row: &Row) -> Location {
        Location::Byte(self.piece.in_file(row.start))
    }

    /// Finds what polars would misread without an error. `width` is the header's number of cells.
    fn fault_in(&self, row: &Row, width: usize) -> Option<Fault> {
        if has_backslash_quote(row.bytes, self.separator) {
            return Some(Fault::new(self.location(row), BACKSLASH_QUOTE));
        }
        let cells = cells_in(row.bytes, self.separator);
        let end = row.start + row.bytes.len();
        let ends_file = self.piece.extent.is_last && end == self.piece.bytes.len();
        let ends_in_quotes = ends_file && memchr::memchr_iter(b'"', row.bytes).count() % 2 == 1;
        if cells == width && !ends_in_quotes {
            return None;
        }
        let cause = format!(
            "it has {cells} cells and the header has {width}. \
             Put quotes around a cell that holds the separator"
        );
        let torn = ends_file && cells <= width && !row.bytes.contains(&b'\n');
        Some(Fault::new(self.location(row), cause).torn_if(torn))
    }

    /// Hands a batch to `rows`. polars does not say which row it stopped at, so a batch that fails
    /// is halved until one row is left.
    fn offer(&self, batch: &[Row], columns: &[usize], rows: &mut impl Rows) {
        let Some(first) = batch.first() else {
            return;
        };
        if let Ok(table) = self.read(batch, Some(columns))
            && table.height() == batch.len()
        {
            let position = self.piece.in_file(first.start);
            offer_table(&table, rows, position, |row| self.location(&batch[row]));
        } else if batch.len() == 1 {
            let is_text = str::from_utf8(first.bytes).is_ok();
            let cause = if is_text { UNPAIRED_QUOTES } else { NOT_UTF8 };
            rows.fault(Fault::new(self.location(first), cause));
        } else {
            let (front, back) = batch.split_at(batch.len() / 2);
            self.offer(front, columns, rows);
            self.offer(back, columns, rows);
        }
    }

    /// Reads every cell as text, since types are the containers' business.
    fn read(&self, batch: &[Row], columns: Option<&[usize]>) -> Result<DataFrame, String> {
        let mut lines = vec![self.header];
        lines.extend(batch.iter().map(|row| row.bytes));
        // An empty last line gives the last row its line end.
        lines.push(&[]);
        let reader = CsvReadOptions::default()
            .with_infer_schema_length(Some(0))
            .with_n_threads(Some(1))
            .with_projection(columns.map(|columns| Arc::new(columns.to_vec())))
            .map_parse_options(|options| options.with_separator(self.separator))
            .into_reader_with_file_handle(Cursor::new(lines.join(&b'\n')));
        guarded(|| reader.finish())
    }
}

/// Splits at each `at` that is not inside quotes.
fn split(bytes: &[u8], at: u8) -> SplitLines<'_> {
    SplitLines::new(bytes, Some(b'"'), at, None)
}

/// The rows that are not blank. The first is the header.
fn rows_in(piece: &[u8]) -> impl Iterator<Item = Row<'_>> {
    split(piece, b'\n')
        .filter(|bytes| !bytes.trim_ascii().is_empty())
        .map(|bytes| Row {
            start: bytes.as_ptr() as usize - piece.as_ptr() as usize,
            bytes,
        })
}

fn cells_in(row: &[u8], separator: u8) -> usize {
    split(row, separator).count() + usize::from(row.last() == Some(&separator))
}

/// Whether a quote is written `\"`, which a CSV reader takes for the end of the cell.
fn has_backslash_quote(row: &[u8], separator: u8) -> bool {
    memchr::memmem::find_iter(row, b"\\\"").any(|backslash| {
        let after = &row[backslash + 1..];
        let quotes = after.iter().take_while(|byte| **byte == b'"').count();
        let cell_goes_on = after
            .get(quotes)
            .is_some_and(|next| ![separator, b'\r'].contains(next));
        quotes % 2 == 1 && cell_goes_on
    })
}
