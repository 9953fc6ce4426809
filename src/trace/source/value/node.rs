//! A borrowed, lazily parsed value: what every container reads, whether it came from JSON, CSV or Parquet.

use bumpalo::Bump;

use crate::trace::source::time;
use crate::trace::source::value::json;
use crate::trace::source::value::python_repr;

/// Exports encode JSON inside strings up to this many times.
const ENCODINGS: usize = 4;

pub type Field<'a> = (&'a str, Node<'a>);

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub arena: &'a Bump,
    pub value: Value<'a>,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
    /// Valid JSON that has not been parsed.
    Raw(&'a str),
    List(&'a [Node<'a>]),
    Map(&'a [Field<'a>]),
}

impl<'a> Node<'a> {
    pub fn new(arena: &'a Bump, value: Value<'a>) -> Self {
        Node { arena, value }
    }

    pub fn with(self, value: Value<'a>) -> Self {
        Node { value, ..self }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self.value, Value::Null | Value::Text(""))
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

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
            let from_python = || {
                parse(
                    self.arena,
                    self.arena.alloc_str(&python_repr::to_json(text)?),
                )
            };
            match parse(self.arena, text).or_else(from_python) {
                Some(inner) => node = inner,
                None => break,
            }
        }
        node
    }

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

    pub fn items(self) -> &'a [Node<'a>] {
        match self.open().value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// Letter case is ignored: spreadsheets and exporters each have their own.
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

    #[inline]
    pub fn get(self, key: &str) -> Self {
        self.find(key).unwrap_or(self.with(Value::Null))
    }

    /// The first of these keys that holds a value.
    #[inline]
    pub fn any(self, keys: &[&str]) -> Self {
        keys.iter()
            .map(|key| self.get(key))
            .find(|value| !value.is_null())
            .unwrap_or(self.with(Value::Null))
    }

    pub fn first(self) -> Self {
        self.items()
            .first()
            .copied()
            .unwrap_or(self.with(Value::Null))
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

    #[inline]
    pub fn number(self) -> Option<f64> {
        match self.value {
            Value::Int(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            Value::Raw(text) | Value::Text(text) => text
                .parse::<u32>()
                .map(f64::from)
                .or_else(|_| text.trim().parse())
                .ok(),
            _ => None,
        }
        .filter(|number| number.is_finite())
    }

    #[inline]
    pub fn count(self) -> Option<u32> {
        if let Value::Int(number) = self.value {
            return u32::try_from(number).ok().filter(|count| *count < u32::MAX);
        }
        self.number()
            .filter(|number| (0.0..f64::from(u32::MAX)).contains(number))
            .map(|number| (number + 0.5) as u32)
    }

    /// Nanoseconds since 1970.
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
            Value::Raw(raw) => serde_json::from_str(raw).unwrap_or_else(|_| raw.into()),
            Value::List(items) => items.iter().map(|item| item.copy()).collect(),
            Value::Map(fields) => fields
                .iter()
                .map(|(key, value)| (*key, value.copy()))
                .collect(),
        }
    }
}

fn parse<'a>(arena: &'a Bump, text: &'a str) -> Option<Node<'a>> {
    json::parse(arena, text).ok()
}
