//! A running process, with a thread on each of its pipes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::interrupt::GLANCE;
use super::log::{LOG_BYTES, Log};
use super::pipe::Pipe;
use super::watchdog::{Leftover, Watched, signal_group};

/// A longer line arrives cut to this size.
pub const LINE_BYTES: usize = 16 << 20;

/// Where a stream of output goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    /// To whoever listens, a line at a time.
    Heard,
    Logged,
}

/// A process and all that it starts. They are killed when this is dropped, or when we die.
pub struct Group {
    _watched: Watched,
}

impl Group {
    /// The group of a process that was started with `process_group(0)`.
    pub fn led_by(leader: u32) -> Self {
        Group {
            _watched: Watched::new(Leftover::Group(leader)),
        }
    }
}

/// What came of listening to a child for a moment.
pub enum Heard {
    Line(Vec<u8>),
    Exited(ExitStatus),
    /// Nothing came within a `GLANCE`.
    Nothing,
}

/// A running program. It is killed, with all that it started, when this is dropped.
pub struct Child {
    process: std::process::Child,
    _group: Group,
    input: Option<mpsc::Sender<String>>,
    lines: mpsc::Receiver<Vec<u8>>,
    pub log: Log,
    /// Tells the threads on its pipes that it has not been dropped.
    _alive: Arc<()>,
}

impl Child {
    /// Takes over a process that leads its group, and whose three streams are pipes.
    pub(super) fn new(mut process: std::process::Child, output: Output) -> io::Result<Self> {
        let group = Group::led_by(process.id());
        let (input, to_write) = mpsc::channel();
        let (heard, lines) = mpsc::sync_channel(2);
        let log = Log::default();
        let sorter = Sorter {
            heard,
            log: log.clone(),
        };
        let alive = Arc::new(());
        if let Some(stdin) = process.stdin.take() {
            spawn(move || write_all(stdin, to_write))?;
        }
        if let Some(stdout) = process.stdout.take() {
            let sorter = sorter.clone();
            let stdout = Pipe::new(stdout, Arc::downgrade(&alive))?;
            spawn(move || _ = sorter.sort(stdout, output))?;
        }
        if let Some(stderr) = process.stderr.take() {
            let stderr = Pipe::new(stderr, Arc::downgrade(&alive))?;
            spawn(move || _ = sorter.sort(stderr, Output::Logged))?;
        }
        Ok(Child {
            process,
            _group: group,
            input: Some(input),
            lines,
            log,
            _alive: alive,
        })
    }

    /// Queues text for its standard input, and never blocks.
    pub fn send(&self, text: String) {
        if let Some(input) = &self.input {
            _ = input.send(text);
        }
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub fn listen(&mut self) -> Heard {
        match self.lines.recv_timeout(GLANCE) {
            Ok(line) => Heard::Line(line),
            Err(RecvTimeoutError::Disconnected) => {
                self.wait(GLANCE).map_or(Heard::Nothing, Heard::Exited)
            }
            // It may have ended while a process that it started keeps its output open.
            Err(RecvTimeoutError::Timeout) => {
                let Some(status) = self.status() else {
                    return Heard::Nothing;
                };
                let last_line = self.lines.recv_timeout(4 * GLANCE);
                last_line.map_or(Heard::Exited(status), Heard::Line)
            }
        }
    }

    /// How it ended, once it has.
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
        signal_group(self.process.id(), Signal::TERM);
        self.wait(grace);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        signal_group(self.process.id(), Signal::KILL);
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Every child has three threads, so their stacks are small.
fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    thread.spawn(work).map(drop)
}

fn write_all(mut stdin: ChildStdin, texts: mpsc::Receiver<String>) {
    for text in texts {
        if stdin.write_all(text.as_bytes()).is_err() {
            return;
        }
    }
}

/// Sends each line of output to the listener or to the log.
#[derive(Clone)]
struct Sorter {
    heard: mpsc::SyncSender<Vec<u8>>,
    log: Log,
}

impl Sorter {
    /// Reads until the pipe ends or is given up.
    fn sort(&self, pipe: Pipe, mut output: Output) -> io::Result<()> {
        let mut reader = BufReader::new(pipe);
        loop {
            // Output that nobody listens to is never held whole, however long its lines are.
            let most = match output {
                Output::Heard => LINE_BYTES,
                Output::Logged => LOG_BYTES,
            };
            let mut line = Vec::new();
            let mut limited = reader.by_ref().take(most as u64);
            if limited.read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            if output == Output::Logged {
                self.log.add(&line);
            } else if self.heard.send(line).is_err() {
                output = Output::Logged;
            }
        }
    }
}
