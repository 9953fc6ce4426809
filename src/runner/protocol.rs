//! One conversation with an app's process, in JSON lines. `docs/runner.md` specifies them.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::app::{Attempt, Class, Failure, Script, random_id};
use super::event::Event;
use super::line::Line;
use crate::process::{self, Child, Heard};

const MOST_EVENTS: usize = 100_000;
const MOST_EVENT_BYTES: usize = 32 << 20;
/// How long an app may take to send its spans and exit, once its input has ended.
const TIME_TO_EXIT: Duration = Duration::from_secs(10);
const TIME_FOR_LAST_CALLS: Duration = Duration::from_millis(200);

/// What an app says of itself before the first turn.
pub struct Ready {
    /// The files that the app was loaded from.
    pub sources: Vec<PathBuf>,
    /// It reports by events, so their absence means that nothing happened.
    pub sends_events: bool,
}

/// What an app was sent, by which its spans are matched to turns.
pub struct Sent {
    /// The span that the app is told to put its own under.
    pub parent_span: String,
    pub turns: Vec<SentTurn>,
}

pub struct SentTurn {
    /// The trace id in its `traceparent`.
    pub trace: String,
    /// When it was sent, in nanoseconds since 1970.
    pub start: i64,
}

/// A conversation in progress with an app's process.
pub struct Dialogue<'a> {
    script: &'a Script<'a>,
    child: Child,
    pub attempt: Attempt,
    sent: Sent,
    deadline: Instant,
    /// The events of the last line that have not been taken yet.
    pending: VecDeque<Value>,
    events: usize,
    event_bytes: usize,
}

/// What ends a wait for the app.
enum Said {
    Ready(Ready),
    Reply,
    Exit(ExitStatus),
    Timeout,
}

fn fault(message: &str) -> Failure {
    let message = format!("{message}. docs/runner.md gives the protocol");
    Failure::new(Class::Protocol, message)
}

impl<'a> Dialogue<'a> {
    pub fn new(script: &'a Script, child: Child) -> Self {
        Dialogue {
            script,
            child,
            attempt: Attempt::default(),
            sent: Sent {
                parent_span: random_id(16),
                turns: Vec::new(),
            },
            deadline: Instant::now() + script.limit,
            pending: VecDeque::new(),
            events: 0,
            event_bytes: 0,
        }
    }

    /// Tells the app of the task, and waits until it is ready.
    pub fn start(&mut self) -> Result<Ready, Failure> {
        self.send(json!({
            "type": "start",
            "task": self.script.task.id,
            "rep": self.script.rep,
            "conversation": self.script.id,
            "context": self.script.task.context,
        }));
        match self.listen()? {
            Said::Ready(ready) => Ok(ready),
            other => Err(self.unexpected(other, "`ready`")),
        }
    }

    /// Plays every turn, and waits for the app to exit.
    pub fn talk(&mut self) -> Result<(), Failure> {
        let started = Instant::now();
        while let Some(text) = self.script.next_turn(&self.attempt.recording) {
            self.send_turn(text);
            let said = self.listen()?;
            if !matches!(said, Said::Reply) {
                let awaited = format!("the reply to turn {}", self.sent.turns.len());
                return Err(self.unexpected(said, &awaited));
            }
            self.attempt.latency = started.elapsed();
        }
        self.await_exit()
    }

    /// Stops the process, and gives what it reported and what it was sent.
    pub fn end(mut self) -> (Attempt, Sent) {
        self.attempt.log = self.child.log.text();
        (self.attempt, self.sent)
    }

    /// Keeps the calls that the app has reported beside a fault or after it, as they may be writes.
    pub fn take_last_calls(&mut self) {
        let started = Instant::now();
        loop {
            while let Some(message) = self.pending.pop_front() {
                if message["type"] == "tool_call" {
                    _ = self.take(&message);
                }
            }
            if started.elapsed() > TIME_FOR_LAST_CALLS {
                return;
            }
            let Heard::Line(line) = self.child.listen() else {
                return;
            };
            _ = self.sort(&line);
        }
    }

