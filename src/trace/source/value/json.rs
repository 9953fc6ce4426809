//! Builds nodes from JSON, with jiter as the parser.
//!
//! Only the keys that hold structure are opened. The rest stays as text until asked for, so
//! counting spans skips over their content.

use std::sync::LazyLock;

use bumpalo::Bump;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use regex::{Captures, Regex};

use super::string_end::closing_quote;
use super::tree::{Field, Node, Value};
use crate::trace::source::limits;

/// Where and why text is not JSON.
pub struct Invalid {
    pub index: usize,
    kind: JsonErrorType,
}

impl Invalid {
    /// Whether the text ends before its value does.
    pub fn stops_early(&self) -> bool {
        use JsonErrorType::*;
        matches!(
            self.kind,
            EofWhileParsingList
                | EofWhileParsingObject
                | EofWhileParsingString
                | EofWhileParsingValue
        )
    }

    fn may_be_lone_surrogate(&self) -> bool {
        use JsonErrorType::*;
        matches!(
            self.kind,
            InvalidUnicodeCodePoint | LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape
        )
    }

    /// Says what is wrong with `text`, in the user's terms.
    pub fn cause(&self, text: &str) -> String {
        let column = jiter::LinePosition::find(text.as_bytes(), self.index).column;
        match self.kind {
            JsonErrorType::RecursionLimitExceeded => limits::too_deep(),
            _ if self.stops_early() => "the JSON stops before its end".into(),
            _ => format!("it is not valid JSON ({} at column {column})", self.kind),
        }
    }
}

impl From<JiterError> for Box<Invalid> {
    #[cold]
    fn from(error: JiterError) -> Self {
        let kind = match error.error_type {
            JiterErrorType::JsonError(kind) => kind,
            JiterErrorType::WrongType { .. } => JsonErrorType::ExpectedSomeValue,
        };
        Box::new(Invalid {
            index: error.index,
            kind,
        })
    }
}

type Parsed<T> = Result<T, Box<Invalid>>;

/// Parses text that holds one value and nothing else.
#[inline]
pub fn parse<'a>(arena: &'a Bump, text: &'a str) -> Parsed<Node<'a>> {
    let (node, end) = first_value(arena, text, 0)?;
    if !text[end..].trim_ascii().is_empty() {
        return Err(Box::new(Invalid {
            index: end,
            kind: JsonErrorType::TrailingCharacters,
        }));
    }
    Ok(node)
}

/// Calls `each` with every value in `text`.
pub fn for_each_value<'a>(
    arena: &'a Bump,
    text: &'a str,
    mut each: impl FnMut(Node<'a>),
) -> Parsed<()> {
    let mut end = 0;
    while !text[end..].trim_ascii_start().is_empty() {
        let (node, node_end) = first_value(arena, text, end)?;
        each(node);
        end = node_end;
    }
    Ok(())
}

/// A JSON string's own text. One whose escapes mean nothing stays as it was written.
pub fn unescape<'a>(arena: &'a Bump, raw: &str) -> &'a str {
    let decoded = |raw: &str| {
        let mut reader = Jiter::new(raw.as_bytes());
        reader.next_str().ok().map(|text| &*arena.alloc_str(text))
    };
    decoded(raw)
        .or_else(|| decoded(without_lone_surrogates(arena, raw)))
        .unwrap_or_else(|| arena.alloc_str(raw.trim_matches('"')))
}

/// The value after `start`, and where it ends.
#[inline]
fn first_value<'a>(arena: &'a Bump, text: &'a str, start: usize) -> Parsed<(Node<'a>, usize)> {
    let rest = &text[start..];
    let parsed = match Builder::build(arena, rest) {
        Err(error) if error.may_be_lone_surrogate() => {
            Builder::build(arena, without_lone_surrogates(arena, rest))
        }
        parsed => parsed,
    };
    match parsed {
        Ok((node, length)) => Ok((node, start + length)),
        Err(mut error) => {
            error.index += start;
            Err(error)
        }
    }
}

/// Replaces each half of an emoji, which JavaScript leaves where it cuts long text. The result has
/// the same length.
#[cold]
fn without_lone_surrogates<'a>(arena: &'a Bump, text: &str) -> &'a str {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("a constant")
    });
    let mend = |escape: &Captures| {
        if escape.get(1).is_some() {
            r"\ufffd".into()
        } else {
            escape[0].to_owned()
        }
    };
    arena.alloc_str(&ESCAPE.replace_all(text, mend))
}

/// Whether every reader will open this key's value, so that parsing it at once saves a second scan.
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

#[inline]
fn reader_of(text: &str) -> Jiter<'_> {
    // Python writes NaN where a table has no value.
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

/// Builds the nodes of one value.
struct Builder<'a> {
    arena: &'a Bump,
    text: &'a str,
    reader: Jiter<'a>,
    /// Where in `text` the reader's own input starts.
    reader_start: usize,
    /// The first backslash at or after the last string that was looked at.
    backslash: usize,
}

impl<'a> Builder<'a> {
    /// The first value in `text`, and where it ends.
    #[inline]
    fn build(arena: &'a Bump, text: &'a str) -> Parsed<(Node<'a>, usize)> {
        let mut builder = Builder {
            arena,
            text,
            reader: reader_of(text),
            reader_start: 0,
            backslash: 0,
        };
        let peek = builder.reader.peek()?;
        match builder.open(peek, 0) {
            Ok(value) => Ok((Node::new(arena, value), builder.index())),
            Err(mut error) => {
                error.index += builder.reader_start;
                Err(error)
            }
        }
    }

