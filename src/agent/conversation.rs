//! One user's conversation with a main agent, and with whoever it hands them to.

use std::sync::Arc;
use std::time::Duration;

use super::Agent;
use super::dispatch::{Handoff, writes_of};
use super::journal::{Run, Stop};
use super::model::Message;
use super::turn::Budget;

/// Agents that pass one message on more often than this are going round in circles.
const MOST_HANDOFFS: usize = 6;

pub struct Conversation<'a> {
    main: Arc<Agent<'a>>,
    history: Vec<Message>,
    holder: Option<Holder<'a>>,
    budget: Budget,
}

/// It has a history of its own, as its prompt and tools are not the main agent's.
struct Holder<'a> {
    agent: Arc<Agent<'a>>,
    history: Vec<Message>,
    /// What the main agent will be told.
    happened: String,
}

pub struct Answer {
    pub stop: Stop,
    pub runs: Vec<Run>,
}

impl<'a> Conversation<'a> {
    /// `time` is for the whole conversation, as is the main agent's limit on tokens.
    pub fn new(main: Arc<Agent<'a>>, time: Duration) -> Self {
        Conversation {
            budget: Budget::new(main.limits.tokens, time),
            main,
            history: Vec::new(),
            holder: None,
        }
    }

    pub fn send(&mut self, text: &str) -> Answer {
        let (mut runs, mut message, mut said_so_far) = (Vec::new(), text.to_owned(), String::new());
        for _ in 0..=MOST_HANDOFFS {
            let (run, handoff) = match &mut self.holder {
                Some(holder) => holder.agent.run(&mut holder.history, message, &self.budget),
                None => self.main.run(&mut self.history, message, &self.budget),
            };
            let said = match (&run.stop, &handoff) {
                (Stop::Answered(said), _) | (_, Some(Handoff { said, .. })) => said.trim(),
                _ => "",
            };
            if let Some(holder) = &mut self.holder {
                holder.happened += &format!(
                    "\nThe user said: {text}\nIt answered: {said}{}",
                    writes_of(&run)
                );
            }
            said_so_far = format!("{said_so_far}\n{said}").trim().into();
            let stop = match &run.stop {
                Stop::Answered(_) | Stop::Empty if !said_so_far.is_empty() => {
                    Stop::Answered(said_so_far.clone())
                }
                stop => stop.clone(),
            };
            runs.push(run);
            let Some(Handoff { to, note, .. }) = handoff else {
                return Answer { stop, runs };
            };
            let holder = to.map(|agent| Holder {
                agent,
                history: Vec::new(),
                happened: String::new(),
            });
            message = match std::mem::replace(&mut self.holder, holder) {
                Some(Holder {
                    agent, happened, ..
                }) => {
                    format!(
                        "{text}\nKnown: {} held the conversation, and hands it back: {note}{happened}",
                        agent.name
                    )
                }
                None => format!(
                    "{text}\nKnown: {} hands you this conversation: {note}",
                    self.main.name
                ),
            };
        }
        self.holder = None;
        Answer {
            stop: Stop::TurnLimit,
            runs,
        }
    }
}
