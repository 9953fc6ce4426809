//! A variant that is a command: a process for each conversation, with its service, set-up and spans around it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;

use super::app::{App, Attempt, Class, Failure, Needs, Script};
use super::inbox::Inbox;
use super::protocol::{Dialogue, Ready};
use super::receiver::Receiver;
use super::reconcile;
use super::reports::{self, Expected};
use super::service::{Service, free_port};
use super::tracing_env;
use super::workdir::Workdir;
use crate::config::{Config, Variant};
use crate::process::{Finished, Output, Program, ending};
use crate::trace::LiveReader;

const TIME_FOR_A_SERVICES_SPANS: Duration = Duration::from_secs(10);
/// A service that reports by events may send spans as well.
const TIME_FOR_UNEXPECTED_SPANS: Duration = Duration::from_millis(200);
const TIME_FOR_SPANS_AFTER_A_FAILURE: Duration = Duration::from_millis(300);

type Env = Vec<(String, String)>;

pub struct CommandApp {
    variant: Variant,
    env: Env,
    needs: Needs,
    has_sent_spans: AtomicBool,
    /// The service's port, if there is one.
    port: Option<u16>,
    // These three stand in the order in which they must stop.
    service: Option<Service>,
    receiver: Receiver,
    workdir: Workdir,
}

impl CommandApp {
    pub fn start(
        name: &str,
        variant: &Variant,
        config: &Config,
        workdir: Workdir,
        needs: Needs,
        limit: Duration,
    ) -> Result<Self> {
        let mut app = CommandApp {
            variant: variant.clone(),
            env: vec![("ONEFOLD_VARIANT".into(), name.into())],
            needs,
            has_sent_spans: false.into(),
            port: None,
            service: None,
            receiver: Receiver::start(Inbox::new(LiveReader::new(config)))?,
            workdir,
        };
        if !variant.serve.is_empty() {
            app.start_service(limit)?;
        }
        Ok(app)
    }

    fn start_service(&mut self, limit: Duration) -> Result<()> {
        let port = self.variant.port.map_or_else(free_port, Ok)?;
        let url = format!("http://127.0.0.1:{port}");
        self.port = Some(port);
        self.env.push(("PORT".into(), port.to_string()));
        self.env.push(("ONEFOLD_SERVICE_URL".into(), url));
        let program = self.program(&self.variant.serve, self.tracing_env(None));
        self.service = Some(Service::start(&program, port, limit)?);
        Ok(())
    }

    fn tracing_env(&self, conversation: Option<&str>) -> Env {
        tracing_env::pointing_at(&self.receiver.endpoint(conversation), &self.variant.env)
    }

    fn program(&self, words: &[String], env: Env) -> Program {
        let mut program = self.workdir.program(words, &self.variant.env);
        if let Some(port) = self.port {
            let values = program.env.iter_mut().map(|(_, value)| value);
            for text in program.words.iter_mut().chain(values) {
                *text = text.replace("{port}", &port.to_string());
            }
        }
        // Our variables come last, so that no config can send an eval's spans to production's collector.
        program.env.extend(self.env.iter().cloned());
        program.env.extend(env);
        program
    }

    /// Runs the set-up or the teardown, if the variant has it.
    fn run_hook(&self, words: &[String], script: &Script) -> Result<Option<Finished>> {
        if words.is_empty() {
            return Ok(None);
        }
        let program = self.program(words, env_of(script));
        program.run(String::new(), script.limit).map(Some)
    }

    fn talk(&self, script: &Script) -> Attempt {
        let mut env = env_of(script);
        env.extend(self.tracing_env(Some(&script.id)));
        let child = match self
            .program(&self.variant.command, env)
            .start(Output::Heard)
        {
            Ok(child) => child,
            Err(error) => {
                return Attempt::default().halted_by(Failure::of_error(Class::Crash, &error));
            }
        };
        let mut dialogue = Dialogue::new(script, child);
        let ready = dialogue.start();
        if let Ok(ready) = &ready
            && let Some(stale) = self.workdir.stale_among(&ready.sources)
        {
            let failure = Failure::new(Class::Stale, stale);
            return dialogue.attempt.halted_by(failure);
        }
        let talked = ready.and_then(|ready| dialogue.talk().map(|()| ready));
        if talked.is_err() {
            dialogue.take_last_calls();
        }
        let (mut attempt, sent) = dialogue.end();

        let patience = self.patience_for_spans(script, &attempt, talked.as_ref().ok());
        let spans = self.receiver.collect(&script.id, &sent, patience);
        let expected = Expected {
            checks: &script.task.checks,
            needs: self.needs,
            sends_spans: self.service.is_some() || self.has_sent_spans.load(Relaxed),
        };
        let sends_events = talked.as_ref().is_ok_and(|ready| ready.sends_events);
        let traced = spans.as_ref().map(|spans| &spans.recording);
        attempt.unseen = reports::unseen(&attempt.recording, traced, sends_events);
        attempt.failure = match talked {
            Err(failure) => Some(failure),
            Ok(_) if sends_events => None,
            Ok(_) => expected
                .lacking(&attempt.recording, spans.as_ref())
                .map(|lacking| Failure::new(Class::Spans, lacking)),
        };
        if let Some(spans) = spans {
            self.has_sent_spans.store(true, Relaxed);
            attempt.recording = reports::joined(attempt.recording, spans.recording);
        }
        let logged = reconcile::only_in_log(&attempt.log, &attempt.recording);
        attempt.unseen.calls.extend(logged);
        if attempt.failure.is_some()
            && let Some(service) = &self.service
        {
            let log = ending(&service.log(), 15);
            attempt.log += &format!("onefold: the service's log ends:\n{log}\n");
            attempt.halts = service.how_it_ended();
        }
        attempt
    }

    /// How long to wait for spans. `ready` is `None` for a conversation that failed.
    fn patience_for_spans(
        &self,
        script: &Script,
        attempt: &Attempt,
        ready: Option<&Ready>,
    ) -> Duration {
        // A process has sent its own before it exits, and a service has none without a turn.
        if self.service.is_none() || attempt.recording.turns.is_empty() {
            return Duration::ZERO;
        }
        let Some(ready) = ready else {
            return TIME_FOR_SPANS_AFTER_A_FAILURE;
        };
        let sends_events = ready.sends_events || reports::has_runs(&attempt.recording);
        if sends_events && !self.has_sent_spans.load(Relaxed) {
            TIME_FOR_UNEXPECTED_SPANS
        } else {
            TIME_FOR_A_SERVICES_SPANS.min(script.limit)
        }
    }
}

impl App for CommandApp {
    fn converse(&self, script: &Script) -> Attempt {
        // What set-up left running is killed only after the teardown.
        let setup = self.run_hook(&self.variant.setup, script);
        let mut attempt = match &setup {
            Ok(_) => self.talk(script),
            Err(error) => Attempt::failed(Failure::of_error(Class::Setup, error)),
        };
        if let Err(error) = self.run_hook(&self.variant.teardown, script) {
            attempt.halts = Some(format!(
                "the next conversation would not start clean, as the teardown {error:#}"
            ));
        }
        attempt
    }
}

/// The variables that tell a process which conversation it serves.
fn env_of(script: &Script) -> Env {
    vec![
        ("ONEFOLD_TASK".into(), script.task.id.clone()),
        ("ONEFOLD_REP".into(), script.rep.to_string()),
        ("ONEFOLD_CONVERSATION".into(), script.id.clone()),
    ]
}
