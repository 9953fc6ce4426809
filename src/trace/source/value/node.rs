//! Reads a value, and parses no more of it than is asked for. Every container reads these, whether
//! they came from JSON, CSV or Parquet.

pub use super::tree::{Field, Node, Value};
use super::{json, python_repr};
use crate::trace::source::time;

/// Exports encode JSON inside strings up to this many times.
const ENCODINGS: usize = 4;

impl<'a> Node<'a> {
    /// The list or map that this holds, through any layers of JSON or Python text around it.
    pub fn open(self) -> Self {
        let mut node = self;
        for _ in 0..=ENCODINGS {
            let (Value::Raw(text) | Value::Text(text)) = node.value else {
                break;
            };
            let text = text.trim_start();
            if !text.starts_with(['{', '[', '"']) {
                break;
            }
            match self.parse(text) {
                Some(inner) => node = inner,
                None => break,
            }
        }
        node
    }

    /// Parses JSON, or else Python's `repr`.
    fn parse(self, text: &'a str) -> Option<Self> {
        if let Ok(node) = json::parse(self.arena, text) {
            return Some(node);
        }
        let as_json = self.arena.alloc_str(&python_repr::to_json(text)?);
        json::parse(self.arena, as_json).ok()
    }

    /// The fields of a map. Anything else has none.
    #[inline]
    pub fn fields(self) -> &'a [Field<'a>] {
        match self.value {
            Value::Map(fields) => fields,
            Value::Raw(_) | Value::Text(_) => match self.open().value {
                Value::Map(fields) => fields,
                _ => &[],
            },
            _ => &[],
        }
    }

    /// The items of a list. Anything else has none.
    pub fn items(self) -> &'a [Node<'a>] {
        match self.open().value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The value of a key, in any letter case: spreadsheets and exporters each have their own.
    #[inline]
    pub fn find(self, key: &str) -> Option<Self> {
        let same =
            |name: &str| name.len() == key.len() && (name == key || name.eq_ignore_ascii_case(key));
        self.fields()
            .iter()
            .find(|(name, _)| same(name))
            .map(|(_, value)| *value)
    }

    pub fn has(self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub fn has_any(self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    /// The value of a key, or null.
    #[inline]
    pub fn get(self, key: &str) -> Self {
        self.find(key).unwrap_or(self.null())
    }

    /// The first of these keys that holds a value.
    #[inline]
    pub fn any(self, keys: &[&str]) -> Self {
        keys.iter()
            .map(|key| self.get(key))
            .find(|value| !value.is_null())
            .unwrap_or(self.null())
    }

    /// The first item of a list, or null.
    pub fn first(self) -> Self {
        self.items().first().copied().unwrap_or(self.null())
    }

    /// A string or number as text. Anything else is empty.
    #[inline]
    pub fn text(self) -> &'a str {
        match self.value {
            Value::Text(text) => text,
            Value::Null | Value::List(_) | Value::Map(_) => "",
            _ => self.decoded(),
        }
    }

    fn decoded(self) -> &'a str {
        match self.value {
            Value::Raw(raw) if raw.starts_with('"') => json::unescape(self.arena, raw),
            Value::Raw(raw) if !raw.starts_with(['{', '[']) => raw,
            Value::Int(number) => self.arena.alloc_str(&number.to_string()),
            Value::Float(number) => self.arena.alloc_str(&number.to_string()),
            _ => "",
        }
    }

    /// Text that an exporter may have JSON-encoded once more, quotes and all.
    pub fn name(self) -> &'a str {
        let text = self.text();
        if text.starts_with('"') {
            self.open().text()
        } else {
            text
        }
    }

    /// The value as it was written, for a quick search that needs no decoding.
    pub fn undecoded(self) -> Option<&'a str> {
        match self.value {
            Value::Raw(text) | Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_true(self) -> bool {
        self.text().eq_ignore_ascii_case("true")
    }

    /// A finite number, which may be written as text.
    #[inline]
    pub fn number(self) -> Option<f64> {
        let number = match self.value {
            Value::Int(number) => number as f64,
            Value::Float(number) => number,
            // Most numbers are counts, which parse faster as integers.
            Value::Raw(text) | Value::Text(text) => match text.parse::<u32>() {
                Ok(count) => f64::from(count),
                Err(_) => text.trim().parse().ok()?,
            },
            _ => return None,
        };
        number.is_finite().then_some(number)
    }

    /// A number from zero up, rounded to a whole one.
    #[inline]
    pub fn count(self) -> Option<u32> {
        if let Value::Int(number) = self.value {
            return u32::try_from(number).ok().filter(|count| *count < u32::MAX);
        }
        self.number()
            .filter(|number| (0.0..f64::from(u32::MAX)).contains(number))
            .map(|number| (number + 0.5) as u32)
    }

    /// A time, in nanoseconds since 1970.
    #[inline]
    pub fn time(self) -> Option<i64> {
        match self.value {
            Value::Int(number) => time::from_epoch(number),
            _ => time::parse(self.text()),
        }
    }

    /// An owned copy, with JSON held in a string decoded at the top level.
    pub fn to_json(self) -> serde_json::Value {
        self.open().copy()
    }

    fn copy(self) -> serde_json::Value {
        match self.value {
            Value::Null => serde_json::Value::Null,
            Value::Int(number) => number.into(),
            Value::Float(number) => number.into(),
            Value::Text(text) => text.into(),
            Value::Raw(raw) if raw.starts_with('"') => self.text().into(),
            Value::Raw(raw) => serde_json::from_str(raw).unwrap_or_else(|_| raw.into()),
            Value::List(items) => items.iter().map(|item| item.copy()).collect(),
            Value::Map(fields) => fields
                .iter()
                .map(|(key, value)| (*key, value.copy()))
                .collect(),
        }
    }
}
