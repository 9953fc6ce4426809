//! Parquet rows, through polars, a batch at a time.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use polars_core::prelude::ArrowDataType;
use polars_core::utils::arrow::datatypes::ArrowSchemaRef;
use polars_io::prelude::{FileMetadataRef, ParallelStrategy, ParquetReader, SerReader};
use polars_parquet::parquet::metadata::{FileMetadata, SchemaDescriptor};
use polars_parquet::parquet::schema::types::{ParquetType, PrimitiveConvertedType};

use super::fault::Location;
use super::limits;
use super::piece::Extent;
use super::rows::Rows;
use super::table::{Table, guarded};

const BATCH_BYTES: usize = 32 << 20;
const BATCH_ROWS: usize = 250_000;

/// An open Parquet file, with its index.
pub struct ParquetFile {
    file: File,
    metadata: FileMetadataRef,
    schema: ArrowSchemaRef,
}

fn damaged(cause: String) -> anyhow::Error {
    anyhow!(
        "this Parquet file is damaged or incomplete ({}). Export it again",
        cause.lines().next().unwrap_or_default()
    )
}

/// Has categories read as text, and short integers as the 32 bits that store them. Each further type would add to
/// polars' build.
fn use_plain_types(metadata: &mut FileMetadata) {
    use PrimitiveConvertedType::{Int8, Int16, Uint8, Uint16};
    metadata.key_value_metadata = None;
    let mut fields = metadata.schema_descr.fields().to_vec();
    for field in &mut fields {
        if let ParquetType::PrimitiveType(column) = field
            && matches!(column.converted_type, Some(Int8 | Int16 | Uint8 | Uint16))
        {
            column.converted_type = None;
            column.logical_type = None;
        }
    }
    metadata.schema_descr = SchemaDescriptor::new(metadata.schema_descr.name().into(), fields);
}

impl ParquetFile {
    pub fn open(file: File) -> Result<Self> {
        let mut reader = ParquetReader::new(file.try_clone()?);
        let mut metadata = guarded(|| reader.get_metadata().cloned()).map_err(damaged)?;
        use_plain_types(Arc::make_mut(&mut metadata));
        reader.set_metadata(metadata.clone());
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
            schema,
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
        let header = Vec::from_iter(self.schema.iter_names().map(|name| name.as_str()));
        let columns = rows.columns(&header);
        self.refuse_decimals(&columns)?;
        let table = self.read(extent, columns)?;
        let location = |row: usize| Location::Row(extent.offset + row as u64 + 1);
        rows.offer_table(&table, extent.offset, location);
        Ok(())
    }

    fn refuse_decimals(&self, columns: &[usize]) -> Result<()> {
        for (name, field) in columns
            .iter()
            .filter_map(|index| self.schema.get_at_index(*index))
        {
            if matches!(field.dtype, ArrowDataType::Decimal(..)) {
                bail!(
                    "its column `{name}` holds decimals. Cast it to a double or an integer, and export it again"
                );
            }
        }
        Ok(())
    }

    fn read(&self, extent: &Extent, columns: Vec<usize>) -> Result<Table> {
        let mut reader = ParquetReader::new(self.file.try_clone()?);
        reader.set_metadata(self.metadata.clone());
        let reader = reader
            .with_slice(Some((extent.offset as usize, extent.length)))
            .with_projection(Some(columns))
            .read_parallel(ParallelStrategy::None);
        guarded(|| Table::of(&reader.finish()?)).map_err(damaged)
    }
}
