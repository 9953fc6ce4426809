//! Conversations that were paid for, kept until their grader has worked.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::app::Attempt;
use super::event::Event;
use crate::eval::{TaskPrint, Unseen};
use crate::files;
use crate::recording::Recording;

const FOLDER: &str = "ungraded";

/// The file of one task's repeat.
pub struct Ungraded(PathBuf);

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    conversation: Conversation,
    #[serde(default)]
    unseen: Unseen,
    latency: Duration,
    log: String,
    spans: String,
}

#[derive(Serialize, Deserialize)]
enum Conversation {
    #[serde(rename = "recording")]
    Recording(Recording),
    /// Version 0.1 stored the protocol's events.
    #[serde(rename = "transcript", skip_serializing)]
    Events(Vec<Event>),
}

impl Ungraded {
    pub fn of(results: &Path, task: &str, rep: u64, print: &TaskPrint) -> Self {
        let name = format!("{task}_rep{rep}-{}.json", print.input);
        Ungraded(results.join(FOLDER).join(name))
    }

    pub fn any_in(results: &Path) -> bool {
        let saved = results.join(FOLDER).read_dir();
        saved.is_ok_and(|mut saved| saved.next().is_some())
    }

    pub fn save(&self, attempt: &Attempt) -> Result<()> {
        let stored = Stored {
            conversation: Conversation::Recording(attempt.recording.clone()),
            unseen: attempt.unseen.clone(),
            latency: attempt.latency,
            log: attempt.log.clone(),
            spans: attempt.spans.clone(),
        };
        files::write(&self.0, serde_json::to_string(&stored)?)
    }

    /// The saved conversation, if there is one that can be read.
    pub fn read(&self) -> Option<Attempt> {
        let stored: Stored = serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()?;
        let mut recording = Recording::default();
        match stored.conversation {
            Conversation::Recording(whole) => recording = whole,
            Conversation::Events(events) => {
                for event in events {
                    event.add_to(&mut recording);
                }
            }
        }
        Some(Attempt {
            recording,
            unseen: stored.unseen,
            latency: stored.latency,
            log: stored.log,
            spans: stored.spans,
            ..Attempt::default()
        })
    }

    pub fn remove(&self) {
        _ = std::fs::remove_file(&self.0);
    }
}
