//! Cuts one huge JSON document into smaller, well-formed ones. It tracks brackets and strings only;
//! jiter does the parsing.

use std::ops::Range;

use super::limits;
use super::piece::Cut;

/// An element this large is cut inside. Smaller ones stay whole, with the fields that follow their
/// spans.
const LARGE_ELEMENT: usize = 4 << 20;
/// Fields before a list are repeated in each cut of it, up to this size.
const REPEATED_FIELDS: usize = 64 << 10;

fn lists_records(key: &[u8]) -> bool {
    const KEYS: [&str; 12] = [
        "resourceSpans",
        "resource_spans",
        "batches",
        "scopeSpans",
        "scope_spans",
        "instrumentationLibrarySpans",
        "spans",
        "data",
        "observations",
        "runs",
        "traces",
        "items",
    ];
    KEYS.iter().any(|known| known.as_bytes() == key)
}

/// An array or object that has not been closed yet.
struct Open {
    at: usize,
    /// Where the key of this value starts, or `at` inside an array. It is `None` once an earlier
    /// cut has reopened the value.
    key_at: Option<usize>,
    is_array: bool,
    can_be_cut: bool,
}

/// Follows the brackets of a document, to find where it can be cut.
#[derive(Default)]
pub struct Scanner {
    open: Vec<Open>,
    position: usize,
    /// The last string, from its opening quote up to its closing one.
    last_string: Range<usize>,
}

impl Scanner {
    /// The first place past `least` where `bytes` can be cut. Call again with more bytes after
    /// `None`.
    pub fn find_cut(&mut self, bytes: &[u8], least: usize) -> Result<Option<Cut>, String> {
        while let Some(&byte) = bytes.get(self.position) {
            let at = self.position;
            match byte {
                b'"' => {
                    let Some(end) = string_end(bytes, at + 1) else {
                        return Ok(None);
                    };
                    self.last_string = at..end;
                    self.position = end;
                }
                b'{' | b'[' => self.enter(bytes, at)?,
                b'}' | b']' => {
                    self.open.pop();
                    if self.open.is_empty() && at >= least {
                        return Ok(Some(self.cut(bytes, at + 1, at + 1)));
                    }
                }
                b',' if at >= least && self.may_cut(at) => {
                    return Ok(Some(self.cut(bytes, at, at + 1)));
                }
                _ => {}
            }
            self.position += 1;
        }
        Ok(None)
    }

    fn enter(&mut self, bytes: &[u8], at: usize) -> Result<(), String> {
        if self.open.len() >= 8 * limits::NESTING {
            return Err(limits::too_deep());
        }
        let mut open = Open {
            at,
            key_at: Some(at),
            is_array: bytes[at] == b'[',
            can_be_cut: true,
        };
        match self.open.last() {
            None => {}
            Some(parent) if parent.is_array => {
                open.can_be_cut = parent.can_be_cut && !open.is_array
            }
            Some(parent) => {
                let Range { start, end } = self.last_string;
                let key = bytes.get(start + 1..end).filter(|_| start > parent.at);
                open.key_at = Some(start);
                open.can_be_cut = parent.can_be_cut && key.is_some_and(lists_records);
            }
        }
        self.open.push(open);
        Ok(())
    }

    fn may_cut(&self, at: usize) -> bool {
        let Some((list, around)) = self.open.split_last() else {
            return false;
        };
        if !list.is_array || !list.can_be_cut {
            return false;
        }
        let Some(owner) = around.last() else {
            return true;
        };
        let was_cut_before = owner.key_at.is_none();
        was_cut_before || at - owner.at >= LARGE_ELEMENT
    }

    /// Makes a cut, and readies the scanner for a buffer that starts with its reopening.
    fn cut(&mut self, bytes: &[u8], end: usize, resume: usize) -> Cut {
        let closing = self
            .open
            .iter()
            .rev()
            .map(|open| if open.is_array { b']' } else { b'}' })
            .collect();
        let mut reopening = Vec::new();
        for level in 0..self.open.len() {
            let open = &self.open[level];
            let moved_to = reopening.len();
            reopening.push(bytes[open.at]);
            if !open.is_array
                && let Some(inner) = self.open.get(level + 1)
            {
                reopening.extend_from_slice(&bytes[repeated_fields(open, inner)]);
            }
            self.open[level].at = moved_to;
            self.open[level].key_at = None;
        }
        self.position = reopening.len();
        self.last_string = 0..0;
        Cut {
            end,
            resume,
            closing,
            reopening,
        }
    }
}

/// The part of `object` that is repeated to reopen `inner`: the fields before it, or only its key.
fn repeated_fields(object: &Open, inner: &Open) -> Range<usize> {
    match inner.key_at {
        Some(key_at) if inner.at - object.at > REPEATED_FIELDS => key_at..inner.at,
        _ => object.at + 1..inner.at,
    }
}

/// The index of the first quote at or after `from` that is not escaped.
fn string_end(bytes: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let quote = from + memchr::memchr(b'"', bytes.get(from..)?)?;
        let backslashes = bytes[..quote]
            .iter()
            .rev()
            .take_while(|byte| **byte == b'\\')
            .count();
        if backslashes % 2 == 0 {
            return Some(quote);
        }
        from = quote + 1;
    }
}
