//! A conversation in which a person writes the turns. Nothing is graded or saved.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::app::{Needs, Person, Script, random_id};
use super::code::Codebase;
use super::source::AppSource;
use crate::config::Config;
use crate::eval::{Task, measures, timeline};
use crate::process::ending;
use crate::recording::Recording;
use crate::words::{STAND_IN, count, list};

const TIME_TO_START: Duration = Duration::from_secs(300);
const TIME_TO_TALK: Duration = Duration::from_secs(24 * 3_600);

pub fn chat(
    config: &Config,
    name: &str,
    context: Map<String, Value>,
    person: &dyn Person,
) -> Result<()> {
    let codebase = Codebase::of(config, &[])?;
    let source = AppSource::of(config.variant(name)?.clone(), codebase)?;
    if source.runs_commands() {
        config.require_sandbox()?;
    }
    let needs = Needs { tokens: false };
    let app = source.start(name, config, needs, TIME_TO_START)?;

    let mut greeting = format!("Talking to {name}. Ctrl-D ends it.");
    if !source.is_paid() {
        greeting += &format!(" {STAND_IN}");
    }
    person.note(&greeting);

    let task = Task {
        id: "chat".into(),
        context,
        ..Task::default()
    };
    let attempt = app.converse(&Script {
        task: &task,
        rep: 0,
        id: random_id(32),
        limit: TIME_TO_TALK,
        person: Some(person),
    });
    if let Some(failure) = attempt.failure {
        bail!("{}\n{}", failure.message, ending(&attempt.log, 15));
    }
    person.note(&what_was_reported(&attempt.recording));
    Ok(())
}

fn what_was_reported(recording: &Recording) -> String {
    let calls = count(measures(recording).model_calls.unwrap_or(0), "model call");
    let tools: Vec<_> = timeline::tool_steps(recording)
        .map(|tool| &tool.name)
        .collect();
    if tools.is_empty() {
        format!("\nIt reported {calls}, and no tool.")
    } else {
        format!("\nIt reported {calls}, and {}.", list(&tools, 12))
    }
}
