//! Reads every file once, on all cores, into records.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anyhow::{Result, anyhow, bail};
use bumpalo::Bump;
use rayon::prelude::*;

use crate::trace::ReadOptions;
use crate::trace::Traffic;
use crate::trace::assembly;
use crate::trace::assembly::collect::{Collector, Records, Shared};
use crate::trace::assembly::record::{CallRecord, SpanRecord};
use crate::trace::assembly::store::{Batch, Buckets, Store};
use crate::trace::container::{File, Format, Sink};
use crate::trace::intake::Intake;
use crate::trace::source::limits;
use crate::trace::source::value::node::{Node, Value};
use crate::trace::source::{
    self, Fault, Layout, Piece, Pieces, Place, Record, Rows, Source, Where,
};

/// Told the bytes read so far and their total.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// Hands a piece's records to their container.
pub struct PieceReader<'a, S> {
    pub file: &'a File<'a>,
    pub format: Option<Format>,
    pub sink: S,
    pub wants_content: bool,
    pub faults: Faults,
}

#[derive(Default)]
pub struct Faults {
    count: u64,
    pub first: Option<Fault>,
    torn: Option<Where>,
}

impl<S: Sink> Rows for PieceReader<'_, S> {
    #[inline]
    fn record(&mut self, record: Record, position: u64) -> Result<(), String> {
        self.file
            .read(record, position, &mut self.format, &mut self.sink)
    }

    #[inline]
    fn plain_line(&mut self, arena: &Bump, line: &str) -> bool {
        self.format == Some(Format::Calls) && self.file.read_call(arena, line, &mut self.sink)
    }

    fn fault(&mut self, fault: Fault) {
        if fault.torn && self.format.is_some() {
            self.faults.torn = Some(fault.place);
        } else {
            self.faults.count += 1;
            self.faults.first.get_or_insert(fault);
        }
    }

    fn columns(&mut self, names: &[&str]) -> Vec<usize> {
        let arena = Bump::new();
        let header: Vec<_> = names
            .iter()
            .map(|name| (*name, Node::new(&arena, Value::Null)))
            .collect();
        let header = Node::new(&arena, Value::Map(&header));
        (0..names.len())
            .filter(|index| self.file.needs(header, names[*index], self.wants_content))
            .collect()
    }
}

struct PieceRead {
    place: Place,
    /// Without its calls and spans.
    records: Records,
    calls: Buckets<CallRecord>,
    spans: Buckets<SpanRecord>,
    format: Option<Format>,
    faults: Faults,
}

enum FileRead {
    Traces {
        layout: Layout,
        format: Format,
        pieces: Vec<PieceRead>,
    },
    Empty,
    /// With the place and the reason.
    Other(String),
}

struct Reader<'a> {
    shared: &'a Shared,
    progress: Progress<'a>,
    total_bytes: u64,
    bytes: AtomicU64,
    records: AtomicU64,
}

pub fn read(paths: &[PathBuf], options: &ReadOptions, progress: Progress) -> Result<Traffic> {
    if options.filters.len() > limits::FILTER_KEYS {
        bail!(
            "--where takes at most {} different keys",
            limits::FILTER_KEYS
        );
    }
    let sources = source::find(paths)?;
    let shared = Shared::new(options);
    let total_bytes = sources.iter().map(|source| source.bytes).sum();
    let reader = Reader {
        shared: &shared,
        progress,
        total_bytes,
        bytes: 0.into(),
        records: 0.into(),
    };
    let files: Vec<_> = sources
        .par_iter()
        .map(|source| reader.read_file(source))
        .collect();

    let (mut intake, mut batches, mut layouts) = (Intake::default(), Vec::new(), Vec::new());
    for (index, (source, file)) in sources.iter().zip(files).enumerate() {
        layouts.push(Layout::Empty);
        match file.map_err(|error| anyhow!("{}: {error:#}", source.name()))? {
            FileRead::Empty => intake.empty_files.push(source.name()),
            FileRead::Other(reason) if source.named => {
                bail!(
                    "{}{reason}. docs/traces.md lists the formats",
                    source.name()
                )
            }
            FileRead::Other(_) if source.path.to_string_lossy().ends_with(".meta.json") => {}
            FileRead::Other(reason) => intake.other_files.push((source.name(), reason)),
            FileRead::Traces {
                layout,
                format,
                pieces,
            } => {
                layouts[index] = layout;
                intake.formats.entry(format).or_default().files += 1;
                for piece in pieces {
                    account_for_faults(source, piece.faults, options, &mut intake)?;
                    let PieceRead { calls, spans, .. } = piece;
                    let count = calls.len() + spans.iter().filter(|span| span.id != 0).count();
                    intake.add(format, count as u64, &piece.records);
                    batches.push(Batch {
                        source: index,
                        format,
                        place: piece.place,
                        calls,
                        spans,
                    });
                }
            }
        }
    }
    if let ([(name, reason), ..], true) = (&intake.other_files[..], intake.formats.is_empty()) {
        bail!(
            "no traces in {}. The first is {name}{reason}. docs/traces.md lists the formats",
            crate::words::count(intake.other_files.len() as u64, "file")
        );
    }
    assembly::assemble(Store::new(shared, sources, layouts, batches), intake)
}

