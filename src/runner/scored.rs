//! How a variant's app stands to the one that its rows were made with, for those who add no rows.

use std::time::Duration;

use anyhow::Result;

use super::code::{Code, Codebase, differing};
use super::identity::settings_of;
use super::run_file::RunFile;
use super::sameness::are_the_same;
use super::source::AppSource;
use super::staleness::changed_files;
use super::suite::Suite;
use crate::config::Config;
use crate::eval::Results;

/// What the variant's rows were made with. It is blank if there are none.
fn run_file_of(config: &Config, variant: &str) -> Result<RunFile> {
    let results = Results::read_or_empty(&config.runs, variant)?;
    if results.rows.is_empty() {
        return Ok(RunFile::default());
    }
    RunFile::read(&results.folder)
}

fn codebase_of(config: &Config) -> Result<Codebase> {
    // No grader runs, so none needs time.
    Codebase::of(config, &Suite::load(config, Duration::ZERO)?.grader_files)
}

/// Whether the rows of both variants were made with the same code and settings.
pub fn were_scored_alike(config: &Config, before: &str, after: &str) -> Result<bool> {
    let old_run = run_file_of(config, before)?;
    let new_run = run_file_of(config, after)?;
    let (Some(old), Some(new)) = (&old_run.scored_on, &new_run.scored_on) else {
        return Ok(false);
    };
    are_the_same(
        [old, new],
        [&old_run, &new_run],
        &codebase_of(config)?,
        config.variant(after)?,
    )
}

/// The settings and files in which the app on disk differs from what the variant's rows were made with.
///
/// There are none for a variant that has no rows, or that `git` pins.
pub fn edits_since_scored(config: &Config, variant: &str) -> Result<Vec<String>> {
    let run_file = run_file_of(config, variant)?;
    let (Some(scored), Some(today)) = (&run_file.scored_on, config.variants.get(variant)) else {
        return Ok(Vec::new());
    };
    if today.git.is_some() {
        return Ok(Vec::new());
    }
    let source = AppSource::of(today.clone(), codebase_of(config)?)?;
    let mut edits = differing(&scored.settings, &settings_of(today));
    edits.extend(changed_files(&source, &run_file)?);
    edits.extend(differing(&scored.system, &source.system_fingerprints()?));
    Ok(edits)
}

/// Whether the variant's `git` now names another commit than its rows were made with.
pub fn scored_commit_has_moved(config: &Config, variant: &str) -> Result<bool> {
    let run_file = run_file_of(config, variant)?;
    let (Some(Code::Commit { commit, .. }), Some(today)) =
        (run_file.code(), config.variants.get(variant))
    else {
        return Ok(false);
    };
    if today.git.is_none() {
        return Ok(false);
    }
    let code = Codebase::of(config, &[])?.code(today)?;
    Ok(code.git_id() != Some(commit))
}
