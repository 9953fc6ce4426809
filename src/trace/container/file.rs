//! Finds the format of each record of a file, and has that format read it.

use std::path::Path;

use bumpalo::Bump;

use super::call_keys::{COLUMNS, Keys};
use super::descriptor::{Column, Origin, Sidecar};
use super::format::Format;
use super::sink::{ReadResult, Sink};
use super::{call_line, calls, otlp_protobuf};
use crate::trace::options::ReadOptions;
use crate::trace::source::value::node::{Node, Value};
use crate::trace::source::{RawRecord, Table};

/// The keys under which API pages and downloads list their records.
const PAGE_KEYS: [&str; 6] = ["data", "spans", "runs", "traces", "items", "result"];
/// How many pages may be wrapped in one another.
const PAGE_DEPTH: usize = 3;

/// Whether a page holds the token with which MLflow, LangSmith, Phoenix or Langfuse gives the next one.
fn has_next_page(page: Node) -> bool {
    let token = page
        .any(&["next_page_token", "next_cursor"])
        .or(page.get("cursors").get("next"))
        .or(page.get("meta").get("cursor"));
    !token.text().is_empty()
}

/// A trace file, as the containers see it. The threads that read its pieces share it.
pub struct TraceFile<'a> {
    options: &'a ReadOptions,
    keys: Keys<'a>,
    sidecar: Sidecar<'a>,
}

impl<'a> TraceFile<'a> {
    pub fn new(path: &'a Path, options: &'a ReadOptions) -> Self {
        TraceFile {
            options,
            keys: Keys::of(options),
            sidecar: Sidecar::of(path),
        }
    }

    /// Reads a line that is a plain call, and says whether it was. Any other line is left to
    /// `read`, which also explains its faults.
    #[inline]
    pub fn read_call(&self, arena: &Bump, line: &str, sink: &mut impl Sink) -> bool {
        if self.options.searches_whole_rows() {
            return false;
        }
        let Some(values) = call_line::columns(line, &self.keys) else {
            return false;
        };
        let row = Node::new(arena, Value::Null);
        calls::read_columns(row, &values, &self.keys, sink).is_ok()
    }

    /// Reads a table's rows from `first` on, straight from its columns. Returns the first that is left to `read`.
    pub fn read_calls(&self, table: &Table, first: usize, sink: &mut impl Sink) -> usize {
        if self.options.searches_whole_rows() {
            return first;
        }
        let mut columns = Vec::new();
        for column in &table.columns {
            columns.extend(
                self.keys
                    .column_of(&column.name)
                    .map(|index| (index, column)),
            );
        }
        let arena = Bump::new();
        let no_row = Node::new(&arena, Value::Null);
        let mut values = [Value::Null; COLUMNS.len()];
        for row in first..table.height {
            for (index, column) in &columns {
                values[*index] = column.value(&arena, row);
            }
            if calls::read_columns(no_row, &values, &self.keys, sink).is_err() {
                return row;
            }
        }
        table.height
    }

    /// Reads one record. `format` is the file's, and the first record that is recognised sets it.
    pub fn read(
        &self,
        record: RawRecord,
        position: u64,
        format: &mut Option<Format>,
        sink: &mut impl Sink,
    ) -> ReadResult {
        match record {
            RawRecord::Row(row) => self.read_row(row, position, 0, format, sink),
            RawRecord::Protobuf(arena, resource) => {
                *format = Some(Format::Otlp);
                otlp_protobuf::read(arena, resource, sink)
            }
        }
    }

    #[inline]
    fn read_row(
        &self,
        row: Node,
        position: u64,
        depth: usize,
        format: &mut Option<Format>,
        sink: &mut impl Sink,
    ) -> ReadResult {
        if !matches!(row.value, Value::Map(_)) {
            return Err("it is not a JSON object".into());
        }
        // Calls files are the longest, so their rows skip recognition and the descriptor.
        if *format == Some(Format::Calls) && calls::read(row, &self.keys, sink).is_ok() {
            return Ok(());
        }
        let as_before = format.filter(|format| format.recognises(row, &self.keys));
        let Some(found) = as_before.or_else(|| Format::of(row, &self.keys)) else {
            return self.read_page(row, position, depth, format, sink);
        };
        format.get_or_insert(found);
        let origin = Origin {
            position,
            keys: &self.keys,
            sidecar: &self.sidecar,
        };
        (found.descriptor().read)(row, origin, sink)
    }

    /// Reads the records that an API page or a download wraps.
    fn read_page(
        &self,
        page: Node,
        position: u64,
        depth: usize,
        format: &mut Option<Format>,
        sink: &mut impl Sink,
    ) -> ReadResult {
        let inner = page.any(&PAGE_KEYS).open();
        let rows = match inner.value {
            Value::List(rows) if depth < PAGE_DEPTH => rows,
            // Jaeger's v3 API wraps OTLP once.
            Value::Map(_) if Format::Otlp.recognises(inner, &self.keys) => &[inner],
            _ => return self.pass_over(page, *format),
        };
        for row in rows {
            self.read_row(*row, position, depth + 1, format, sink)?;
        }
        sink.page(has_next_page(page));
        Ok(())
    }

    /// Refuses a record in no format, unless it can hold nothing of use.
    fn pass_over(&self, row: Node, format: Option<Format>) -> ReadResult {
        let is_ignored = format.is_some_and(|format| (format.descriptor().ignores)(row));
        if is_ignored || row.fields().is_empty() {
            return Ok(());
        }
        Err(self.keys.explain_missing(row))
    }

    /// The indexes of the columns to read from a table with this header.
    pub fn needed_columns(&self, names: &[&str], wants_content: bool) -> Vec<usize> {
        let arena = Bump::new();
        let null = Node::new(&arena, Value::Null);
        let header: Vec<_> = names.iter().map(|name| (*name, null)).collect();
        let Some(format) = Format::of(null.with(Value::Map(&header)), &self.keys) else {
            return (0..names.len()).collect();
        };
        let mut needed = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let format_needs_it = match (format.descriptor().column)(name) {
                Column::Structure => true,
                Column::Content => wants_content,
                Column::Unused => false,
            };
            if format_needs_it || self.options.names_column(name) {
                needed.push(index);
            }
        }
        needed
    }
}
