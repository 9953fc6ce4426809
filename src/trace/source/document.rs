//! Cuts one huge JSON document into smaller, well-formed ones. It tracks brackets and strings only;
//! jiter does the parsing.

use crate::trace::source::limits;

/// An element this large is cut inside. Smaller ones stay whole, with the fields that follow their spans.
const LARGE_ELEMENT: usize = 4 << 20;
/// Fields before a list are repeated in each cut of it, up to this size.
const REPEATED_FIELDS: usize = 64 << 10;

fn lists_records(key: &[u8]) -> bool {
    const KEYS: [&str; 11] = [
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
    ];
    KEYS.iter().any(|known| known.as_bytes() == key)
}

struct Open {
    at: usize,
    /// Where the key of this value starts, or `at` inside an array.
    key_at: usize,
    is_array: bool,
    can_be_cut: bool,
}

#[derive(Default)]
pub struct Scanner {
    open: Vec<Open>,
    position: usize,
    last_string: (usize, usize),
}

pub struct Cut {
    pub end: usize,
    /// Where the next piece's own bytes start.
    pub resume: usize,
    pub closing: Vec<u8>,
    pub reopening: Vec<u8>,
}

impl Scanner {
    /// The first place past `least` where `bytes` can be cut. Call again with more bytes after `None`.
    pub fn find_cut(&mut self, bytes: &[u8], least: usize) -> Result<Option<Cut>, String> {
        while let Some(&byte) = bytes.get(self.position) {
            let at = self.position;
            match byte {
                b'"' => {
                    let Some(end) = string_end(bytes, at + 1) else {
                        return Ok(None);
                    };
                    (self.last_string, self.position) = ((at, end), end);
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
        let (key_at, can_be_cut) = match self.open.last() {
            None => (at, true),
            Some(parent) if parent.is_array => (at, parent.can_be_cut && bytes[at] == b'{'),
            Some(parent) => {
                let (start, end) = self.last_string;
                let key = bytes.get(start + 1..end).filter(|_| start > parent.at);
                (start, parent.can_be_cut && key.is_some_and(lists_records))
            }
        };
        self.open.push(Open {
            at,
            key_at,
            is_array: bytes[at] == b'[',
            can_be_cut,
        });
        Ok(())
    }

    fn may_cut(&self, at: usize) -> bool {
        let Some((list, around)) = self.open.split_last() else {
            return false;
        };
        let was_cut_before = |open: &Open| open.key_at == usize::MAX;
        list.is_array
            && list.can_be_cut
            && around
                .last()
                .is_none_or(|owner| was_cut_before(owner) || at - owner.at >= LARGE_ELEMENT)
    }

    /// Also readies the scanner for a buffer that starts with the reopening.
    fn cut(&mut self, bytes: &[u8], end: usize, resume: usize) -> Cut {
        let closing = self
            .open
            .iter()
            .rev()
            .map(|open| if open.is_array { b']' } else { b'}' })
            .collect();
        let mut reopening = Vec::new();
        for level in 0..self.open.len() {
            let (at, moved_to) = (self.open[level].at, reopening.len());
            reopening.push(bytes[at]);
            if let Some(inner) = self
                .open
                .get(level + 1)
                .filter(|_| !self.open[level].is_array)
            {
                let is_short = inner.at - at <= REPEATED_FIELDS || inner.key_at == usize::MAX;
                reopening.extend_from_slice(
                    &bytes[if is_short { at + 1 } else { inner.key_at }..inner.at],
                );
            }
            (self.open[level].at, self.open[level].key_at) = (moved_to, usize::MAX);
        }
        (self.position, self.last_string) = (reopening.len(), (0, 0));
        Cut {
            end,
            resume,
            closing,
            reopening,
        }
    }
}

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
