//! What a child printed, within a fixed size.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::words::shortened;

pub(super) const LOG_BYTES: usize = 64 << 10;

/// The end of what a child printed. Its clones share it.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Log {
    fn tail(&self) -> MutexGuard<'_, VecDeque<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, bytes: &[u8]) {
        let mut tail = self.tail();
        tail.extend(&bytes[bytes.len().saturating_sub(LOG_BYTES)..]);
        let excess = tail.len().saturating_sub(LOG_BYTES);
        tail.drain(..excess);
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.tail().make_contiguous()).into_owned()
    }
}

/// The last lines of a log, for a message.
pub fn ending(log: &str, lines: usize) -> String {
    let backwards = log.trim_end().lines().rev().take(lines);
    let mut last: Vec<_> = backwards.map(|line| shortened(line, 400)).collect();
    last.reverse();
    last.join("\n")
}
