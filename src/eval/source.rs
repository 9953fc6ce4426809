//! Finds the results that a command line names, whoever wrote them.

use std::path::Path;

use anyhow::Result;

use super::promptfoo;
use super::results::Results;

/// Reads a variant's folder in `runs`, or promptfoo's results. For those, either `runs` is the file and `name` one of
/// its columns, or `name` is the file, which `#` and a column may follow.
pub fn read_results(runs: &Path, name: &str) -> Result<Results> {
    if runs.is_file() {
        return promptfoo::read(runs, Some(name));
    }
    let (file, column) = match name.rsplit_once('#') {
        Some((file, column)) if is_json(file) => (file, Some(column)),
        _ => (name, None),
    };
    if !is_json(file) || runs.join(name).is_dir() {
        return Results::read(runs, name);
    }
    let in_runs = runs.join(file);
    let path = if in_runs.is_file() {
        &in_runs
    } else {
        Path::new(file)
    };
    Ok(Results {
        name: name.into(),
        ..promptfoo::read(path, column)?
    })
}

fn is_json(file: &str) -> bool {
    file.ends_with(".json") || file.ends_with(".jsonl")
}
