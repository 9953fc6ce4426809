//! Cuts a file into pieces that parse apart, so threads can share it and a sample can be read
//! again.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::document::Scanner;
use super::files::Source;
use super::layout::Layout;
use super::parquet::ParquetFile;
use super::piece::{Cut, Extent, Piece};
use super::stream::Stream;
use super::unpacked::Unpacked;
use super::{csv, limits, protobuf};

/// The size of a piece, which stays in a core's cache between reading and parsing.
const PIECE_BYTES: usize = 256 << 10;
/// A longer first line is read as a document, which can be cut inside.
const FIRST_LINE_BYTES: usize = 16 << 20;

/// The pieces of one file, in order.
pub struct Pieces {
    pub layout: Layout,
    stream: Stream,
    /// The bytes that are read but in no piece yet. They start with `before`.
    pending: Vec<u8>,
    /// What makes the next piece well formed at its start.
    before: Arc<[u8]>,
    offset: u64,
    /// Whether the stream may have more bytes.
    more: bool,
    /// Whether the last piece has been given.
    done: bool,
    scanner: Scanner,
}

impl Pieces {
    pub fn open(source: &Source) -> Result<Self> {
        let mut stream = Stream::open(source)?;
        let mut pending = Vec::with_capacity(PIECE_BYTES.min(source.bytes as usize) + 1);
        let mut more = stream.append_to(&mut pending, PIECE_BYTES)?;
        while more && pending.len() < FIRST_LINE_BYTES && !has_three_lines(&pending) {
            let count = pending.len();
            more = stream.append_to(&mut pending, count)?;
        }
        let layout = if pending.starts_with(b"PAR1") {
            Layout::Parquet(Arc::new(ParquetFile::open(seekable(source, &stream)?)?))
        } else {
            Layout::of(&pending, more)
        };
        let done = matches!(layout, Layout::Empty | Layout::Unreadable(_));
        Ok(Pieces {
            layout,
            stream,
            pending,
            before: Arc::default(),
            offset: 0,
            more,
            done,
            scanner: Scanner::default(),
        })
    }

    /// Whether a piece can be reached again only by decoding all that comes before it.
    pub fn cannot_seek(&self) -> bool {
        !self.stream.is_plain() && !matches!(self.layout, Layout::Parquet(_))
    }

    /// Whether the length of a piece is in bytes of the file, and so measures progress.
    pub fn counts_file_bytes(&self) -> bool {
        self.stream.is_plain() && !matches!(self.layout, Layout::Parquet(_))
    }

    /// Reads pieces again, given in the order of the file.
    pub fn again<'a>(
        source: &Source,
        layout: &'a Layout,
        unpacked: &'a Unpacked,
        extents: impl Iterator<Item = &'a Extent> + Send,
    ) -> Result<impl Iterator<Item = Result<Piece>> + Send> {
        let mut stream = Stream::open(source)?;
        Ok(extents.map(move |extent| {
            let mut bytes = Vec::new();
            let length = extent.before.len() + extent.length + extent.after.len();
            if let Some(offset) = extent.kept_at {
                bytes = unpacked.read(offset, length)?;
            } else if !matches!(layout, Layout::Parquet(_)) {
                bytes.reserve(length + 1);
                bytes.extend_from_slice(&extent.before);
                stream.skip_to(extent.offset)?;
                stream.append_to(&mut bytes, extent.length)?;
                bytes.extend_from_slice(&extent.after);
            }
            Ok(Piece {
                extent: extent.clone(),
                bytes,
            })
        }))
    }

    /// Where reading has got to, in decoded bytes.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn next_piece(&mut self) -> Result<Piece> {
        if let Layout::Parquet(file) = &self.layout {
            let extent = file.batch_at(self.offset)?;
            self.offset = extent.offset + extent.length as u64;
            self.done = extent.is_last;
            return Ok(Piece {
                extent,
                bytes: Vec::new(),
            });
        }
        loop {
            let length = self.pending.len();
            let is_small_rest = !self.more && length <= self.before.len() + 2 * PIECE_BYTES;
            if !is_small_rest
                && length >= PIECE_BYTES
                && let Some(cut) = self.find_cut()?
            {
                return Ok(self.take(cut, false));
            }
            if !self.more {
                return Ok(self.take(Cut::at(length), true));
            }
            if length > limits::RECORD_BYTES {
                bail!(limits::record_too_large());
            }
            let count = (length / 2).clamp(PIECE_BYTES, limits::RECORD_BYTES / 8);
            self.pending.reserve(count + 1);
            self.more = self.stream.append_to(&mut self.pending, count)?;
        }
    }

    fn find_cut(&mut self) -> Result<Option<Cut>> {
        match self.layout {
            Layout::Document => {
                let cut = self
                    .scanner
                    .find_cut(&self.pending, self.before.len() + PIECE_BYTES);
                cut.map_err(|cause| anyhow!(cause))
            }
            Layout::Csv { separator } => Ok(csv::find_cut(&self.pending, separator)),
            Layout::Protobuf { framed } => Ok(protobuf::find_cut(&self.pending, framed)),
            _ => Ok(cut_before_last_line(&self.pending)),
        }
    }

    /// Takes the pending bytes up to the cut as a piece, and keeps the rest.
    fn take(&mut self, cut: Cut, is_last: bool) -> Piece {
        let rest = &self.pending[cut.resume..];
        let room_to_read = if self.more { PIECE_BYTES + 1 } else { 0 };
        let mut next = Vec::with_capacity(cut.reopening.len() + rest.len() + room_to_read);
        next.extend_from_slice(&cut.reopening);
        next.extend_from_slice(rest);
        let mut bytes = std::mem::replace(&mut self.pending, next);
        bytes.truncate(cut.end);
        bytes.extend_from_slice(&cut.closing);
        let before = std::mem::replace(&mut self.before, cut.reopening.into());
        let extent = Extent {
            offset: self.offset,
            length: cut.end - before.len(),
            after: cut.closing,
            is_last,
            before,
            kept_at: None,
        };
        self.offset += (cut.resume - extent.before.len()) as u64;
        self.done = is_last;
        Piece { extent, bytes }
    }
}

impl Iterator for Pieces {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Result<Piece>> {
        if self.done {
            return None;
        }
        let piece = self.next_piece();
        self.done |= piece.is_err();
        Some(piece)
    }
}

/// The file, unpacked first if it is compressed, because Parquet is read from its end.
fn seekable(source: &Source, stream: &Stream) -> io::Result<std::fs::File> {
    if stream.is_plain() {
        return source.open();
    }
    let mut file = tempfile::tempfile()?;
    Stream::open(source)?.for_each_block(u64::MAX, |block| file.write_all(block))?;
    Ok(file)
}

fn has_three_lines(bytes: &[u8]) -> bool {
    memchr::memchr_iter(b'\n', bytes.trim_ascii())
        .nth(2)
        .is_some()
}

/// Cuts so that the last line stays with the last piece, where a torn one is forgiven.
fn cut_before_last_line(bytes: &[u8]) -> Option<Cut> {
    let text = bytes.trim_ascii_end();
    if text.is_empty() {
        return Some(Cut::at(bytes.len()));
    }
    let newline = memchr::memrchr(b'\n', text)?;
    Some(Cut::at(newline + 1))
}
