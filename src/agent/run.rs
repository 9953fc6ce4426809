//! The loop: ask the model, run its calls, and go on until it answers or a limit is reached.

use serde_json::Value;

use super::clock::Clock;
use super::dispatch::Dispatcher;
use super::limits::Budget;
use super::model::{Call, Finish, Message, Reply, Request};
use super::outcome::{Handoff, Outcome, Tally};
use super::recorder::{History, Recorder};
use super::stop::Stop;
use super::tool::Agent;
use super::verifier;
use crate::recording::{self, Exchange, Id, ModelStep, Run, Step, Via};

/// No server cuts a context that is shorter than this.
const SHORTEST_CUT_CONTEXT: u64 = 2_000;

/// What all the runs of a turn share.
#[derive(Clone, Copy)]
pub struct Shared<'t, 'r> {
    pub budget: &'t Budget,
    pub clock: &'t Clock,
    pub recorder: &'t Recorder<'r>,
}

/// How a run came about. The default is a message from the user.
#[derive(Default)]
pub struct Cause {
    pub via: Via,
    pub caller: Option<usize>,
    pub brief: Value,
}

/// A run that has not ended yet.
struct Running<'t, 'r, 'a> {
    agent: &'t Agent<'a>,
    shared: Shared<'t, 'r>,
    index: usize,
    steps: Vec<Step>,
    tally: Tally,
    handoff: Option<Handoff<'a>>,
}

/// Runs an agent on its history, and records the run. Whatever the stop, the history is left in a
/// state that a model's API accepts.
pub fn run<'a>(
    agent: &Agent<'a>,
    history: &mut History,
    cause: Cause,
    shared: Shared,
) -> Outcome<'a> {
    let start = shared.clock.now();
    let mut running = Running {
        agent,
        shared,
        index: shared.recorder.start_run(),
        steps: Vec::new(),
        tally: Tally::default(),
        handoff: None,
    };
    let ended = running.work(history);
    let run = Run {
        agent: Some(agent.name.clone()),
        via: cause.via,
        caller: cause.caller,
        brief: cause.brief.into(),
        times: Some(shared.clock.times_since(start)),
        failed: ended.is_err(),
        offered: history.recorded().tools.clone(),
        steps: running.steps,
        ..Run::default()
    };
    shared.recorder.end_run(running.index, run);
    let (Ok(stop) | Err(stop)) = ended;
    Outcome {
        run: running.index,
        stop,
        handoff: running.handoff,
        tally: running.tally,
    }
}

/// The answer that a call gives: its one text, or else all its arguments.
pub fn answer_in(arguments: &Value) -> String {
    let values = arguments
        .as_object()
        .into_iter()
        .flat_map(|all| all.values());
    match Vec::from_iter(values)[..] {
        [] => String::new(),
        [Value::String(text)] => text.clone(),
        _ => arguments.to_string(),
    }
}

/// Whether a request held more than the one before and counted no more.
fn context_was_cut(history: &[Message], reply: &Reply) -> bool {
    let earlier = history.iter().rev().find_map(|message| match message {
        Message::Assistant(earlier) => earlier.input_tokens,
        _ => None,
    });
    match (earlier, reply.input_tokens) {
        (Some(earlier), Some(now)) => (SHORTEST_CUT_CONTEXT..=earlier).contains(&now),
        _ => false,
    }
}

impl<'a> Running<'_, '_, 'a> {
    /// Returns how the run ended, as an error unless the agent answered or handed over.
    fn work(&mut self, history: &mut History) -> Result<Stop, Stop> {
        let recorder = self.shared.recorder;
        let mut was_corrected = false;
        let mut before_pause = String::new();
        for _ in 0..self.agent.limits.turns {
            let (mut reply, id) = self.ask_model(history)?;
            if let [call] = &reply.calls[..]
                && self.is_answer(call)
            {
                reply.text = answer_in(call.readable_arguments());
                reply.calls.clear();
                // The call gets no result, so a server would refuse a history that held it.
                reply.raw = Value::Null;
            }
            self.tally.context_was_cut |= context_was_cut(history.messages(), &reply);
            let text = std::mem::take(&mut before_pause) + &reply.text;
            let calls = reply.calls.clone();
            let finish = reply.finish;
            match finish {
                // Its calls may be cut short too, so none is run.
                Finish::CutOff => return Err(Stop::CutOff),
                Finish::Refused => return Err(Stop::Refused),
                Finish::Malformed => return Err(Stop::Malformed),
                Finish::Complete if calls.is_empty() && text.trim().is_empty() => {
                    return Err(Stop::Empty);
                }
                Finish::Complete | Finish::Paused => history.push_reply(reply, id),
            }

            if !calls.is_empty() {
                if let Some(mut handoff) = self.call_tools(&calls, history)? {
                    handoff.said = text;
                    self.handoff = Some(handoff);
                    return Ok(Stop::HandedOver);
                }
                continue;
            }
            if finish == Finish::Paused {
                before_pause = text;
                continue;
            }
            let Some(objection) = self.verify(history)? else {
                return Ok(Stop::Answered(text));
            };
            if was_corrected {
                history.push_user(verifier::WITHHELD.into(), recorder);
                return Err(Stop::Withheld);
            }
            history.push_user(verifier::correction(&objection), recorder);
            was_corrected = true;
        }
        Err(Stop::TurnLimit)
    }

