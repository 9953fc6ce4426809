//! Parses one piece into records, and says where the ones that cannot be read are.

use anyhow::Result;
use bumpalo::Bump;
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use polars::prelude::{AnyValue, DataFrame, TimeUnit};

use super::parquet::guarded;
use super::{Layout, Piece, csv, frame};
use crate::trace::source::value::json;
use crate::trace::source::value::node::{self, Node, Value};

pub enum Record<'a> {
    Row(Node<'a>),
    Protobuf(&'a Bump, &'a ResourceSpans),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Where {
    /// A decoded byte of a text file.
    Byte(u64),
    /// In a document, records have no line of their own: this is the nth value at or after the byte.
    Record(u64, usize),
    Row(u64),
    BinaryByte(u64),
}

pub struct Fault {
    pub place: Where,
    pub cause: String,
    /// The file ends in the middle of this record, as a live log does.
    pub torn: bool,
}

/// What reads the records of a piece.
pub trait Rows {
    /// `position` orders the records of a file.
    fn record(&mut self, record: Record, position: u64) -> Result<(), String>;
    /// Says whether it could read the line without its being parsed.
    fn plain_line(&mut self, arena: &Bump, line: &str) -> bool;
    fn fault(&mut self, fault: Fault);
    /// The indexes of the columns that are needed from a table with this header.
    fn columns(&mut self, header: &[&str]) -> Vec<usize>;
}

fn offer(rows: &mut impl Rows, record: Record, position: u64, place: impl FnOnce() -> Where) {
    if let Err(cause) = rows.record(record, position) {
        rows.fault(Fault {
            place: place(),
            cause,
            torn: false,
        });
    }
}

const NOT_UTF8: &str = "it is not UTF-8 text. Save the file as UTF-8";

impl Piece {
    pub fn parse(&self, layout: &Layout, rows: &mut impl Rows) -> Result<()> {
        match layout {
            Layout::Lines => self.parse_lines(rows),
            Layout::Document => self.parse_document(rows),
            Layout::Csv { separator } => self.parse_csv(*separator, rows),
            Layout::Protobuf { framed } => self.parse_protobuf(*framed, rows),
            Layout::Parquet(file) => {
                let columns =
                    rows.columns(&file.columns.iter().map(String::as_str).collect::<Vec<_>>());
                offer_table(
                    &file.read(&self.place, columns)?,
                    rows,
                    self.place.offset,
                    |row| Where::Row(self.place.offset + row as u64 + 1),
                );
            }
            Layout::Empty | Layout::Unreadable(_) => {}
        }
        Ok(())
    }

    fn in_file(&self, index: usize) -> u64 {
        self.place.offset + index.saturating_sub(self.place.before.len()) as u64
    }

    fn parse_lines(&self, rows: &mut impl Rows) {
        let whole = simdutf8::basic::from_utf8(&self.bytes).ok();
        let mut arena = Bump::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &self.bytes).chain([self.bytes.len()]) {
            let range = std::mem::replace(&mut start, end + 1)..end;
            arena.reset();
            if whole.is_some_and(|text| rows.plain_line(&arena, &text[range.clone()])) {
                continue;
            }
            let position = self.in_file(range.start);
            let is_last = || self.place.is_last && self.bytes[end..].trim_ascii().is_empty();
            let line = whole.map_or_else(
                || std::str::from_utf8(&self.bytes[range.clone()]),
                |text| Ok(&text[range.clone()]),
            );
            // Files joined with `cat` have a byte-order mark in the middle.
            let (cause, torn) =
                match line.map(|line| line.trim_start_matches('\u{feff}').trim_ascii()) {
                    Ok("") => continue,
                    Ok(line) => match json::parse(&arena, line) {
                        Ok(value) => {
                            offer_value(value, rows, position, |_| Where::Byte(position));
                            continue;
                        }
                        Err(error) => (error.cause(line), error.stops_early() && is_last()),
                    },
                    Err(error) => (NOT_UTF8.into(), error.error_len().is_none() && is_last()),
                };
            rows.fault(Fault {
                place: Where::Byte(position),
                cause,
                torn,
            });
        }
    }

    fn parse_document(&self, rows: &mut impl Rows) {
        let text = match simdutf8::compat::from_utf8(&self.bytes) {
            Ok(text) => text,
            Err(error) => {
                let place = Where::Byte(self.in_file(error.valid_up_to()));
                return rows.fault(Fault {
                    place,
                    cause: NOT_UTF8.into(),
                    torn: false,
                });
            }
        };
        let (arena, mut count) = (Bump::with_capacity(text.len()), 0);
        let parsed = json::for_each_value(&arena, text, |value| {
            count += offer_value(value, rows, self.place.offset + count as u64, |index| {
                Where::Record(self.place.offset, count + index + 1)
            });
        });
        if let Err(error) = parsed {
            let place = Where::Byte(self.in_file(error.index));
            // One of many documents may be torn. Half of a single document is a failed download.
            let torn = error.stops_early()
                && self.place.before.is_empty()
                && (count > 0 || self.place.offset > 0);
            rows.fault(Fault {
                place,
                cause: error.cause(text),
                torn,
            });
        }
    }

    fn parse_csv(&self, separator: u8, rows: &mut impl Rows) {
        let mut lines = csv::rows(&self.bytes);
        let Some((_, header)) = lines.next() else {
            return;
        };
        let read = |lines: &[(usize, &[u8])], columns: Option<Vec<usize>>| {
            let mut table = Vec::with_capacity(
                lines.iter().map(|(_, line)| line.len() + 1).sum::<usize>() + header.len() + 1,
            );
            for line in std::iter::once(header).chain(lines.iter().map(|(_, line)| *line)) {
                table.extend_from_slice(line);
                table.push(b'\n');
            }
            guarded(|| csv::read(&table, separator, columns))
        };
        let Ok(empty) = read(&[], None) else {
            return rows.fault(Fault {
                place: Where::Byte(0),
                cause: "its first row is no CSV header".into(),
                torn: false,
            });
        };
        let columns = rows.columns(
            &empty
                .get_column_names()
                .iter()
                .map(|name| name.trim())
                .collect::<Vec<_>>(),
        );
        let mut whole = Vec::new();
        for (start, line) in lines {
            let cells = csv::cells_in(line, separator);
            let is_open = || memchr::memchr_iter(b'"', line).count() % 2 == 1;
            let ends_file = self.place.is_last && start + line.len() == self.bytes.len();
            if csv::has_backslash_quote(line, separator) {
                let cause = "it has a backslash before a quote. Inside a quoted cell, a quote is written \"\". Export as JSON instead";
                rows.fault(Fault {
                    place: Where::Byte(self.in_file(start)),
                    cause: cause.into(),
                    torn: false,
                });
            } else if cells == empty.width() && !(ends_file && is_open()) {
                whole.push((start, line));
            } else {
                let cause = format!(
                    "it has {cells} cells and the header has {}. Put quotes around a cell that holds the separator",
                    empty.width()
                );
                let torn = ends_file && cells <= empty.width() && !line.contains(&b'\n');
                rows.fault(Fault {
                    place: Where::Byte(self.in_file(start)),
                    cause,
                    torn,
                });
            }
        }
        // polars does not say which row it stopped at, so a batch that fails is halved until one is left.
        let mut batches = vec![&whole[..]];
        while let Some(batch) = batches.pop() {
            let place = |row: usize| Where::Byte(self.in_file(batch[row].0));
            match (read(batch, Some(columns.clone())), batch) {
                (_, []) => {}
                (Ok(table), _) if table.height() == batch.len() => {
                    offer_table(&table, rows, self.in_file(batch[0].0), place)
                }
                (_, [(_, line)]) => {
                    let cause = if str::from_utf8(line).is_ok() {
                        "its quotes do not pair up. Inside a quoted cell, a quote is written \"\""
                    } else {
                        NOT_UTF8
                    };
                    rows.fault(Fault {
                        place: place(0),
                        cause: cause.into(),
                        torn: false,
                    });
                }
                _ => batches.extend([&batch[batch.len() / 2..], &batch[..batch.len() / 2]]),
            }
        }
    }

    fn parse_protobuf(&self, framed: bool, rows: &mut impl Rows) {
        let mut end = 0;
        for range in frame::frames(&self.bytes, framed) {
            let (position, arena) = (self.in_file(range.start), Bump::new());
            end = range.end;
            match frame::unpack(&self.bytes[range])
                .ok()
                .and_then(|bytes| frame::decode(&bytes).ok())
            {
                Some(resources) => {
                    for resource in &resources {
                        offer(rows, Record::Protobuf(&arena, resource), position, || {
                            Where::BinaryByte(position)
                        });
                    }
                }
                None => rows.fault(Fault {
                    place: Where::BinaryByte(position),
                    cause: "it is not an OTLP trace request".into(),
                    torn: false,
                }),
            }
        }
        if end < self.bytes.len() {
            let (place, cause) = (
                Where::BinaryByte(self.in_file(end)),
                "the file ends inside a protobuf message".into(),
            );
            rows.fault(Fault {
                place,
                cause,
                torn: self.in_file(end) > 0 && (framed || self.bytes[end] == b'\n'),
            });
        }
    }
}

