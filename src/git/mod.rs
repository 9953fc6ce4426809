//! The user's git repository, which is only read, and a store of snapshots apart from it.

mod checkout;
mod migration;
mod repository;
mod store;

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use checkout::Worktree;
pub use repository::Repository;
pub use store::{Difference, Store};

/// Inside a hook, these point at the user's repository, whatever folder git is run in.
const LOCATIONS: [&str; 5] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
];

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder.join("."));
    for setting in [
        "core.hooksPath=/dev/null",
        "core.fsmonitor=false",
        "core.splitIndex=false",
        "core.ignoreStat=false",
    ] {
        command.args(["-c", setting]);
    }
    for variable in LOCATIONS {
        command.env_remove(variable);
    }
    command.env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null());
    command
}

fn bytes(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().context("cannot run git. Install it")?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    match String::from_utf8_lossy(&output.stderr).trim() {
        "" => bail!("git ended with {}", output.status),
        message => bail!("git: {message}"),
    }
}

fn output(command: &mut Command) -> Result<String> {
    let bytes = bytes(command)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_end_matches('\n').into())
}

/// The paths that a command prints under `-z`.
fn paths(command: &mut Command) -> Result<Vec<PathBuf>> {
    let bytes = bytes(command)?;
    let names = bytes.split(|byte| *byte == 0);
    let names = names.filter(|name| !name.is_empty());
    Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
}

/// Runs a command with this as its standard input.
fn feed(command: &mut Command, input: &[u8]) -> Result<()> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    bytes(command.stdin(file)).map(drop)
}

/// The name that the user commits under.
pub fn user_name(folder: &Path) -> Option<String> {
    output(git(folder).args(["config", "user.name"])).ok()
}
