//! A variant that is a command: a process for each conversation, with its service, set-up and spans around it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;

use super::app::{App, Call, Conversation, Failure};
use super::place::Place;
use super::protocol::{Exchange, Ready, Turn, may_be_event};
use super::receiver::{Received, Receiver};
use super::service::{Service, free_port};
use crate::config::Variant;
use crate::eval::{Event, ModelCall, ToolCall, Transcript};
use crate::process::{Program, ending};
use crate::trace::Replay;

const TIME_FOR_A_SERVICES_SPANS: Duration = Duration::from_secs(10);

/// What makes a report of calls necessary, beyond a task's own checks.
#[derive(Clone, Copy)]
pub struct Needs {
    pub tokens: bool,
    /// onefold.toml lists the writes, without which spans cannot tell them from reads.
    pub knows_writes: bool,
}

pub struct CommandApp {
    variant: Variant,
    env: Vec<(String, String)>,
    needs: Needs,
    has_sent_spans: AtomicBool,
    port: String,
    // In the order in which they must stop.
    service: Option<Service>,
    receiver: Receiver,
    place: Place,
}

impl CommandApp {
    pub fn start(
        name: &str,
        variant: &Variant,
        place: Place,
        needs: Needs,
        limit: Duration,
    ) -> Result<Self> {
        let mut app = CommandApp {
            variant: variant.clone(),
            env: vec![("ONEFOLD_VARIANT".into(), name.into())],
            needs,
            has_sent_spans: false.into(),
            port: "{port}".into(),
            service: None,
            receiver: Receiver::start()?,
            place,
        };
        if !variant.serve.is_empty() {
            let port = variant.port.map_or_else(free_port, Ok)?;
            app.port = port.to_string();
            app.env.extend([
                ("PORT".into(), app.port.clone()),
                (
                    "ONEFOLD_SERVICE_URL".into(),
                    format!("http://127.0.0.1:{port}"),
                ),
            ]);
            app.service = Some(Service::start(
                &app.program(&variant.serve, app.receiver.env(None)),
                port,
                limit,
            )?);
        }
        Ok(app)
    }

    /// Our variables come last, so that no config can send an eval's spans to production's collector.
    fn program(&self, words: &[String], own: Vec<(String, String)>) -> Program {
        let mut program = self.place.program(words, &self.variant.env);
        let texts = program
            .words
            .iter_mut()
            .chain(program.env.iter_mut().map(|(_, value)| value));
        texts.for_each(|text| *text = text.replace("{port}", &self.port));
        program.env.extend(self.env.iter().cloned().chain(own));
        program
    }

    fn exchange(&self, call: &Call, env: Vec<(String, String)>) -> Conversation {
        let program = self.program(
            &self.variant.command,
            [env, self.receiver.env(Some(&call.id))].concat(),
        );
        let mut exchange = match program.start(may_be_event) {
            Ok(child) => Exchange::new(call, child),
            Err(error) => {
                return halted(
                    Conversation::default(),
                    Failure::new("crash", format!("{error:#}")),
                );
            }
        };
        let ready = exchange.start();
        if let Some(stale) = ready
            .as_ref()
            .ok()
            .and_then(|ready| self.place.stale_among(&ready.sources))
        {
            return halted(exchange.conversation, Failure::new("stale", stale));
        }
        let talked = ready.and_then(|ready| exchange.talk().map(|()| ready));
        let Exchange {
            child,
            mut conversation,
            turns,
            parent,
            ..
        } = exchange;
        conversation.log = child.log.text();
        drop(child);

        let reports = has_calls(&conversation.transcript)
            || talked.as_ref().is_ok_and(|ready| ready.sends_events);
        let patience = match &self.service {
            Some(_) if talked.is_err() => Duration::from_millis(300),
            Some(_) if !reports || self.has_sent_spans.load(Relaxed) => {
                TIME_FOR_A_SERVICES_SPANS.min(call.limit)
            }
            // It may send spans as well as events.
            Some(_) => Duration::from_millis(200),
            None => Duration::ZERO,
        };
        let received = self.receiver.collect(&call.id, &turns, &parent, patience);
        let lacking = self.lacking(
            call,
            &conversation.transcript,
            talked.as_ref().ok(),
            &received,
        );
        if let Received::Whole(replay) | Received::Part(replay, _) = received {
            self.has_sent_spans.store(true, Relaxed);
            add_spans(&mut conversation.transcript, replay, &turns);
        }
        conversation.failure = talked
            .err()
            .or(lacking.map(|lacking| Failure::new("spans", lacking)));
        if let Some(service) = self
            .service
            .as_ref()
            .filter(|_| conversation.failure.is_some())
        {
            conversation.log += &format!(
                "onefold: the service's log ends:\n{}\n",
                ending(&service.log(), 15)
            );
            conversation.halts = service.end();
        }
        conversation
    }

