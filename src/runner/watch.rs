//! Looks at the user's files after each conversation, so that one which may have met an edit never becomes a row.
//!
//! As this happens before a row is written, no way of ending a run can hide an edit.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::Result;

use super::app::{App, Attempt, Failure, Script, random_id};
use super::code::{Code, Codebase, differing, is_handwritten};
use super::run_file::RunFile;
use crate::config::Variant;
use crate::git::Difference;
use crate::process;
use crate::words::list;

/// What changes whenever a file is written.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed_at: (i64, i64),
}

/// The files of one side during a run.
pub struct Watch {
    pub codebase: Arc<Codebase>,
    pub variant: Variant,
    /// What the rows are of.
    pub code: Code,
    /// The side's results.
    pub folder: PathBuf,
    /// Files that changed during other runs too.
    pub written_before: BTreeSet<String>,
    pub last_look: Mutex<Look>,
    /// The edited files, once an edit has been seen.
    pub edits: OnceLock<Vec<String>>,
}

/// The files as they were when they last proved to be unedited.
#[derive(Default)]
pub struct Look {
    began: Option<Instant>,
    stamps: Option<BTreeMap<String, Stamp>>,
    written_by_app: BTreeSet<String>,
}

/// An app that runs on the user's own files.
pub struct WatchedApp {
    pub app: Box<dyn App>,
    pub watch: Arc<Watch>,
}

impl App for WatchedApp {
    fn converse(&self, script: &Script) -> Attempt {
        let attempt = self.app.converse(script);
        let converse_again = || {
            self.app.converse(&Script {
                id: random_id(32),
                ..*script
            });
        };
        let halts = match self.watch.look(converse_again) {
            Err(error) => Some(format!("{error:#}")),
            Ok(()) => match self.watch.edits.get() {
                Some(edits) => Some(format!("{} changed during the run", list(edits, 5))),
                None => return attempt,
            },
        };
        // The recording stays, as its tokens were spent.
        Attempt {
            failure: Some(Failure::interrupted()),
            halts,
            ..attempt
        }
    }
}

/// Whether a file that appeared during a run is one that an app leaves, and not a new module or prompt.
///
/// The app could pick up a handwritten file that lies among others of its kind: in its folder, or in the one above.
fn is_left_by_app(change: &Difference, old_files: &BTreeSet<PathBuf>) -> bool {
    if !change.is_new || !is_handwritten(&change.path) {
        return change.is_new;
    }
    let path = Path::new(&change.path);
    let above = path.ancestors().nth(2);
    let above = above.filter(|folder| !folder.as_os_str().is_empty());
    let is_near = |other: &Path| {
        other.parent() == path.parent() || above.is_some_and(|above| other.starts_with(above))
    };
    let is_alike = |other: &PathBuf| other.extension() == path.extension() && is_near(other);
    !old_files.iter().any(is_alike)
}

impl Watch {
    /// Sets `edits` if the files are no longer the code that the rows are of.
    fn look(&self, converse_again: impl Fn()) -> Result<()> {
        let ended = Instant::now();
        let mut last = self
            .last_look
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // One look serves all the conversations that ended before it.
        if self.edits.get().is_some() || last.began.is_some_and(|began| began > ended) {
            return Ok(());
        }
        let began = Instant::now();
        let mut stamps = self.stamps()?;
        stamps.retain(|path, _| !last.written_by_app.contains(path));
        if last.stamps.as_ref() != Some(&stamps) {
            last.written_by_app = self.sort_changes(converse_again)?;
            last.stamps = Some(stamps);
        }
        last.began = Some(began);
        Ok(())
    }

    /// Sorts the changed files into edits and the app's own state. Returns all of its state.
    fn sort_changes(&self, converse_again: impl Fn()) -> Result<BTreeSet<String>> {
        let mut run_file = RunFile::read(&self.folder)?;
        let known = run_file.written_by_app.len();
        let mut changes = self.codebase.changes_since(&self.code, &self.variant)?;
        changes.retain(|change| !run_file.written_by_app.contains(&change.path));
        if changes.is_empty() {
            return Ok(run_file.written_by_app);
        }

        let mut old_files = self.codebase.files_like(&self.code, &self.variant)?;
        let new = changes.iter().filter(|change| change.is_new);
        for path in new
            .map(|change| &change.path)
            .chain(&run_file.written_by_app)
        {
            old_files.remove(Path::new(path));
        }
        let mut edits = Vec::new();
        for change in changes {
            if is_left_by_app(&change, &old_files) || self.written_before.contains(&change.path) {
                run_file.written_by_app.insert(change.path);
            } else {
                edits.push(change.path);
            }
        }
        if !edits.is_empty() && !edits.iter().any(|path| is_handwritten(path)) {
            // Only the app's own state changes again with another conversation.
            let rewritten = self.written_during(converse_again)?;
            let state = edits.extract_if(.., |path| rewritten.contains(path));
            run_file.written_by_app.extend(state);
        }
        if !edits.is_empty() {
            _ = self.edits.set(edits);
        }
        if run_file.written_by_app.len() > known {
            run_file.write(&self.folder)?;
        }
        Ok(run_file.written_by_app)
    }

    fn written_during(&self, conversation: impl Fn()) -> Result<Vec<String>> {
        let before = self.stamps()?;
        if !process::is_interrupted() {
            conversation();
        }
        Ok(differing(&before, &self.stamps()?))
    }

    fn stamps(&self) -> Result<BTreeMap<String, Stamp>> {
        let mut stamps = BTreeMap::new();
        let top = self.codebase.top_of(&self.code);
        for path in self.codebase.files_like(&self.code, &self.variant)? {
            let file = top.join(&path);
            if let Ok(metadata) = file.metadata().or_else(|_| file.symlink_metadata()) {
                let stamp = Stamp {
                    inode: metadata.ino(),
                    size: metadata.size(),
                    changed_at: (metadata.ctime(), metadata.ctime_nsec()),
                };
                stamps.insert(path.display().to_string(), stamp);
            }
        }
        Ok(stamps)
    }
}
