//! CSV rows, through polars.

use polars_core::prelude::{DataType, Field, Schema};
use polars_io::csv::read::_csv_read_internal::read_chunk;
use polars_io::csv::read::CsvParseOptions;

use super::csv_rows::{Quotes, Row, RowSplitter, count};
use super::fault::{Fault, Location, NOT_UTF8};
use super::piece::{Cut, Piece};
use super::rows::Rows;
use super::table::{Table, guarded};
use super::value::node::Node;

const BACKSLASH_QUOTE: &str = "it has a backslash before a quote. Inside a quoted cell, \
                               a quote is written \"\". Export as JSON instead";
const UNPAIRED_QUOTES: &str =
    "its quotes do not pair up. Inside a quoted cell, a quote is written \"\"";

/// The separator that a header uses most.
pub fn separator_of(header: &[u8]) -> Option<u8> {
    let separators = b"|\t;,".iter().copied();
    separators
        .max_by_key(|separator| count(*separator, header))
        .filter(|separator| header.contains(separator))
}

/// A cut before the last row, which may be incomplete. The next piece repeats the header.
pub fn find_cut(bytes: &[u8], separator: u8) -> Option<Cut> {
    let mut rows = RowSplitter::new(bytes.trim_ascii_end(), separator);
    let header = rows.header()?.range;
    let first = rows.next()?;
    let last_start = rows
        .start_of_last()
        .filter(|start| *start > first.range.end)?;
    Some(Cut {
        reopening: bytes[header.start..=header.end].into(),
        ..Cut::at(last_start)
    })
}

pub fn parse(piece: &Piece, separator: u8, rows: &mut impl Rows) {
    let mut all = RowSplitter::new(&piece.bytes, separator);
    let Some(header) = all.header() else {
        return;
    };
    let Some(mut reader) = Reader::after(piece, &header, separator) else {
        return rows.fault(Fault::new(
            Location::Byte(0),
            "its first row is no CSV header",
        ));
    };
    let names = Vec::from_iter(reader.schema.iter_names().map(|name| name.trim()));
    reader.columns = rows.columns(&names);
    let mut sound = Vec::new();
    for row in all {
        let is_sound = reader.is_sound(&row);
        if is_sound && row.quotes != Quotes::AsText {
            sound.push(row);
            continue;
        }
        reader.offer(&std::mem::take(&mut sound), rows);
        if is_sound {
            // Where polars skips a column, it takes any quote to open a cell, and would run on into the next row.
            reader.offer(&[row], rows);
            continue;
        }
        // A quote that is left open takes in the rows below it, and each of those is lost too.
        let lines = count(b'\n', reader.bytes(&row).trim_ascii()) + 1;
        for fault in std::iter::repeat_n(reader.fault_in(&row), lines).flatten() {
            rows.fault(fault);
        }
    }
    reader.offer(&sound, rows);
}

/// Reads the rows of one piece.
struct Reader<'a> {
    piece: &'a Piece,
    options: CsvParseOptions,
    /// Every column is text, since a spreadsheet gives any cell any type.
    schema: Schema,
    /// The indexes of the columns that are read.
    columns: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn after(piece: &'a Piece, header: &Row, separator: u8) -> Option<Self> {
        let width = header.cells;
        let text_column = |name: String| Field::new(name.into(), DataType::String);
        let mut reader = Reader {
            piece,
            options: CsvParseOptions::default().with_separator(separator),
            schema: Schema::from_iter((0..width).map(|index| text_column(index.to_string()))),
            columns: (0..width).collect(),
        };
        let arena = bumpalo::Bump::new();
        let table = reader.read(std::slice::from_ref(header)).ok()?;
        reader.schema = Schema::default();
        for (index, column) in table.columns.iter().enumerate() {
            let mut name = Node::new(&arena, column.value(&arena, 0)).text().to_owned();
            // Of two columns with one name, the first is meant.
            if reader.schema.contains(&name) {
                name += &format!(" {index}");
            }
            reader.schema.extend([text_column(name)]);
        }
        (reader.schema.len() == width).then_some(reader)
    }

    fn bytes(&self, row: &Row) -> &'a [u8] {
        &self.piece.bytes[row.range.clone()]
    }

    fn location(&self, row: &Row) -> Location {
        Location::Byte(self.piece.in_file(row.range.start))
    }

    /// Whether polars can be given the row. It would fill a short one, and cut a long one, without an error.
    #[inline]
    fn is_sound(&self, row: &Row) -> bool {
        let bytes = self.bytes(row);
        let quotes_are_sound = match row.quotes {
            Quotes::None => true,
            Quotes::Closed | Quotes::AsText => !has_backslash_quote(bytes, self.options.separator),
            Quotes::LeftOpen => false,
        };
        let is_whole = row.cells == self.schema.len();
        (quotes_are_sound && is_whole) || matches!(bytes, b"" | b"\r")
    }

    /// What is wrong with a row that is not sound, unless it is only blank.
    fn fault_in(&self, row: &Row) -> Option<Fault> {
        let bytes = self.bytes(row);
        if bytes.trim_ascii().is_empty() {
            return None;
        }
        if has_backslash_quote(bytes, self.options.separator) {
            return Some(Fault::new(self.location(row), BACKSLASH_QUOTE));
        }
        let cells = row.cells;
        let width = self.schema.len();
        let cause = if row.quotes != Quotes::LeftOpen {
            format!(
                "it has {cells} cells and the header has {width}. \
                 Put quotes around a cell that holds the separator"
            )
        } else {
            UNPAIRED_QUOTES.into()
        };
        let ends_file = self.piece.extent.is_last && row.range.end == self.piece.bytes.len();
        let is_torn = ends_file && cells <= width && !bytes.contains(&b'\n');
        Some(Fault::new(self.location(row), cause).torn_if(is_torn))
    }

    /// Hands rows that follow one another to `rows`. polars does not say which row it stopped at, so a batch that
    /// fails is halved until one row is left.
    fn offer(&self, batch: &[Row], rows: &mut impl Rows) {
        match (self.read(batch), batch) {
            (_, []) => {}
            (Ok(table), [first, ..]) => {
                let position = self.piece.in_file(first.range.start);
                rows.offer_table(&table, position, |row| self.location(&batch[row]));
            }
            (Err(cause), [row]) => rows.fault(Fault::new(self.location(row), cause)),
            (Err(_), _) => {
                let (front, back) = batch.split_at(batch.len() / 2);
                self.offer(front, rows);
                self.offer(back, rows);
            }
        }
    }

    fn read(&self, batch: &[Row]) -> Result<Table, &'static str> {
        let start = batch.first().map_or(0, |row| row.range.start);
        let end = batch.last().map_or(0, |row| row.range.end + 1);
        let bytes = &self.piece.bytes[start..end.min(self.piece.bytes.len())];
        simdutf8::basic::from_utf8(bytes).map_err(|_| NOT_UTF8)?;
        // The whole reader would hand each piece to a second pool of threads, in sixteen parts.
        let table = guarded(|| {
            Table::of(&read_chunk(
                bytes,
                &self.options,
                &self.schema,
                false,
                &self.columns,
                0,
                batch.len(),
                None,
                usize::MAX,
                bytes.len(),
                Some(0),
            )?)
        });
        let whole = table.ok().filter(|table| table.height == batch.len());
        whole.ok_or(UNPAIRED_QUOTES)
    }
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