    /// What grading would need, and neither events nor spans gave.
    fn lacking(
        &self,
        call: &Call,
        events: &Transcript,
        ready: Option<&Ready>,
        received: &Received,
    ) -> Option<String> {
        let checks = &call.task.checks;
        let replay = match received {
            _ if ready?.sends_events => return None,
            Received::Part(_, lacking) => return Some(lacking.clone()),
            Received::Whole(replay) if !replay.runs.is_empty() || !replay.tools.is_empty() => {
                replay
            }
            _ if has_calls(events) => return None,
            _ => {
                let is_needed = checks.judges_writes()
                    || self.needs.tokens
                    || self.service.is_some()
                    || self.has_sent_spans.load(Relaxed);
                return is_needed.then(|| {
                    "no events and no spans of an agent arrived, so its writes and tokens are unknown. Report `model_call` and `tool_call` events, or export spans over OTLP/HTTP and flush them; a service needs the `traceparent`".into()
                });
            }
        };
        let needs_arguments = |tool: &str| {
            let mut named = checks
                .actions
                .iter()
                .chain(&checks.forbidden_actions)
                .filter(|action| action.name == tool);
            named.any(|action| action.args.as_object().is_some_and(|args| !args.is_empty()))
        };
        let mut tools = replay.tools.iter().map(|(_, tool)| &tool.content);
        match tools.find(|tool| !tool.arguments.is_object() && needs_arguments(&tool.tool)) {
            _ if events.tool_calls().next().is_some() => None,
            Some(tool) => Some(format!("the span of {} holds no named arguments to check. Turn content capture on, or send a `tool_call` event", tool.tool)),
            None if checks.only_expected_writes && !self.needs.knows_writes => {
                Some("spans do not say which tools write, and `only_expected_writes` must know. List them as `writes` in onefold.toml".into())
            }
            None => None,
        }
    }
}

impl App for CommandApp {
    fn converse(&self, call: &Call) -> Conversation {
        let about = [
            ("TASK", call.task.id.clone()),
            ("REP", call.rep.to_string()),
            ("CONVERSATION", call.id.clone()),
        ];
        let env = Vec::from(about.map(|(name, value)| (format!("ONEFOLD_{name}"), value)));
        let step = |words: &[String]| {
            (!words.is_empty())
                .then(|| {
                    self.program(words, env.clone())
                        .run(String::new(), call.limit)
                })
                .transpose()
        };
        // What set-up left running is killed only after the teardown.
        let setup = step(&self.variant.setup);
        let mut conversation = match &setup {
            Ok(_) => self.exchange(call, env.clone()),
            Err(error) => Conversation {
                failure: Some(Failure::new("setup", format!("{error:#}"))),
                ..Conversation::default()
            },
        };
        if let Err(error) = step(&self.variant.teardown) {
            conversation.halts = Some(format!(
                "the next conversation would not start clean, as the teardown {error:#}"
            ));
        }
        conversation
    }
}

fn halted(conversation: Conversation, failure: Failure) -> Conversation {
    Conversation {
        halts: Some(failure.message.clone()),
        failure: Some(failure),
        ..conversation
    }
}

fn has_calls(events: &Transcript) -> bool {
    events.model_calls().next().is_some() || events.tool_calls().next().is_some()
}

/// An app may report one kind of call by hand and leave the other to its spans. None is counted twice.
fn add_spans(transcript: &mut Transcript, replay: Replay, turns: &[Turn]) {
    let (has_models, has_tools) = (
        transcript.model_calls().next().is_some(),
        transcript.tool_calls().next().is_some(),
    );
    let models = replay.runs.into_iter().filter(|_| !has_models).map(|run| {
        let counts = run.counts;
        let call = ModelCall {
            agent: run.agent,
            model: run.model,
            calls: Some(counts.model_calls.into()),
            input_tokens: counts.input_tokens,
            output_tokens: counts.output_tokens,
            cached_tokens: Some(counts.cached_tokens),
        };
        (counts.start, Event::ModelCall(call))
    });
    let tools = replay
        .tools
        .into_iter()
        .filter(|_| !has_tools)
        .map(|(agent, tool)| {
            let (name, args, result) = (
                tool.content.tool,
                tool.content.arguments,
                tool.content.result,
            );
            (
                tool.start,
                Event::ToolCall(ToolCall {
                    agent,
                    name,
                    args,
                    result,
                    writes: None,
                    failed: tool.failed,
                }),
            )
        });
    let mut timed: Vec<_> = models.chain(tools).collect();
    timed.sort_by_key(|(start, _)| *start);
    let (mut timed, mut later_turns) = (timed.into_iter().peekable(), turns.iter().skip(1));
    for event in std::mem::take(&mut transcript.0) {
        if matches!(event, Event::Reply { .. }) {
            let next_turn = later_turns.next().map_or(i64::MAX, |turn| turn.start);
            transcript.0.extend(
                std::iter::from_fn(|| timed.next_if(|(start, _)| *start < next_turn))
                    .map(|(_, event)| event),
            );
        }
        transcript.0.push(event);
    }
    transcript.0.extend(timed.map(|(_, event)| event));
}
