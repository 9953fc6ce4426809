//! One user's conversation with a main agent, and with whoever it hands them to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::clock::Clock;
use super::dispatch::HANDED_OVER;
use super::limits::Budget;
use super::model::{Call, Message, Reply, ToolResult};
use super::outcome::{Handoff, Outcome, Tally};
use super::recorder::{History, Recorder};
use super::run::{Cause, Shared, run};
use super::stop::Stop;
use super::tool::{Agent, Taker};
use crate::recording::{Recording, Via};
use crate::scaffold::contract::tool_name;

/// Agents that pass one message on more often than this are going round in circles.
const MOST_HANDOFFS: usize = 6;

/// What a main agent that always speaks last is given of a peer's work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Returns {
    Answer,
    /// Its tool calls too.
    History,
}

/// A conversation that takes the user's messages one at a time, and records all that happens.
pub struct Conversation<'a> {
    agents: Agents<'a>,
    budget: Budget,
    clock: Clock,
    recording: Recording,
}

/// What came of one message of the user's.
pub struct Answer {
    pub stop: Stop,
    /// How long it took, without `waited`.
    pub latency: Duration,
    /// The time that went on retries, which is no latency of the system.
    pub waited: Duration,
    /// A request held more than the one before and counted no more, as when a server drops old
    /// messages.
    pub context_was_cut: bool,
}

/// The agents that speak to the user.
struct Agents<'a> {
    main: Arc<Agent<'a>>,
    main_history: History,
    holder: Option<Holder<'a>>,
    /// The agents that share the main history, by name. Whichever holds it is `main`.
    peers: BTreeMap<String, Arc<Agent<'a>>>,
    /// The peer that speaks again once another has answered, if one does.
    supervisor: Option<(String, Returns)>,
}

/// The specialist that the conversation was handed to.
struct Holder<'a> {
    agent: Arc<Agent<'a>>,
    /// A history of its own, as its prompt and tools are not the main agent's.
    history: History,
    /// What the next agent will be told of this one's turns.
    happened: String,
}

impl<'a> Conversation<'a> {
    /// Starts a conversation. `time` is for all of it, as is the main agent's limit on tokens.
    pub fn new(main: Arc<Agent<'a>>, time: Duration) -> Self {
        let mut recording = Recording::default();
        let main_history = History::of(&main, &Recorder::new(&mut recording));
        let clock = if main.model.simulates_time() {
            Clock::simulated()
        } else {
            Clock::real()
        };
        Conversation {
            budget: Budget::new(main.limits.tokens, time),
            clock,
            agents: Agents {
                main,
                main_history,
                holder: None,
                peers: BTreeMap::new(),
                supervisor: None,
            },
            recording,
        }
    }

    pub(super) fn with_peers(
        mut self,
        peers: impl Iterator<Item = Arc<Agent<'a>>>,
        returns: Option<Returns>,
    ) -> Self {
        self.agents.supervisor = returns.map(|returns| (self.agents.main.name.clone(), returns));
        self.agents.peers = peers.map(|peer| (peer.name.clone(), peer)).collect();
        self
    }

    /// Starts from `earlier` messages, with the conversation at `holder` if that is a peer.
    pub fn resume(&mut self, earlier: Vec<Message>, holder: &str) {
        let recorder = Recorder::new(&mut self.recording);
        for message in earlier {
            self.agents.main_history.push(message, &recorder);
        }
        self.agents.pass_to_peer(holder, &recorder);
    }

    /// Answers one message of the user's, which adds a turn to the recording.
    pub fn send(&mut self, text: &str) -> Answer {
        let recorder = Recorder::new(&mut self.recording);
        let shared = Shared {
            budget: &self.budget,
            clock: &self.clock,
            recorder: &recorder,
        };
        let mut tally = Tally::default();
        let start = self.clock.now();
        let stop = self.agents.answer(text, &mut tally, shared);
        let elapsed = Duration::from_nanos(self.clock.now().abs_diff(start));
        recorder.end_turn(text, stop.told());
        Answer {
            stop,
            latency: elapsed.saturating_sub(tally.waited),
            waited: tally.waited,
            context_was_cut: tally.context_was_cut,
        }
    }

    /// All that has happened so far, with a turn for each message that was sent.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }
}

/// What a run said to the user.
fn said_in<'o>(outcome: &'o Outcome) -> &'o str {
    match (&outcome.stop, &outcome.handoff) {
        (Stop::Answered(text), _) => text.trim(),
        (_, Some(handoff)) => handoff.said.trim(),
        _ => "",
    }
}

