//! The fixed-size records that reading keeps. Memory follows their number, not the traces' content.

use std::sync::Mutex;

use base64::Engine;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::trace::source::time::UNKNOWN;
use crate::trace::vocabulary::Role;

/// An index into a table of names.
pub type Name = u32;
/// A calls file names agents only, and their number is limited.
pub type CallName = u16;
pub const NO_NAME: Name = 0;
/// A log's main thread, and a thread whose call is not in the files. They are numbered first.
pub const LOG_AGENTS: [&str; 2] = ["main", "subagent"];
pub const MAIN: Name = 1;
pub const SUBAGENT: Name = 2;
pub const NO_COUNT: u32 = u32::MAX;

pub fn known(count: u32) -> Option<u32> {
    (count != NO_COUNT).then_some(count)
}

/// One line of a calls file.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct CallRecord {
    pub trace: u64,
    pub start: i64,
    pub end: i64,
    pub input: u32,
    pub output: u32,
    pub agent: CallName,
    pub caller: CallName,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpanRecord {
    pub trace: u64,
    /// Zero for a record that describes the trace as a whole.
    pub id: u64,
    /// Records of one span sort by this, so the finished one comes last.
    pub end: i64,
    pub start: i64,
    pub parent: u64,
    /// A conversation, a linked trace or a brief, as the flags say.
    pub link: u64,
    pub input: u32,
    pub output: u32,
    pub cached: u32,
    /// The agent, or the target of a handoff.
    pub name: Name,
    pub model: Name,
    pub flags: u16,
    pub filters_met: u16,
    pub role: Role,
}

impl SpanRecord {
    pub fn about_trace(trace: u64) -> Self {
        SpanRecord {
            trace,
            id: 0,
            end: UNKNOWN,
            start: UNKNOWN,
            parent: 0,
            link: 0,
            input: NO_COUNT,
            output: NO_COUNT,
            cached: NO_COUNT,
            name: NO_NAME,
            model: NO_NAME,
            flags: 0,
            filters_met: 0,
            role: Role::Other,
        }
    }

    pub fn is(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub fn has_usage(&self) -> bool {
        self.input != NO_COUNT || self.output != NO_COUNT
    }
}

/// Zero stands for no text.
pub fn hash(text: &str) -> u64 {
    if text.is_empty() {
        0
    } else {
        xxh3_64(text.as_bytes()).max(1)
    }
}

/// Hashes a span or trace id alike in hex of either case, with `0x`, and in base64.
pub fn hash_id(id: &str) -> u64 {
    let digits = id
        .strip_prefix("0x")
        .or(id.strip_prefix("tr-"))
        .unwrap_or(id)
        .as_bytes();
    let (mut hex, mut decoded) = ([0; 32], [0; 18]);
    let length = match digits.len() {
        length @ (16 | 32)
            if digits
                .iter()
                .fold(true, |all, digit| all & digit.is_ascii_hexdigit()) =>
        {
            hex.iter_mut()
                .zip(digits)
                .for_each(|(lower, digit)| *lower = digit.to_ascii_lowercase());
            length
        }
        12 | 24 if id.ends_with('=') => {
            match base64::prelude::BASE64_STANDARD.decode_slice(digits, &mut decoded) {
                Ok(bytes @ (8 | 16))
                    if hex::encode_to_slice(&decoded[..bytes], &mut hex[..2 * bytes]).is_ok() =>
                {
                    2 * bytes
                }
                _ => return hash(id),
            }
        }
        _ => return hash(id),
    };
    if hex[..length] == [b'0'; 32][..length] {
        0
    } else {
        xxh3_64(&hex[..length]).max(1)
    }
}

/// Numbers names across threads. The numbers vary from run to run, so nothing may be ordered by them.
#[derive(Default)]
pub struct Interner(Mutex<HashMap<Box<str>, Name>>);

impl Interner {
    pub fn number(&self, name: &str) -> Name {
        let mut numbers = self
            .0
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        let next = numbers.len() as Name + 1;
        numbers
            .get(name)
            .copied()
            .unwrap_or_else(|| *numbers.entry(name.into()).or_insert(next))
    }

    pub fn names(&self) -> Vec<String> {
        let numbers = self
            .0
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        let mut names = vec![String::new(); numbers.len() + 1];
        for (name, number) in numbers.iter() {
            names[*number as usize] = name.to_string();
        }
        names
    }
}
