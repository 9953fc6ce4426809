//! Grades a conversation on what it said and what it changed, never on its route.

mod answers;
mod arguments;
mod finding;
mod judged;
mod text;
mod writes;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
pub use arguments::argument_names;
use serde_json::{Map, Value, json};
pub use text::is_obscured;
pub use writes::{Write, doubt_about_bans};

use self::finding::Finding;
use self::judged::Judged;
use super::row::{Action, CheckResult};
use super::task::{Checks, Task};
use super::transcript::{ToolEntry, Transcript};
use super::unseen::{UnreportedCall, Unseen};
use crate::config::Config;
use crate::process::Program;

const NOTHING_WAS_REPORTED: &str = "The app sent no events and no spans of an agent, so its writes are unknown. \
    Report `tool_call` events, or export spans over OTLP/HTTP and flush them.";
const WRITES_ARE_UNKNOWN: &str = "Its spans do not say which tools write, and `only_expected_writes` must know. \
    List them as `writes` in onefold.toml.";

/// The grade that says whether a run passed.
pub const METRIC: &str = "task_complete";

/// Grades conversations by their tasks' checks.
pub struct Grader {
    /// The tools that onefold.toml lists as writes.
    configured_writes: Option<Vec<String>>,
    /// The tools that some task's checks take for writes.
    checked_writes: BTreeSet<String>,
    root: PathBuf,
    limit: Duration,
}

/// The `grade` and the `checks` of a row.
pub struct Grade {
    pub grade: Map<String, Value>,
    pub checks: Vec<CheckResult>,
}

/// What came of grading a conversation.
pub enum Graded {
    Grade(Grade),
    /// No check failed, and one depends on what was not seen. This says what is missing, and the way out.
    Undecided(String),
}

impl Grader {
    /// `limit` is the time that a task's own grader gets.
    pub fn new(config: &Config, tasks: &[Task], limit: Duration) -> Self {
        Grader {
            configured_writes: config.writes.clone(),
            checked_writes: tasks
                .iter()
                .flat_map(|task| task.checks.tools())
                .map(String::from)
                .collect(),
            root: config.root.clone(),
            limit,
        }
    }

    /// The calls that changed something, in order.
    pub fn writes(&self, transcript: &Transcript) -> Vec<Write> {
        let calls = transcript.calls().filter(|call| self.is_write(call));
        let write = |call: &ToolEntry| Write {
            action: Action {
                name: call.name.clone(),
                args: arguments::decoded(&call.args).unwrap_or_else(|| call.args.clone()),
            },
            is_cut: call.is_cut,
        };
        calls.map(write).collect()
    }

    fn is_write(&self, call: &ToolEntry) -> bool {
        if call.writes == Some(true) {
            return true;
        }
        let is_checked = call.writes.is_none() && self.checked_writes.contains(&call.name);
        !call.failed && (self.is_configured(&call.name) || is_checked)
    }

    fn is_configured(&self, tool: &str) -> bool {
        let mut listed = self.configured_writes.iter().flatten();
        listed.any(|name| name == tool)
    }

    /// The calls without a report that would be writes if they ran.
    fn unreported_writes<'a>(&self, unseen: &'a Unseen) -> Vec<&'a UnreportedCall> {
        let may_write = |call: &&UnreportedCall| match &call.name {
            Some(name) => self.is_configured(name) || self.checked_writes.contains(name),
            None => true,
        };
        unseen.calls.iter().filter(may_write).collect()
    }

    /// Grades a conversation. An error means that grading broke down, which is not a zero.
    pub fn grade(&self, task: &Task, transcript: &Transcript, writes: &[Write]) -> Result<Graded> {
        let mut checks = answers::check(&task.checks, &transcript.replies())?;
        checks.extend(self.write_checks(&task.checks, writes, &transcript.unseen));
        let has_failed = checks.iter().any(|check| check.ok == Some(false));
        let undecided = checks.iter().find(|check| check.ok.is_none());
        if !has_failed && let Some(check) = undecided {
            return Ok(Graded::Undecided(check.reason.clone().unwrap_or_default()));
        }

        let mut score = f64::from(!has_failed);
        if !task.checks.grader.is_empty() {
            let judged = self.run_own_grader(task, transcript, writes)?;
            checks.push(CheckResult {
                check: "grader".into(),
                ok: Some(judged.score >= 1.0),
                reason: Some(judged.reason),
            });
            score = score.min(judged.score);
        }
        let score = if score.fract() == 0.0 {
            json!(score as u8)
        } else {
            json!(score)
        };
        Ok(Graded::Grade(Grade {
            grade: Map::from_iter([(METRIC.into(), score)]),
            checks,
        }))
    }

    fn write_checks(&self, checks: &Checks, writes: &[Write], unseen: &Unseen) -> Vec<CheckResult> {
        let undecided = |reason: String| Finding::Undecided(reason).of("every write was seen");
        if unseen.is_silent && checks.judges_writes() {
            return vec![undecided(NOTHING_WAS_REPORTED.into())];
        }
        let unreported = self.unreported_writes(unseen);
        let mut results = writes::check(checks, writes, &unreported);
        let knows_writes = self.configured_writes.is_some();
        if checks.only_expected_writes && unseen.writes_are_unmarked && !knows_writes {
            results.push(undecided(WRITES_ARE_UNKNOWN.into()));
        }
        // A task's own grader is given the writes, and may judge any of them.
        if !checks.grader.is_empty()
            && let Some(call) = unreported
                .iter()
                .find(|call| call.name.is_some() || knows_writes)
        {
            results.push(undecided(writes::unreported(call)));
        }
        results
    }

    fn run_own_grader(
        &self,
        task: &Task,
        transcript: &Transcript,
        writes: &[Write],
    ) -> Result<Judged> {
        let replies = transcript.replies();
        let replies = Vec::from_iter(replies.iter().map(|reply| reply.text.as_str()));
        let actions: Vec<_> = writes.iter().map(|write| &write.action).collect();
        let input = json!({
            "task": task.id,
            "turns": task.turns,
            "context": task.context,
            "replies": replies,
            "answer": replies.join("\n"),
            "actions": actions,
            "transcript": transcript.to_json(),
        });
        let program = Program {
            words: task.checks.grader.clone(),
            folder: self.root.clone(),
            env: Vec::new(),
        };
        let finished = program.run(format!("{input}\n"), self.limit);
        Judged::read(&finished.context("the grader")?.output)
    }
}
