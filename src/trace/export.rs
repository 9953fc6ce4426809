//! Writes the normalised calls, one row per agent run, for the user's own analysis.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use polars::prelude::*;

use crate::escape::spreadsheet_cell;
use crate::files;
use crate::recording::Via;
use crate::trace::assembly::run::RunRecord;
use crate::trace::assembly::traffic::Traffic;
use crate::trace::source::time::{self, MILLISECOND};

/// The format follows the extension. Returns the number of rows.
pub fn export(traffic: &Traffic, path: &Path) -> Result<usize> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if !["jsonl", "csv", "parquet"]
        .iter()
        .any(|known| extension == *known)
    {
        bail!(
            "cannot tell the format of {}: end its name in .jsonl, .csv or .parquet",
            path.display()
        );
    }
    if traffic.store.sources.iter().any(|source| {
        source
            .path
            .canonicalize()
            .is_ok_and(|real| path.canonicalize().is_ok_and(|target| real == target))
    }) {
        bail!(
            "{} is one of the trace files; export to a file outside them",
            path.display()
        );
    }
    let mut table = table(traffic, extension == "csv")?;
    files::write_with(path, |file| {
        match extension.to_str() {
            Some("csv") => CsvWriter::new(file).finish(&mut table)?,
            Some("parquet") => _ = ParquetWriter::new(file).finish(&mut table)?,
            _ => write_lines(&table, std::io::BufWriter::new(file))?,
        }
        Ok(())
    })?;
    Ok(table.height())
}

fn table(traffic: &Traffic, for_spreadsheet: bool) -> Result<DataFrame> {
    let ids = traffic.revisit(None, &Default::default())?;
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
