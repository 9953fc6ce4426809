//! A conversation and its turns.

use serde::{Deserialize, Serialize};

use super::message::{Message, ToolDefinition};
use super::pool::Pool;
use super::private::{self, Private};
use super::run::Run;
use super::step::{ModelStep, Step, ToolStep};

/// One conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    #[serde(with = "Private")]
    pub id: Private<String>,
    pub turns: Vec<Turn>,
    /// Every message of every model call. Calls repeat their history, so they name messages by id.
    pub messages: Pool<Message>,
    /// Every tool that a model was offered.
    pub tools: Pool<ToolDefinition>,
}

/// One message of the user's, and all the work that went into answering it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    /// What the user said, if that was recorded.
    #[serde(with = "private::optional")]
    pub user: Option<Private<String>>,
    /// What the user was told. `None` if the turn broke off, or its reply was not recorded.
    #[serde(with = "private::optional")]
    pub reply: Option<Private<String>>,
    /// In the order of their start. Runs name each other by their index here.
    pub runs: Vec<Run>,
}

impl Recording {
    /// Every run, turn by turn.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.turns.iter().flat_map(|turn| &turn.runs)
    }

    /// Every step with the run that took it, turn by turn, as [`Turn::steps`] orders them.
    pub fn steps(&self) -> impl Iterator<Item = (&Run, &Step)> {
        self.turns.iter().flat_map(Turn::steps)
    }

    pub fn model_steps(&self) -> impl Iterator<Item = (&Run, &ModelStep)> {
        self.steps()
            .filter_map(|(run, step)| Some((run, step.as_model()?)))
    }

    pub fn tool_steps(&self) -> impl Iterator<Item = (&Run, &ToolStep)> {
        self.steps()
            .filter_map(|(run, step)| Some((run, step.as_tool()?)))
    }
}

/// What is left to do in a walk over a turn.
enum Pending<'a> {
    Run(usize),
    Step(&'a Run, &'a Step),
}

impl Turn {
    /// Whether its last step is a model's reply that stopped at the limit on output tokens.
    pub fn ends_at_token_limit(&self) -> bool {
        matches!(self.steps().last(), Some((_, Step::Model(step))) if step.content.hit_token_limit)
    }

    /// Every step with the run that took it. A tool step comes after the steps of the runs that it waited for, and
    /// runs that overlapped come one after the other, so timing never changes the order.
    pub fn steps(&self) -> Vec<(&Run, &Step)> {
        let mut steps = Vec::new();
        let mut is_walked = vec![false; self.runs.len()];
        let mut pending: Vec<_> = (0..self.runs.len()).rev().map(Pending::Run).collect();
        while let Some(next) = pending.pop() {
            match next {
                Pending::Step(run, step) => steps.push((run, step)),
                Pending::Run(index) if is_walked.get(index) == Some(&false) => {
                    is_walked[index] = true;
                    let run = &self.runs[index];
                    for step in run.steps.iter().rev() {
                        pending.push(Pending::Step(run, step));
                        pending.extend(step.awaited_runs().iter().rev().copied().map(Pending::Run));
                    }
                }
                Pending::Run(_) => {}
            }
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::{Speaker, ToolKind};

    fn run(agent: &str, steps: Vec<Step>) -> Run {
        Run {
            agent: Some(agent.into()),
            steps,
            ..Run::default()
        }
    }

    fn tool(name: &str, kind: ToolKind, started: Vec<usize>) -> Step {
        Step::Tool(ToolStep {
            name: name.into(),
            kind,
            started,
            ..ToolStep::default()
        })
    }

    fn desk_with_a_delegation_and_a_handoff() -> Recording {
        let desk = vec![
            tool("ask_rides", ToolKind::Delegation, vec![1]),
            tool("transfer", ToolKind::Handoff, vec![2]),
        ];
        let turn = Turn {
            user: Some("Where is my bike?".into()),
            reply: None,
            runs: vec![
                run("desk", desk),
                run("rides", vec![tool("find_ride", ToolKind::Own, vec![])]),
                run("docks", vec![tool("dock_status", ToolKind::Own, vec![])]),
            ],
        };
        Recording {
            turns: vec![turn],
            ..Recording::default()
        }
    }

    #[test]
    fn a_delegation_ends_after_its_run_and_a_handoff_before() {
        let recording = desk_with_a_delegation_and_a_handoff();
        let names: Vec<_> = recording.tool_steps().map(|(_, step)| &step.name).collect();
        assert_eq!(names, ["find_ride", "ask_rides", "transfer", "dock_status"]);
    }

    #[test]
    fn a_repeated_message_is_stored_once_and_survives_a_round_trip() {
        let mut recording = desk_with_a_delegation_and_a_handoff();
        let first = recording.messages.add(Message::new(Speaker::User, "Hello"));
        let again = recording.messages.add(Message::new(Speaker::User, "Hello"));
        assert_eq!(first, again);

        let json = serde_json::to_string(&recording).unwrap();
        assert_eq!(json.matches("Hello").count(), 1);
        let read: Recording = serde_json::from_str(&json).unwrap();
        assert_eq!(read.messages[first].text.reveal(), "Hello");
        assert_eq!(serde_json::to_string(&read).unwrap(), json);
    }

    #[test]
    fn debug_output_hides_what_was_said() {
        let printed = format!("{:?}", desk_with_a_delegation_and_a_handoff());
        assert!(printed.contains("find_ride") && !printed.contains("bike"));
    }
}
