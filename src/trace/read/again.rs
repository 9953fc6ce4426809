//! Reads pieces of the files again, for what the first pass did not keep.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::piece::{Faults, PieceReader};
use crate::trace::assembly::store::{Batch, Store};
use crate::trace::container::{Sink, TraceFile};
use crate::trace::source::{Piece, Pieces};

/// Gives the piece of each of `batches`, which are in the order of the store, to a new sink. Returns what `keep`
/// takes from each sink.
pub fn read_again<S: Sink, T: Send>(
    store: &Store,
    batches: &[&Batch],
    wants_content: bool,
    new_sink: impl Fn() -> S + Sync,
    keep: impl Fn(S) -> T + Sync,
) -> Result<Vec<T>> {
    let read_file = |batches: &[&Batch]| {
        let source = &store.sources[batches[0].source];
        let layout = &store.layouts[batches[0].source];
        let file = TraceFile::new(&source.path, &store.shared.options);
        let read_piece = |piece: Result<Piece>| {
            let mut reader = PieceReader {
                file: &file,
                format: Some(batches[0].format),
                sink: new_sink(),
                wants_content,
                faults: Faults::default(),
            };
            piece?.parse(layout, &mut reader)?;
            Ok(keep(reader.sink))
        };
        let extents = batches.iter().map(|batch| &batch.extent);
        Pieces::again(source, layout, &store.shared.unpacked, extents)
            .and_then(|pieces| pieces.par_bridge().map(read_piece).collect())
            .with_context(|| {
                format!(
                    "cannot read {} a second time; copy it first if it is being rotated",
                    source.name()
                )
            })
    };
    let by_file = batches.par_chunk_by(|a, b| a.source == b.source);
    let kept: Vec<Vec<T>> = by_file.map(read_file).collect::<Result<_>>()?;
    Ok(kept.into_iter().flatten().collect())
}
