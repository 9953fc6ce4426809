//! Unpacks the Collector's `compression: zstd`: each request is compressed by itself, after a four-byte length.

use std::io::{self, Cursor, Read};

use super::limits;

/// How many bytes `starts_file` looks at.
pub const SIGNATURE_BYTES: usize = 8;

/// Whether these bytes are a length, and then the start of a zstd frame.
pub fn starts_file(bytes: &[u8]) -> bool {
    matches!(bytes, [0..8, _, _, _, 0x28, 0xb5, 0x2f, 0xfd, ..])
}

/// Gives the requests as an uncompressed file holds them: JSON on a line each, and protobuf end to end.
pub struct Requests<R> {
    file: R,
    request: Cursor<Vec<u8>>,
}

impl<R: Read> Requests<R> {
    pub fn new(file: R) -> Self {
        Requests {
            file,
            request: Cursor::default(),
        }
    }

    fn read_up_to(&mut self, count: u32) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.file)
            .take(count.into())
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// `None` at the end of the file.
    fn next_request(&mut self) -> io::Result<Option<Vec<u8>>> {
        let header = self.read_up_to(4)?;
        if header.is_empty() {
            return Ok(None);
        }
        let Ok(length) = header.try_into().map(u32::from_be_bytes) else {
            return self.torn_request().map(Some);
        };
        if length as usize > limits::RECORD_BYTES {
            return Err(io::Error::other(limits::record_too_large()));
        }
        let frame = self.read_up_to(length)?;
        if frame.len() < length as usize {
            return self.torn_request().map(Some);
        }
        unpack(&frame).map(Some)
    }

    /// Stands for a frame that is still being written. Every request opens with the same byte, and that byte alone is
    /// a torn record to the parser, which warns of it.
    fn torn_request(&self) -> io::Result<Vec<u8>> {
        match self.request.get_ref().first() {
            Some(opening) => Ok(vec![*opening]),
            None => Err(io::Error::other(
                "it ends inside a zstd frame. Copy it again when the Collector has flushed it",
            )),
        }
    }
}

fn unpack(frame: &[u8]) -> io::Result<Vec<u8>> {
    let mut request = Vec::new();
    zstd::Decoder::with_buffer(frame)?
        .take(limits::RECORD_BYTES as u64 + 1)
        .read_to_end(&mut request)?;
    if request.len() > limits::RECORD_BYTES {
        return Err(io::Error::other(limits::record_too_large()));
    }
    if request.starts_with(b"{") {
        request.push(b'\n');
    }
    Ok(request)
}

impl<R: Read> Read for Requests<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.request.position() == self.request.get_ref().len() as u64 {
            match self.next_request()? {
                Some(request) => self.request = Cursor::new(request),
                None => return Ok(0),
            }
        }
        self.request.read(buffer)
    }
}
