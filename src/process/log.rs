//! What a child printed, within a fixed size.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::pattern::pattern;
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

/// The last lines of a log, for a message. If they are the end of a stack trace, its first line stands before them.
pub fn ending(log: &str, lines: usize) -> String {
    let all = Vec::from_iter(log.trim_end().lines());
    let (earlier, last) = all.split_at(all.len().saturating_sub(lines));
    let mut kept = Vec::new();
    if let Some(error) = error_cut_off(earlier, last) {
        kept.extend([error, "..."]);
    }
    kept.extend(last);
    Vec::from_iter(kept.into_iter().map(|line| shortened(line, 400))).join("\n")
}

/// Node.js and Java state an error first, and may follow it with any number of frames and fields.
fn error_cut_off<'a>(earlier: &[&'a str], last: &[&str]) -> Option<&'a str> {
    let states_an_error = |line: &&str| pattern!(r"^[\w.$]*(Error|Exception)\b.*:").is_match(line);
    let is_of_a_trace = |line: &&str| pattern!(r"^\s+at \S|^Node\.js v\d").is_match(line);
    if last.iter().any(states_an_error) || !last.iter().any(is_of_a_trace) {
        return None;
    }
    earlier.iter().copied().rfind(states_an_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_of_a_long_error_is_kept_however_often_it_is_cut() {
        let error = "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'ai'";
        let frames = "    at resolve (node:internal/modules)\n".repeat(50);
        let log = format!("TypeError: handled\n{error}\n{frames}}}\n\nNode.js v26.0.0\n");
        let expected = format!("{error}\n...\n}}\n\nNode.js v26.0.0");
        assert_eq!(ending(&log, 3), expected);
        assert_eq!(ending(&ending(&log, 40), 3), expected);
        assert_eq!(ending("TypeError: handled\none\ntwo\n", 2), "one\ntwo");
    }
}
