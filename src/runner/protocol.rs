//! One conversation with an app's process, in JSON lines. `docs/runner.md` specifies them.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::app::{Call, Conversation, Failure, random_id};
use crate::eval::Event;
use crate::pattern::pattern;
use crate::process::{self, Child, Heard, LINE_BYTES};

const MOST_EVENTS: usize = 100_000;
const MOST_EVENT_BYTES: usize = 32 << 20;
/// How long an app may take to send its spans and exit, once its input has ended.
const TIME_TO_EXIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Ready {
    /// Files that the app was loaded from.
    pub sources: Vec<PathBuf>,
    /// It reports by events, so their absence means that nothing happened.
    pub sends_events: bool,
}

pub struct Turn {
    pub trace: String,
    /// Nanoseconds since 1970.
    pub start: i64,
}

pub struct Exchange<'a> {
    call: &'a Call<'a>,
    pub child: Child,
    pub conversation: Conversation,
    pub turns: Vec<Turn>,
    /// The span that the app is told to put its own under.
    pub parent: String,
    deadline: Instant,
    event_bytes: usize,
}

enum Said {
    Ready(Ready),
    Reply,
    Exit(std::process::ExitStatus),
    Timeout,
}

pub fn may_be_event(start: &[u8]) -> bool {
    start
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(start)
        .trim_ascii_start()
        .starts_with(b"{")
}

fn fault(message: impl Into<String>) -> Failure {
    Failure::new(
        "protocol",
        format!("{}. docs/runner.md gives the protocol", message.into()),
    )
}

impl<'a> Exchange<'a> {
    pub fn new(call: &'a Call, child: Child) -> Self {
        let (conversation, deadline) = (Conversation::default(), Instant::now() + call.limit);
        Exchange {
            call,
            child,
            conversation,
            turns: Vec::new(),
            parent: random_id(16),
            deadline,
            event_bytes: 0,
        }
    }

    pub fn start(&mut self) -> Result<Ready, Failure> {
        let Call { task, rep, id, .. } = self.call;
        self.send(json!({"type": "start", "task": task.id, "rep": rep, "conversation": id, "context": task.context}));
        match self.listen()? {
            Said::Ready(ready) => Ok(ready),
            other => Err(self.unexpected(other, "`ready`")),
        }
    }

    pub fn talk(&mut self) -> Result<(), Failure> {
        let started = Instant::now();
        while let Some(text) = self.call.next_turn(&self.conversation.transcript) {
            let turn = Turn {
                trace: random_id(32),
                start: crate::time::nanoseconds(),
            };
            self.send(
                json!({"type": "user", "text": text, "traceparent": format!("00-{}-{}-01", turn.trace, self.parent)}),
            );
            self.turns.push(turn);
            self.conversation.transcript.0.push(Event::User { text });
            match self.listen()? {
                Said::Reply => self.conversation.latency = started.elapsed(),
                other => {
                    return Err(
                        self.unexpected(other, &format!("the reply to turn {}", self.turns.len()))
                    );
                }
            }
        }
        self.child.close_input();
        self.deadline = Instant::now() + TIME_TO_EXIT.min(self.call.limit);
        // Every turn has its reply, so a bad exit is no reason to throw the conversation away.
        match self.listen()? {
            Said::Exit(status) if status.success() => {}
            Said::Exit(status) => self
                .child
                .log
                .add(format!("onefold: the app ended with {status}\n").as_bytes()),
            Said::Timeout => self
                .child
                .log
                .add(b"onefold: the app did not exit at the end of its input, and was stopped\n"),
            other => return Err(self.unexpected(other, "its exit")),
        }
        Ok(())
    }

    fn send(&self, message: Value) {
        self.child.send(format!("{message}\n"));
    }

    fn unexpected(&self, said: Said, awaited: &str) -> Failure {
        match said {
            Said::Ready(_) => fault(format!("the app sent `ready` in place of {awaited}")),
            Said::Reply => fault(format!("the app sent a `reply` in place of {awaited}")),
            Said::Exit(status) => Failure::new(
                "crash",
                format!("the app ended ({status}) before {awaited}"),
            ),
            Said::Timeout => {
                let seconds = self.call.limit.as_secs_f64();
                Failure::new(
                    "timeout",
                    format!(
                        "{seconds} s passed without {awaited}. Check that the app flushes each line, or raise --timeout"
                    ),
                )
            }
        }
    }

    /// Keeps events as they arrive, until one calls for an answer.
    fn listen(&mut self) -> Result<Said, Failure> {
        loop {
            let said = match self.child.listen() {
                Heard::Line(line) => self.take(&line)?,
                Heard::Exited(status) => Some(Said::Exit(status)),
                Heard::Nothing => None,
            };
            match said {
                Some(said) => return Ok(said),
                None if process::is_interrupted() => {
                    return Err(Failure::new(Failure::INTERRUPTED, ""));
                }
                None if Instant::now() > self.deadline => return Ok(Said::Timeout),
                None => {}
            }
        }
    }

    fn take(&mut self, line: &[u8]) -> Result<Option<Said>, Failure> {
        let text = String::from_utf8_lossy(line);
        let message = match serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
            Ok(message) => message,
            // An event that went to the log could be a write that no check sees.
            Err(error)
                if pattern!(r#""type" *: *"(ready|reply|model_call|tool_call)""#)
                    .is_match(&text) =>
            {
                let is_cut = line.len() == LINE_BYTES;
                return Err(fault(if is_cut {
                    "an event is over 16 MB".into()
                } else {
                    format!("an event is not valid JSON ({error})")
                }));
            }
            Err(_) => Value::Null,
        };
        let kind = message["type"].as_str().unwrap_or_default();
        if kind == "ready" {
            let listed = message["source"]
                .as_array()
                .map_or(std::slice::from_ref(&message["source"]), Vec::as_slice);
            let sources = listed
                .iter()
                .filter_map(Value::as_str)
                .map(PathBuf::from)
                .collect();
            return Ok(Some(Said::Ready(Ready {
                sources,
                sends_events: message["events"] == true,
            })));
        } else if !["reply", "model_call", "tool_call"].contains(&kind) {
            self.child.log.add(line);
            return Ok(None);
        }
        let events = &mut self.conversation.transcript.0;
        self.event_bytes += line.len();
        if self.event_bytes > MOST_EVENT_BYTES || events.len() >= MOST_EVENTS {
            return Err(fault(
                "the app sent over 100,000 events, or over 32 MB of them",
            ));
        }
        events.push(
            Event::deserialize(&message)
                .map_err(|error| fault(format!("a `{kind}` event cannot be read ({error})")))?,
        );
        Ok((kind == "reply").then_some(Said::Reply))
    }
}
