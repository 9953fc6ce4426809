//! Tells from the start of a file how its records are laid out.

use std::sync::Arc;

use super::parquet::ParquetFile;
use super::{csv, protobuf};

/// A file of one line that is longer than this is read as a document, which can be cut inside.
const LONG_LINE_BYTES: usize = 512 << 10;
const NOT_JSON_OR_CSV: &str = "it is not JSON or CSV";
const MAYBE_UTF16: &str = "it is binary, or UTF-16 without a byte-order mark (save it as UTF-8)";
const BINARY: &str =
    "it is binary, and is not Parquet, OTLP protobuf, gzip or zstd (unpack an archive first)";

/// How the records of a file are laid out.
#[derive(Clone)]
pub enum Layout {
    /// One JSON value on each line.
    Lines,
    /// JSON values that may span lines.
    Document,
    Csv {
        separator: u8,
    },
    Protobuf {
        /// Whether a four-byte length comes before each request, as the Collector writes it.
        framed: bool,
    },
    Parquet(Arc<ParquetFile>),
    Empty,
    /// The file cannot hold traces, for this reason.
    Unreadable(&'static str),
}

impl Layout {
    /// The layout of a file that is not Parquet. `more` says whether bytes follow `start`.
    pub(super) fn of(start: &[u8], more: bool) -> Layout {
        if protobuf::starts_framed(start) {
            return Layout::Protobuf { framed: true };
        }
        if protobuf::starts_request(start) {
            return Layout::Protobuf { framed: false };
        }
        let head = &start[..start.len().min(512)];
        if head.contains(&0) {
            return Layout::Unreadable(if may_be_utf16(head) {
                MAYBE_UTF16
            } else {
                BINARY
            });
        }
        let text = start.trim_ascii();
        if text.is_empty() {
            return if more { Layout::Lines } else { Layout::Empty };
        }
        let lines = first_lines(text, more);
        if let [only] = lines[..]
            && !more
            && only.len() > LONG_LINE_BYTES
            && is_whole_value(only)
        {
            return Layout::Document;
        }
        if are_json_lines(&lines) {
            return Layout::Lines;
        }
        if matches!(text[0], b'{' | b'[') {
            return Layout::Document;
        }
        match lines.first() {
            Some(header) => Layout::of_table(header),
            None => Layout::Unreadable(NOT_JSON_OR_CSV),
        }
    }

    fn of_table(header: &[u8]) -> Layout {
        if header.contains(&b'\r') {
            return Layout::Unreadable(
                "its lines end in a bare carriage return (save it with LF or CRLF)",
            );
        }
        if matches!(header.strip_prefix(b"sep="), Some([_])) {
            return Layout::Unreadable(
                "its first line is a spreadsheet's `sep=` (delete that line)",
            );
        }
        match csv::separator_of(header) {
            Some(separator) => Layout::Csv { separator },
            None => Layout::Unreadable(NOT_JSON_OR_CSV),
        }
    }
}

/// Whether every other byte is zero, as in ASCII text saved as UTF-16.
fn may_be_utf16(head: &[u8]) -> bool {
    let has_gaps = |offset: usize| {
        let mut alternate = head.iter().skip(offset).step_by(2).take(16);
        alternate.all(|byte| *byte == 0)
    };
    has_gaps(0) != has_gaps(1)
}

/// Up to three complete lines that are not blank.
fn first_lines(text: &[u8], more: bool) -> Vec<&[u8]> {
    let mut lines = Vec::new();
    let mut rest = text;
    while lines.len() < 3 && !rest.is_empty() {
        let end = match memchr::memchr(b'\n', rest) {
            Some(newline) => newline,
            None if more => break,
            None => rest.len(),
        };
        lines.push(rest[..end].trim_ascii());
        rest = rest[end..].trim_ascii_start();
    }
    lines
}

fn are_json_lines(lines: &[&[u8]]) -> bool {
    let [first, rest @ ..] = lines else {
        return false;
    };
    let second_continues_first = matches!(rest, [[b',' | b']' | b'}', ..], ..]);
    if is_whole_value(first) && !second_continues_first {
        return true;
    }
    // A log may have been cut at its start, or have a bad first line.
    !first.ends_with(b"[") && !rest.is_empty() && rest.iter().all(|line| is_whole_value(line))
}

fn is_whole_value(line: &[u8]) -> bool {
    matches!(line, [b'{', .., b'}'] | [b'[', .., b']'])
}
