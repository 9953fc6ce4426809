//! A second onefold process, which cleans up what the first leaves behind.
//!
//! It reads a pipe that only the first holds, and so sees its end even after `kill -9`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// The hidden subcommand that runs [`serve`].
pub const SUBCOMMAND: &str = "__watchdog";

/// The variable in every child's environment by which Linux can find those that left their process group.
pub(super) const MARK_VARIABLE: &str = "ONEFOLD_RUN";
pub(super) static MARK: LazyLock<String> =
    LazyLock::new(|| format!("{}-{}", std::process::id(), crate::time::nanoseconds()));

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

/// Something that must not outlive us.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Leftover {
    /// A process group, by its leader's id.
    Group(u32),
    /// A temporary folder. Its path is no `PathBuf`, which JSON holds only if it is UTF-8.
    Folder(OsString),
}

/// A line of the watchdog's input.
#[derive(Serialize, Deserialize)]
enum Message {
    /// The value of `MARK_VARIABLE` in the children.
    Mark(String),
    Watch(Leftover),
    Forget(Leftover),
}

/// Removes a leftover when it is dropped. If we die first, the watchdog does.
pub struct Watched(Leftover);

impl Watched {
    pub fn new(leftover: Leftover) -> Self {
        tell(&Message::Watch(leftover.clone()));
        Watched(leftover)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.remove();
        tell(&Message::Forget(self.0.clone()));
    }
}

/// Declares that this executable runs [`serve`] when it is given [`SUBCOMMAND`].
///
/// Without this no watchdog starts, so a program that only uses the library is never started again.
pub fn enable() {
    IS_ENABLED.store(true, Relaxed);
}

fn tell(message: &Message) {
    static PIPE: LazyLock<io::Result<Mutex<ChildStdin>>> = LazyLock::new(start);
    if IS_ENABLED.load(Relaxed)
        && let Ok(pipe) = &*PIPE
    {
        let mut pipe = pipe.lock().unwrap_or_else(PoisonError::into_inner);
        _ = send(&mut pipe, message);
    }
}

fn send(pipe: &mut ChildStdin, message: &Message) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    pipe.write_all(line.as_bytes())
}

fn start() -> io::Result<Mutex<ChildStdin>> {
    // Under this name it escapes a `killall onefold`, and starts even if the file has been replaced.
    let mut executable = PathBuf::from("/proc/self/exe");
    if !executable.exists() {
        executable = std::env::current_exe()?;
    }
    let watchdog = Command::new(executable)
        .arg(SUBCOMMAND)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let mut pipe = watchdog.stdin.ok_or(io::ErrorKind::BrokenPipe)?;
    send(&mut pipe, &Message::Mark(MARK.clone()))?;
    Ok(Mutex::new(pipe))
}

/// Is the watchdog: waits for the end of standard input, and then removes all that it was told to watch.
pub fn serve() {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // Nothing reads the flag, so the signal is ignored.
        _ = signal_hook::flag::register(signal, Arc::default());
    }
    let mut mark = None;
    let mut watched = Vec::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Message::Mark(value)) => mark = Some(value),
            Ok(Message::Watch(leftover)) => watched.push(leftover),
            Ok(Message::Forget(leftover)) => watched.retain(|other| *other != leftover),
            // A kill can cut the last line short.
            Err(_) => {}
        }
    }
    // Processes go first, as they could still write into a folder.
    let (groups, folders): (Vec<_>, Vec<_>) = watched
        .iter()
        .partition(|leftover| matches!(leftover, Leftover::Group(_)));
    for group in groups {
        group.remove();
    }
    if let Some(mark) = mark {
        kill_marked(&mark);
    }
    for folder in folders {
        folder.remove();
    }
}

impl Leftover {
    fn remove(&self) {
        match self {
            Leftover::Group(leader) => signal_group(*leader, Signal::KILL),
            Leftover::Folder(path) => _ = std::fs::remove_dir_all(path),
        }
    }
}

pub(super) fn signal_group(leader: u32, signal: Signal) {
    if let Some(leader) = pid(leader) {
        _ = kill_process_group(leader, signal);
    }
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// Kills the processes that have the mark in their environment. Only Linux shows that.
fn kill_marked(mark: &str) {
    let Ok(processes) = std::fs::read_dir("/proc") else {
        return;
    };
    let marked = format!("{MARK_VARIABLE}={mark}");
    for process in processes.flatten() {
        let id = process.file_name().to_string_lossy().parse().ok();
        let Some(id) = id.and_then(pid) else {
            continue;
        };
        let environment = std::fs::read(process.path().join("environ")).unwrap_or_default();
        let mut variables = environment.split(|byte| *byte == 0);
        if variables.any(|variable| variable == marked.as_bytes()) {
            _ = kill_process(id, Signal::KILL);
        }
    }
}
