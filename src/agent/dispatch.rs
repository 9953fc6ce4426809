//! Runs the tool calls of one reply: reads at the same time, then writes in order.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

use super::journal::{Run, Stop, Times, ToolStep};
use super::model::Call;
use super::tool::{Action, Tool, typed_result};
use super::turn::Budget;
use super::{Agent, search};
use crate::time::nanoseconds;
use crate::words::list;

const MOST_CALLS: usize = 16;
const MOST_AT_ONCE: usize = 8;

pub struct Batch<'a> {
    /// In the order of the calls.
    pub steps: Vec<ToolStep>,
    pub waited: Duration,
    pub handoff: Option<Handoff<'a>>,
    /// A specialist's stop that ends its caller too.
    pub stop: Option<Stop>,
}

pub struct Handoff<'a> {
    /// `None` is the main agent.
    pub to: Option<Arc<Agent<'a>>>,
    pub note: String,
    /// What the agent told the user as it handed over.
    pub said: String,
}

fn refused(call: &Call, reason: String) -> ToolStep {
    let arguments = call.arguments.clone().unwrap_or_default();
    ToolStep {
        name: call.name.clone(),
        arguments,
        result: Err(reason),
        wrote: false,
        inner: None,
        times: Times::since(nanoseconds()),
    }
}

fn waited(step: &ToolStep) -> Duration {
    step.inner
        .as_ref()
        .map_or(Duration::ZERO, |inner| inner.waited)
}

fn ending_stop(step: &ToolStep) -> Option<Stop> {
    step.inner
        .as_ref()
        .map(|inner| inner.stop.clone())
        .filter(Stop::ends_all)
}

impl<'a> Agent<'a> {
    pub(super) fn dispatch(&self, calls: &[Call], budget: &Budget) -> Batch<'a> {
        let calls: Vec<_> = calls.iter().map(search::unwrapped).collect();
        let steps: Vec<OnceLock<ToolStep>> = calls.iter().map(|_| OnceLock::new()).collect();
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for (index, call) in calls.iter().enumerate() {
            match self.accept(index, call) {
                Ok((tool, arguments)) => if tool.may_write() {
                    &mut writes
                } else {
                    &mut reads
                }
                .push((index, tool, arguments)),
                Err(reason) => _ = steps[index].set(refused(call, reason)),
            }
        }
        let next = AtomicUsize::new(0);
        let read = || {
            while let Some((index, tool, arguments)) = reads.get(next.fetch_add(1, Relaxed)) {
                _ = steps[*index].set(self.perform(tool, arguments, budget));
            }
        };
        std::thread::scope(|scope| {
            (1..reads.len().min(MOST_AT_ONCE)).for_each(|_| _ = scope.spawn(read));
            read();
        });
        let done = || reads.iter().filter_map(|(index, ..)| steps[*index].get());
        // Waits that overlap count once: by how much they put off the end of the slowest read.
        let slowest =
            |length: &dyn Fn(&ToolStep) -> Duration| done().map(length).max().unwrap_or_default();
        let overlapped = slowest(&|step| step.times.length())
            - slowest(&|step| step.times.length().saturating_sub(waited(step)));
        let mut batch = Batch {
            steps: Vec::new(),
            waited: overlapped,
            handoff: None,
            stop: done().find_map(ending_stop),
        };
        for (index, tool, arguments) in writes {
            batch.stop = batch
                .stop
                .or(budget.stop().filter(|stop| *stop != Stop::TokenLimit));
            let step = match &tool.action {
                _ if batch.stop.is_some() => {
                    refused(&calls[index], "not run, as the turn has stopped".into())
                }
                Action::Handoff(_) if batch.handoff.is_some() => {
                    refused(&calls[index], "not run: one handoff at a time".into())
                }
                _ => self.perform(tool, arguments, budget),
            };
            if let (Action::Handoff(to), Ok(_)) = (&tool.action, &step.result) {
                let note = arguments["request"]
                    .as_str()
                    .or(arguments["summary"].as_str())
                    .unwrap_or_default()
                    .into();
                batch.handoff = Some(Handoff {
                    to: to.clone(),
                    note,
                    said: String::new(),
                });
            }
            (batch.waited, batch.stop) = (
                batch.waited + waited(&step),
                batch.stop.or(ending_stop(&step)),
            );
            _ = steps[index].set(step);
        }
        Batch {
            steps: steps.into_iter().filter_map(OnceLock::into_inner).collect(),
            ..batch
        }
    }

    fn accept<'c>(&self, index: usize, call: &'c Call) -> Result<(&Tool<'a>, &'c Value), String> {
        if index >= MOST_CALLS {
            return Err(format!(
                "not run: at most {MOST_CALLS} calls run in one turn. Make it again"
            ));
        }
        let offered = || {
            list(
                &self
                    .offered
                    .iter()
                    .map(|tool| &tool.name)
                    .collect::<Vec<_>>(),
                40,
            )
        };
        let tool = self
            .tools
            .iter()
            .find(|tool| tool.definition.name == call.name);
        let tool = tool.ok_or_else(|| {
            format!(
                "there is no tool `{}`. The tools are {}",
                call.name,
                offered()
            )
        })?;
        let checked = call
            .arguments
            .as_ref()
            .map_err(String::clone)
            .and_then(|arguments| tool.check(arguments).map(|()| arguments));
        Ok((
            tool,
            checked.map_err(|fault| format!("bad arguments: {fault}"))?,
        ))
    }

    fn perform(&self, tool: &Tool<'a>, given: &Value, budget: &Budget) -> ToolStep {
        let (name, start) = (tool.name.clone(), nanoseconds());
        let prepared = tool
            .prepare
            .as_ref()
            .map_or_else(|| Ok(given.clone()), |prepare| prepare(given));
        let (mut inner, arguments) = (None, prepared.as_ref().unwrap_or(given).clone());
        let mut ask = |agent: &Agent, message: String| {
            let run: &Run = inner.insert(Box::new(agent.run(&mut Vec::new(), message, budget).0));
            match &run.stop {
                Stop::Answered(answer) => Ok(answer.clone()),
                stop => Err(format!("{} gave no answer: {stop}.", agent.name)),
            }
        };
        let result = prepared.and_then(|_| match &tool.action {
            Action::Function(_)
                if tool.writes
                    && !self
                        .gate
                        .as_ref()
                        .is_some_and(|approves| approves(&name, &arguments)) =>
            {
                Err("this write was not approved, and nothing was changed".into())
            }
            Action::Function(run) => run(&arguments),
            Action::Delegate(agent) => ask(
                agent,
                arguments["request"].as_str().unwrap_or_default().into(),
            ),
            Action::Typed(agent) => typed_result(&ask(agent, arguments.to_string())?),
            Action::Handoff(_) => Ok("Handed over.".into()),
        });
        // Its caller may try again, and must not do twice what was done.
        let result =
            result.map_err(|error| error + &inner.as_deref().map(writes_of).unwrap_or_default());
        ToolStep {
            wrote: tool.writes && result.is_ok(),
            name,
            arguments,
            result,
            inner,
            times: Times::since(start),
        }
    }
}

/// A sentence on what was changed, so that a caller does not do it again.
pub fn writes_of(run: &Run) -> String {
    let mut events = Vec::new();
    run.add_events(&mut events);
    let transcript = crate::eval::Transcript(events);
    let writes: Vec<_> = transcript
        .tool_calls()
        .filter(|call| call.writes == Some(true))
        .map(|call| format!("{} {}", call.name, call.args))
        .collect();
    if writes.is_empty() {
        String::new()
    } else {
        format!(" It made these changes: {}.", writes.join("; "))
    }
}
