//! The user's git repository. Nothing here touches its index, its branches or its files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::process::watchdog::{Leftover, Watched};
use crate::words::slug;

#[derive(Clone)]
pub struct Repository {
    pub top: PathBuf,
}

/// A path that differs between two versions.
pub struct Difference {
    pub path: String,
    pub is_new: bool,
}

/// A checkout of one commit in a temporary folder. It is removed when this is dropped, or when we die.
pub struct Worktree {
    pub top: PathBuf,
    _watched: Watched,
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .arg("-C")
        .arg(folder.join("."))
        .args(["-c", "core.hooksPath=/dev/null"])
        .stdin(Stdio::null());
    // Inside a hook, these point at the user's index.
    command
        .env_remove("GIT_INDEX_FILE")
        .env("GIT_OPTIONAL_LOCKS", "0");
    command
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run git. Install it")?;
    if !output.status.success() {
        bail!("git: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout)
        .trim_end_matches('\n')
        .into())
}

/// Turns pathspecs into exclusions. Each must open with its magic, as in `:(top)`.
fn excluding(pathspecs: &[String]) -> impl Iterator<Item = String> {
    pathspecs
        .iter()
        .map(|pathspec| pathspec.replacen(":(", ":(exclude,", 1))
}

/// The name that the user commits under.
pub fn user_name(folder: &Path) -> Option<String> {
    output(git(folder).args(["config", "user.name"])).ok()
}

impl Repository {
    /// The repository that holds a folder. One that ignores the folder does not count, as no commit could hold it.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = output(git(folder).args(["rev-parse", "--show-toplevel"])).ok()?;
        let top = Path::new(&top).canonicalize().ok()?;
        let folder = folder.join(".").canonicalize().ok()?;
        let is_ignored =
            folder != top && output(git(&top).arg("check-ignore").arg(&folder)).is_ok();
        (!is_ignored).then_some(Repository { top })
    }

    /// The id of the commit that a revision names.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let verify = [
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ];
        output(git(&self.top).args(verify)).ok()
    }

    /// The id of a tree with every file as it is now, but those that git ignores and those in `left_out` (pathspecs).
    pub fn tree(&self, left_out: &[String]) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        let with_index = |arguments: &[&str]| {
            let mut command = git(&self.top);
            command
                .env("GIT_INDEX_FILE", &index)
                .args(["-c", "core.splitIndex=false"])
                .args(arguments);
            command
        };
        self.copy_index(&index)?;

        let mut list = with_index(&["ls-files", "-z", "-mo", "--exclude-standard", "--", "."]);
        let listed = output(list.args(excluding(left_out)))?;
        // A name that ends in a slash is another repository.
        let changed: String = listed
            .split_inclusive('\0')
            .filter(|path| !path.ends_with("/\0"))
            .collect();
        let paths = scratch.path().join("paths");
        fs::write(&paths, changed)?;

        let mut update = with_index(&["update-index", "--add", "--remove", "--replace"]);
        output(update.args(["-z", "--stdin"]).stdin(File::open(paths)?))?;
        output(with_index(&["rm", "-rfq", "--cached", "--ignore-unmatch", "--"]).args(left_out))?;
        output(&mut with_index(&["write-tree"]))
    }

    /// A copy of the user's index saves reading unchanged files. It keeps its time, by which git spots late edits.
    fn copy_index(&self, target: &Path) -> Result<()> {
        let relative = output(git(&self.top).args(["rev-parse", "--git-path", "index"]))?;
        let own = self.top.join(relative);
        if fs::copy(&own, target).is_ok() {
            let modified = own.metadata()?.modified()?;
            File::options()
                .write(true)
                .open(target)?
                .set_modified(modified)?;
        }
        Ok(())
    }

    /// Each path that differs between two trees or commits.
    pub fn differences(
        &self,
        old: &str,
        new: &str,
        left_out: &[String],
    ) -> Result<Vec<Difference>> {
        let listed = output(
            git(&self.top)
                .args(["diff-tree", "-r", "-z", "--name-status"])
                .args([old, new, "--", "."])
                .args(excluding(left_out)),
        )?;
        let fields: Vec<_> = listed.split('\0').collect();
        Ok(fields
            .chunks_exact(2)
            .map(|change| Difference {
                path: change[1].into(),
                is_new: change[0] == "A",
            })
            .collect())
    }

    /// Commits a tree under `refs/onefold/`, where no push or log finds it and no clean-up removes it.
    pub fn keep(&self, tree: &str, name: &str) -> Result<String> {
        let message = format!("The code that {name} was scored on");
        let commit = output(
            git(&self.top)
                .args(["-c", "user.name=onefold"])
                .args(["-c", "user.email=onefold@localhost"])
                .args(["commit-tree", "--no-gpg-sign", "-m", &message, tree]),
        )?;
        let reference = format!("refs/onefold/{}/{}", slug(name), &commit[..12]);
        output(git(&self.top).args(["update-ref", &reference, &commit]))?;
        Ok(commit)
    }

    pub fn check_out(&self, commit: &str) -> Result<Worktree> {
        let top = tempfile::Builder::new()
            .prefix("onefold-")
            .tempdir()?
            .keep()
            .canonicalize()?;
        let worktree = Worktree {
            _watched: Watched::new(Leftover::Worktree {
                repository: self.top.clone().into(),
                top: top.clone().into(),
            }),
            top,
        };
        output(
            git(&self.top)
                .args(["worktree", "add", "--quiet", "--detach"])
                .arg(&worktree.top)
                .arg(commit),
        )?;
        Ok(worktree)
    }
}
