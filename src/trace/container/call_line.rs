//! Reads a plain line of a calls file straight into its columns. Building no node halves the time
//! on large files.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};

use super::call_keys::{COLUMNS, Keys};
use crate::trace::source::value::node::Value;

/// The line's values in the order of `COLUMNS`, or `None` where it needs the general reader: it
/// has escapes or structures in a column, or is bad JSON.
#[inline]
pub fn columns<'a>(line: &'a str, keys: &Keys) -> Option<[Value<'a>; COLUMNS.len()]> {
    let mut reader = serde_json::Deserializer::from_str(line);
    let mut values = [Value::Null; COLUMNS.len()];
    let row = Row {
        keys,
        values: &mut values,
    };
    reader.deserialize_map(row).ok()?;
    reader.end().ok()?;
    Some(values)
}

/// A visitor that puts each value of a line in its column.
struct Row<'a, 'b> {
    keys: &'b Keys<'b>,
    values: &'b mut [Value<'a>; COLUMNS.len()],
}

impl<'a> Visitor<'a> for Row<'a, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a call")
    }

    #[inline]
    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            match self.keys.column_of(key) {
                Some(column) => self.values[column] = map.next_value::<Scalar>()?.0,
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

/// A value that can be read without copying, and its own visitor.
struct Scalar<'a>(Value<'a>);

impl<'a> Deserialize<'a> for Scalar<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(Scalar(Value::Null))
    }
}

impl<'a> Visitor<'a> for Scalar<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("plain text, a number or null")
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Self, E> {
        Ok(Scalar(Value::Text(text)))
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<Self, E> {
        number
            .try_into()
            .map(|number| Scalar(Value::Int(number)))
            .map_err(E::custom)
    }

    /// Refuses a large number, which may be an id whose digits a float would lose.
    fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<Self, E> {
        if number.abs() < 1e15 {
            Ok(Scalar(Value::Float(number)))
        } else {
            Err(E::custom("too large"))
        }
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}
