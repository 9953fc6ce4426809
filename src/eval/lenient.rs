//! Fields as other runners and people write them: a number for an id, a string for a number, one value for a list.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

fn as_text<E: Error>(value: Value) -> Result<String, E> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(E::custom("text or a number is expected")),
    }
}

pub fn text<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<String>, D::Error> {
    Option::<Value>::deserialize(reader)?
        .map(as_text)
        .transpose()
}

pub fn finite(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(truth) => Some(u8::from(*truth).into()),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    }
    .filter(|number: &f64| number.abs() < 1e100)
}

pub fn amount<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<f64>, D::Error> {
    let read = |value: Value| {
        let amount = finite(&value).filter(|number| (0.0..1e14).contains(number));
        amount.ok_or_else(|| D::Error::custom(format!("{value} is not a number from zero up")))
    };
    Option::<Value>::deserialize(reader)?.map(read).transpose()
}

pub fn count<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<u64>, D::Error> {
    Ok(amount(reader)?.map(|amount| amount.round() as u64))
}

fn items<'de, D: Deserializer<'de>>(reader: D) -> Result<impl Iterator<Item = Value>, D::Error> {
    let items = match Value::deserialize(reader)? {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    };
    Ok(items.into_iter())
}

pub fn texts<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<String>, D::Error> {
    items(reader)?.map(as_text).collect()
}

pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(reader: D) -> Result<Vec<T>, D::Error> {
    items(reader)?
        .map(|item| T::deserialize(item).map_err(D::Error::custom))
        .collect()
}

/// Null is the same as absent.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    reader: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(reader)?.unwrap_or_default())
}