impl<'a> Agents<'a> {
    /// Gives the message to whoever holds the conversation, and follows their handoffs.
    fn answer(&mut self, text: &str, tally: &mut Tally, shared: Shared) -> Stop {
        let mut said = Vec::new();
        let mut cause = Cause::default();
        let mut told = vec![text.to_owned()];
        let mut handoffs = 0;
        while handoffs <= MOST_HANDOFFS {
            let caller = cause.caller;
            let supervisor = self.supervisor.clone();
            let waiting = supervisor.filter(|(name, _)| *name != self.main.name);
            let before = waiting.as_ref().map(|_| self.main_history.clone());
            let outcome = self.run_holder(std::mem::take(&mut told), text, cause, shared);
            if let Some(caller) = caller {
                shared.recorder.link_handoff(caller, outcome.run);
            }
            // What a supervisor is told is not said to the user.
            if waiting.is_none() && !said_in(&outcome).is_empty() {
                said.push(said_in(&outcome).to_owned());
            }
            tally.add(outcome.tally);

            if let Some((supervisor, returns)) = waiting
                && let Stop::Answered(answer) = &outcome.stop
            {
                if let (Returns::Answer, Some(before)) = (returns, before) {
                    self.main_history = before;
                    let answer = Message::Assistant(Reply {
                        text: answer.clone(),
                        ..Reply::default()
                    });
                    self.main_history.push(answer, shared.recorder);
                }
                self.return_to(&supervisor, shared.recorder);
                cause = Cause {
                    via: Via::Sequence,
                    ..Cause::default()
                };
                continue;
            }
            let Some(handoff) = outcome.handoff else {
                return match outcome.stop {
                    Stop::Answered(_) | Stop::Empty if !said.is_empty() => {
                        Stop::Answered(said.join("\n"))
                    }
                    stop => stop,
                };
            };
            handoffs += 1;
            match &handoff.to {
                Taker::Peer(peer) => self.pass_to_peer(peer, shared.recorder),
                _ => told = vec![self.hand_over(&handoff, shared.recorder), text.to_owned()],
            }
            cause = Cause {
                via: Via::Handoff,
                caller: Some(outcome.run),
                brief: handoff.arguments,
            };
        }
        self.holder = None;
        Stop::TurnLimit
    }

    /// Adds a handoff that no model made, as a model is not asked to go on from an assistant's message.
    fn return_to(&mut self, supervisor: &str, recorder: &Recorder) {
        let id = format!("call_back_{}", self.main_history.messages().len());
        let call = Call {
            id: id.clone(),
            name: tool_name(&format!("transfer_back_to_{supervisor}")),
            arguments: Ok(json!({})),
        };
        let reply = Reply {
            calls: vec![call],
            ..Reply::default()
        };
        let result = ToolResult {
            id,
            text: HANDED_OVER.into(),
            is_error: false,
        };
        self.main_history.push(Message::Assistant(reply), recorder);
        self.main_history
            .push(Message::Results(vec![result]), recorder);
        self.pass_to_peer(supervisor, recorder);
    }

    fn pass_to_peer(&mut self, name: &str, recorder: &Recorder) {
        if let Some(peer) = self.peers.get(name) {
            self.main_history.pass_to(peer, recorder);
            self.main = Arc::clone(peer);
        }
    }

    /// Runs the agent that holds the conversation, once it is `told` some messages. A handoff's
    /// context is a message of its own, so that nothing is ever added to the user's `text`.
    fn run_holder(
        &mut self,
        told: Vec<String>,
        text: &str,
        cause: Cause,
        shared: Shared,
    ) -> Outcome<'a> {
        let (agent, history) = match &mut self.holder {
            Some(holder) => (&holder.agent, &mut holder.history),
            None => (&self.main, &mut self.main_history),
        };
        for message in told {
            history.push_user(message, shared.recorder);
        }
        let outcome = run(agent, history, cause, shared);
        if let Some(holder) = &mut self.holder {
            let said = said_in(&outcome);
            let writes = outcome.tally.sentence_on_writes();
            holder.happened += &format!("\nThe user said: {text}\nIt answered: {said}{writes}");
        }
        outcome
    }

    /// Moves the conversation, and returns what the agent that takes it is told.
    fn hand_over(&mut self, handoff: &Handoff<'a>, recorder: &Recorder) -> String {
        let note = handoff.note();
        let context = match self.holder.take() {
            Some(Holder {
                agent, happened, ..
            }) => format!(
                "Agent `{}` held the conversation, and hands it back:\n{note}{happened}",
                agent.name
            ),
            None => format!(
                "Agent `{}` hands you this conversation: {note}",
                self.main.name
            ),
        };
        if let Taker::Specialist(agent) = &handoff.to {
            self.holder = Some(Holder {
                agent: Arc::clone(agent),
                history: History::of(agent, recorder),
                happened: String::new(),
            });
        }
        context
    }
}
