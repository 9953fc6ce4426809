//! Reads one file, with its pieces shared among the cores.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;

use super::piece::{Faults, PieceReader};
use crate::trace::assembly::collect::{Collector, Printing, Records, Shared};
use crate::trace::assembly::record::{CallRecord, SpanRecord};
use crate::trace::assembly::store::Buckets;
use crate::trace::container::{Format, TraceFile};
use crate::trace::source::{Extent, Layout, Location, Piece, Pieces, Source, limits};

/// A function that is told the bytes read so far, and their total.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// What a file turned out to hold.
pub enum FileRead {
    Traces {
        layout: Layout,
        format: Format,
        pieces: Vec<PieceRead>,
    },
    Empty,
    /// No traces. The text gives the place and the reason, and follows the file's name.
    Other(String),
}

/// What one piece held.
pub struct PieceRead {
    pub extent: Extent,
    /// Everything that was collected, other than the calls and spans.
    pub records: Records,
    pub calls: Buckets<CallRecord>,
    pub spans: Buckets<SpanRecord>,
    pub faults: Faults,
    format: Option<Format>,
}

/// Reads files, and keeps the totals across them.
pub struct Reader<'a> {
    shared: &'a Shared,
    progress: Progress<'a>,
    total_bytes: u64,
    bytes_read: AtomicU64,
    records_read: AtomicU64,
}

/// What the threads that read one file share.
struct OpenFile<'a> {
    source: &'a Source,
    file: TraceFile<'a>,
    layout: Layout,
    /// Whether the length of a piece is in bytes of the file.
    counts_file_bytes: bool,
    cannot_seek: bool,
}

impl<'a> Reader<'a> {
    pub fn new(shared: &'a Shared, sources: &[Source], progress: Progress<'a>) -> Self {
        Reader {
            shared,
            progress,
            total_bytes: sources.iter().map(|source| source.bytes).sum(),
            bytes_read: AtomicU64::new(0),
            records_read: AtomicU64::new(0),
        }
    }

    pub fn read_file(&self, source: &Source) -> Result<FileRead> {
        let mut pieces = match Pieces::open(source) {
            Ok(pieces) => pieces,
            Err(error) => return Ok(FileRead::Other(format!(": {error:#}"))),
        };
        if let Layout::Unreadable(reason) = pieces.layout {
            return Ok(FileRead::Other(format!(": {reason}")));
        }
        let open = OpenFile {
            source,
            file: TraceFile::new(&source.path, &self.shared.options),
            layout: pieces.layout.clone(),
            counts_file_bytes: pieces.counts_file_bytes(),
            cannot_seek: pieces.cannot_seek(),
        };
        // The first piece with records says whether these are traces at all.
        while let Some(piece) = pieces.next() {
            let first = match piece {
                Ok(piece) => self.read_piece(&open, piece, None)?,
                Err(error) => return Ok(FileRead::Other(format!(": {error:#}"))),
            };
            if let Some(format) = first.format {
                return Ok(FileRead::Traces {
                    pieces: self.read_rest(&open, first, pieces)?,
                    layout: open.layout,
                    format,
                });
            }
            if let Some(fault) = first.faults.first {
                return Ok(FileRead::Other(format!(", {}", fault.describe(source))));
            }
        }
        Ok(FileRead::Empty)
    }

    /// Reads the pieces after `first` until one ends the command, and returns all in order.
    fn read_rest(
        &self,
        open: &OpenFile,
        first: PieceRead,
        mut pieces: Pieces,
    ) -> Result<Vec<PieceRead>> {
        if first.extent.is_last || self.is_fatal(&first) {
            return Ok(vec![first]);
        }
        let stop = AtomicBool::new(false);
        let next_piece = || {
            if stop.load(Relaxed) {
                return None;
            }
            let reached = Location::Byte(pieces.offset());
            let placed = |error| anyhow!("after {}: {error:#}", reached.describe(open.source));
            Some(pieces.next()?.map_err(placed))
        };
        let read_piece = |piece: Result<Piece>| {
            let read = self.read_piece(open, piece?, first.format)?;
            stop.fetch_or(self.is_fatal(&read), Relaxed);
            Ok(read)
        };
        let rest = std::iter::from_fn(next_piece).par_bridge().map(read_piece);
        let mut all = rest.collect::<Result<Vec<_>>>()?;
        all.insert(0, first);
        all.sort_by_key(|piece| piece.extent.offset);
        Ok(all)
    }

    fn is_fatal(&self, piece: &PieceRead) -> bool {
        piece.faults.first.is_some() && !self.shared.options.skip_bad_lines
    }

    fn read_piece(
        &self,
        open: &OpenFile,
        mut piece: Piece,
        format: Option<Format>,
    ) -> Result<PieceRead> {
        self.report_progress(open, &piece.extent);
        // This pass leaves out a table's columns of content.
        let printing = match open.layout {
            Layout::Csv { .. } | Layout::Parquet(_) => Printing::Never,
            _ => Printing::WhileNoAgentIsNamed,
        };
        let mut reader = PieceReader {
            file: &open.file,
            format,
            sink: Collector::new(self.shared, printing),
            wants_content: false,
            faults: Faults::default(),
        };
        piece.parse(&open.layout, &mut reader)?;
        if let Some(limit) = reader.sink.past_limit {
            bail!(limit);
        }
        let mut records = reader.sink.records;
        let count = (records.calls.len() + records.spans.len()) as u64;
        if self.records_read.fetch_add(count, Relaxed) + count > limits::RECORDS {
            bail!(limits::too_many_records());
        }
        if open.cannot_seek && !records.spans.is_empty() && !piece.extent.is_whole_file() {
            self.shared.unpacked.keep(&mut piece);
        }
        let calls = Buckets::by_shard(&std::mem::take(&mut records.calls), |call| call.trace);
        let spans = Buckets::by_shard(&std::mem::take(&mut records.spans), |span| span.trace);
        Ok(PieceRead {
            extent: piece.extent,
            records,
            calls,
            spans,
            faults: reader.faults,
            format: reader.format,
        })
    }

    fn report_progress(&self, open: &OpenFile, extent: &Extent) {
        let bytes = if open.counts_file_bytes {
            extent.length as u64
        } else if extent.is_last {
            open.source.bytes
        } else {
            0
        };
        let so_far = self.bytes_read.fetch_add(bytes, Relaxed) + bytes;
        (self.progress)(so_far, self.total_bytes);
    }
}
