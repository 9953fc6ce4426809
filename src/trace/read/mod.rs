//! Reads every file once, on all cores, into records.

mod again;
mod file;
mod no_agents;
mod piece;

use std::path::PathBuf;

pub use again::read_again;
use anyhow::{Result, anyhow, bail};
pub use file::Progress;
use file::{FileRead, PieceRead, Reader};
pub use piece::{Faults, PieceReader};
use rayon::prelude::*;

use crate::trace::assembly;
use crate::trace::assembly::collect::{Collector, Printing, Shared};
use crate::trace::assembly::inference::Printed;
use crate::trace::assembly::store::{Batch, Store};
use crate::trace::assembly::traffic::Traffic;
use crate::trace::container::Format;
use crate::trace::intake::{Intake, OtherFile};
use crate::trace::options::ReadOptions;
use crate::trace::source::{self, Layout, Source, limits};
use crate::words::count;

const WHERE_FORMATS_ARE: &str = "docs/traces.md lists the formats";

/// Reads the traces in these files and folders.
pub fn read(paths: &[PathBuf], options: &ReadOptions, progress: Progress) -> Result<Traffic> {
    if options.filters.len() > limits::FILTER_KEYS {
        bail!(
            "--where takes at most {} different keys",
            limits::FILTER_KEYS
        );
    }
    let sources = source::find(paths, Format::companion_folders)?;
    let shared = Shared::new(options);
    let reader = Reader::new(&shared, &sources, progress);
    let files: Vec<_> = sources
        .par_iter()
        .map(|source| reader.read_file(source))
        .collect();

    let mut intake = Intake::default();
    let mut batches = Vec::new();
    let mut layouts = vec![Layout::Empty; sources.len()];
    for (index, (source, file)) in sources.iter().zip(files).enumerate() {
        match file.map_err(|error| anyhow!("{}: {error:#}", source.name()))? {
            FileRead::Empty => intake.empty_files.push(source.name()),
            FileRead::Other(reason) => note_other_file(&mut intake, source, reason)?,
            FileRead::Traces {
                layout,
                format,
                pieces,
            } => {
                layouts[index] = layout;
                let mut last_first = pieces.iter().rev();
                intake.add_file(
                    format,
                    last_first.find_map(|piece| piece.records.has_next_page),
                );
                for piece in pieces {
                    note_faults(&mut intake, source, &piece.faults, options)?;
                    intake.add(format, rows_in(&piece), &piece.records);
                    batches.push(Batch {
                        source: index,
                        format,
                        extent: piece.extent,
                        calls: piece.calls,
                        spans: piece.spans,
                        prints: piece.records.prints,
                        low_ids: piece.records.low_ids,
                    });
                }
            }
        }
    }
    if intake.formats.is_empty()
        && let Some(OtherFile { name, reason }) = intake.other_files.first()
    {
        let files = count(intake.other_files.len() as u64, "file");
        bail!("no traces in {files}. The first is {name}{reason}. {WHERE_FORMATS_ARE}");
    }
    let traffic = assembly::assemble(
        Store::new(shared, sources, layouts, batches),
        intake,
        &reprint,
    )?;
    no_agents::refuse_if_none(&traffic)?;
    Ok(traffic)
}

fn reprint(store: &Store, batches: &[&Batch]) -> Result<Vec<Printed>> {
    let new_sink = || Collector::new(&store.shared, Printing::Always);
    let pieces = read_again(store, batches, true, new_sink, |sink| {
        sink.records.prints.list
    })?;
    Ok(pieces.into_iter().flatten().collect())
}

/// The number of calls and spans. A record with no id describes a whole trace, and is neither.
fn rows_in(piece: &PieceRead) -> u64 {
    let spans = piece.spans.iter().filter(|span| span.id != 0).count();
    (piece.calls.len() + spans) as u64
}

/// Notes a file that holds no traces, or refuses it if the user named it.
fn note_other_file(intake: &mut Intake, source: &Source, reason: String) -> Result<()> {
    let name = source.name();
    if source.named {
        bail!("{name}{reason}. {WHERE_FORMATS_ARE}");
    }
    if !Format::is_sidecar(&source.path) {
        intake.other_files.push(OtherFile { name, reason });
    }
    Ok(())
}

/// Notes the records that could not be read, or refuses the first unless they may be skipped.
fn note_faults(
    intake: &mut Intake,
    source: &Source,
    faults: &Faults,
    options: &ReadOptions,
) -> Result<()> {
    if let Some(torn) = faults.torn {
        intake
            .torn_lines
            .push(format!("{}, {}", source.name(), torn.describe(source)));
    }
    if let Some(fault) = &faults.first
        && intake.first_bad_line.is_none()
    {
        let message = format!("{}, {}", source.name(), fault.describe(source));
        if !options.skip_bad_lines {
            bail!("{message}. To leave out what cannot be read, pass --skip-bad-lines");
        }
        intake.first_bad_line = Some(message);
    }
    intake.bad_lines += faults.count;
    Ok(())
}