fn account_for_faults(
    source: &Source,
    faults: Faults,
    options: &ReadOptions,
    intake: &mut Intake,
) -> Result<()> {
    intake.torn_lines.extend(
        faults
            .torn
            .map(|place| format!("{}{}", source.name(), locate(source, place))),
    );
    let Some(fault) = faults.first else {
        return Ok(());
    };
    if intake.first_bad_line.is_none() {
        let message = format!(
            "{}{}: {}",
            source.name(),
            locate(source, fault.place),
            fault.cause
        );
        if !options.skip_bad_lines {
            bail!("{message}. To leave out what cannot be read, pass --skip-bad-lines");
        }
        intake.first_bad_line = Some(message);
    }
    intake.bad_lines += faults.count;
    Ok(())
}

/// Lines are counted only now, which keeps that work out of reading.
fn locate(source: &Source, place: Where) -> String {
    let line = |offset| {
        Pieces::line_of(source, offset)
            .map_or_else(|_| format!("byte {offset}"), |line| format!("line {line}"))
    };
    match place {
        Where::Byte(offset) => format!(", {}", line(offset)),
        Where::Record(0, index) => format!(", record {index}"),
        Where::Record(offset, index) => format!(", record {index} from {}", line(offset)),
        Where::Row(row) => format!(", row {row}"),
        Where::BinaryByte(offset) => format!(", byte {offset}"),
    }
}

impl Reader<'_> {
    fn read_file(&self, source: &Source) -> Result<FileRead> {
        let file = File::new(&source.path, &self.shared.options);
        let mut pieces = match Pieces::open(source) {
            Ok(pieces) => pieces,
            Err(error) => return Ok(FileRead::Other(format!(": {error:#}"))),
        };
        let (layout, in_file_bytes) = (pieces.layout.clone(), pieces.counts_file_bytes());
        if let Layout::Unreadable(reason) = layout {
            return Ok(FileRead::Other(format!(": {reason}")));
        }
        let read_piece = |piece: Piece, format| {
            self.advance(if in_file_bytes {
                piece.place.length as u64
            } else if piece.place.is_last {
                source.bytes
            } else {
                0
            });
            self.read_piece(piece, &layout, &file, format)
        };
        // The first piece with records says whether these are traces at all.
        let (first, format) = loop {
            let piece = match pieces.next() {
                Some(Ok(piece)) => read_piece(piece, None)?,
                Some(Err(error)) => return Ok(FileRead::Other(format!(": {error:#}"))),
                None => return Ok(FileRead::Empty),
            };
            match (piece.format, &piece.faults.first) {
                (Some(format), _) => break (piece, format),
                (None, Some(fault)) => {
                    return Ok(FileRead::Other(format!(
                        "{}: {}",
                        locate(source, fault.place),
                        fault.cause
                    )));
                }
                (None, None) => {}
            }
        };
        let is_fatal =
            |piece: &PieceRead| piece.faults.first.is_some() && !self.shared.options.skip_bad_lines;
        let stop = AtomicBool::new(is_fatal(&first) || first.place.is_last);
        let mut read = vec![first];
        if !stop.load(Relaxed) {
            let placed = std::iter::from_fn(|| {
                let offset = pieces.offset();
                let piece = (!stop.load(Relaxed)).then(|| pieces.next())??;
                Some(piece.map_err(|error| {
                    anyhow!(
                        "after{}: {error:#}",
                        &locate(source, Where::Byte(offset))[1..]
                    )
                }))
            });
            let rest = placed.par_bridge().map(|piece| {
                read_piece(piece?, Some(format))
                    .inspect(|piece| _ = stop.fetch_or(is_fatal(piece), Relaxed))
            });
            read.extend(rest.collect::<Result<Vec<_>>>()?);
            read.sort_by_key(|piece| piece.place.offset);
        }
        Ok(FileRead::Traces {
            layout,
            format,
            pieces: read,
        })
    }

    fn advance(&self, bytes: u64) {
        (self.progress)(
            self.bytes.fetch_add(bytes, Relaxed) + bytes,
            self.total_bytes,
        );
    }

    fn read_piece(
        &self,
        piece: Piece,
        layout: &Layout,
        file: &File,
        format: Option<Format>,
    ) -> Result<PieceRead> {
        let mut reader = PieceReader {
            file,
            format,
            sink: Collector::new(self.shared),
            wants_content: false,
            faults: Faults::default(),
        };
        piece.parse(layout, &mut reader)?;
        if let Some(limit) = reader.sink.past_limit {
            bail!(limit);
        }
        let mut records = reader.sink.records;
        let count = (records.calls.len() + records.spans.len()) as u64;
        if self.records.fetch_add(count, Relaxed) + count > limits::RECORDS {
            bail!(limits::too_many_records());
        }
        let calls = Buckets::by_shard(&std::mem::take(&mut records.calls), |call| call.trace);
        let spans = Buckets::by_shard(&std::mem::take(&mut records.spans), |span| span.trace);
        Ok(PieceRead {
            place: piece.place,
            records,
            calls,
            spans,
            format: reader.format,
            faults: reader.faults,
        })
    }
}
