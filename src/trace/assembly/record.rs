//! The fixed-size records that reading keeps. Memory follows their number, not the traces' content.

use std::sync::{Mutex, PoisonError};

use base64::Engine;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::trace::container::span::flag;
use crate::trace::source::time::{MILLISECOND, UNKNOWN};
use crate::trace::vocabulary::Role;

/// An index into a table of names.
pub type Name = u32;
/// A name in a calls file, which names agents only, and so few enough for 16 bits.
pub type CallName = u16;
pub const NO_NAME: Name = 0;

/// A number of tokens that may be unknown, in half the room of an `Option<u32>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count(u32);

impl Count {
    pub const UNKNOWN: Count = Count(u32::MAX);

    #[inline]
    pub fn of(count: Option<u32>) -> Self {
        count.map_or(Count::UNKNOWN, Count)
    }

    #[inline]
    pub fn get(self) -> Option<u32> {
        (self != Count::UNKNOWN).then_some(self.0)
    }

    #[inline]
    pub fn wide(self) -> Option<u64> {
        self.get().map(u64::from)
    }
}

/// What ties a span to others, beyond its parent. Each holds a hash. It is packed to keep records small.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed)]
pub struct Link {
    hash: u64,
    kind: LinkKind,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkKind {
    #[default]
    Conversation,
    /// The one other trace that a root span links to.
    Trace,
    /// In a message log, the prompt that a call gave, and that the called agent's thread starts with.
    Brief,
}

impl Link {
    /// A hash of zero is no link.
    pub fn new(kind: LinkKind, hash: u64) -> Self {
        Link { hash, kind }
    }

    pub fn to(self, kind: LinkKind) -> Option<u64> {
        (self.kind == kind && self.hash != 0).then_some(self.hash)
    }

    pub fn or(self, other: Link) -> Link {
        if self.hash == 0 { other } else { self }
    }
}

/// One line of a calls file.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct CallRecord {
    pub trace: u64,
    pub start: i64,
    pub end: i64,
    pub input: Count,
    pub output: Count,
    pub agent: CallName,
    pub caller: CallName,
}

/// One record of one span, without its content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpanRecord {
    pub trace: u64,
    /// Zero for a record that describes the trace as a whole.
    pub id: u64,
    /// Records of one span sort by this, so the finished one comes last.
    pub end: i64,
    pub start: i64,
    pub parent: u64,
    pub link: Link,
    /// Cached input included.
    pub input: Count,
    pub output: Count,
    pub cache_read: Count,
    pub cache_write: Count,
    /// The agent, the tool, or the target of a handoff.
    pub name: Name,
    pub model: Name,
    pub flags: u16,
    pub filters_met: u16,
    pub role: Role,
    /// For a model call, a short hash of the span's own name, which tells two instrumentations apart.
    pub label: u16,
}

impl SpanRecord {
    pub fn about_trace(trace: u64) -> Self {
        SpanRecord {
            trace,
            id: 0,
            end: UNKNOWN,
            start: UNKNOWN,
            parent: 0,
            link: Link::default(),
            input: Count::UNKNOWN,
            output: Count::UNKNOWN,
            cache_read: Count::UNKNOWN,
            cache_write: Count::UNKNOWN,
            name: NO_NAME,
            model: NO_NAME,
            flags: 0,
            filters_met: 0,
            role: Role::Other,
            label: 0,
        }
    }

    /// Whether it has any of these flags.
    pub fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    /// Whether a clock gave its start and its end.
    pub fn is_timed(&self) -> bool {
        !self.is(flag::NO_CLOCK) && self.start != UNKNOWN && self.end >= self.start
    }

    /// Whether `inner` ran while this was open, allowing for times that were rounded.
    pub fn encloses(&self, inner: &SpanRecord) -> bool {
        inner.start >= self.start.saturating_sub(MILLISECOND)
            && inner.start < self.end
            && inner.end <= self.end.saturating_add(MILLISECOND)
    }

    pub fn has_usage(&self) -> bool {
        self.input != Count::UNKNOWN || self.output != Count::UNKNOWN
    }

    pub fn conversation(&self) -> Option<u64> {
        self.link.to(LinkKind::Conversation)
    }
}

/// Hashes a text. Zero stands for none.
pub fn hash(text: &str) -> u64 {
    if text.is_empty() {
        0
    } else {
        xxh3_64(text.as_bytes()).max(1)
    }
}

/// Hashes a span or trace id alike in hex of either case, with `0x`, and in base64. An id of zeros is none.
pub fn hash_id(id: &str) -> u64 {
    let digits = id.strip_prefix("0x").or(id.strip_prefix("tr-"));
    let mut buffer = [0; 32];
    match lower_case_hex(digits.unwrap_or(id).as_bytes(), &mut buffer) {
        Some(hex) if hex == &[b'0'; 32][..hex.len()] => 0,
        Some(hex) => xxh3_64(hex).max(1),
        None => hash(id),
    }
}

/// The hex digits of an id of 8 or 16 bytes.
#[inline]
fn lower_case_hex<'a>(id: &[u8], buffer: &'a mut [u8; 32]) -> Option<&'a [u8]> {
    match id.len() {
        16 | 32 => {
            // No early exit, so that the loop runs on vectors.
            let mut is_hex = true;
            for (lower, digit) in buffer.iter_mut().zip(id) {
                is_hex &= digit.is_ascii_hexdigit();
                *lower = digit.to_ascii_lowercase();
            }
            is_hex.then_some(&buffer[..id.len()])
        }
        12 | 24 if id.ends_with(b"=") => {
            let mut bytes = [0; 18];
            let decoded = base64::prelude::BASE64_STANDARD.decode_slice(id, &mut bytes);
            let length = decoded.ok().filter(|length| matches!(length, 8 | 16))?;
            hex::encode_to_slice(&bytes[..length], &mut buffer[..2 * length]).ok()?;
            Some(&buffer[..2 * length])
        }
        _ => None,
    }
}

/// Numbers names across threads. The numbers vary from run to run, so nothing may be ordered by them.
#[derive(Default)]
pub struct Interner(Mutex<HashMap<Box<str>, Name>>);

impl Interner {
    pub fn number(&self, name: &str) -> Name {
        let mut numbers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = numbers.len() as Name + 1;
        *numbers.entry(name.into()).or_insert(next)
    }

    /// Every name, at its number. The first is empty, and stands for no name.
    pub fn names(&self) -> Vec<String> {
        let numbers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut names = vec![String::new(); numbers.len() + 1];
        for (name, number) in numbers.iter() {
            names[*number as usize] = name.to_string();
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::{SpanRecord, hash_id};

    #[test]
    fn a_span_takes_80_bytes() {
        assert_eq!(size_of::<SpanRecord>(), 80);
    }

    #[test]
    fn every_spelling_of_an_id_has_one_hash() {
        for id in ["0x00F067AA0BA902B7", "APBnqgupArc="] {
            assert_eq!(hash_id(id), hash_id("00f067aa0ba902b7"));
        }
        assert_eq!(hash_id("0000000000000000"), 0);
    }
}
