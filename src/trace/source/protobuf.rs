//! Finds and decodes the messages in an OTLP protobuf file.

use std::ops::Range;

use bumpalo::Bump;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;

use super::fault::{Fault, Location};
use super::piece::{Cut, Piece};
use super::rows::{RawRecord, Rows};

/// The tag of field 1: each `ResourceSpans` of a request, and the `Resource` inside one.
const FIRST_FIELD: u8 = 0x0a;
/// The tag of field 2: the `ScopeSpans` inside a `ResourceSpans`.
const SECOND_FIELD: u8 = 0x12;

/// Whether these bytes open a request. Its first tag is also a newline, so what follows must be
/// no text.
pub fn starts_request(bytes: &[u8]) -> bool {
    let Some(mut body) = bytes.strip_prefix(&[FIRST_FIELD]) else {
        return false;
    };
    let is_control = |byte: &u8| matches!(byte, 0..9 | 14..32);
    prost::decode_length_delimiter(&mut body).is_ok()
        && matches!(body.first(), Some(&(FIRST_FIELD | SECOND_FIELD)))
        && body.iter().take(4096).any(is_control)
}

/// Whether these bytes open with a four-byte length, and then a request.
pub fn starts_framed(bytes: &[u8]) -> bool {
    match bytes {
        [0..8, _, _, _, rest @ ..] => starts_request(rest),
        _ => false,
    }
}

/// A cut after the last whole frame.
pub fn find_cut(bytes: &[u8], framed: bool) -> Option<Cut> {
    Some(Cut::at(frames(bytes, framed).last()?.end))
}

pub fn parse(piece: &Piece, framed: bool, rows: &mut impl Rows) {
    let mut end = 0;
    for frame in frames(&piece.bytes, framed) {
        end = frame.end;
        let position = piece.in_file(frame.start);
        let location = Location::BinaryByte(position);
        let Ok(request) = TracesData::decode(&piece.bytes[frame]) else {
            rows.fault(Fault::new(location, "it is not an OTLP trace request"));
            continue;
        };
        let arena = Bump::new();
        for resource in &request.resource_spans {
            rows.offer(RawRecord::Protobuf(&arena, resource), position, location);
        }
    }
    if end < piece.bytes.len() {
        let position = piece.in_file(end);
        let starts_frame = framed || piece.bytes[end] == FIRST_FIELD;
        let cause = "the file ends inside a protobuf message";
        let fault = Fault::new(Location::BinaryByte(position), cause);
        rows.fault(fault.torn_if(position > 0 && starts_frame));
    }
}

/// The whole frames in `bytes`, each of which decodes as a request.
fn frames(bytes: &[u8], framed: bool) -> impl Iterator<Item = Range<usize>> {
    let first = frame_at(bytes, 0, framed);
    std::iter::successors(first, move |last| frame_at(bytes, last.end, framed))
}

fn frame_at(bytes: &[u8], at: usize, framed: bool) -> Option<Range<usize>> {
    let rest = &bytes[at..];
    let frame = if framed {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let start = at + 4;
        start..start.checked_add(length)?
    } else {
        let mut body = rest.strip_prefix(&[FIRST_FIELD])?;
        let length = prost::decode_length_delimiter(&mut body).ok()?;
        let body_start = bytes.len() - body.len();
        at..body_start.checked_add(length)?
    };
    (frame.end <= bytes.len()).then_some(frame)
}