    #[inline]
    fn index(&self) -> usize {
        self.reader_start + self.reader.current_index()
    }

    fn open(&mut self, peek: Peek, depth: usize) -> Parsed<Value<'a>> {
        match peek {
            _ if depth > limits::NESTING => Err(Box::new(Invalid {
                index: self.reader.current_index(),
                kind: JsonErrorType::RecursionLimitExceeded,
            })),
            Peek::Object => self.object(depth),
            Peek::Array => {
                let mut items = bumpalo::collections::Vec::with_capacity_in(8, self.arena);
                let mut next = self.reader.known_array()?;
                while let Some(peek) = next {
                    items.push(Node::new(self.arena, self.open(peek, depth + 1)?));
                    next = self.reader.array_step()?;
                }
                Ok(Value::List(items.into_bump_slice()))
            }
            Peek::String if depth == 0 => {
                Ok(Value::Text(self.arena.alloc_str(self.reader.known_str()?)))
            }
            _ => self.leave_closed(peek),
        }
    }

    fn object(&mut self, depth: usize) -> Parsed<Value<'a>> {
        // Deep objects are mostly OTLP's pairs of key and value.
        let capacity = if depth < 5 { 12 } else { 2 };
        let mut fields = bumpalo::collections::Vec::<Field>::with_capacity_in(capacity, self.arena);
        let base = self.text.as_ptr() as usize;
        let place = |key: &[u8]| (key.as_ptr() as usize - base, key.len());
        let mut next = self.reader.next_object_bytes()?.map(place);
        while let Some((start, length)) = next {
            let key = match self.string(start, start + length) {
                Value::Text(key) => key,
                _ => unescape(self.arena, &self.text[start - 1..=start + length]),
            };
            let peek = self.reader.peek()?;
            let opens = matches!(peek, Peek::Object | Peek::Array) && holds_structure(key);
            let value = if opens {
                self.open(peek, depth + 1)?
            } else {
                self.leave_closed(peek)?
            };
            fields.push((key, Node::new(self.arena, value)));
            next = self.reader.next_key_bytes()?.map(place);
        }
        Ok(Value::Map(fields.into_bump_slice()))
    }

    /// Skips over a value, and keeps its text.
    #[inline(always)]
    fn leave_closed(&mut self, peek: Peek) -> Parsed<Value<'a>> {
        let start = self.index();
        if peek == Peek::String {
            let length = match self.skip_escaped_string(start) {
                Some(length) => length,
                None => self.reader.known_bytes()?.len(),
            };
            return Ok(self.string(start + 1, start + 1 + length));
        }
        if peek.is_num() {
            self.reader.known_number_bytes(peek).map(drop)?
        } else {
            self.reader.known_skip(peek)?
        }
        Ok(match peek {
            Peek::Null | Peek::NaN => Value::Null,
            _ => Value::Raw(&self.text[start..self.index()]),
        })
    }

    /// Skips a string with an escape near its start, and gives its length. That is mostly JSON in a string, where
    /// jiter would stop at each of the many escapes.
    #[inline(always)]
    fn skip_escaped_string(&mut self, start: usize) -> Option<usize> {
        if !(start..start + 8).contains(&self.backslash) {
            return None;
        }
        let end = closing_quote(self.text.as_bytes(), start + 1)?;
        self.reader_start = end + 1;
        self.reader = reader_of(&self.text[self.reader_start..]);
        Some(end - start - 1)
    }

    /// What stands between two quotes. It is decoded later, if at all.
    #[inline(always)]
    fn string(&mut self, start: usize, end: usize) -> Value<'a> {
        if self.backslash < start {
            let rest = &self.text.as_bytes()[start..];
            // A file of many values must not be searched to its end for each.
            let near = &rest[..rest.len().min(end - start + 4096)];
            self.backslash = start + memchr::memchr(b'\\', near).unwrap_or(near.len());
        }
        if self.backslash < end {
            Value::Raw(&self.text[start - 1..=end])
        } else {
            Value::Text(&self.text[start..end])
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn any_string_ends_where_serde_ends_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let mut text = || {
                let characters = (0..random.usize(..120))
                    .map(|_| ['"', '\\', 'é', '\n', 'a'][random.usize(..5)]);
                String::from_iter(characters)
            };
            let value = json!({"a": text(), "value": [text(), text()], "b": 1});
            let arena = bumpalo::Bump::new();
            let written = value.to_string();
            assert_eq!(
                super::parse(&arena, &written).ok().unwrap().to_json(),
                value
            );
            let broken = written.replace(":1}", ":1!}");
            let error = super::parse(&arena, &broken).err().unwrap();
            assert_eq!(error.index, broken.len() - 2);
        }
    }

    #[test]
    fn nan_is_null_and_half_an_emoji_is_a_replacement_character() {
        let arena = bumpalo::Bump::new();
        let text = r#"{"a": NaN, "b\u00e9": "cut \ud83d", "c": "\ud83d\ude00 \\ud83d"}"#;
        let node = super::parse(&arena, text).ok().unwrap();
        assert_eq!(
            node.to_json(),
            json!({"a": null, "bé": "cut \u{fffd}", "c": "😀 \\ud83d"})
        );
    }
}
