//! Finds the rows of CSV text, and counts their cells. polars does neither: it pads a short row, and cuts a long one.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr3_iter, memrchr};

/// One row, which may span lines.
pub struct Row {
    /// Its bytes, without the last line end.
    pub range: Range<usize>,
    pub cells: usize,
    pub quotes: Quotes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quotes {
    None,
    Closed,
    /// Some stand in a cell that is not quoted, as in `27" screen`, and so are text.
    AsText,
    /// A quoted cell runs to the end of the text.
    LeftOpen,
}

/// Splits at each line end that is not inside a quoted cell.
pub struct RowSplitter<'a> {
    bytes: &'a [u8],
    separator: u8,
    next_start: usize,
    /// The first quote from the next row on, or else the end.
    next_quote: usize,
}

#[inline]
pub fn count(byte: u8, bytes: &[u8]) -> usize {
    memchr_iter(byte, bytes).count()
}

impl<'a> RowSplitter<'a> {
    pub fn new(bytes: &'a [u8], separator: u8) -> Self {
        RowSplitter {
            bytes,
            separator,
            next_start: 0,
            next_quote: memchr(b'"', bytes).unwrap_or(bytes.len()),
        }
    }

    /// Takes the first row that is not blank.
    pub fn header(&mut self) -> Option<Row> {
        let bytes = self.bytes;
        self.find(|row| !bytes[row.range.clone()].trim_ascii().is_empty())
    }

    pub fn start_of_last(self) -> Option<usize> {
        if self.next_quote == self.bytes.len() {
            return memrchr(b'\n', self.bytes).map(|newline| newline + 1);
        }
        self.last().map(|row| row.range.start)
    }

    /// The index of the first `byte` from `start` on, or else the end.
    #[inline]
    fn first(&self, byte: u8, start: usize) -> usize {
        memchr(byte, &self.bytes[start..]).map_or(self.bytes.len(), |at| start + at)
    }

    fn row_with_quotes(&self, start: usize) -> Row {
        let rest = &self.bytes[start..];
        let mut length = rest.len();
        let mut cells = 1;
        let mut cell_start = 0;
        let mut is_in_quotes = false;
        let mut quotes = Quotes::Closed;
        for at in memchr3_iter(b'"', b'\n', self.separator, rest) {
            match rest[at] {
                b'"' if rest[cell_start] == b'"' => is_in_quotes = !is_in_quotes,
                b'"' => quotes = Quotes::AsText,
                _ if is_in_quotes => {}
                b'\n' => {
                    length = at;
                    break;
                }
                _ => {
                    cells += 1;
                    cell_start = at + 1;
                }
            }
        }
        Row {
            range: start..start + length,
            cells,
            quotes: if is_in_quotes {
                Quotes::LeftOpen
            } else {
                quotes
            },
        }
    }
}

impl Iterator for RowSplitter<'_> {
    type Item = Row;

    #[inline]
    fn next(&mut self) -> Option<Row> {
        let start = self.next_start;
        if start >= self.bytes.len() {
            return None;
        }
        let line_end = self.first(b'\n', start);
        let row = if line_end <= self.next_quote {
            Row {
                range: start..line_end,
                cells: count(self.separator, &self.bytes[start..line_end]) + 1,
                quotes: Quotes::None,
            }
        } else {
            let row = self.row_with_quotes(start);
            self.next_quote = self.first(b'"', row.range.end);
            row
        };
        self.next_start = row.range.end + 1;
        Some(row)
    }
}
