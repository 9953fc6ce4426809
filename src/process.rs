//! Child processes that cannot outlive us, block us or fill our memory.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGINT, SIGTERM};

/// A longer line arrives cut to this size.
pub const LINE_BYTES: usize = 16 << 20;
const LOG_BYTES: usize = 64 << 10;
/// How often a wait looks for Ctrl-C.
pub const GLANCE: Duration = Duration::from_millis(25);

/// In every child's environment, by which Linux can find those that left their process group.
static RUN_MARK: LazyLock<String> =
    LazyLock::new(|| format!("{}-{}", std::process::id(), crate::time::nanoseconds()));
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on Ctrl-C only sets `is_interrupted`. A second one ends the program.
pub fn catch_interrupts() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [SIGINT, SIGTERM] {
            _ = signal_hook::flag::register_conditional_shutdown(
                signal,
                130,
                Arc::clone(&INTERRUPTED),
            );
            _ = signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED));
        }
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// A shell script that reads a pipe which only we hold, and so sees its end even after `kill -9`.
pub struct Watchdog(std::process::Child);

impl Watchdog {
    pub fn start(script: &str, arguments: &[&Path]) -> std::io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &format!("trap '' INT TERM HUP; {script}"), "watchdog"])
            .args(arguments)
            .process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Watchdog)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

/// A process and all that it starts. They are killed when this is dropped, or when we die.
pub struct Group(u32);

impl Group {
    /// `leader` was started with `process_group(0)`.
    pub fn led_by(leader: u32) -> Self {
        let group = Group(leader);
        group.tell_watchdog('+');
        group
    }

    fn signal(&self, signal: Signal) {
        _ = Pid::from_raw(self.0 as i32).map(|leader| kill_process_group(leader, signal));
    }

    fn tell_watchdog(&self, sign: char) {
        const KILLS_WHAT_IS_LEFT: &str = r#"live=' '
            while read -r sign group; do
              case $sign in +) live="$live$group " ;; -) live="${live%% $group *} ${live#* $group }" ;; esac
            done
            for group in $live; do kill -s KILL -- "-$group"; done
            for marked in $(grep -lsFxz "ONEFOLD_RUN=$1" /proc/[0-9]*/environ); do
              process=${marked%/environ}; kill -s KILL "${process#/proc/}"
            done"#;
        static WATCHDOG: LazyLock<Option<Watchdog>> =
            LazyLock::new(|| Watchdog::start(KILLS_WHAT_IS_LEFT, &[RUN_MARK.as_ref()]).ok());
        if let Some(mut pipe) = WATCHDOG
            .as_ref()
            .and_then(|watchdog| watchdog.0.stdin.as_ref())
        {
            _ = pipe.write_all(format!("{sign} {}\n", self.0).as_bytes());
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.tell_watchdog('-');
    }
}

#[derive(Clone, Default)]
pub struct Program {
    pub words: Vec<String>,
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
}

/// The end of what a child printed.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Log {
    pub fn add(&self, bytes: &[u8]) {
        let mut tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend(&bytes[bytes.len().saturating_sub(LOG_BYTES)..]);
        let excess = tail.len().saturating_sub(LOG_BYTES);
        tail.drain(..excess);
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .make_contiguous(),
        )
        .into_owned()
    }
}

/// The last lines of a log, for a message.
pub fn ending(log: &str, lines: usize) -> String {
    let mut last: Vec<_> = log
        .trim_end()
        .lines()
        .rev()
        .take(lines)
        .map(|line| crate::words::shortened(line, 400))
        .collect();
    last.reverse();
    last.join("\n")
}

pub enum Heard {
    Line(Vec<u8>),
    Exited(ExitStatus),
    /// Nothing within a `GLANCE`.
    Nothing,
}

pub struct Child {
    process: std::process::Child,
    group: Group,
    input: Option<mpsc::Sender<String>>,
    lines: mpsc::Receiver<Vec<u8>>,
    pub log: Log,
}

impl Program {
    /// It runs in a process group of its own, for a `Group` to watch.
    pub fn command(&self) -> Result<Command> {
        let Some((program, arguments)) = self.words.split_first() else {
            bail!("the command is empty")
        };
        let folder = std::path::absolute(self.folder.join("."))?;
        let mut command = Command::new(if program.contains('/') {
            folder.join(program)
        } else {
            program.into()
        });
        command
            .args(arguments)
            .current_dir(&folder)
            .env("PWD", folder)
            .envs(self.env.iter().cloned())
            .process_group(0);
        command.env("ONEFOLD_RUN", &*RUN_MARK);
        Ok(command)
    }

