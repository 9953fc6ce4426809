//! A borrowed, lazily parsed value: what every container reads, whether it came from JSON, CSV or Parquet.
//!
//! Only the keys that hold structure are parsed up front. The rest stays as text until asked for,
//! so counting spans skips over their content.

use std::cell::Cell;
use std::fmt;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{python_repr, time};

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

    pub fn is_null(self) -> bool {
        matches!(self.value, Value::Null | Value::Raw("null" | "\"\"") | Value::Text(""))
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    /// The list or map that this holds, through any layers of JSON or Python text around it.
    pub fn open(self) -> Self {
        let mut node = self;
        for _ in 0..=ENCODINGS {
            let (Value::Raw(text) | Value::Text(text)) = node.value else { break };
            let text = text.trim_start();
            if !text.starts_with(['{', '[', '"']) {
                break;
            }
            let from_python = || parse(self.arena, self.arena.alloc_str(&python_repr::to_json(text)?));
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
        let same = |name: &str| name.len() == key.len() && (name == key || name.eq_ignore_ascii_case(key));
        self.fields().iter().find(|(name, _)| same(name)).map(|(_, value)| *value)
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
        keys.iter().map(|key| self.get(key)).find(|value| !value.is_null()).unwrap_or(self.with(Value::Null))
    }

    pub fn first(self) -> Self {
        self.items().first().copied().unwrap_or(self.with(Value::Null))
    }

    /// A string or number as text. Anything else is empty.
    #[inline]
    pub fn text(self) -> &'a str {
        match self.value {
            Value::Text(text) => text,
            Value::Raw(raw) => match raw.as_bytes() {
                [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => &raw[1..raw.len() - 1],
                [b'"', .., b'"'] => self.unescape(raw),
                [b'{' | b'[' | b'n', ..] => "",
                _ => raw,
            },
            Value::Int(number) => self.arena.alloc_str(&number.to_string()),
            Value::Float(number) => self.arena.alloc_str(&number.to_string()),
            Value::Null | Value::List(_) | Value::Map(_) => "",
        }
    }

    fn unescape(self, raw: &'a str) -> &'a str {
        // A string cut inside a surrogate pair cannot be decoded, and is still worth keeping.
        parse(self.arena, raw).map_or(&raw[1..raw.len() - 1], Node::text)
    }

    /// Text that an exporter may have JSON-encoded once more, quotes and all.
    pub fn name(self) -> &'a str {
        let text = self.text();
        if text.starts_with('"') { self.open().text() } else { text }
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
            _ => {
                let text = self.text();
                text.parse::<u32>().map(f64::from).or_else(|_| text.trim().parse()).ok()
            }
        }
        .filter(|number| number.is_finite())
    }

    pub fn count(self) -> Option<u32> {
        self.number().filter(|number| (0.0..f64::from(u32::MAX)).contains(number)).map(|number| (number + 0.5) as u32)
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
            Value::Map(fields) => fields.iter().map(|(key, value)| (*key, value.copy())).collect(),
        }
    }
}

fn parse<'a>(arena: &'a Bump, text: &'a str) -> Option<Node<'a>> {
    parse_line(arena, text).ok()
}

/// Calls `each` with every JSON value in `text`.
pub fn for_each_value<'a>(arena: &'a Bump, text: &'a str, mut each: impl FnMut(Node<'a>)) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(text);
    loop {
        let begun = Cell::new(false);
        match reader.deserialize_any(TopLevel { builder: Builder { arena }, begun: &begun }) {
            Ok(node) => each(node),
            Err(error) if error.is_eof() && !begun.get() => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

/// Parses text that holds one value and nothing else.
pub fn parse_line<'a>(arena: &'a Bump, text: &'a str) -> serde_json::Result<Node<'a>> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let node = Builder { arena }.deserialize(&mut reader)?;
    reader.end().map(|()| node)
}

/// Keys whose values every reader will open, so parsing them at once saves a second scan.
#[inline]
fn holds_structure(key: &str) -> bool {
    matches!(
        key,
        "attributes"
            | "value"
            | "spans"
            | "scopeSpans"
            | "resourceSpans"
            | "scope_spans"
            | "resource_spans"
            | "batches"
            | "instrumentationLibrarySpans"
            | "data"
            | "observations"
            | "runs"
            | "child_runs"
            | "extra"
            | "span_data"
            | "tags"
            | "context"
            | "SpanAttributes"
            | "message"
            | "events"
            | "status"
    )
}

#[derive(Clone, Copy)]
struct Builder<'a> {
    arena: &'a Bump,
}

impl<'de: 'a, 'a> DeserializeSeed<'de> for Builder<'a> {
    type Value = Node<'a>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Node<'a>, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Builder<'a> {
    type Value = Node<'a>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'a>, E> {
        Ok(Node::new(self.arena, Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'a>, E> {
        Ok(Node::new(self.arena, Value::Raw(if value { "true" } else { "false" })))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'a>, E> {
        Ok(Node::new(self.arena, Value::Int(value)))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'a>, E> {
        Ok(Node::new(self.arena, i64::try_from(value).map_or(Value::Float(value as f64), Value::Int)))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'a>, E> {
        Ok(Node::new(self.arena, Value::Float(value)))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Node<'a>, E> {
        Ok(Node::new(self.arena, Value::Text(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'a>, E> {
        Ok(Node::new(self.arena, Value::Text(self.arena.alloc_str(text))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node<'a>, A::Error> {
        let mut items = ArenaVec::with_capacity_in(8, self.arena);
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node::new(self.arena, Value::List(items.into_bump_slice())))
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node<'a>, A::Error> {
        let mut fields = ArenaVec::with_capacity_in(8, self.arena);
        while let Some(key) = map.next_key_seed(Key(self.arena))? {
            let value = match holds_structure(key) {
                true => map.next_value_seed(self)?,
                false => Node::new(self.arena, Value::Raw(map.next_value::<&'de RawValue>()?.get())),
            };
            fields.push((key, value));
        }
        Ok(Node::new(self.arena, Value::Map(fields.into_bump_slice())))
    }
}

struct Key<'a>(&'a Bump);

impl<'de: 'a, 'a> DeserializeSeed<'de> for Key<'a> {
    type Value = &'a str;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<&'a str, D::Error> {
        reader.deserialize_str(self)
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Key<'a> {
    type Value = &'a str;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a key")
    }

    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<&'a str, E> {
        Ok(key)
    }

    fn visit_str<E>(self, key: &str) -> Result<&'a str, E> {
        Ok(self.0.alloc_str(key))
    }
}

/// Notes that a value has begun, which tells a clean end of input from a torn one.
struct TopLevel<'a, 'b> {
    builder: Builder<'a>,
    begun: &'b Cell<bool>,
}

impl<'de: 'a, 'a> Visitor<'de> for TopLevel<'a, '_> {
    type Value = Node<'a>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Node<'a>, A::Error> {
        self.begun.set(true);
        self.builder.visit_seq(list)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Node<'a>, A::Error> {
        self.begun.set(true);
        self.builder.visit_map(map)
    }
}