/// Offers a record, or each record of an array, and returns how many there were.
#[inline]
fn offer_value(
    value: Node,
    rows: &mut impl Rows,
    position: u64,
    place: impl Fn(usize) -> Where,
) -> usize {
    let records = match &value.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(&value),
    };
    for (index, record) in records.iter().enumerate() {
        offer(rows, Record::Row(*record), position + index as u64, || {
            place(index)
        });
    }
    records.len()
}

fn offer_table(
    table: &DataFrame,
    rows: &mut impl Rows,
    position: u64,
    place: impl Fn(usize) -> Where,
) {
    let columns: Vec<_> = table
        .columns()
        .iter()
        .map(|column| column.as_materialized_series().rechunk())
        .collect();
    let mut cells: Vec<_> = columns
        .iter()
        .map(|column| (column.name().trim(), column.iter()))
        .collect();
    let mut arena = Bump::new();
    for row in 0..table.height() {
        arena.reset();
        let fields = cells
            .iter_mut()
            .map(|(name, cells)| (*name, cell(&arena, cells.next().unwrap_or(AnyValue::Null))));
        let record = Node::new(&arena, Value::Map(arena.alloc_slice_fill_iter(fields)));
        // Spreadsheets save rows of bare separators below the data.
        if record.fields().iter().any(|(_, value)| !value.is_null()) {
            offer(rows, Record::Row(record), position + row as u64, || {
                place(row)
            });
        }
    }
}

