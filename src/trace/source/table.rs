//! A batch of rows from polars, held as typed columns.

use bumpalo::Bump;
use polars_core::prelude::{
    AnyValue, DataFrame, DataType, PolarsResult, Series, StaticArray, TimeUnit,
};
use polars_core::utils::arrow::array::{Float64Array, Int64Array, Utf8ViewArray};

use super::value::node::{Field, Node, Value};

/// Calls polars, which panics on some damaged files.
pub fn guarded<T>(read: impl FnOnce() -> PolarsResult<T>) -> Result<T, String> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("its pages do not match its index".into()),
    }
}

/// Some rows of a CSV or Parquet file.
pub struct Table {
    pub height: usize,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: String,
    cells: Cells,
}

enum Cells {
    Text(Utf8ViewArray),
    /// Whole numbers or times, with the factor that turns a time into nanoseconds.
    Integers(Int64Array, i64),
    Floats(Float64Array),
    /// Lists, structs and other types that are read a cell at a time.
    Other(Series),
}

impl Table {
    pub fn of(frame: &DataFrame) -> PolarsResult<Self> {
        let mut columns = Vec::new();
        for column in frame.columns() {
            columns.push(Column {
                name: column.name().trim().into(),
                cells: Cells::of(column.as_materialized_series().rechunk())?,
            });
        }
        Ok(Table {
            height: frame.height(),
            columns,
        })
    }

    /// One row, as a map from the columns' names.
    pub fn record<'a>(&'a self, arena: &'a Bump, row: usize) -> Node<'a> {
        let field = |column: &'a Column| {
            let cell = Node::new(arena, column.value(arena, row));
            (column.name.as_str(), cell)
        };
        let fields = arena.alloc_slice_fill_iter(self.columns.iter().map(field));
        Node::new(arena, Value::Map(fields))
    }
}

impl Cells {
    fn of(series: Series) -> PolarsResult<Self> {
        let integers = |factor| {
            let numbers = series.to_physical_repr().cast(&DataType::Int64)?;
            let numbers = numbers.i64()?.downcast_as_array().clone();
            Ok(Cells::Integers(numbers, factor))
        };
        match series.dtype() {
            DataType::Datetime(unit, _) => integers(nanoseconds_in(*unit)),
            // An id may need all 64 bits.
            DataType::UInt64 if series.max::<u64>()? > Some(i64::MAX as u64) => {
                Cells::of(series.cast(&DataType::String)?)
            }
            kind if kind.is_integer() => integers(1),
            kind if kind.is_float() => {
                let numbers = series.cast(&DataType::Float64)?;
                Ok(Cells::Floats(numbers.f64()?.downcast_as_array().clone()))
            }
            DataType::String => Ok(Cells::Text(series.str()?.downcast_as_array().clone())),
            _ => Ok(Cells::Other(series)),
        }
    }
}

impl Column {
    /// The value in a row. Text is borrowed where it can be.
    #[inline(always)]
    pub fn value<'a>(&'a self, arena: &'a Bump, row: usize) -> Value<'a> {
        match &self.cells {
            Cells::Text(texts) => match texts.get(row) {
                // `\N` is how ClickHouse writes null in CSV.
                None | Some("\\N") => Value::Null,
                Some(text) => Value::Text(text),
            },
            Cells::Integers(numbers, factor) => match numbers.get(row) {
                Some(number) => Value::Int(number.saturating_mul(*factor)),
                None => Value::Null,
            },
            Cells::Floats(numbers) => float(numbers.get(row)),
            Cells::Other(series) => any_cell(arena, series.get(row).unwrap_or_default()).value,
        }
    }
}

#[inline]
fn float(number: Option<f64>) -> Value<'static> {
    let known = number.filter(|number| !number.is_nan());
    known.map_or(Value::Null, Value::Float)
}

/// Reads a value of any type, and copies its text.
fn any_cell<'a>(arena: &'a Bump, value: AnyValue) -> Node<'a> {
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
                .map(|(field, value)| (&*arena.alloc_str(field.name()), any_cell(arena, value)))
                .collect();
            Value::Map(arena.alloc_slice_copy(&fields))
        }
        _ if value.is_integer() => value.extract().map_or(Value::Null, Value::Int),
        _ if value.is_float() => float(value.extract()),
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
        .map(|item| any_cell(arena, item))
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
