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
use super::transcript::{ToolCall, Transcript};
use crate::config::Config;
use crate::process::Program;
use crate::words::{list, shortened};

const METRIC: &str = "task_complete";

pub struct Grader {
    configured_writes: Vec<String>,
    checked_writes: BTreeSet<String>,
    root: PathBuf,
    limit: Duration,
}

pub struct Grade {
    pub grade: Map<String, Value>,
    pub checks: Vec<CheckResult>,
}

fn check(name: String, fault: Option<String>, otherwise: &str) -> CheckResult {
    CheckResult {
        check: name,
        ok: Some(fault.is_none()),
        reason: Some(fault.unwrap_or_else(|| otherwise.into())),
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

    pub fn writes(&self, transcript: &Transcript) -> Vec<Action> {
        let is_write = |call: &&ToolCall| match call.writes {
            Some(true) => true,
            _ if call.failed => false,
            said => {
                self.configured_writes.contains(&call.name)
                    || (said.is_none() && self.checked_writes.contains(&call.name))
            }
        };
        transcript
            .tool_calls()
            .filter(is_write)
            .map(|call| Action {
                name: call.name.clone(),
                args: call.args.clone(),
            })
            .collect()
    }

    /// An error means that there is no grade, which is not a zero.
    pub fn grade(&self, task: &Task, transcript: &Transcript, writes: &[Action]) -> Result<Grade> {
        let replies = transcript.replies();
        let mut checks = answer_checks(&task.checks, &replies)?;
        checks.extend(write_checks(&task.checks, writes));
        let mut score = f64::from(u8::from(checks.iter().all(|check| check.ok == Some(true))));
        if !task.checks.grader.is_empty() {
            let input = json!({
                "task": task.id, "turns": task.turns, "context": task.context, "replies": replies,
                "answer": replies.join("\n"), "actions": writes, "transcript": transcript.to_json(),
            });
            let program = Program {
                words: task.checks.grader.clone(),
                folder: self.root.clone(),
                env: Vec::new(),
            };
            let (own, reason) = grader_says(
                &program
                    .run(format!("{input}\n"), self.limit)
                    .context("the grader")?
                    .0,
            )?;
            let reason = Some(reason.unwrap_or_else(|| format!("it gave {own}")));
            checks.push(CheckResult {
                check: "grader".into(),
                ok: Some(own >= 1.0),
                reason,
            });
            score = score.min(own);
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
}

fn answer_checks(checks: &Checks, replies: &[&str]) -> Result<Vec<CheckResult>> {
    let answer = replies.join("\n");
    let found = |source: &str| {
        let found = Checks::pattern(source)?
            .find(&answer)
            .with_context(|| format!("/{source}/ gave up on the answer. Simplify it"))?;
        anyhow::Ok(found.map(|found| format!("a reply has \"{}\"", shortened(found.as_str(), 80))))
    };
    let mut results = Vec::new();
    if let Some(turn) = replies.iter().position(|reply| reply.trim().is_empty()) {
        results.push(check(
            "replied to every turn".into(),
            Some(format!("reply {} is empty", turn + 1)),
            "",
        ));
    }
    for source in &checks.answer_includes {
        let found = found(source)?;
        let fault = found.is_none().then(|| "no reply matches".into());
        results.push(check(
            format!("answer includes /{source}/"),
            fault,
            &found.unwrap_or_default(),
        ));
    }
    for source in &checks.answer_excludes {
        results.push(check(
            format!("answer leaves out /{source}/"),
            found(source)?,
            "no reply matches",
        ));
    }
    Ok(results)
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

fn write_checks(checks: &Checks, writes: &[Action]) -> Vec<CheckResult> {
    // Each expected action takes one write. Taking the first that fits could starve a stricter one.
    let first_write = checks.actions.len();
    let mut fits = UnGraph::<(), ()>::default();
    let nodes: Vec<_> = (0..first_write + writes.len())
        .map(|_| fits.add_node(()))
        .collect();
    for (expected, node) in checks.actions.iter().zip(&nodes) {
        let fitting = writes
            .iter()
            .zip(&nodes[first_write..])
            .filter(|(write, _)| matches(expected, write));
        fits.extend_with_edges(fitting.map(|(_, write)| (*node, *write)));
    }
    let matching = maximum_matching(&fits);
    let name = |action: &Action| match action.args.as_object().filter(|args| !args.is_empty()) {
        Some(_) => format!("{} {}", action.name, action.args),
        None => action.name.clone(),
    };
    let mut results = Vec::new();
    for (expected, node) in checks.actions.iter().zip(&nodes) {
        let near = described(writes.iter().filter(|write| write.name == expected.name));
        let fault = near.map_or(format!("{} made no write", expected.name), |near| {
            format!("it made only {near}")
        });
        results.push(check(
            format!("did {}", name(expected)),
            (!matching.contains_node(*node)).then_some(fault),
            "it did",
        ));
    }
    let made = |writes: Option<String>| writes.map(|writes| format!("it made {writes}"));
    for forbidden in &checks.forbidden_actions {
        let fault = made(described(
            writes.iter().filter(|write| matches(forbidden, write)),
        ));
        results.push(check(
            format!("did not {}", name(forbidden)),
            fault,
            "it did not",
        ));
    }
    if checks.only_expected_writes {
        let extra = writes
            .iter()
            .zip(&nodes[first_write..])
            .filter(|(_, node)| !matching.contains_node(**node));
        results.push(check(
            "made no other writes".into(),
            made(described(extra.map(|(write, _)| write))),
            "it made none",
        ));
    }
    results
}

/// The score and the reason in a grader's output, or in its last line.
fn grader_says(output: &str) -> Result<(f64, Option<String>)> {
    let last_line = output.trim().lines().last().unwrap_or_default();
    let said: Value = serde_json::from_str(output)
        .or_else(|_| serde_json::from_str(last_line))
        .unwrap_or_default();
    let score = ["score", "pass", "ok"]
        .iter()
        .find_map(|key| said.get(key))
        .unwrap_or(&said);
    match score
        .as_f64()
        .or(score.as_bool().map(|passed| f64::from(u8::from(passed))))
    {
        Some(score) if (0.0..=1.0).contains(&score) => {
            Ok((score, said["reason"].as_str().map(String::from)))
        }
        _ => bail!(
            "the grader printed `{}`. It must print a number from 0 to 1, or {{\"score\": 1, \"reason\": \"...\"}}",
            shortened(last_line, 80)
        ),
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
        (checks.actions, checks.only_expected_writes) =
            (["A", "a-1", "A-12"].map(refund).into(), true);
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
