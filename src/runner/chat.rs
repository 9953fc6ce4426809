//! A conversation in which a person writes the turns. Nothing is graded or saved.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::app::{Call, Person, random_id};
use super::code::Project;
use super::command::Needs;
use super::launch::Launch;
use crate::config::Config;
use crate::eval::Task;
use crate::process::ending;
use crate::words::{STAND_IN, count, list};

const TIME_TO_START: Duration = Duration::from_secs(300);
const TIME_TO_TALK: Duration = Duration::from_secs(24 * 3_600);

pub fn chat(
    config: &Config,
    name: &str,
    context: Map<String, Value>,
    person: &dyn Person,
) -> Result<()> {
    let project = Project::of(config, &[])?;
    let launch = Launch::of(config.variant(name)?.clone(), &project)?;
    if launch.runs_commands() {
        config.require_sandbox()?;
    }
    let app = launch.start(
        name,
        &project,
        config,
        Needs {
            tokens: false,
            knows_writes: true,
        },
        TIME_TO_START,
    )?;
    person.note(&format!(
        "Talking to {name}. Ctrl-D ends it.{}",
        if launch.is_paid() {
            String::new()
        } else {
            format!(" {STAND_IN}")
        }
    ));
    let task = Task {
        id: "chat".into(),
        context,
        ..Task::default()
    };
    let conversation = app.converse(&Call {
        task: &task,
        rep: 0,
        id: random_id(32),
        limit: TIME_TO_TALK,
        person: Some(person),
    });
    match conversation.failure {
        Some(failure) => bail!("{}\n{}", failure.message, ending(&conversation.log, 15)),
        None => {
            let tools: Vec<_> = conversation
                .transcript
                .tool_calls()
                .map(|call| &call.name)
                .collect();
            let calls = count(
                conversation.transcript.measures().model_calls.unwrap_or(0),
                "model call",
            );
            person.note(&format!(
                "\nIt reported {calls}, and {}.",
                if tools.is_empty() {
                    "no tool".into()
                } else {
                    list(&tools, 12)
                }
            ));
            Ok(())
        }
    }
}
