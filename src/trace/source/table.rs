//! Turns the rows of a polars table into records.

use bumpalo::Bump;
use polars::prelude::{AnyValue, DataFrame, PolarsResult, Series, TimeUnit};

use super::fault::Location;
use super::rows::{RawRecord, Rows};
use super::value::node::{Field, Node, Value};

/// Calls polars, which panics on some damaged files.
pub fn guarded<T>(read: impl FnOnce() -> PolarsResult<T>) -> Result<T, String> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("its pages do not match its index".into()),
    }
}

/// Hands each row that is not empty to `rows`. `position` is the first row's.
pub fn offer_table(
    table: &DataFrame,
    rows: &mut impl Rows,
    position: u64,
    location: impl Fn(usize) -> Location,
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
            rows.offer(RawRecord::Row(record), position + row as u64, location(row));
        }
    }
}

/// Reads a cell, and borrows its text where it can.
fn cell<'a>(arena: &'a Bump, value: AnyValue<'a>) -> Node<'a> {
    let value = match value {
        // How ClickHouse writes null in CSV.
        AnyValue::String("\\N") => Value::Null,
        AnyValue::String(text) => Value::Text(text),
        other => return nested_cell(arena, other),
    };
    Node::new(arena, value)
}

/// Reads a value of any type, and copies its text.
fn nested_cell<'a>(arena: &'a Bump, value: AnyValue) -> Node<'a> {
    let value = match &value {
        AnyValue::Boolean(truth) => Value::Raw(if *truth { "true" } else { "false" }),
        AnyValue::Binary(bytes) => match str::from_utf8(bytes) {
            Ok(text) => Value::Text(arena.alloc_str(text)),
            Err(_) => Value::Text(arena.alloc_str(&hex::encode(bytes))),
        },
        AnyValue::Datetime(count, unit, _) | AnyValue::DatetimeOwned(count, unit, _) => {
            Value::Int(count.saturating_mul(nanoseconds_in(*unit)))
        }
        AnyValue::List(items) => list_or_map(arena, items),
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

fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Nanoseconds => 1,
        TimeUnit::Microseconds => 1_000,
        TimeUnit::Milliseconds => 1_000_000,
    }
}

/// Reads a list, which is also how Parquet stores a map: each item has a key and a value.
fn list_or_map<'a>(arena: &'a Bump, items: &Series) -> Value<'a> {
    let items: Vec<_> = items
        .rechunk()
        .iter()
        .map(|item| nested_cell(arena, item))
        .collect();
    let entries: Option<Vec<_>> = items.iter().map(map_entry).collect();
    match entries {
        Some(entries) if !entries.is_empty() => Value::Map(arena.alloc_slice_copy(&entries)),
        _ => Value::List(arena.alloc_slice_copy(&items)),
    }
}

fn map_entry<'a>(item: &Node<'a>) -> Option<Field<'a>> {
    match item.value {
        Value::Map([("key", key), ("value", value)]) => Some((key.text(), *value)),
        _ => None,
    }
}
