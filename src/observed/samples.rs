//! Small recordings for tests.

use serde_json::Value;

use crate::recording::{Message, ModelStep, Recording, Run, Speaker, Step, ToolStep, Turn};

pub const MAIN: &str = "desk";

pub fn call(tool: &str, arguments: Value, result: &str) -> ToolStep {
    ToolStep {
        name: tool.into(),
        arguments: arguments.into(),
        result: Value::from(result).into(),
        ..ToolStep::default()
    }
}

/// A turn that the main agent answers alone.
pub fn turn(user: &str, calls: Vec<ToolStep>, reply: &str) -> Turn {
    let run = Run {
        agent: Some(MAIN.into()),
        steps: calls.into_iter().map(Step::Tool).collect(),
        ..Run::default()
    };
    Turn {
        user: Some(user.into()),
        reply: Some(reply.into()),
        runs: vec![run],
    }
}

/// Every run starts with a model call under `prompt`.
pub fn conversation(prompt: &str, turns: Vec<Turn>) -> Recording {
    let mut recording = Recording {
        turns,
        ..Recording::default()
    };
    let mut step = ModelStep::default();
    step.content.system = Some(
        recording
            .messages
            .add(Message::new(Speaker::System, prompt)),
    );
    for run in recording.turns.iter_mut().flat_map(|turn| &mut turn.runs) {
        run.steps.insert(0, Step::Model(step.clone()));
    }
    recording
}
