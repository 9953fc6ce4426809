//! Finds the messages in an OTLP protobuf file.

use std::ops::Range;

use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, TracesData};
use prost::Message;

/// Field 1, length-delimited: each `ResourceSpans` of a request, and the `Resource` inside one.
const FIRST_FIELD: u8 = 0x0a;
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// The whole frames in `bytes`, each of which decodes as a request.
pub fn frames(bytes: &[u8], framed: bool) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = bytes.get(at..)?;
        let (start, end) = match framed {
            true => (
                at + 4,
                (at + 4).checked_add(u32::from_be_bytes(*rest.first_chunk()?) as usize)?,
            ),
            false => {
                let mut body = rest.strip_prefix(&[FIRST_FIELD])?;
                let length = prost::decode_length_delimiter(&mut body).ok()?;
                (at, (bytes.len() - body.len()).checked_add(length)?)
            }
        };
        at = end;
        (end <= bytes.len()).then_some(start..end)
    })
}

pub fn last_end(bytes: &[u8], framed: bool) -> Option<usize> {
    frames(bytes, framed).last().map(|frame| frame.end)
}

/// The Collector compresses each frame by itself.
pub fn unpack(frame: &[u8]) -> std::io::Result<std::borrow::Cow<'_, [u8]>> {
    if !frame.starts_with(&ZSTD) {
        return Ok(frame.into());
    }
    let mut bytes = Vec::new();
    let most = crate::trace::source::limits::RECORD_BYTES as u64;
    std::io::Read::read_to_end(
        &mut std::io::Read::take(zstd::Decoder::new(frame)?, most),
        &mut bytes,
    )?;
    Ok(bytes.into())
}

pub fn decode(bytes: &[u8]) -> Result<Vec<ResourceSpans>, prost::DecodeError> {
    TracesData::decode(bytes).map(|data| data.resource_spans)
}

/// Whether the file is protobuf, and if so whether it is framed. Its first tag is also a newline,
/// so the bytes after it must be no text.
pub fn recognise(start: &[u8]) -> Option<bool> {
    let opens_request = |bytes: &[u8]| {
        let Some(mut body) = bytes.strip_prefix(&[FIRST_FIELD]) else {
            return false;
        };
        prost::decode_length_delimiter(&mut body).is_ok()
            && matches!(body.first(), Some(&(FIRST_FIELD | 0x12)))
            && body
                .iter()
                .take(4096)
                .any(|byte| *byte < 9 || (14..32).contains(byte))
    };
    match start.split_at_checked(4) {
        Some(([0..8, ..], rest)) if opens_request(rest) || rest.starts_with(&ZSTD) => Some(true),
        _ => opens_request(start).then_some(false),
    }
}
