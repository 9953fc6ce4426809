//! Parses a piece of JSON lines or of a JSON document into records.

use bumpalo::Bump;

use super::fault::{Fault, Location, NOT_UTF8};
use super::piece::Piece;
use super::rows::{RawRecord, Rows};
use super::value::json;
use super::value::node::{Node, Value};

pub fn parse_lines(piece: &Piece, rows: &mut impl Rows) {
    // Checking the whole piece at once is faster. Only one that fails is checked line by line.
    let text = simdutf8::basic::from_utf8(&piece.bytes).ok();
    let mut arena = Bump::new();
    let mut next_start = 0;
    for end in memchr::memchr_iter(b'\n', &piece.bytes).chain([piece.bytes.len()]) {
        let start = next_start;
        next_start = end + 1;
        arena.reset();
        let line = match text {
            Some(text) if rows.plain_line(&arena, &text[start..end]) => continue,
            Some(text) => Ok(&text[start..end]),
            None => str::from_utf8(&piece.bytes[start..end]),
        };
        let position = piece.in_file(start);
        let parsed = match line {
            Ok(line) => parse_line(&arena, line, position, rows),
            Err(error) => {
                let fault = Fault::new(Location::Byte(position), NOT_UTF8);
                Err(fault.torn_if(error.error_len().is_none()))
            }
        };
        if let Err(mut fault) = parsed {
            fault.torn &= piece.extent.is_last && piece.bytes[end..].trim_ascii().is_empty();
            rows.fault(fault);
        }
    }
}

/// Parses one line. Its fault is marked as torn if the line stops early, wherever the line is.
#[inline]
fn parse_line(arena: &Bump, line: &str, position: u64, rows: &mut impl Rows) -> Result<(), Fault> {
    // Files joined with `cat` have a byte-order mark in the middle.
    let line = line.trim_start_matches('\u{feff}').trim_ascii();
    if line.is_empty() {
        return Ok(());
    }
    let location = Location::Byte(position);
    let value = json::parse(arena, line)
        .map_err(|error| Fault::new(location, error.cause(line)).torn_if(error.stops_early()))?;
    for (index, record) in records_in(&value).iter().enumerate() {
        rows.offer(RawRecord::Row(*record), position + index as u64, location);
    }
    Ok(())
}

pub fn parse_document(piece: &Piece, rows: &mut impl Rows) {
    let text = match simdutf8::compat::from_utf8(&piece.bytes) {
        Ok(text) => text,
        Err(error) => {
            let location = Location::Byte(piece.in_file(error.valid_up_to()));
            return rows.fault(Fault::new(location, NOT_UTF8));
        }
    };
    let arena = Bump::with_capacity(text.len());
    let from_byte = piece.extent.offset;
    let mut count = 0;
    let parsed = json::for_each_value(&arena, text, |value| {
        for record in records_in(&value) {
            let location = Location::Record {
                from_byte,
                number: count + 1,
            };
            rows.offer(RawRecord::Row(*record), from_byte + count as u64, location);
            count += 1;
        }
    });
    if let Err(error) = parsed {
        // One of many documents may be torn. Half of a single document is a failed download.
        let follows_a_document = piece.extent.before.is_empty() && (count > 0 || from_byte > 0);
        let location = Location::Byte(piece.in_file(error.index));
        let fault = Fault::new(location, error.cause(text));
        rows.fault(fault.torn_if(error.stops_early() && follows_a_document));
    }
}

/// The items of an array, or else the value itself.
#[inline]
fn records_in<'a, 'b>(value: &'b Node<'a>) -> &'b [Node<'a>] {
    match value.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(value),
    }
}
