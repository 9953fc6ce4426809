//! Grades a conversation on what it said and what it changed, never on its route.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use petgraph::algo::maximum_matching;
use petgraph::graph::UnGraph;
use serde_json::{Map, Value, json};

use super::row::{Action, CheckResult};
use super::task::{Checks, Task};
use super::timeline;
use super::transcript::Transcript;
use crate::config::Config;
use crate::process::Program;
use crate::recording::{Recording, ToolStep};
use crate::words::{list, shortened};

const METRIC: &str = "task_complete";

/// Grades conversations by their tasks' checks.
pub struct Grader {
    /// The tools that onefold.toml lists as writes.
    configured_writes: Vec<String>,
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

fn passed(check: String, reason: impl Into<String>) -> CheckResult {
    CheckResult {
        check,
        ok: Some(true),
        reason: Some(reason.into()),
    }
}

fn failed(check: String, reason: impl Into<String>) -> CheckResult {
    CheckResult {
        ok: Some(false),
        ..passed(check, reason)
    }
}

impl Grader {
    /// `limit` is the time that a task's own grader gets.
    pub fn new(config: &Config, tasks: &[Task], limit: Duration) -> Self {
        Grader {
            configured_writes: config.writes.clone().unwrap_or_default(),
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
    pub fn writes(&self, recording: &Recording) -> Vec<Action> {
        timeline::tool_steps(recording)
            .filter(|step| self.is_write(step))
            .map(|step| Action {
                name: step.name.clone(),
                args: step.arguments.reveal().clone(),
            })
            .collect()
    }

    fn is_write(&self, step: &ToolStep) -> bool {
        if step.writes == Some(true) {
            return true;
        }
        let is_configured = self.configured_writes.contains(&step.name);
        let is_checked = step.writes.is_none() && self.checked_writes.contains(&step.name);
        !step.failed && (is_configured || is_checked)
    }

    /// Grades a conversation. An error means that there is no grade, which is not a zero.
    pub fn grade(&self, task: &Task, recording: &Recording, writes: &[Action]) -> Result<Grade> {
        let mut checks = answer_checks(&task.checks, &timeline::replies(recording))?;
        checks.extend(write_checks(&task.checks, writes));
        let all_pass = checks.iter().all(|check| check.ok == Some(true));
        let mut score = f64::from(all_pass);
        if !task.checks.grader.is_empty() {
            let judged = self.run_own_grader(task, recording, writes)?;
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
        Ok(Grade {
            grade: Map::from_iter([(METRIC.into(), score)]),
            checks,
        })
    }

    fn run_own_grader(
        &self,
        task: &Task,
        recording: &Recording,
        writes: &[Action],
    ) -> Result<Judged> {
        let replies = timeline::replies(recording);
        let input = json!({
            "task": task.id,
            "turns": task.turns,
            "context": task.context,
            "replies": replies,
            "answer": replies.join("\n"),
            "actions": writes,
            "transcript": Transcript::of(recording).to_json(),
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

fn answer_checks(checks: &Checks, replies: &[&str]) -> Result<Vec<CheckResult>> {
    let answer = replies.join("\n");
    let mut results = Vec::new();
    if let Some(turn) = replies.iter().position(|reply| reply.trim().is_empty()) {
        let reason = format!("reply {} is empty", turn + 1);
        results.push(failed("replied to every turn".into(), reason));
    }
    for source in &checks.answer_includes {
        let check = format!("answer includes /{source}/");
        results.push(match search(&answer, source)? {
            Some(found) => passed(check, found),
            None => failed(check, "no reply matches"),
        });
    }
    for source in &checks.answer_excludes {
        let check = format!("answer leaves out /{source}/");
        results.push(match search(&answer, source)? {
            Some(found) => failed(check, found),
            None => passed(check, "no reply matches"),
        });
    }
    Ok(results)
}

/// Says what a regex found in the answer, if anything.
fn search(answer: &str, source: &str) -> Result<Option<String>> {
    let found = Checks::pattern(source)?
        .find(answer)
        .with_context(|| format!("/{source}/ gave up on the answer. Simplify it"))?;
    Ok(found.map(|found| format!("a reply has \"{}\"", shortened(found.as_str(), 80))))
}

fn same(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        // JSON has one kind of number, so 5 is 5.0.
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => expected == actual,
    }
}

fn matches(expected: &Action, write: &Action) -> bool {
    let argument_matches = |(key, wanted): (&String, &Value)| match (wanted, &write.args[key]) {
        (Value::String(part), Value::String(text)) => {
            text.to_lowercase().contains(&part.to_lowercase())
        }
        (wanted, actual) => same(wanted, actual),
    };
    expected.name == write.name
        && expected
            .args
            .as_object()
            .into_iter()
            .flatten()
            .all(argument_matches)
}

fn described<'a>(writes: impl Iterator<Item = &'a Action>) -> Option<String> {
    let shown: Vec<_> = writes
        .map(|write| shortened(&write.to_string(), 160))
        .collect();
    (!shown.is_empty()).then(|| list(&shown, 3))
}

/// Which expected actions and which writes were paired with one another.
struct Pairing {
    action_is_met: Vec<bool>,
    write_is_expected: Vec<bool>,
}

impl Pairing {
    /// Each expected action takes one write. Taking the first that fits could starve a stricter one.
    fn of(actions: &[Action], writes: &[Action]) -> Self {
        let mut fits = UnGraph::<(), ()>::default();
        let action_nodes: Vec<_> = actions.iter().map(|_| fits.add_node(())).collect();
        let write_nodes: Vec<_> = writes.iter().map(|_| fits.add_node(())).collect();
        for (action, action_node) in actions.iter().zip(&action_nodes) {
            for (write, write_node) in writes.iter().zip(&write_nodes) {
                if matches(action, write) {
                    fits.add_edge(*action_node, *write_node, ());
                }
            }
        }
        let matching = maximum_matching(&fits);
        let is_paired = |node| matching.contains_node(node);
        Pairing {
            action_is_met: action_nodes.into_iter().map(is_paired).collect(),
            write_is_expected: write_nodes.into_iter().map(is_paired).collect(),
        }
    }
}

/// An action as a check's name shows it.
fn label(action: &Action) -> String {
    if action.args.as_object().is_some_and(|args| !args.is_empty()) {
        format!("{} {}", action.name, action.args)
    } else {
        action.name.clone()
    }
}

fn write_checks(checks: &Checks, writes: &[Action]) -> Vec<CheckResult> {
    let pairing = Pairing::of(&checks.actions, writes);
    let mut results = Vec::new();
    for (expected, is_met) in checks.actions.iter().zip(pairing.action_is_met) {
        let check = format!("did {}", label(expected));
        if is_met {
            results.push(passed(check, "it did"));
            continue;
        }
        let near = writes.iter().filter(|write| write.name == expected.name);
        results.push(match described(near) {
            Some(near) => failed(check, format!("it made only {near}")),
            None => failed(check, format!("{} made no write", expected.name)),
        });
    }
    for forbidden in &checks.forbidden_actions {
        let check = format!("did not {}", label(forbidden));
        let made = writes.iter().filter(|write| matches(forbidden, write));
        results.push(match described(made) {
            Some(made) => failed(check, format!("it made {made}")),
            None => passed(check, "it did not"),
        });
    }
    if checks.only_expected_writes {
        let check = "made no other writes".into();
        let paired = writes.iter().zip(pairing.write_is_expected);
        let extra = paired.filter(|(_, is_expected)| !is_expected);
        results.push(match described(extra.map(|(write, _)| write)) {
            Some(extra) => failed(check, format!("it made {extra}")),
            None => passed(check, "it made none"),
        });
    }
    results
}

/// What a task's own grader said.
struct Judged {
    score: f64,
    reason: String,
}

impl Judged {
    /// Reads a grader's whole output, or else its last line.
    fn read(output: &str) -> Result<Self> {
        let last_line = output.trim().lines().last().unwrap_or_default();
        let said: Value = serde_json::from_str(output)
            .or_else(|_| serde_json::from_str(last_line))
            .unwrap_or_default();
        let keyed = ["score", "pass", "ok"].iter().find_map(|key| said.get(key));
        let score = match keyed.unwrap_or(&said) {
            Value::Bool(passed) => Some(f64::from(*passed)),
            other => other.as_f64(),
        };
        let Some(score) = score.filter(|score| (0.0..=1.0).contains(score)) else {
            bail!(
                "the grader printed `{}`. \
                 It must print a number from 0 to 1, or {{\"score\": 1, \"reason\": \"...\"}}",
                shortened(last_line, 80)
            );
        };
        let reason = match said["reason"].as_str() {
            Some(reason) => reason.into(),
            None => format!("it gave {score}"),
        };
        Ok(Judged { score, reason })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_writes_and_of_expected_actions_never_changes_a_grade() {
        let mut random = fastrand::Rng::with_seed(3);
        let refund = |order: &str| Action {
            name: "refund".into(),
            args: json!({"order": order}),
        };
        let mut checks = Checks::default();
        checks.actions = ["A", "a-1", "A-12"].map(refund).into();
        checks.only_expected_writes = true;
        let mut writes = Vec::from(["A-7", "A-19", "A-12"].map(refund));
        for _ in 0..50 {
            random.shuffle(&mut checks.actions);
            random.shuffle(&mut writes);
            let failed = |writes: &[Action]| {
                write_checks(&checks, writes)
                    .iter()
                    .filter(|check| check.ok == Some(false))
                    .count()
            };
            assert_eq!(
                [
                    failed(&writes),
                    failed(&writes[1..]),
                    failed(&[&writes[..], &writes[..1]].concat())
                ],
                [0, 1, 1]
            );
        }
    }
}
