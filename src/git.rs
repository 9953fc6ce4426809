//! The user's git repository. Nothing here touches its index, its branches or its files.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::process::Watchdog;

#[derive(Clone)]
pub struct Repository {
    pub top: PathBuf,
}

/// A checkout of one commit in a temporary folder. It is removed when this is dropped, or when we die.
pub struct Worktree {
    pub top: PathBuf,
    _remover: Watchdog,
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

/// Each pathspec must open with its magic, as in `:(top)`.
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
    /// `None` also for a folder that its repository ignores, as no commit could hold its files.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = Path::new(&output(git(folder).args(["rev-parse", "--show-toplevel"])).ok()?)
            .canonicalize()
            .ok()?;
        let folder = folder.join(".").canonicalize().ok()?;
        let is_ignored =
            folder != top && output(git(&top).arg("check-ignore").arg(&folder)).is_ok();
        (!is_ignored).then_some(Repository { top })
    }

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
        // A copy of the user's index saves reading unchanged files. It keeps its time, by which git spots late edits.
        let own = self.top.join(output(git(&self.top).args([
            "rev-parse",
            "--git-path",
            "index",
        ]))?);
        if std::fs::copy(&own, &index).is_ok() {
            std::fs::File::options()
                .write(true)
                .open(&index)?
                .set_modified(own.metadata()?.modified()?)?;
        }
        let listed = output(
            with_index(&["ls-files", "-z", "-mo", "--exclude-standard", "--", "."])
                .args(excluding(left_out)),
        )?;
        let paths = scratch.path().join("paths");
        // A name that ends in a slash is another repository.
        std::fs::write(
            &paths,
            listed
                .split_inclusive('\0')
                .filter(|path| !path.ends_with("/\0"))
                .collect::<String>(),
        )?;
        output(
            with_index(&[
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
            ])
            .stdin(std::fs::File::open(paths)?),
        )?;
        output(with_index(&["rm", "-rfq", "--cached", "--ignore-unmatch", "--"]).args(left_out))?;
        output(&mut with_index(&["write-tree"]))
    }

    /// Each path that differs between two trees or commits, and whether it is new.
    pub fn differences(
        &self,
        old: &str,
        new: &str,
        left_out: &[String],
    ) -> Result<Vec<(String, bool)>> {
        let listed = output(
            git(&self.top)
                .args([
                    "diff-tree",
                    "-r",
                    "-z",
                    "--name-status",
                    old,
                    new,
                    "--",
                    ".",
                ])
                .args(excluding(left_out)),
        )?;
        let fields: Vec<_> = listed.split('\0').collect();
        Ok(fields
            .chunks_exact(2)
            .map(|change| (change[1].into(), change[0] == "A"))
            .collect())
    }

    /// Commits a tree under `refs/onefold/`, where no push or log finds it and no clean-up removes it.
    pub fn keep(&self, tree: &str, name: &str) -> Result<String> {
        let mut commit = git(&self.top);
        commit.args([
            "-c",
            "user.name=onefold",
            "-c",
            "user.email=onefold@localhost",
            "commit-tree",
            "--no-gpg-sign",
        ]);
        let commit =
            output(commit.args(["-m", &format!("The code that {name} was scored on"), tree]))?;
        output(git(&self.top).args([
            "update-ref",
            &format!(
                "refs/onefold/{}/{}",
                crate::words::slug(name),
                &commit[..12]
            ),
            &commit,
        ]))?;
        Ok(commit)
    }

    pub fn check_out(&self, commit: &str) -> Result<Worktree> {
        const REMOVES: &str = r#"cat >/dev/null; git -C "$1" worktree remove --force --force "$2" || { rm -rf "$2"; git -C "$1" worktree prune; }"#;
        let top = tempfile::Builder::new()
            .prefix("onefold-")
            .tempdir()?
            .keep()
            .canonicalize()?;
        let worktree = Worktree {
            _remover: Watchdog::start(REMOVES, &[&self.top, &top])?,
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
