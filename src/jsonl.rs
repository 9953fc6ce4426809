//! Files of one JSON value per line: tasks, results and decisions.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::files;

/// Records are parsed this many at a time, so that no second list of them all is held.
const BATCH: usize = 4_096;

/// What a file held.
pub struct Lines<T> {
    /// The rows, each with its line number.
    pub rows: Vec<(usize, T)>,
    /// A last line that stops in the middle, as a killed writer leaves it.
    pub torn: Option<usize>,
}

/// Reads a file of JSON lines, or of one JSON array. An error names the first bad line, and ends with `way_out`.
pub fn read<T: DeserializeOwned + Send>(path: &Path, way_out: &str) -> Result<Lines<T>> {
    read_keeping(path, way_out, std::convert::identity)
}

/// As `read`, where `keep` cuts each row down as soon as it is parsed.
pub(crate) fn read_keeping<T: DeserializeOwned + Send>(
    path: &Path,
    way_out: &str,
    keep: fn(T) -> T,
) -> Result<Lines<T>> {
    let bytes = files::read_bytes(path)?;
    let records = records(&bytes);
    let parse = |(_, record): &(usize, &[u8])| serde_json::from_slice::<T>(record).map(keep);
    let parsed = records
        .chunks(BATCH)
        .flat_map(|batch| batch.par_iter().map(parse).collect::<Vec<_>>());
    let mut lines = Lines {
        rows: Vec::with_capacity(records.len()),
        torn: None,
    };
    for (index, (&(number, record), row)) in records.iter().zip(parsed).enumerate() {
        match row {
            Ok(row) => lines.rows.push((number, row)),
            Err(_) if index + 1 == records.len() && is_torn(record) => lines.torn = Some(number),
            Err(error) => bail!(
                "{}, line {number}: {}. {way_out}",
                path.display(),
                cause(&error, record)
            ),
        }
    }
    Ok(lines)
}

/// The text of each record, with the number of the line on which it starts.
fn records(bytes: &[u8]) -> Vec<(usize, &[u8])> {
    array_items(bytes).unwrap_or_else(|| filled_lines(bytes))
}

/// `None` unless the whole file is one JSON array.
fn array_items(bytes: &[u8]) -> Option<Vec<(usize, &[u8])>> {
    let items: Vec<&RawValue> = serde_json::from_slice(bytes).ok()?;
    let mut records = Vec::with_capacity(items.len());
    let mut number = 1;
    let mut counted_to = 0;
    for item in items {
        let item = item.get().as_bytes();
        let start = item.as_ptr() as usize - bytes.as_ptr() as usize;
        number += memchr::memchr_iter(b'\n', &bytes[counted_to..start]).count();
        counted_to = start;
        records.push((number, item));
    }
    Some(records)
}

fn filled_lines(bytes: &[u8]) -> Vec<(usize, &[u8])> {
    let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
    let mut records = Vec::new();
    let mut start = 0;
    for (number, end) in (1..).zip(ends) {
        let line = bytes[start..end].trim_ascii();
        if !line.is_empty() {
            records.push((number, line));
        }
        start = end + 1;
    }
    records
}

/// Whether the record is the start of a JSON value.
fn is_torn(record: &[u8]) -> bool {
    // serde_json calls a number invalid when it is cut after its sign, point or exponent.
    let stops_early = |error: serde_json::Error| {
        error.is_eof() || record.last().is_some_and(|last| b"-+.eE".contains(last))
    };
    serde_json::from_slice::<IgnoredAny>(record).is_err_and(stops_early)
}

/// Why a record could not be read, in words for the user.
fn cause(error: &serde_json::Error, record: &[u8]) -> String {
    let message = error.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(message, _)| message);
    let column = error.column();
    let here = record.get(column.saturating_sub(1)..).unwrap_or_default();
    let is_not_finite = here.starts_with(b"NaN")
        || here.starts_with(b"Infinity")
        || message == "number out of range";
    if str::from_utf8(record).is_err() {
        "it is not UTF-8 text".into()
    } else if is_not_finite {
        format!("the value at column {column} is not a finite number")
    } else if error.is_data() {
        message.into()
    } else if error.is_eof() {
        "the JSON stops before its end; each record must be on one line".into()
    } else {
        format!("it is not valid JSON ({message} at column {column})")
    }
}

/// The rows as JSON, one to a line.
pub fn to_text<T: Serialize>(rows: impl IntoIterator<Item = T>) -> Result<String> {
    rows.into_iter()
        .map(|row| Ok(serde_json::to_string(&row)? + "\n"))
        .collect()
}

/// Adds a line, which is on disk when this returns. A torn line before it is removed first.
pub fn append(path: &Path, row: &impl Serialize) -> Result<()> {
    let line = to_text([row])?;
    append_line(path, &line).with_context(|| format!("cannot write {}", path.display()))
}

fn append_line(path: &Path, line: &str) -> Result<()> {
    std::fs::create_dir_all(path.parent().map(PathBuf::from).unwrap_or_default())?;
    let mut file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    file.lock()?;
    let length = end_last_line(&mut file, path)?;
    if let Err(error) = file.write_all(line.as_bytes()) {
        // A full disk leaves half a line, which must not stay.
        _ = file.set_len(length);
        return Err(error.into());
    }
    Ok(file.sync_data()?)
}

/// Ends a last line that has no line break, or removes it if it is torn. Returns the new length of the file.
fn end_last_line(file: &mut File, path: &Path) -> Result<u64> {
    let mut last = *b"\n";
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    if last != *b"\n" {
        let bytes = std::fs::read(path)?;
        if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
            bail!("it was saved as UTF-16. Save it as UTF-8");
        }
        let start = memchr::memrchr(b'\n', &bytes).map_or(0, |newline| newline + 1);
        if is_torn(&bytes[start..]) {
            file.set_len(start as u64)?
        } else {
            file.write_all(b"\n")?
        }
    }
    Ok(file.metadata()?.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn wherever_a_writer_was_killed_the_next_one_loses_and_doubles_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (path, first, second) = (
            folder.path().join("rows"),
            "{\"n\":1}\n",
            "{\"n\":-2.5,\"é\":[true,\"\\u00e9\"]}",
        );
        for cut in 0..=second.len() {
            std::fs::write(
                &path,
                [first.as_bytes(), &second.as_bytes()[..cut]].concat(),
            )
            .unwrap();
            let whole = 1 + usize::from(cut == second.len());
            assert_eq!(
                super::read::<Value>(&path, "").unwrap().rows.len(),
                whole,
                "cut at {cut}"
            );
            super::append(&path, &json!({"n": 3})).unwrap();
            let lines = super::read::<Value>(&path, "").unwrap();
            assert_eq!((lines.rows.len(), lines.torn), (whole + 1, None));
        }
    }
}
