//! Old code in a temporary folder, of which the user's repository knows nothing.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::repository::Repository;
use super::store::Store;
use super::{git, output};
use crate::files;
use crate::process::watchdog::{Leftover, Watched};

const SUBMODULE_MODE: &str = "160000";

/// A checkout of one version in a temporary folder. It is removed when this is dropped, or when we die.
pub struct Worktree {
    pub top: PathBuf,
    _watched: Watched,
}

impl Worktree {
    fn empty() -> Result<Self> {
        let top = tempfile::Builder::new()
            .prefix("onefold-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()?
            .keep()
            .canonicalize()?;
        Ok(Worktree {
            _watched: Watched::new(Leftover::Folder(top.clone().into())),
            top,
        })
    }
}

impl Store {
    /// Checks out a snapshot's tree, or a commit with its submodules.
    pub fn check_out(&self, id: &str) -> Result<Worktree> {
        let worktree = Worktree::empty()?;
        let top = &worktree.top;
        // Builds ask git for the top folder and the version, so the checkout is a repository too.
        self.repository.init_alike(top, &[])?;
        let mut borrowed = self.repository.objects()?.into_os_string();
        if self.folder.exists() {
            borrowed.push("\n");
            borrowed.push(self.folder.join("objects"));
        }
        let alternates = top.join(".git/objects/info/alternates");
        files::write(&alternates, borrowed.as_bytes())?;

        let index = top.join(".git/index");
        let commit = if output(git(top).args(["cat-file", "-t", id]))? == "tree" {
            write_files(self.git(), id, top, &index)?;
            let author = [
                "-c",
                "user.name=onefold",
                "-c",
                "user.email=onefold@localhost",
            ];
            let commit_tree = ["commit-tree", "--no-gpg-sign", "-m", "Snapshot", id];
            output(git(top).args(author).args(commit_tree))?
        } else {
            self.write_commit(&self.repository, id, top, &index)?;
            id.into()
        };
        output(git(top).args(["update-ref", "--no-deref", "HEAD", &commit]))?;
        Ok(worktree)
    }

    /// Saves a commit's files as they are once checked out: after its filters, and with its submodules' files.
    pub fn save_checkout(&self, commit: &str) -> Result<String> {
        self.create()?;
        let worktree = self.check_out(commit)?;
        let top = &worktree.top;
        let mut files = BTreeSet::new();
        let walk = walkdir::WalkDir::new(top).into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                files.insert(entry.path().strip_prefix(top)?.to_owned());
            }
        }
        self.write_tree(top, &files, &top.join(".git/snapshot-index"))
    }

    /// Writes a commit's files through the repository's own filters, and then its submodules'.
    fn write_commit(
        &self,
        repository: &Repository,
        commit: &str,
        target: &Path,
        index: &Path,
    ) -> Result<()> {
        write_files(self.reading_both(repository)?, commit, target, index)?;
        let mut list = self.reading_both(repository)?;
        for entry in output(list.args(["ls-tree", "-r", "-z", commit]))?.split('\0') {
            let Some((SUBMODULE_MODE, rest)) = entry.split_once(" commit ") else {
                continue;
            };
            let (pinned, path) = rest.split_once('\t').context("git listed no path")?;
            let Some(submodule) = repository.nested_at(path.as_ref()) else {
                // The user has not fetched it either.
                continue;
            };
            let scratch = tempfile::tempdir()?;
            let index = scratch.path().join("index");
            self.write_commit(&submodule, pinned, &target.join(path), &index)
                .with_context(|| {
                    format!("cannot check out {pinned} of the submodule {path}. Fetch it there")
                })?;
        }
        Ok(())
    }
}

fn write_files(mut git: Command, id: &str, target: &Path, index: &Path) -> Result<()> {
    git.env("GIT_INDEX_FILE", index)
        .env("GIT_WORK_TREE", target)
        .args(["-c", "core.sparseCheckout=false"])
        .args(["read-tree", "--reset", "-u", "--no-recurse-submodules", id]);
    output(&mut git).map(drop)
}
