//! Cuts a file into pieces that parse apart, so threads can share it and a sample can be read again.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::document::{Cut, Scanner};
use super::parquet::ParquetFile;
use super::stream::Stream;
use super::{Source, csv, frame};
use crate::trace::source::limits;

/// Small enough to stay in a core's cache between reading and parsing.
const PIECE_BYTES: usize = 256 << 10;
/// polars has a cost per call, so it gets more at once.
const TABLE_PIECE_BYTES: usize = 2 << 20;
/// A longer first line is read as a document, which can be cut inside.
const FIRST_LINE_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub enum Layout {
    Lines,
    Document,
    Csv {
        separator: u8,
    },
    /// `framed` has a four-byte length before each request, as the Collector writes it.
    Protobuf {
        framed: bool,
    },
    Parquet(Arc<ParquetFile>),
    Empty,
    /// With the reason.
    Unreadable(&'static str),
}

/// Enough to read a piece again. For Parquet it counts rows, otherwise decoded bytes.
#[derive(Clone, Default)]
pub struct Place {
    pub offset: u64,
    pub length: usize,
    /// What makes the bytes well formed by themselves: open brackets, or a header row.
    pub before: Arc<[u8]>,
    pub after: Vec<u8>,
    pub is_last: bool,
}

pub struct Piece {
    pub place: Place,
    pub bytes: Vec<u8>,
}

pub struct Pieces {
    pub layout: Layout,
    stream: Stream,
    /// Starts with `before`.
    pending: Vec<u8>,
    before: Arc<[u8]>,
    offset: u64,
    more: bool,
    done: bool,
    scanner: Scanner,
}

impl Pieces {
    pub fn open(source: &Source) -> Result<Self> {
        let mut stream = Stream::open(source)?;
        let mut pending = Vec::with_capacity(PIECE_BYTES.min(source.bytes as usize) + 1);
        let mut more = stream.append_to(&mut pending, PIECE_BYTES)?;
        while more
            && pending.len() < FIRST_LINE_BYTES
            && memchr::memchr_iter(b'\n', pending.trim_ascii())
                .nth(2)
                .is_none()
        {
            let count = pending.len();
            more = stream.append_to(&mut pending, count)?;
        }
        let layout = match pending.starts_with(b"PAR1") {
            true => Layout::Parquet(Arc::new(ParquetFile::open(seekable(source, &stream)?)?)),
            false => layout_of(&pending, more),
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

    /// The share of `source` read so far, in bytes of the file, where that can be known.
    pub fn counts_file_bytes(&self) -> bool {
        self.stream.is_plain() && !matches!(self.layout, Layout::Parquet(_))
    }

    /// Reads pieces again, given in the order of the file.
    pub fn again<'a>(
        source: &Source,
        layout: &'a Layout,
        places: impl Iterator<Item = &'a Place> + Send,
    ) -> Result<impl Iterator<Item = Result<Piece>> + Send> {
        let mut stream = Stream::open(source)?;
        Ok(places.map(move |place| {
            let mut bytes = Vec::new();
            if !matches!(layout, Layout::Parquet(_)) {
                bytes.reserve(place.before.len() + place.length + place.after.len() + 1);
                bytes.extend_from_slice(&place.before);
                stream.skip_to(place.offset)?;
                stream.append_to(&mut bytes, place.length)?;
                bytes.extend_from_slice(&place.after);
            }
            Ok(Piece {
                place: place.clone(),
                bytes,
            })
        }))
    }

    /// The line that holds this decoded byte.
    pub fn line_of(source: &Source, offset: u64) -> io::Result<u64> {
        let mut line = 1;
        Stream::open(source)?.for_each_block(offset, |block| {
            line += memchr::memchr_iter(b'\n', block).count() as u64;
            Ok(())
        })?;
        Ok(line)
    }

    /// Where reading has got to, in decoded bytes.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn next_piece(&mut self) -> Result<Piece> {
        if let Layout::Parquet(file) = &self.layout {
            let place = file.batch_at(self.offset)?;
            (self.offset, self.done) = (place.offset + place.length as u64, place.is_last);
            return Ok(Piece {
                place,
                bytes: Vec::new(),
            });
        }
        let least = if matches!(self.layout, Layout::Csv { .. }) {
            TABLE_PIECE_BYTES
        } else {
            PIECE_BYTES
        };
        loop {
            let length = self.pending.len();
            let is_small_rest = !self.more && length <= self.before.len() + 2 * least;
            if !is_small_rest
                && length >= least
                && let Some(cut) = self.find_cut(least)?
            {
                return Ok(self.take(cut, false));
            }
            if !self.more {
                let whole = Cut {
                    end: length,
                    resume: length,
                    closing: Vec::new(),
                    reopening: Vec::new(),
                };
                return Ok(self.take(whole, true));
            }
            if length > limits::RECORD_BYTES {
                bail!(limits::record_too_large());
            }
            let count = (length / 2).max(least).min(limits::RECORD_BYTES / 8);
            self.pending.reserve(count + 1);
            self.more = self.stream.append_to(&mut self.pending, count)?;
        }
    }

    fn find_cut(&mut self, least: usize) -> Result<Option<Cut>> {
        let at = |end, reopening: &[u8]| Cut {
            end,
            resume: end,
            closing: Vec::new(),
            reopening: reopening.into(),
        };
        Ok(match self.layout {
            Layout::Document => self
                .scanner
                .find_cut(&self.pending, self.before.len() + least)
                .map_err(|cause| anyhow!(cause))?,
            Layout::Csv { .. } => {
                csv::last_row_end(&self.pending).map(|(header, end)| at(end, header))
            }
            Layout::Protobuf { framed } => {
                frame::last_end(&self.pending, framed).map(|end| at(end, &[]))
            }
            // The last line stays with the last piece, where a torn one is forgiven.
            _ => memchr::memrchr(b'\n', self.pending.trim_ascii_end())
                .or_else(|| {
                    self.pending
                        .trim_ascii()
                        .is_empty()
                        .then(|| self.pending.len() - 1)
                })
                .map(|newline| at(newline + 1, &[])),
        })
    }

    fn take(&mut self, cut: Cut, is_last: bool) -> Piece {
        let rest = &self.pending[cut.resume..];
        let mut next = Vec::with_capacity(
            cut.reopening.len() + rest.len() + if self.more { PIECE_BYTES + 1 } else { 0 },
        );
        next.extend_from_slice(&cut.reopening);
        next.extend_from_slice(rest);
        let mut bytes = std::mem::replace(&mut self.pending, next);
        bytes.truncate(cut.end);
        bytes.extend_from_slice(&cut.closing);
        let before = std::mem::replace(&mut self.before, cut.reopening.into());
        let place = Place {
            offset: self.offset,
            length: cut.end - before.len(),
            after: cut.closing,
            is_last,
            before,
        };
        self.offset += (cut.resume - place.before.len()) as u64;
        self.done = is_last;
        Piece { place, bytes }
    }
}

impl Iterator for Pieces {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Result<Piece>> {
        let piece = (!self.done).then(|| self.next_piece())?;
        self.done |= piece.is_err();
        Some(piece)
    }
}

/// Parquet is read from its end, so a compressed one is unpacked first.
fn seekable(source: &Source, stream: &Stream) -> io::Result<std::fs::File> {
    if stream.is_plain() {
        return source.open();
    }
    let mut file = tempfile::tempfile()?;
    Stream::open(source)?.for_each_block(u64::MAX, |block| file.write_all(block))?;
    Ok(file)
}

fn layout_of(start: &[u8], more: bool) -> Layout {
    if let Some(framed) = frame::recognise(start) {
        return Layout::Protobuf { framed };
    }
    let head = &start[..start.len().min(512)];
    if head.contains(&0) {
        let has_gaps = |offset: usize| {
            head.iter()
                .skip(offset)
                .step_by(2)
                .take(16)
                .all(|byte| *byte == 0)
        };
        let is_wide = has_gaps(0) != has_gaps(1);
        return Layout::Unreadable(match is_wide {
            true => "it is binary, or UTF-16 without a byte-order mark (save it as UTF-8)",
            false => {
                "it is binary, and is not Parquet, OTLP protobuf, gzip or zstd (unpack an archive first)"
            }
        });
    }
    let text = start.trim_ascii();
    let mut from = 0;
    let line_ends = memchr::memchr_iter(b'\n', text).chain((!more).then_some(text.len()));
    let lines = line_ends.map(|end| text[std::mem::replace(&mut from, end)..end].trim_ascii());
    let lines: Vec<&[u8]> = lines.filter(|line| !line.is_empty()).take(3).collect();
    let is_whole = |line: &&[u8]| matches!(line, [b'{', .., b'}'] | [b'[', .., b']']);
    let continues = |line: &&[u8]| matches!(line, [b',' | b']' | b'}', ..]);
    match (text.first(), &lines[..]) {
        (None, _) if !more => Layout::Empty,
        (None, _) => Layout::Lines,
        (_, [only]) if only.len() > 2 * PIECE_BYTES && is_whole(only) && !more => Layout::Document,
        (_, [first, rest @ ..]) if is_whole(first) && !rest.first().is_some_and(continues) => {
            Layout::Lines
        }
        // A log that was cut at its start, or has a bad first line.
        (_, [first, rest @ ..])
            if !first.ends_with(b"[") && !rest.is_empty() && rest.iter().all(is_whole) =>
        {
            Layout::Lines
        }
        (Some(b'{' | b'['), _) => Layout::Document,
        (_, [header, ..]) if header.contains(&b'\r') => {
            Layout::Unreadable("its lines end in a bare carriage return (save it with LF or CRLF)")
        }
        (_, [[b's', b'e', b'p', b'=', _], ..]) => {
            Layout::Unreadable("its first line is a spreadsheet's `sep=` (delete that line)")
        }
        (_, [header, ..]) => csv::separator_of(header)
            .map_or(Layout::Unreadable("it is not JSON or CSV"), |separator| {
                Layout::Csv { separator }
            }),
        (_, []) => Layout::Unreadable("it is not JSON or CSV"),
    }
}
