//! A variant that is a declared system, run on the bundled loop.

use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use super::app::{App, Call, Conversation, Failure, random_id};
use super::command::Needs;
use super::place::Place;
use crate::agent::system::{Prepared, System};
use crate::agent::{Run, Stop, otlp_line};
use crate::config::{Config, Variant};
use crate::eval::Event;

pub struct DeclaredApp {
    prepared: Prepared,
    approved: Vec<String>,
    needs: Needs,
    _place: Place,
}

impl DeclaredApp {
    pub fn start(
        system: System,
        variant: &Variant,
        place: Place,
        config: &Config,
        needs: Needs,
    ) -> Result<Self> {
        let prepared = Prepared::new(
            system,
            &variant.hide_skills,
            place.program(&[], &variant.env),
            config.writes.clone().unwrap_or_default(),
        )?;
        Ok(DeclaredApp {
            prepared,
            approved: variant.approve.clone(),
            needs,
            _place: place,
        })
    }

    fn talk(&self, call: &Call, out: &mut Conversation) -> Result<()> {
        let unapproved = std::sync::OnceLock::new();
        let is_approved = |server: &str, tool: &str| {
            [tool, &format!("{server}.{tool}"), &format!("{server}.*")]
                .iter()
                .any(|name| self.approved.iter().any(|own| own == name))
        };
        let approver = |tool: &str, arguments: &Value, server: Option<&str>| match call.person {
            Some(person) => person.approves(tool, arguments),
            None if server.is_none_or(|server| is_approved(server, tool)) => true,
            None => {
                unapproved.get_or_init(|| tool.to_owned());
                false
            }
        };
        let session = self
            .prepared
            .session(&call.task.context, &approver, call.limit)?;
        let mut conversation = session.conversation(call.limit)?;
        while let Some(text) = call.next_turn(&out.transcript) {
            let started = Instant::now();
            let answer = conversation.send(&text);
            out.latency += started
                .elapsed()
                .saturating_sub(answer.runs.iter().map(|run| run.waited).sum());
            out.spans += &otlp_line(&answer.runs, &random_id(32), &call.id);
            out.transcript.0.push(Event::User { text });
            answer
                .runs
                .iter()
                .for_each(|run| run.add_events(&mut out.transcript.0));
            if answer.runs.iter().any(Run::any_context_was_cut) {
                out.warning = Some("The model server's input counts stopped growing, so it may be dropping old messages. That harms the variant with the longer context: raise the server's context length.".into());
            }
            if self.needs.tokens
                && out
                    .transcript
                    .model_calls()
                    .any(|call| call.input_tokens.is_none())
            {
                out.halts = Some(
                    "the model server counts no tokens, so --max-tokens cannot hold. Leave it out"
                        .into(),
                );
            }
            match answer.stop {
                Stop::Answered(text) => out.transcript.0.push(Event::Reply { text }),
                Stop::Interrupted => out.failure = Some(Failure::new(Failure::INTERRUPTED, "")),
                Stop::TimeLimit => {
                    out.failure = Some(Failure::new(
                        "timeout",
                        "the conversation ran out of time. Raise --timeout",
                    ))
                }
                Stop::ModelFailed(error) => {
                    (out.halts, out.failure) = (
                        error.is_final.then(|| error.message.clone()),
                        Some(Failure::new("model", error.message)),
                    )
                }
                // The system's own doing, which a user would meet as silence.
                stop => {
                    out.log += &format!("No answer: {stop}.\n");
                    out.transcript.0.push(Event::Reply {
                        text: String::new(),
                    });
                    call.person
                        .inspect(|person| person.note(&format!("No answer: {stop}.")));
                }
            }
            // The task could pass by not making a forbidden write, or fail by not making an expected one.
            let refused = unapproved.get().map(|tool| Failure::new("approval", format!("the model called {tool}, a real tool that may write. Add it to `approve` under the variant, give it a stub, or set writes = false")));
            out.failure = out.failure.take().or(refused).or(session
                .breakdown
                .get()
                .map(|message| Failure::new("crash", message)));
            if out.failure.is_some() {
                break;
            }
        }
        Ok(())
    }
}

impl App for DeclaredApp {
    fn converse(&self, call: &Call) -> Conversation {
        let mut conversation = Conversation::default();
        if let Err(error) = self.talk(call, &mut conversation) {
            conversation.failure = Some(Failure::new("setup", format!("{error:#}")));
        }
        conversation
    }
}
