//! The loop: ask the model, run its calls, and go on until it answers or a limit is reached.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::Agent;
use super::dispatch::Handoff;
use super::journal::{Run, Step, Stop, Times};
use super::model::{Finish, Message, ModelError, Reply, Request, ToolResult};
use crate::process;
use crate::recording::ToolDefinition;
use crate::time::nanoseconds;

/// What a whole conversation may use, with its specialists.
pub struct Budget {
    tokens_left: AtomicU64,
    deadline: Instant,
}

impl Budget {
    pub fn new(tokens: u64, time: Duration) -> Self {
        Budget {
            tokens_left: tokens.into(),
            deadline: Instant::now() + time,
        }
    }

    pub fn stop(&self) -> Option<Stop> {
        match () {
            _ if process::is_interrupted() => Some(Stop::Interrupted),
            _ if Instant::now() >= self.deadline => Some(Stop::TimeLimit),
            _ => (self.tokens_left.load(Relaxed) == 0).then_some(Stop::TokenLimit),
        }
    }
}

struct Turn<'t, 'a> {
    agent: &'t Agent<'a>,
    budget: &'t Budget,
    run: Run,
    handoff: Option<Handoff<'a>>,
}

impl<'a> Agent<'a> {
    /// Whatever the stop, `history` is left in a state that a model's API accepts.
    pub(super) fn run(
        &self,
        history: &mut Vec<Message>,
        message: String,
        budget: &Budget,
    ) -> (Run, Option<Handoff<'a>>) {
        let start = nanoseconds();
        history.push(Message::User(message.clone()));
        let run = Run {
            agent: self.name.clone(),
            model: self.model_name.clone(),
            system: self.system.clone(),
            tools: self.offered.clone(),
            message,
            steps: Vec::new(),
            stop: Stop::TurnLimit,
            waited: Duration::ZERO,
            context_was_cut: false,
            times: Times(start, start),
        };
        let mut turn = Turn {
            agent: self,
            budget,
            run,
            handoff: None,
        };
        let stop = turn.go(history).unwrap_or_else(|stop| stop);
        (
            Run {
                stop,
                times: Times::since(start),
                ..turn.run
            },
            turn.handoff,
        )
    }
}

impl Turn<'_, '_> {
    fn go(&mut self, history: &mut Vec<Message>) -> Result<Stop, Stop> {
        let (agent, mut was_corrected, mut before_pause) = (self.agent, false, String::new());
        for _ in 0..agent.limits.turns {
            let reply = self.ask(&agent.system, history, &agent.offered)?;
            let earlier = history.iter().rev().find_map(|message| {
                if let Message::Assistant(earlier) = message {
                    earlier.input_tokens
                } else {
                    None
                }
            });
            self.run.context_was_cut |= earlier
                .zip(reply.input_tokens)
                .is_some_and(|(earlier, now)| now <= earlier && now >= 2_000);
            let (calls, text, finish) = (
                reply.calls.clone(),
                std::mem::take(&mut before_pause) + &reply.text,
                reply.finish,
            );
            match finish {
                // Its calls may be cut short too, so none is run.
                Finish::CutOff => return Err(Stop::CutOff),
                Finish::Refused => return Err(Stop::Refused),
                Finish::Complete if calls.is_empty() && text.trim().is_empty() => {
                    return Err(Stop::Empty);
                }
                _ => history.push(Message::Assistant(reply)),
            }
            if !calls.is_empty() {
                let batch = agent.dispatch(&calls, self.budget);
                let result = |(call, step): (&super::model::Call, &super::ToolStep)| ToolResult {
                    id: call.id.clone(),
                    text: step.text().into(),
                    is_error: step.result.is_err(),
                };
                history.push(Message::Results(
                    calls.iter().zip(&batch.steps).map(result).collect(),
                ));
                self.run
                    .steps
                    .extend(batch.steps.into_iter().map(Step::Tool));
                self.run.waited += batch.waited;
                if let Some(stop) = batch.stop {
                    return Err(stop);
                } else if batch.handoff.is_some() {
                    self.handoff = batch.handoff.map(|handoff| Handoff {
                        said: text,
                        ..handoff
                    });
                    return Ok(Stop::HandedOver);
                }
            } else if finish == Finish::Paused {
                before_pause = text;
            } else {
                match self.objection(history)? {
                    None => return Ok(Stop::Answered(text)),
                    Some(_) if was_corrected => {
                        history.push(Message::User("That answer was withheld, and the user has not seen it.".into()));
                        return Err(Stop::Withheld);
                    }
                    Some(objection) => history.push(Message::User(format!(
                        "The user has not seen that answer, as a check objects: {objection}\nCorrect it."
                    ))),
                }
                was_corrected = true;
            }
        }
        Err(Stop::TurnLimit)
    }

    fn ask(
        &mut self,
        system: &str,
        messages: &[Message],
        tools: &[ToolDefinition],
    ) -> Result<Reply, Stop> {
        self.budget.stop().map_or(Ok(()), Err)?;
        let (agent, start) = (self.agent, nanoseconds());
        let request = Request {
            model: &agent.model_name,
            system,
            messages,
            tools,
            max_tokens: agent.limits.reply_tokens,
            deadline: self.budget.deadline,
        };
        let reply = agent
            .model
            .complete(&request)
            .map_err(|error| self.budget.stop().unwrap_or(Stop::ModelFailed(error)))?;
        // A server that does not count must not lift the limit.
        let input = reply.input_tokens.unwrap_or_else(|| request.rough_tokens());
        let used =
            input.saturating_add(reply.output_tokens.unwrap_or_else(|| reply.rough_tokens()));
        self.budget
            .tokens_left
            .update(Relaxed, Relaxed, |left| left.saturating_sub(used));
        self.run.waited += reply.waited;
        self.run.steps.push(Step::Model(
            reply.clone(),
            Times::since(start + reply.waited.as_nanos() as i64),
        ));
        Ok(reply)
    }

    /// Any verdict but a plain OK is an objection. No verdict is a failure, and lets nothing through.
    fn objection(&mut self, history: &[Message]) -> Result<Option<String>, Stop> {
        let Some(verifier) = &self.agent.verifier else {
            return Ok(None);
        };
        let lines = history.iter().flat_map(|message| match message {
            Message::User(text) => vec![format!("User: {text}")],
            Message::Assistant(reply) => {
                let calls = reply.calls.iter().map(|call| {
                    format!(
                        "Call: {} {}",
                        call.name,
                        call.arguments.clone().unwrap_or_default()
                    )
                });
                calls
                    .chain((!reply.text.is_empty()).then(|| format!("Agent: {}", reply.text)))
                    .collect()
            }
            Message::Results(results) => results
                .iter()
                .map(|result| {
                    format!(
                        "{}: {}",
                        if result.is_error { "Error" } else { "Result" },
                        result.text
                    )
                })
                .collect(),
        });
        let system = format!(
            "{verifier}\n\nCheck the agent's last answer. Reply with OK alone if it passes; otherwise say what is wrong."
        );
        let verdict = self.ask(
            &system,
            &[Message::User(lines.collect::<Vec<_>>().join("\n"))],
            &[],
        )?;
        if verdict.finish != Finish::Complete || verdict.text.trim().is_empty() {
            return Err(Stop::ModelFailed(ModelError::new(
                "the verifier's reply was empty or cut off. Raise `reply_tokens`",
            )));
        }
        let passes = verdict
            .text
            .trim_matches(|c: char| !c.is_alphanumeric())
            .eq_ignore_ascii_case("ok");
        Ok((!passes).then_some(verdict.text))
    }
}
