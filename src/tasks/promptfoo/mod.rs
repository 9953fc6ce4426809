//! Turns promptfoo's tests into tasks, and names all that is lost on the way.

mod assertions;
mod spreadsheet;
mod suite;
mod variables;

use std::path::Path;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use serde::Serialize;

use self::suite::Suite;
use crate::eval::Task;
use crate::eval::promptfoo::{Test, task_ids};
use crate::words::list;

#[derive(Default, Serialize)]
pub struct FromPromptfoo {
    #[serde(skip)]
    pub tasks: Vec<Task>,
    pub converted: usize,
    /// The assertions that no check stands for.
    pub unconverted: Vec<Omission>,
    /// The tests that became no task.
    pub left_out: Vec<Omission>,
}

/// A test, or one assertion of it, that was not converted.
#[derive(Serialize)]
pub struct Omission {
    pub test: String,
    pub assertion: Option<String>,
    pub reason: String,
}

/// `user_var` names the variable that holds the user's message.
pub fn from_promptfoo(path: &Path, user_var: Option<&str>) -> Result<FromPromptfoo> {
    let suite = Suite::read(path)?;
    // Results hold each test once for every repeat and column.
    let tests: IndexMap<_, _> = task_ids(&suite.tests)
        .into_iter()
        .zip(&suite.tests)
        .collect();
    let mut made = FromPromptfoo::default();
    for (id, test) in tests {
        match task_of(&id, test, &suite, user_var, &mut made.unconverted) {
            Ok(task) => made.tasks.push(task),
            Err(error) => made.left_out.push(Omission {
                test: id,
                assertion: None,
                reason: format!("{error:#}"),
            }),
        }
    }
    made.converted = made.tasks.len();
    if made.tasks.is_empty() {
        let first = made.left_out.first();
        let first = first.with_context(|| format!("{} holds no tests", path.display()))?;
        let lost = made
            .unconverted
            .iter()
            .filter_map(|own| own.assertion.as_ref());
        let mut message = format!(
            "no test of {} can become a task. For \"{}\", {}",
            path.display(),
            first.test,
            first.reason
        );
        if !made.unconverted.is_empty() {
            message += &format!(". Not converted: {}", list(&Vec::from_iter(lost), 20));
        }
        bail!(message);
    }
    Ok(made)
}

fn task_of(
    id: &str,
    test: &Test,
    suite: &Suite,
    user_var: Option<&str>,
    unconverted: &mut Vec<Omission>,
) -> Result<Task> {
    if !test.metadata["conversationId"].is_null() {
        bail!(
            "it is one turn of a longer conversation. Write that as one task with several `turns`"
        );
    }
    let vars = variables::loaded(&test.vars, &suite.folder)?;
    let message = variables::message(&vars, suite.prompt.as_deref(), user_var)?;
    let conversion = assertions::convert(test, &vars, suite);
    unconverted.extend(conversion.lost.into_iter().map(|lost| Omission {
        test: id.into(),
        assertion: Some(lost.assertion),
        reason: lost.reason,
    }));
    if conversion.checks.is_empty() {
        bail!("it has no assertion that could be converted, so it could never fail");
    }
    Ok(Task {
        id: id.into(),
        tags: test.listed("tags"),
        agents: test.listed("agents"),
        turns: vec![message],
        checks: conversion.checks,
        context: variables::context(vars),
        ..Task::default()
    })
}
