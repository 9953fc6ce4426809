//! A bare repository of our own, for snapshots. It borrows no object, so the user's clean-ups cannot harm it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::repository::Repository;
use super::{feed, git, output, paths};
use crate::files;

/// A snapshot holds the bytes on disk, whatever the user's attributes would make of them.
const NO_CONVERSION: &str = "* -text -filter -ident -working-tree-encoding\n";

pub struct Store {
    pub repository: Repository,
    /// An absolute path inside a private folder.
    pub(super) folder: PathBuf,
}

/// A path that differs between two versions.
pub struct Difference {
    pub path: String,
    pub is_new: bool,
}

impl Store {
    /// Nothing is written before the first snapshot.
    pub fn new(repository: Repository, folder: PathBuf) -> Self {
        Store { repository, folder }
    }

    pub(super) fn create(&self) -> Result<()> {
        if self.folder.exists() {
            return Ok(());
        }
        let parent = self.folder.parent().unwrap_or(&self.folder);
        files::ensure_private_folder(parent)?;
        let draft = tempfile::tempdir_in(parent)?;
        self.repository.init_alike(draft.path(), &["--bare"])?;
        files::write(&draft.path().join("info/attributes"), NO_CONVERSION)?;
        // A copy of the folder, such as a CI cache, may drop empty folders, and git needs this one.
        files::write(&draft.path().join("refs/.keep"), "")?;
        match fs::rename(draft.path(), &self.folder) {
            // Another onefold may have been first.
            Err(error) if !self.folder.exists() => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(super) fn git(&self) -> Command {
        let mut command = git(&self.repository.top);
        command.env("GIT_DIR", &self.folder);
        command
    }

    /// Whether the store itself holds this tree or commit.
    pub fn has(&self, id: &str) -> bool {
        output(self.git().args(["cat-file", "-e", "--end-of-options", id])).is_ok()
    }

    /// Saves these files, given from the repository's top, as they are on disk. Returns their tree's id.
    pub fn save(&self, files: &BTreeSet<PathBuf>) -> Result<String> {
        self.create()?;
        // The last index saves reading unchanged files. It keeps its time, by which git spots late edits.
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let index = scratch.path().join("index");
        let last_index = self.folder.join("index");
        if let Ok(mut last) = File::open(&last_index) {
            let mut copy = File::create(&index)?;
            std::io::copy(&mut last, &mut copy)?;
            copy.set_modified(last.metadata()?.modified()?)?;
        }
        let tree = self.write_tree(&self.repository.top, files, &index)?;
        if index.exists() {
            fs::rename(index, last_index)?;
        }
        Ok(tree)
    }

    /// Brings an index in line with these files under `top`, and returns their tree's id.
    pub(super) fn write_tree(
        &self,
        top: &Path,
        files: &BTreeSet<PathBuf>,
        index: &Path,
    ) -> Result<String> {
        let with_index = |arguments: &[&str]| {
            let mut command = git(top);
            command
                .env("GIT_DIR", &self.folder)
                .env("GIT_INDEX_FILE", index)
                .env("GIT_WORK_TREE", top)
                .args(["-c", "core.looseCompression=1"])
                .args(arguments);
            command
        };
        let listed = paths(&mut with_index(&["ls-files", "-z"]))?;
        let gone = listed.iter().filter(|path| !files.contains(*path));
        let mut remove = with_index(&["update-index", "--force-remove", "-z", "--stdin"]);
        feed(&mut remove, &terminated(gone))?;
        let mut add = with_index(&["update-index", "--add", "--remove", "-z", "--stdin"]);
        feed(&mut add, &terminated(files.iter()))?;
        output(&mut with_index(&["write-tree"]))
    }

    /// Each path that differs between two trees or commits, which are the store's or the user's.
    pub fn differences(&self, old: &str, new: &str) -> Result<Vec<Difference>> {
        let mut diff = self.reading_both(&self.repository)?;
        diff.args(["diff-tree", "-r", "-z", "--name-status"]);
        let listed = output(diff.args(["--ignore-submodules=none", old, new, "--"]))?;
        let fields: Vec<_> = listed.split('\0').collect();
        let (changes, _) = fields.as_chunks();
        Ok(changes
            .iter()
            .map(|&[status, path]| Difference {
                path: path.into(),
                is_new: status == "A",
            })
            .collect())
    }

    /// A git command in one of the user's repositories that also sees the store's objects.
    pub(super) fn reading_both(&self, repository: &Repository) -> Result<Command> {
        let mut command = git(&repository.top);
        let objects = self.folder.join("objects");
        if objects.exists() {
            // In quotes, a colon does not end the path.
            let quoted = serde_json::to_string(&objects)?;
            command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted);
        }
        Ok(command)
    }
}

/// Paths as git reads them under `-z`.
fn terminated<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for path in paths {
        bytes.extend(path.as_os_str().as_bytes());
        bytes.push(0);
    }
    bytes
}
