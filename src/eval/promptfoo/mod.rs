//! What `promptfoo eval -o FILE` writes, as JSON or JSON lines.
//!
//! An *entry* is one run of one test. A *column* is the entries of one prompt on one provider, and so one variant.

mod columns;
mod rows;
mod test;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
pub use test::{Test, task_ids};

use super::results::Results;
use crate::files;

const WAY_OUT: &str = "`promptfoo eval -o results.json` writes such a file";

/// Reads one column, which needs no name if it is the only one.
pub fn read(path: &Path, column: Option<&str>) -> Result<Results> {
    let text = files::read_text(path)?;
    let documents = serde_json::Deserializer::from_str(&text).into_iter();
    let documents: Vec<Value> = documents.collect::<Result<_, _>>().map_err(|error| {
        anyhow!(
            "{} is not promptfoo's JSON: {error}. {WAY_OUT}",
            path.display()
        )
    })?;
    let Some(entries) = entries_in(&documents) else {
        bail!(
            "{} holds no results of promptfoo. {WAY_OUT}. For results in onefold's own layout, name their folder",
            path.display()
        );
    };
    let column = columns::choose(&entries, column).with_context(|| path.display().to_string())?;
    let mut results =
        rows::results_of(&entries, &column).with_context(|| path.display().to_string())?;
    results.folder = path.into();
    Ok(results)
}

/// The entries of a file's JSON documents, in the order of their tests. `None` if it holds no results.
pub fn entries_in(documents: &[Value]) -> Option<Vec<&Value>> {
    let whole = documents.first()?.pointer("/results/results");
    let entries = whole
        .and_then(Value::as_array)
        .map_or(documents, Vec::as_slice);
    let is_entry = |entry: &Value| entry["success"].is_boolean() && entry["provider"].is_object();
    if entries.is_empty() || !entries.iter().all(is_entry) {
        return None;
    }
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|entry| (entry["testIdx"].as_u64(), entry["promptIdx"].as_u64()));
    Some(entries)
}
