//! Parquet rows, through polars, a batch at a time.

use std::fs::File;

use anyhow::{Result, anyhow, bail};
use polars::io::parquet::metadata::FileMetadataRef;
use polars::prelude::*;

use super::fault::Location;
use super::limits;
use super::piece::Extent;
use super::rows::Rows;
use super::table::{guarded, offer_table};

const BATCH_BYTES: usize = 32 << 20;
const BATCH_ROWS: usize = 250_000;

/// An open Parquet file, with its index.
pub struct ParquetFile {
    file: File,
    metadata: FileMetadataRef,
    columns: Vec<String>,
}

fn damaged(cause: String) -> anyhow::Error {
    anyhow!(
        "this Parquet file is damaged or incomplete ({}). Export it again",
        cause.lines().next().unwrap_or_default()
    )
}

impl ParquetFile {
    pub fn open(file: File) -> Result<Self> {
        let mut reader = ParquetReader::new(file.try_clone()?);
        let metadata = guarded(|| reader.get_metadata().cloned()).map_err(damaged)?;
        let schema = guarded(|| reader.schema()).map_err(damaged)?;
        if metadata.num_rows as u64 > limits::RECORDS {
            bail!(
                "it has more than {} rows, which is the limit. Export a shorter period",
                limits::RECORDS
            );
        }
        Ok(ParquetFile {
            file,
            metadata,
            columns: schema.iter_names().map(|name| name.to_string()).collect(),
        })
    }

    /// The batch that starts at this row. It stays inside one row group.
    pub fn batch_at(&self, row: u64) -> Result<Extent> {
        let mut group_end = 0;
        for group in self.metadata.row_groups.iter() {
            group_end += group.num_rows() as u64;
            if group_end > row {
                let row_bytes = (group.total_byte_size() / group.num_rows()).max(1);
                if row_bytes > limits::RECORD_BYTES {
                    bail!(limits::record_too_large());
                }
                let length = (BATCH_BYTES / row_bytes)
                    .clamp(1, BATCH_ROWS)
                    .min((group_end - row) as usize);
                let is_last = row + length as u64 >= self.metadata.num_rows as u64;
                return Ok(Extent {
                    offset: row,
                    length,
                    is_last,
                    ..Extent::default()
                });
            }
        }
        Ok(Extent {
            offset: row,
            is_last: true,
            ..Extent::default()
        })
    }

    /// Hands the rows of one batch to `rows`.
    pub fn parse(&self, extent: &Extent, rows: &mut impl Rows) -> Result<()> {
        let header: Vec<_> = self.columns.iter().map(String::as_str).collect();
        let table = self.read(extent, rows.columns(&header))?;
        let location = |row: usize| Location::Row(extent.offset + row as u64 + 1);
        offer_table(&table, rows, extent.offset, location);
        Ok(())
    }

    fn read(&self, extent: &Extent, columns: Vec<usize>) -> Result<DataFrame> {
        let mut reader = ParquetReader::new(self.file.try_clone()?);
        reader.set_metadata(self.metadata.clone());
        let reader = reader
            .with_slice(Some((extent.offset as usize, extent.length)))
            .with_projection(Some(columns));
        guarded(|| reader.read_parallel(ParallelStrategy::None).finish()).map_err(damaged)
    }
}
