//! Whether stored results still belong to today's tasks and variant, and on which code more can be added.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::code::{Code, differing, is_handwritten};
use super::identity::{Identity, settings_of};
use super::run_file::RunFile;
use super::source::{AppSource, saved_system};
use super::suite::Suite;
use crate::agent::system::{SYSTEM_FILE, System};
use crate::escape::shell;
use crate::eval::Results;
use crate::words::list;

/// How a variant's files stand to those that it was scored on.
pub enum Standing {
    Unchanged,
    /// Files changed, and the old ones can still be run. It holds the note for the user.
    OldCodeIsKept(String),
    /// Files changed, and the old ones are gone. It holds the refusal.
    OldCodeIsLost(String),
    /// Another runner made the results. It holds the refusal.
    Unknown(String),
}

/// The way out of every refusal here.
pub fn how_to_start_over(name: &str) -> String {
    let name = shell(name);
    format!("`onefold run {name} --fresh` scores it as it is now, and moves the old results aside")
}

/// The refusal for results whose code was edited during a run.
pub fn edited_while_running(name: &str, run_file: &RunFile) -> Option<String> {
    let edited = Vec::from_iter(&run_file.edited_while_running);
    if edited.is_empty() {
        return None;
    }
    Some(format!(
        "{} changed while {name} ran, so its rows may be of two versions. \
         If the app does not use that, delete `edited_while_running` from its run.json; otherwise {}",
        list(&edited, 5),
        how_to_start_over(name)
    ))
}

/// Refuses results whose tasks, checks or `writes` have changed.
pub fn check_tasks(suite: &Suite, results: &Results, run_file: &RunFile) -> Result<()> {
    let indices = suite.indices();
    let mut new_inputs = BTreeSet::new();
    let mut new_checks = BTreeSet::new();
    for row in &results.rows {
        let (Some(old), Some(&index)) = (&row.task_fingerprint, indices.get(row.task())) else {
            continue;
        };
        let new = &suite.fingerprints[index];
        if old.input != new.input {
            new_inputs.insert(row.task());
        }
        if old.checks != new.checks {
            new_checks.insert(row.task());
        }
    }

    let name = &results.name;
    if !new_inputs.is_empty() {
        bail!(
            "the turns or the context of {} changed since {name} was scored. \
             Give a changed task a new id; or {}",
            list(&Vec::from_iter(new_inputs), 8),
            how_to_start_over(name)
        );
    }
    let regrade = format!(
        "`onefold run {} --regrade` applies that to the saved transcripts, at no cost",
        shell(name)
    );
    if !new_checks.is_empty() {
        let tasks = list(&Vec::from_iter(new_checks), 8);
        bail!("the checks of {tasks} changed since {name} was scored. {regrade}");
    }
    if run_file.scored_on.is_some() && run_file.writes != suite.writes() {
        bail!("`writes` in onefold.toml changed since {name} was scored. {regrade}");
    }
    Ok(())
}

/// Refuses changed settings, and points `source` at the code and the system that were scored.
pub fn return_to_scored(
    source: &mut AppSource,
    results: &Results,
    run_file: &RunFile,
) -> Result<Standing> {
    let name = &results.name;
    let start_over = how_to_start_over(name);
    let Some(old) = &run_file.scored_on else {
        return Ok(Standing::Unknown(format!(
            "the results of {name} come from another runner, so new rows could be of other code. \
             {start_over}"
        )));
    };
    let mut files = changed_files(source, run_file)?;
    let code_changed = !files.is_empty();
    let settings = changed_settings(source, old, code_changed);
    if !settings.is_empty() {
        bail!(
            "{} of [variants.{name}] changed since it was scored. \
             Put that back, or add a variant; or {start_over}",
            list(&settings, 8)
        );
    }

    let kept = run_file
        .code()
        .and_then(|code| source.codebase.kept_as(code));
    let mut why_lost = None;
    if code_changed && kept.is_none() {
        why_lost = Some(match old.code {
            Some(Code::Files(_)) => "it was in no git repository",
            _ => "its snapshot is gone",
        });
    }
    if code_changed || source.variant.git.is_some() {
        source.checkout = kept;
    }

    let system_files = differing(&old.system, &source.system_fingerprints()?);
    if !system_files.is_empty() {
        source.system = System::load(&saved_system(&results.folder).join(SYSTEM_FILE)).ok();
        if source.system_fingerprints()? != old.system {
            why_lost.get_or_insert("the copy among its results is gone or edited");
        }
    }
    files.extend(system_files);
    if files.is_empty() {
        return Ok(Standing::Unchanged);
    }

    let changed = format!("{} changed since {name} was scored", list(&files, 5));
    Ok(match why_lost {
        Some(reason) => Standing::OldCodeIsLost(format!(
            "{changed}, and the old code cannot be had: {reason}. Undo the edit; or {start_over}"
        )),
        None => Standing::OldCodeIsKept(format!(
            "{changed}. Its results, and any new repeats, are of the old code."
        )),
    })
}

/// Takes the data files that are new since a run ended to be the app's, which may write as it exits.
pub fn add_leftovers(source: &AppSource, run_file: &mut RunFile) -> Result<()> {
    let Some(code) = run_file.code().filter(|_| source.variant.git.is_none()) else {
        return Ok(());
    };
    for change in source.codebase.changes_since(code, &source.variant)? {
        if change.is_new && !is_handwritten(&change.path) {
            run_file.written_by_app.insert(change.path);
        }
    }
    Ok(())
}

/// The app's files that changed since it was scored, without those that it writes itself.
pub fn changed_files(source: &AppSource, run_file: &RunFile) -> Result<Vec<String>> {
    let Some(code) = run_file.code() else {
        return Ok(Vec::new());
    };
    let changes = source.codebase.changes_since(code, &source.variant)?;
    let mut paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
    paths.retain(|path| !run_file.written_by_app.contains(path));
    Ok(paths)
}

/// The names of the settings that changed. Another `git` counts only if it names other code.
fn changed_settings(source: &AppSource, old: &Identity, code_changed: bool) -> Vec<String> {
    let mut settings = differing(&old.settings, &settings_of(&source.variant));
    let old_revision = match &old.code {
        Some(Code::Commit { revision, .. }) => Some(revision),
        _ => None,
    };
    if code_changed && old_revision != source.variant.git.as_ref() {
        settings.push("git".into());
    }
    settings
}