    pub fn cannot_start(&self) -> String {
        let program = self.words.first().map_or("", String::as_str);
        let advice = if program.contains(' ') {
            "Give each word apart, as in [\"python3\", \"app.py\"]"
        } else {
            "Check its name and that it is executable"
        };
        format!("cannot start `{program}`. {advice}")
    }

    /// Lines of standard output that are `wanted` can be listened for. All other output goes to the log.
    pub fn start(&self, wanted: fn(&[u8]) -> bool) -> Result<Child> {
        let mut command = self.command()?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command.spawn().with_context(|| self.cannot_start())?;
        let group = Group::led_by(process.id());
        let ((input, to_write), (heard, lines), log) = (
            mpsc::channel::<String>(),
            mpsc::sync_channel(2),
            Log::default(),
        );
        let (mut stdin, stdout, stderr) = (
            process.stdin.take(),
            process.stdout.take(),
            process.stderr.take(),
        );
        let thread = || std::thread::Builder::new().stack_size(128 << 10);
        thread().spawn(move || {
            to_write
                .iter()
                .try_for_each(|text| stdin.as_mut()?.write_all(text.as_bytes()).ok())
        })?;
        let (out_log, out_heard, err_log) = (log.clone(), heard.clone(), log.clone());
        thread().spawn(move || sort_lines(stdout?, wanted, &out_heard, &out_log))?;
        thread().spawn(move || sort_lines(stderr?, |_| false, &heard, &err_log))?;
        Ok(Child {
            process,
            group,
            input: Some(input),
            lines,
            log,
        })
    }

    /// Runs it to a successful end, and returns the end of its standard output. Ctrl-C does not stop it.
    /// What it left running lives as long as the `Child`.
    pub fn run(&self, input: String, limit: Duration) -> Result<(String, Child)> {
        let (mut child, output, started) = (self.start(|_| true)?, Log::default(), Instant::now());
        child.send(input);
        child.close_input();
        let how = loop {
            match child.listen() {
                Heard::Exited(status) if status.success() => return Ok((output.text(), child)),
                Heard::Exited(status) => break format!("failed ({status})"),
                _ if started.elapsed() > limit => {
                    break format!("took over {} s", limit.as_secs_f64());
                }
                Heard::Line(line) => output.add(&line),
                Heard::Nothing => {}
            }
        };
        let printed = ending(&(output.text() + &child.log.text()), 15);
        bail!(
            "`{}` {how}{}{printed}",
            self.words.join(" "),
            if printed.is_empty() { "" } else { ":\n" }
        )
    }
}

fn sort_lines(
    pipe: impl Read,
    wanted: fn(&[u8]) -> bool,
    heard: &mpsc::SyncSender<Vec<u8>>,
    log: &Log,
) -> Option<()> {
    let (mut reader, mut line) = (BufReader::new(pipe), Vec::new());
    loop {
        let start = reader.fill_buf().ok().filter(|start| !start.is_empty())?;
        // Output that nobody wants is never held whole, however long its lines are.
        let is_wanted = wanted(start);
        let most = if is_wanted { LINE_BYTES } else { LOG_BYTES };
        line.clear();
        reader
            .by_ref()
            .take(most as u64)
            .read_until(b'\n', &mut line)
            .ok()?;
        if is_wanted {
            heard.send(std::mem::take(&mut line)).ok()?
        } else {
            log.add(&line)
        }
    }
}

impl Child {
    pub fn send(&self, text: String) {
        _ = self.input.as_ref().map(|input| input.send(text));
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub fn listen(&mut self) -> Heard {
        let status = match self.lines.recv_timeout(GLANCE) {
            Ok(line) => return Heard::Line(line),
            // A process that it started may keep its output open.
            Err(RecvTimeoutError::Timeout) => match self.status() {
                Some(status) => {
                    return self
                        .lines
                        .recv_timeout(4 * GLANCE)
                        .map_or(Heard::Exited(status), Heard::Line);
                }
                None => None,
            },
            Err(RecvTimeoutError::Disconnected) => self.wait(GLANCE),
        };
        status.map_or(Heard::Nothing, Heard::Exited)
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        let started = Instant::now();
        while self.status().is_none() && started.elapsed() < limit {
            std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_micros(20), GLANCE));
        }
        self.status()
    }

    /// Asks it to end, and gives it time to.
    pub fn terminate(&mut self, grace: Duration) {
        self.group.signal(Signal::TERM);
        self.wait(grace);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.group.signal(Signal::KILL);
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
