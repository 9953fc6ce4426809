//! CSV rows, through polars.

use std::io::Cursor;
use std::sync::Arc;

use polars::io::csv::read::SplitLines;
use polars::prelude::*;

fn split(bytes: &[u8], at: u8) -> SplitLines<'_> {
    SplitLines::new(bytes, Some(b'"'), at, None)
}

pub fn separator_of(header: &[u8]) -> Option<u8> {
    let count = |separator: &u8| header.iter().filter(|byte| *byte == separator).count();
    [b'|', b'\t', b';', b',']
        .into_iter()
        .max_by_key(count)
        .filter(|separator| count(separator) > 0)
}

/// Each row that is not blank, with where it starts. The first is the header.
pub fn rows(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let placed =
        split(bytes, b'\n').map(|row| (row.as_ptr() as usize - bytes.as_ptr() as usize, row));
    placed.filter(|(_, row)| !row.trim_ascii().is_empty())
}

/// The header with its line end, and where the last row starts, which may be incomplete.
pub fn last_row_end(bytes: &[u8]) -> Option<(&[u8], usize)> {
    let mut rows = rows(bytes);
    let (start, header) = rows.next()?;
    let (last, _) = rows.skip(1).last()?;
    Some((&bytes[start..=start + header.len()], last))
}

pub fn cells_in(row: &[u8], separator: u8) -> usize {
    split(row, separator).count() + usize::from(row.last() == Some(&separator))
}

/// Whether a quote is written `\"`, which a CSV reader takes for the end of the cell.
pub fn has_backslash_quote(row: &[u8], separator: u8) -> bool {
    memchr::memmem::find_iter(row, b"\\\"").any(|at| {
        let quotes = row[at + 1..]
            .iter()
            .take_while(|byte| **byte == b'"')
            .count();
        quotes % 2 == 1
            && row
                .get(at + 1 + quotes)
                .is_some_and(|next| ![separator, b'\r'].contains(next))
    })
}

/// Every cell as text, since types are the containers' business.
pub fn read(bytes: &[u8], separator: u8, columns: Option<Vec<usize>>) -> PolarsResult<DataFrame> {
    CsvReadOptions::default()
        .with_infer_schema_length(Some(0))
        .with_n_threads(Some(1))
        .with_projection(columns.map(Arc::new))
        .map_parse_options(|options| options.with_separator(separator))
        .into_reader_with_file_handle(Cursor::new(bytes))
        .finish()
}
