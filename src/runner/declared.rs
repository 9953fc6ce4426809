//! A variant that is a declared system, run on the bundled loop.

use std::sync::OnceLock;

use anyhow::Result;
use serde_json::Value;

use super::app::{App, Attempt, Class, Failure, Needs, Script, random_id};
use super::workdir::Workdir;
use crate::agent::system::{Prepared, System};
use crate::agent::{Conversation, Stop, otlp_line};
use crate::config::{Config, Variant};
use crate::recording::Recording;

const CONTEXT_WAS_CUT: &str = "The model server's input counts stopped growing, so it may be dropping old messages. \
    That harms the variant with the longer context: raise the server's context length.";
const TOKENS_ARE_UNCOUNTED: &str =
    "the model server counts no tokens, so --max-tokens cannot hold. Leave it out";

pub struct DeclaredApp {
    prepared: Prepared,
    /// The variant's `approve`: the real tools that may write.
    approved: Vec<String>,
    needs: Needs,
    _workdir: Workdir,
}

impl DeclaredApp {
    pub fn start(
        system: System,
        variant: &Variant,
        workdir: Workdir,
        config: &Config,
        needs: Needs,
    ) -> Result<Self> {
        let prepared = Prepared::new(
            system,
            &variant.hide_skills,
            workdir.program(&[], &variant.env),
            config.writes.clone().unwrap_or_default(),
        )?;
        Ok(DeclaredApp {
            prepared,
            approved: variant.approve.clone(),
            needs,
            _workdir: workdir,
        })
    }

    fn is_approved(&self, server: &str, tool: &str) -> bool {
        let names = [
            tool.into(),
            format!("{server}.{tool}"),
            format!("{server}.*"),
        ];
        names.iter().any(|name| self.approved.contains(name))
    }

    /// An error means that the conversation could not be set up.
    fn talk(&self, script: &Script) -> Result<Attempt> {
        let refused_tool = OnceLock::new();
        let approver = |tool: &str, arguments: &Value, server: Option<&str>| {
            if let Some(person) = script.person {
                return person.approves(tool, arguments);
            }
            let may_run = server.is_none_or(|server| self.is_approved(server, tool));
            if !may_run {
                refused_tool.get_or_init(|| tool.to_owned());
            }
            may_run
        };
        let context = &script.task.context;
        let session = self.prepared.session(context, &approver, script.limit)?;
        let mut conversation = session.conversation(script.limit)?;

        let mut attempt = Attempt::default();
        while attempt.failure.is_none()
            && let Some(text) = script.next_turn(conversation.recording())
        {
            self.play_turn(&mut conversation, &text, script, &mut attempt);
            // The task could pass by not making a forbidden write, or fail by not making an expected one.
            if let Some(tool) = refused_tool.get() {
                attempt.failure.get_or_insert(unapproved(tool));
            }
            if let Some(message) = session.breakdown.get() {
                attempt
                    .failure
                    .get_or_insert(Failure::new(Class::Crash, message));
            }
        }
        attempt.recording = conversation.recording().clone();
        Ok(attempt)
    }

    fn play_turn(
        &self,
        conversation: &mut Conversation,
        text: &str,
        script: &Script,
        attempt: &mut Attempt,
    ) {
        let answer = conversation.send(text);
        attempt.latency += answer.latency;
        attempt.spans += &otlp_line(conversation.recording(), &random_id(32), &script.id);
        if answer.context_was_cut {
            attempt.warning = Some(CONTEXT_WAS_CUT.into());
        }
        if self.needs.tokens && has_uncounted_call(conversation.recording()) {
            attempt.halts = Some(TOKENS_ARE_UNCOUNTED.into());
        }
        match answer.stop {
            Stop::Answered(_) => {}
            Stop::Interrupted => attempt.failure = Some(Failure::interrupted()),
            Stop::TimeLimit => {
                let message = "the conversation ran out of time. Raise --timeout";
                attempt.failure = Some(Failure::new(Class::Timeout, message));
            }
            Stop::ModelFailed(error) => {
                attempt.halts = error.is_final.then(|| error.message.clone());
                attempt.failure = Some(Failure::new(Class::Model, error.message));
            }
            // The rest are the system's own doing, which a user would meet as silence.
            stop => {
                let note = format!("No answer: {stop}.");
                attempt.log += &format!("{note}\n");
                if let Some(person) = script.person {
                    person.note(&note);
                }
            }
        }
    }
}

impl App for DeclaredApp {
    fn converse(&self, script: &Script) -> Attempt {
        self.talk(script)
            .unwrap_or_else(|error| Attempt::failed(Failure::of_error(Class::Setup, &error)))
    }
}

fn has_uncounted_call(recording: &Recording) -> bool {
    let mut steps = recording.model_steps();
    steps.any(|(_, step)| !step.failed && step.tokens.input().is_none())
}

fn unapproved(tool: &str) -> Failure {
    let message = format!(
        "the model called {tool}, a real tool that may write. \
         Add it to `approve` under the variant, give it a stub, or set writes = false"
    );
    Failure::new(Class::Approval, message)
}
