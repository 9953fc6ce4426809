//! Whether two variants are one and the same app.

use std::path::Path;

use anyhow::Result;

use super::code::{Code, Codebase};
use super::identity::Identity;
use super::run_file::RunFile;
use crate::config::Variant;

/// Whether they differ in nothing but the state that the app wrote in `runs`. `variant` is the second one's.
pub fn are_the_same(
    [old, new]: [&Identity; 2],
    runs: [&RunFile; 2],
    codebase: &Codebase,
    variant: &Variant,
) -> Result<bool> {
    if old.settings_in_effect().ne(new.settings_in_effect()) || old.system != new.system {
        return Ok(false);
    }
    let (Some(old_code), Some(new_code)) = (&old.code, &new.code) else {
        return Ok(old.code == new.code);
    };
    let mut changes = codebase.differences(old_code, new_code);
    if old_code.git_id().is_some() {
        codebase.keep_within_reach(&mut changes, variant)?;
    }
    if matches!(
        (old_code, new_code),
        (Code::Commit { .. }, Code::Snapshot(_))
    ) && let Some(store) = &codebase.store
    {
        // No commit tells whether such a file, a `.env` say, was there all along.
        let untracked = store.repository.untracked()?;
        changes.retain(|change| !change.is_new || !untracked.contains(Path::new(&change.path)));
    }
    let is_state = |path| runs.iter().any(|run| run.written_by_app.contains(path));
    Ok(changes.iter().all(|change| is_state(&change.path)))
}