fn cell<'a>(arena: &'a Bump, value: AnyValue<'a>) -> Node<'a> {
    let value = match value {
        // How ClickHouse writes null in CSV.
        AnyValue::String("\\N") => Value::Null,
        AnyValue::String(text) => Value::Text(text),
        other => return nested_cell(arena, other),
    };
    Node::new(arena, value)
}

fn nested_cell<'a>(arena: &'a Bump, value: AnyValue) -> Node<'a> {
    let value = match &value {
        AnyValue::Boolean(truth) => Value::Raw(if *truth { "true" } else { "false" }),
        AnyValue::Binary(bytes) => {
            Value::Text(arena.alloc_str(
                &str::from_utf8(bytes).map_or_else(|_| hex::encode(bytes), str::to_owned),
            ))
        }
        AnyValue::Datetime(count, unit, _) | AnyValue::DatetimeOwned(count, unit, _) => {
            Value::Int(count.saturating_mul(match unit {
                TimeUnit::Nanoseconds => 1,
                TimeUnit::Microseconds => 1_000,
                TimeUnit::Milliseconds => 1_000_000,
            }))
        }
        AnyValue::List(items) => {
            let items: Vec<_> = items
                .rechunk()
                .iter()
                .map(|item| nested_cell(arena, item))
                .collect();
            match items.iter().map(map_entry).collect::<Option<Vec<_>>>() {
                Some(entries) if !entries.is_empty() => {
                    Value::Map(arena.alloc_slice_copy(&entries))
                }
                _ => Value::List(arena.alloc_slice_copy(&items)),
            }
        }
        AnyValue::Struct(_, _, fields) => {
            let named = fields.iter().zip(value._iter_struct_av());
            let fields: Vec<_> = named
                .map(|(field, value)| (&*arena.alloc_str(field.name()), nested_cell(arena, value)))
                .collect();
            Value::Map(arena.alloc_slice_copy(&fields))
        }
        _ if value.is_integer() => value.extract().map_or(Value::Null, Value::Int),
        _ if value.is_float() => value
            .extract()
            .filter(|number: &f64| !number.is_nan())
            .map_or(Value::Null, Value::Float),
        _ => value
            .get_str()
            .map_or(Value::Null, |text| Value::Text(arena.alloc_str(text))),
    };
    Node::new(arena, value)
}

/// Parquet stores a map as a list of key and value.
fn map_entry<'a>(item: &Node<'a>) -> Option<node::Field<'a>> {
    match item.value {
        Value::Map([("key", key), ("value", value)]) => Some((key.text(), *value)),
        _ => None,
    }
}