    fn is_answer(&self, call: &Call) -> bool {
        let mut tools = self.agent.tools.iter();
        call.arguments.is_ok()
            && tools.any(|tool| tool.is_answer && tool.definition.name == call.name)
    }

    /// Makes one model call. Returns the reply, and its id in the recording.
    fn ask_model(&mut self, history: &History) -> Result<(Reply, Id<recording::Message>), Stop> {
        let Shared {
            budget,
            clock,
            recorder,
        } = self.shared;
        if let Some(stop) = budget.stop_of_models() {
            return Err(stop);
        }
        let request = Request {
            model: &self.agent.model_name,
            system: &history.system,
            messages: history.messages(),
            tools: &history.tools,
            max_tokens: self.agent.limits.reply_tokens,
            deadline: budget.deadline(),
        };
        let start = clock.now();
        let reply = match self.agent.model.complete(&request) {
            Ok(reply) => reply,
            Err(error) => return Err(budget.stop_of_models().unwrap_or(Stop::ModelFailed(error))),
        };
        clock.pass(reply.simulated_time);
        // A server that does not count must not lift the limit.
        budget.spend(reply.input_tokens.unwrap_or_else(|| request.rough_tokens()));
        budget.spend(reply.output_tokens.unwrap_or_else(|| reply.rough_tokens()));
        budget.give_back(reply.waited);
        self.tally.waited += reply.waited;

        let id = recorder.add_reply(&reply);
        self.steps.push(Step::Model(ModelStep {
            model: Some(self.agent.model_name.clone()),
            times: Some(clock.times_since(start + reply.waited.as_nanos() as i64)),
            tokens: reply.tokens(),
            content: Exchange {
                reply: Some(id),
                asks_for_tools: !reply.calls.is_empty(),
                hit_token_limit: reply.finish == Finish::CutOff,
                ..history.recorded().clone()
            },
            ..ModelStep::default()
        }));
        Ok((reply, id))
    }

    /// Runs the calls of one reply, and returns the handoff among them, if there is one.
    fn call_tools(
        &mut self,
        calls: &[Call],
        history: &mut History,
    ) -> Result<Option<Handoff<'a>>, Stop> {
        let shared = self.shared;
        let caller = self.index;
        let delegate = |specialist: &Agent<'a>, message: String, arguments: &Value| {
            let mut history = History::of(specialist, shared.recorder);
            history.push_user(message, shared.recorder);
            let cause = Cause {
                via: Via::Tool,
                caller: Some(caller),
                brief: arguments.clone(),
            };
            run(specialist, &mut history, cause, shared)
        };
        let dispatcher = Dispatcher {
            agent: self.agent,
            budget: shared.budget,
            clock: shared.clock,
            delegate: &delegate,
        };
        let batch = dispatcher.dispatch(calls);
        history.push_results(batch.results, shared.recorder);
        self.steps.extend(batch.steps.into_iter().map(Step::Tool));
        self.tally.add(batch.tally);
        match batch.stop {
            Some(stop) => Err(stop),
            None => Ok(batch.handoff),
        }
    }

    /// Returns the verifier's objection to the latest answer, if it has one.
    fn verify(&mut self, history: &History) -> Result<Option<String>, Stop> {
        let Some(rules) = &self.agent.verifier else {
            return Ok(None);
        };
        let recorder = self.shared.recorder;
        let mut question = History::new(&verifier::prompt(rules), &[], recorder);
        question.push_user(verifier::transcript(history.messages()), recorder);
        let (verdict, _) = self.ask_model(&question)?;
        verifier::objection(verdict).map_err(Stop::ModelFailed)
    }
}