    fn send_turn(&mut self, text: String) {
        let turn = SentTurn {
            trace: random_id(32),
            start: crate::time::nanoseconds(),
        };
        let traceparent = format!("00-{}-{}-01", turn.trace, self.sent.parent_span);
        self.send(json!({"type": "user", "text": text, "traceparent": traceparent}));
        self.sent.turns.push(turn);
        self.record(Event::User { text });
    }

    fn await_exit(&mut self) -> Result<(), Failure> {
        self.child.close_input();
        self.deadline = Instant::now() + TIME_TO_EXIT.min(self.script.limit);
        // Every turn has its reply, so a bad exit is no reason to throw the conversation away.
        let remark = match self.listen()? {
            Said::Exit(status) if status.success() => return Ok(()),
            Said::Exit(status) => format!("ended with {status}"),
            Said::Timeout => "did not exit at the end of its input, and was stopped".into(),
            other => return Err(self.unexpected(other, "its exit")),
        };
        let line = format!("onefold: the app {remark}\n");
        self.child.log.add(line.as_bytes());
        Ok(())
    }

    fn send(&self, message: Value) {
        self.child.send(format!("{message}\n"));
    }

    fn record(&mut self, event: Event) {
        self.events += 1;
        event.add_to(&mut self.attempt.recording);
    }

    fn unexpected(&self, said: Said, awaited: &str) -> Failure {
        match said {
            Said::Ready(_) => fault(&format!("the app sent `ready` in place of {awaited}")),
            Said::Reply => fault(&format!("the app sent a `reply` in place of {awaited}")),
            Said::Exit(status) => {
                let message = format!("the app ended ({status}) before {awaited}");
                Failure::new(Class::Crash, message)
            }
            Said::Timeout => {
                let seconds = self.script.limit.as_secs_f64();
                let message = format!(
                    "{seconds} s passed without {awaited}. \
                     Check that the app flushes each line, or raise --timeout"
                );
                Failure::new(Class::Timeout, message)
            }
        }
    }

    /// Keeps events as they arrive, until one calls for an answer.
    fn listen(&mut self) -> Result<Said, Failure> {
        loop {
            while let Some(message) = self.pending.pop_front() {
                if let Some(said) = self.take(&message)? {
                    return Ok(said);
                }
            }
            match self.child.listen() {
                Heard::Exited(status) => return Ok(Said::Exit(status)),
                Heard::Line(line) => self.sort(&line)?,
                Heard::Nothing => {}
            }
            if process::is_interrupted() {
                return Err(Failure::interrupted());
            }
            if self.pending.is_empty() && Instant::now() > self.deadline {
                return Ok(Said::Timeout);
            }
        }
    }

    /// Queues the events on a line of output, and logs the rest of it.
    fn sort(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let line = Line::read(bytes);
        self.child.log.add(line.rest.as_bytes());
        self.event_bytes += bytes.len().saturating_sub(line.rest.len());
        self.pending.extend(line.events);
        match line.fault {
            Some(message) => Err(fault(&message)),
            None => Ok(()),
        }
    }

    /// Puts one event in the recording.
    fn take(&mut self, message: &Value) -> Result<Option<Said>, Failure> {
        let kind = message["type"].as_str().unwrap_or_default();
        if kind == "ready" {
            return Ok(Some(Said::Ready(Ready::of(message))));
        }
        if self.event_bytes > MOST_EVENT_BYTES || self.events >= MOST_EVENTS {
            return Err(fault(
                "the app sent over 100,000 events, or over 32 MB of them",
            ));
        }
        let event = Event::deserialize(message)
            .map_err(|error| fault(&format!("a `{kind}` event cannot be read ({error})")))?;
        self.record(event);
        Ok((kind == "reply").then_some(Said::Reply))
    }
}

impl Ready {
    fn of(message: &Value) -> Self {
        let listed = match &message["source"] {
            Value::Array(paths) => paths.as_slice(),
            path => std::slice::from_ref(path),
        };
        let paths = listed.iter().filter_map(Value::as_str);
        Ready {
            sources: paths.map(PathBuf::from).collect(),
            sends_events: message["events"] == true,
        }
    }
}
