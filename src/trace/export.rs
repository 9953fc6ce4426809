//! Writes the normalised calls, one row per agent run, for the user's own analysis.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use polars_core::prelude::*;
use polars_io::prelude::{CsvWriter, ParquetWriter, SerWriter};

use crate::escape::spreadsheet_cell;
use crate::files;
use crate::recording::Via;
use crate::trace::assembly::run::RunRecord;
use crate::trace::assembly::traffic::Traffic;
use crate::trace::sample::Ids;
use crate::trace::source::time::{self, MILLISECOND};

/// The kind of file to write.
#[derive(Clone, Copy, PartialEq)]
enum FileKind {
    JsonLines,
    Csv,
    Parquet,
}

impl FileKind {
    fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("jsonl") => Ok(FileKind::JsonLines),
            Some("csv") => Ok(FileKind::Csv),
            Some("parquet") => Ok(FileKind::Parquet),
            _ => bail!(
                "cannot tell the format of {}: end its name in .jsonl, .csv or .parquet",
                path.display()
            ),
        }
    }
}

/// Writes the runs in the format that the path's extension names, and returns their number.
pub fn export(traffic: &Traffic, path: &Path) -> Result<usize> {
    let kind = FileKind::of(path)?;
    if is_trace_file(traffic, path) {
        bail!(
            "{} is one of the trace files; export to a file outside them",
            path.display()
        );
    }
    let mut table = table(traffic, kind == FileKind::Csv)?;
    files::write_with(path, |file| {
        match kind {
            FileKind::JsonLines => write_lines(&table, std::io::BufWriter::new(file))?,
            FileKind::Csv => CsvWriter::new(file).finish(&mut table)?,
            FileKind::Parquet => _ = ParquetWriter::new(file).finish(&mut table)?,
        }
        Ok(())
    })?;
    Ok(table.height())
}

fn is_trace_file(traffic: &Traffic, path: &Path) -> bool {
    let Ok(target) = path.canonicalize() else {
        return false;
    };
    let mut sources = traffic.store.sources.iter();
    sources.any(|source| source.path.canonicalize().is_ok_and(|real| real == target))
}

/// One row for each run, in order of time.
fn table(traffic: &Traffic, for_spreadsheet: bool) -> Result<DataFrame> {
    let ids = traffic.read_again(Ids::All, &[])?;
    let mut runs = traffic.fold(
        Vec::new,
        |all, runs| all.extend_from_slice(runs),
        |a, b| [a, b].concat(),
    );
    runs.sort_by_key(|run| (run.start, run.trace));
    let cell = |text: &str| {
        if for_spreadsheet {
            spreadsheet_cell(text)
        } else {
            text.to_owned()
        }
    };
    let text = |name: &str, of: &dyn Fn(&RunRecord) -> Option<String>| {
        runs.iter()
            .map(of)
            .collect::<StringChunked>()
            .with_name(name.into())
            .into_column()
    };
    let number = |name: &str, of: &dyn Fn(&RunRecord) -> Option<u64>| {
        runs.iter()
            .map(of)
            .collect::<UInt64Chunked>()
            .with_name(name.into())
            .into_column()
    };
    let from_spans =
        |run: &RunRecord, count: u32| (run.via != Via::Logged).then_some(u64::from(count));
    let durations: Float64Chunked = runs
        .iter()
        .map(|run| Some(run.duration()? as f64 / MILLISECOND as f64))
        .collect();
    let columns = vec![
        text("trace_id", &|run| Some(cell(ids.id(run.trace)))),
        text("conversation_id", &|run| {
            Some(cell(ids.id(run.conversation)))
        }),
        number("turn", &|run| Some(run.turn.into())),
        text("ts", &|run| time::format(run.start)),
        text("agent", &|run| Some(cell(traffic.name(run.agent)))),
        text("caller", &|run| Some(cell(traffic.name(run.caller?)))),
        text("via", &|run| {
            (run.via != Via::Logged).then(|| format!("{:?}", run.via).to_lowercase())
        }),
        durations.with_name("duration_ms".into()).into_column(),
        text("model", &|run| {
            Some(cell(&traffic.models()[run.model? as usize]))
        }),
        number("model_calls", &|run| {
            from_spans(run, run.model_calls).filter(|calls| *calls > 0)
        }),
        number("tool_calls", &|run| from_spans(run, run.tool_calls)),
        number("errors", &|run| {
            from_spans(run, run.tool_errors + u32::from(run.failed))
        }),
        number("input_tokens", &|run| run.input_tokens),
        number("output_tokens", &|run| run.output_tokens),
    ];
    Ok(DataFrame::new(runs.len(), columns)?)
}

fn write_lines(table: &DataFrame, mut out: impl Write) -> Result<()> {
    let mut columns: Vec<_> = table
        .columns()
        .iter()
        .map(|column| {
            (
                column.name().as_str(),
                column.as_materialized_series().iter(),
            )
        })
        .collect();
    for _ in 0..table.height() {
        let cells = columns.iter_mut().map(|(name, cells)| match cells.next() {
            Some(AnyValue::String(text)) => (*name, serde_json::Value::from(text)),
            Some(AnyValue::UInt64(number)) => (*name, number.into()),
            Some(AnyValue::Float64(number)) => (*name, number.into()),
            _ => (*name, serde_json::Value::Null),
        });
        serde_json::to_writer(&mut out, &cells.collect::<serde_json::Value>())?;
        out.write_all(b"\n")?;
    }
    Ok(out.flush()?)
}
