//! Does one job: holds its conversation, grades it, and puts it on disk.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::app::{App, Attempt, Class, Failure, Script, random_id};
use super::jobs::Job;
use super::side::Side;
use super::suite::Suite;
use super::ungraded::Ungraded;
use crate::eval::{
    Action, ERRORS_FILE, ErrorRow, Grade, Graded, RESULTS_FILE, ReportedTokens, Row, Transcript,
    doubt_about_bans, measures, timeline,
};
use crate::jsonl;
use crate::process::ending;

/// What a job left on disk.
pub enum Saved {
    Row(Box<Row>),
    Error(Box<ErrorRow>),
    /// It was interrupted.
    Nothing,
}

/// What came of a job.
pub struct JobReport {
    pub saved: Saved,
    pub tokens: u64,
    /// Why no further conversation can work.
    pub halts: Option<String>,
    pub warning: Option<String>,
}

/// A job with all that it needs.
pub struct Scoring<'a> {
    pub suite: &'a Suite<'a>,
    pub side: &'a Side<'a>,
    pub job: Job,
}

impl Scoring<'_> {
    /// An error means that the disk did not take it.
    pub fn run(&self, app: &dyn App, limit: Duration) -> Result<JobReport> {
        let (mut attempt, tokens) = match self.saved_attempt() {
            Some(attempt) => (attempt, ReportedTokens::default()),
            None => {
                let attempt = app.converse(&Script {
                    task: &self.suite.tasks[self.job.task],
                    rep: self.job.rep,
                    id: random_id(32),
                    limit,
                    person: None,
                });
                let tokens = ReportedTokens::of(&attempt.recording);
                (attempt, tokens)
            }
        };
        Ok(JobReport {
            saved: self.grade_and_save(&mut attempt, tokens)?,
            tokens: tokens.total(),
            halts: attempt.halts,
            warning: attempt.warning,
        })
    }

    fn task_id(&self) -> &str {
        &self.suite.tasks[self.job.task].id
    }

    fn ungraded(&self) -> Ungraded {
        let print = &self.suite.fingerprints[self.job.task];
        Ungraded::of(self.side.folder(), self.task_id(), self.job.rep, print)
    }

    /// The conversation of an earlier attempt whose grader failed.
    fn saved_attempt(&self) -> Option<Attempt> {
        if !self.job.has_errored {
            return None;
        }
        self.ungraded().read()
    }

    fn grade_and_save(&self, attempt: &mut Attempt, tokens: ReportedTokens) -> Result<Saved> {
        let task = &self.suite.tasks[self.job.task];
        let transcript = Transcript::of(&attempt.recording, attempt.unseen.clone());
        let writes = self.suite.grader.writes(&transcript);
        let graded = match attempt.failure.take() {
            Some(failure) if failure.class == Class::Interrupted => return Ok(Saved::Nothing),
            // A retry makes up for most failures, but cannot tell whether this attempt did harm.
            Some(failure) => match doubt_about_bans(&task.checks, &attempt.unseen) {
                Some(doubt) => {
                    let message = format!("{doubt} It also failed: {}", failure.message);
                    Err(Failure::new(Class::Unseen, message))
                }
                None => Err(failure),
            },
            None => {
                if !task.checks.grader.is_empty() {
                    self.ungraded().save(attempt)?;
                }
                match self.suite.grader.grade(task, &transcript, &writes) {
                    Ok(Graded::Grade(grade)) => Ok(grade),
                    Ok(Graded::Undecided(reason)) => {
                        // Only a new conversation can bring what is missing.
                        self.ungraded().remove();
                        Err(Failure::new(Class::Unseen, reason))
                    }
                    Err(error) => Err(Failure::of_error(Class::Grader, &error)),
                }
            }
        };
        self.save_beside_the_row(attempt, &transcript)?;
        let writes = writes.into_iter().map(|write| write.action).collect();
        match graded {
            Ok(grade) => {
                let row = self.row(attempt, grade, writes);
                jsonl::append(&self.side.folder().join(RESULTS_FILE), &row)?;
                self.ungraded().remove();
                Ok(Saved::Row(Box::new(row)))
            }
            Err(failure) => {
                let error = ErrorRow {
                    prompt_id: Some(task.id.clone()),
                    rep: Some(self.job.rep),
                    class: failure.class.name().into(),
                    error: json!(failure.message),
                    log: ending(&attempt.log, 40),
                    actions: writes,
                    in_tokens: Some(tokens.input),
                    out_tokens: Some(tokens.output),
                    variant_fingerprint: Some(self.side.fingerprint.clone()),
                };
                jsonl::append(&self.side.folder().join(ERRORS_FILE), &error)?;
                Ok(Saved::Error(Box::new(error)))
            }
        }
    }

    fn row(&self, attempt: &Attempt, grade: Grade, writes: Vec<Action>) -> Row {
        let task = &self.suite.tasks[self.job.task];
        Row {
            prompt_id: Some(task.id.clone()),
            rep: Some(self.job.rep),
            tags: task.tags.clone(),
            status: Some("ok".into()),
            grade: grade.grade,
            checks: grade.checks,
            prompt: json!(task.turns.join("\n")),
            answer: json!(timeline::replies(&attempt.recording).join("\n")),
            latency_s: Some(attempt.latency.as_micros() as f64 / 1e6),
            actions: Some(writes),
            rerun: self.job.is_rerun,
            task_fingerprint: Some(self.suite.fingerprints[self.job.task].clone()),
            variant_fingerprint: Some(self.side.fingerprint.clone()),
            ..measures(&attempt.recording)
        }
    }

    /// The transcript, the log and the spans are written before their row, so a kill cannot leave one out.
    fn save_beside_the_row(&self, attempt: &Attempt, transcript: &Transcript) -> Result<()> {
        let folder = self.side.folder();
        let transcript = transcript.to_json();
        let path = Transcript::path(folder, self.task_id(), self.job.rep);
        write_unsynced(&path, &serde_json::to_string_pretty(&transcript)?)?;

        let name = format!("{}_rep{}", self.task_id(), self.job.rep);
        if !attempt.log.is_empty() {
            write_unsynced(&folder.join(format!("logs/{name}.log")), &attempt.log)?;
        }
        if !attempt.spans.is_empty() {
            write_unsynced(&folder.join(format!("spans/{name}.jsonl")), &attempt.spans)?;
        }
        Ok(())
    }
}

/// Only a row is worth a wait for the disk.
fn write_unsynced(path: &Path, content: &str) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}
