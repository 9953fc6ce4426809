//! Runs one conversation, grades it, and puts it on disk.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::Suite;
use super::app::{App, Call, Conversation, Failure, random_id};
use crate::eval::{ERRORS_FILE, ErrorRow, RESULTS_FILE, Row, Transcript};
use crate::process::ending;
use crate::{files, jsonl};

/// The folder of conversations that were paid for, and whose grader failed.
pub const UNGRADED: &str = "ungraded";

#[derive(Clone, Copy)]
pub struct Job {
    pub side: usize,
    pub task: usize,
    pub rep: u64,
    pub is_rerun: bool,
    pub has_errored: bool,
}

/// A variant that is ready to run.
pub struct Lane {
    pub name: String,
    pub folder: PathBuf,
    pub fingerprint: String,
    pub app: Box<dyn App>,
}

pub enum End {
    Scored(Box<Row>),
    Errored(Box<ErrorRow>),
    Interrupted,
}

pub struct Attempt {
    pub end: End,
    pub tokens: u64,
    pub halts: Option<String>,
    pub warning: Option<String>,
}

/// These are written before their row, so a kill cannot leave one out. Only a row is worth a wait for the disk.
fn write_beside(path: &Path, content: &str) -> Result<()> {
    let written = std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}

impl Lane {
    /// An error means that the disk did not take it.
    pub fn attempt(&self, suite: &Suite, job: Job, limit: Duration) -> Result<Attempt> {
        let (task, task_print) = (&suite.tasks[job.task], &suite.fingerprints[job.task]);
        let ungraded = self.folder.join(format!(
            "{UNGRADED}/{}_rep{}-{}.json",
            task.id, job.rep, task_print.input
        ));
        let saved = job
            .has_errored
            .then(|| serde_json::from_slice::<Conversation>(&std::fs::read(&ungraded).ok()?).ok())
            .flatten();
        let was_saved = saved.is_some();
        let mut conversation = saved.unwrap_or_else(|| {
            self.app.converse(&Call {
                task,
                rep: job.rep,
                id: random_id(32),
                limit,
                person: None,
            })
        });
        let [in_tokens, out_tokens] = if was_saved {
            [0, 0]
        } else {
            conversation.transcript.tokens()
        };
        let (halts, writes) = (
            conversation.halts.take(),
            suite.grader.writes(&conversation.transcript),
        );
        let warning = conversation.warning.take();
        let attempt = |end| {
            Ok(Attempt {
                end,
                tokens: in_tokens.saturating_add(out_tokens),
                halts,
                warning,
            })
        };
        let graded = match conversation.failure.take() {
            Some(failure) if failure.class == Failure::INTERRUPTED => {
                return attempt(End::Interrupted);
            }
            Some(failure) => Err(failure),
            None => {
                if !task.checks.grader.is_empty() {
                    files::write(&ungraded, serde_json::to_string(&conversation)?)?;
                }
                suite
                    .grader
                    .grade(task, &conversation.transcript, &writes)
                    .map_err(|error| Failure::new("grader", format!("{error:#}")))
            }
        };
        let transcript = serde_json::to_string_pretty(&conversation.transcript.to_json())?;
        write_beside(
            &Transcript::path(&self.folder, &task.id, job.rep),
            &transcript,
        )?;
        for (folder, extension, text) in [
            ("logs", "log", &conversation.log),
            ("spans", "jsonl", &conversation.spans),
        ] {
            if !text.is_empty() {
                write_beside(
                    &self
                        .folder
                        .join(format!("{folder}/{}_rep{}.{extension}", task.id, job.rep)),
                    text,
                )?;
            }
        }
        let (prompt_id, rep, variant_fingerprint) = (
            Some(task.id.clone()),
            Some(job.rep),
            Some(self.fingerprint.clone()),
        );
        match graded {
            Ok(grade) => {
                let row = Row {
                    prompt_id,
                    rep,
                    tags: task.tags.clone(),
                    status: Some("ok".into()),
                    grade: grade.grade,
                    checks: grade.checks,
                    prompt: json!(task.turns.join("\n")),
                    answer: json!(conversation.transcript.replies().join("\n")),
                    latency_s: Some(conversation.latency.as_micros() as f64 / 1e6),
                    actions: Some(writes),
                    rerun: job.is_rerun,
                    task_fingerprint: Some(task_print.clone()),
                    variant_fingerprint,
                    ..conversation.transcript.measures()
                };
                jsonl::append(&self.folder.join(RESULTS_FILE), &row)?;
                _ = std::fs::remove_file(ungraded);
                attempt(End::Scored(Box::new(row)))
            }
            Err(failure) => {
                let error = ErrorRow {
                    prompt_id,
                    rep,
                    class: failure.class.into(),
                    error: json!(failure.message),
                    log: ending(&conversation.log, 40),
                    actions: writes,
                    in_tokens: Some(in_tokens),
                    out_tokens: Some(out_tokens),
                    variant_fingerprint,
                };
                jsonl::append(&self.folder.join(ERRORS_FILE), &error)?;
                attempt(End::Errored(Box::new(error)))
            }
        }
    }
}
