//! Runs the tool calls of one reply: reads at the same time, then writes in order.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};

use super::clock::Clock;
use super::limits::Budget;
use super::model::{Call, ToolResult};
use super::outcome::{Handoff, Outcome, Tally};
use super::search;
use super::stop::Stop;
use super::tool::{Action, Agent, Tool};
use super::typed::typed_result;
use crate::recording::ToolStep;
use crate::words::{list, slug};

/// The result of a handoff.
pub const HANDED_OVER: &str = "Handed over.";
const MOST_CALLS: usize = 16;
const MOST_AT_ONCE: usize = 8;

/// Runs a specialist on a message, given the arguments of the call that the message came from.
pub type Delegate<'d, 'a> = &'d (dyn Fn(&Agent<'a>, String, &Value) -> Outcome<'a> + Sync);

/// What runs one agent's tool calls.
pub struct Dispatcher<'d, 'a> {
    pub agent: &'d Agent<'a>,
    pub budget: &'d Budget,
    pub clock: &'d Clock,
    pub delegate: Delegate<'d, 'a>,
}

/// What came of the calls of one reply. Steps and results are in the order of the calls.
#[derive(Default)]
pub struct Batch<'a> {
    pub steps: Vec<ToolStep>,
    pub results: Vec<ToolResult>,
    pub tally: Tally,
    pub handoff: Option<Handoff<'a>>,
    /// A stop that ends the agent's run, such as a failure of a specialist's model.
    pub stop: Option<Stop>,
}

/// A call whose tool exists, and whose arguments fit it.
struct Accepted<'d, 'a> {
    /// Its place among the calls of the reply.
    index: usize,
    tool: &'d Tool<'a>,
    call: &'d Call,
}

/// What came of one call.
struct Done {
    step: ToolStep,
    result: ToolResult,
    tally: Tally,
    /// The stop of its specialist, if that ends the caller too.
    stop: Option<Stop>,
}

impl Done {
    fn new(call: &Call, name: &str, arguments: Value, result: Result<String, String>) -> Self {
        let is_error = result.is_err();
        let (Ok(text) | Err(text)) = result;
        Done {
            step: ToolStep {
                name: name.into(),
                call_id: call.id.clone(),
                arguments: arguments.into(),
                result: json!(text).into(),
                failed: is_error,
                ..ToolStep::default()
            },
            result: ToolResult {
                id: call.id.clone(),
                text,
                is_error,
            },
            tally: Tally::default(),
            stop: None,
        }
    }
}

/// What a specialist is told: the one text that its call has, or else a line for each argument.
fn brief_in(arguments: &Value, specialist: &str) -> String {
    let names_it = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| slug(text) == slug(specialist))
    };
    let given = arguments.as_object().into_iter().flatten();
    let mut given: Vec<_> = given.filter(|(_, value)| !value.is_null()).collect();
    if given.len() > 1 {
        given.retain(|(_, value)| !names_it(value));
    }
    match given[..] {
        [(_, Value::String(text))] => text.clone(),
        _ => {
            let line = |(name, value): (&String, &Value)| match value {
                Value::String(text) => format!("{name}: {text}"),
                other => format!("{name}: {other}"),
            };
            Vec::from_iter(given.into_iter().map(line)).join("\n")
        }
    }
}

/// The time that retries cost calls that ran together: by how much they put off the slowest's end.
fn overlapped_wait(reads: &[&Done]) -> Duration {
    let mut slowest = Duration::ZERO;
    let mut slowest_without_waits = Duration::ZERO;
    for read in reads {
        let seconds = read.step.times.map_or(0.0, |times| times.seconds());
        let length = Duration::from_secs_f64(seconds);
        slowest = slowest.max(length);
        slowest_without_waits = slowest_without_waits.max(length.saturating_sub(read.tally.waited));
    }
    slowest - slowest_without_waits
}

impl<'a> Dispatcher<'_, 'a> {
    pub fn dispatch(&self, calls: &[Call]) -> Batch<'a> {
        let calls: Vec<_> = calls.iter().map(search::unwrapped).collect();
        let slots: Vec<OnceLock<Done>> = calls.iter().map(|_| OnceLock::new()).collect();
        let mut reads = Vec::new();
        let mut writes = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            match self.accept(index, call) {
                Ok(tool) if tool.may_write() => writes.push(Accepted { index, tool, call }),
                Ok(tool) => reads.push(Accepted { index, tool, call }),
                Err(reason) => _ = slots[index].set(self.refuse(call, reason)),
            }
        }

        self.read_together(&reads, &slots);
        let done_reads: Vec<_> = reads
            .iter()
            .filter_map(|read| slots[read.index].get())
            .collect();
        let mut waited = overlapped_wait(&done_reads);
        let mut batch = Batch {
            stop: done_reads.iter().find_map(|read| read.stop.clone()),
            ..Batch::default()
        };
        for write in &writes {
            let done = self.write(write, &mut batch);
            waited += done.tally.waited;
            _ = slots[write.index].set(done);
        }

        for done in slots.into_iter().filter_map(OnceLock::into_inner) {
            batch.steps.push(done.step);
            batch.results.push(done.result);
            batch.tally.add(done.tally);
        }
        // The sum would count waits that overlapped more than once.
        batch.tally.waited = waited;
        batch
    }

    /// The tool that a call is for, or why the call is refused.
    fn accept(&self, index: usize, call: &Call) -> Result<&Tool<'a>, String> {
        if index >= MOST_CALLS {
            return Err(format!(
                "not run: at most {MOST_CALLS} calls run in one turn. Make it again"
            ));
        }
        let name = &call.name;
        let tools = &self.agent.tools;
        let Some(tool) = tools.iter().find(|tool| tool.definition.name == *name) else {
            let offered: Vec<_> = self.agent.offered.iter().map(|tool| &tool.name).collect();
            let offered = list(&offered, 40);
            return Err(format!(
                "there is no tool `{name}`. The tools are {offered}"
            ));
        };
        let checked = match &call.arguments {
            Ok(arguments) => tool.check(arguments),
            Err(fault) => Err(fault.clone()),
        };
        let chosen = checked.and_then(|()| tool.chosen(call.readable_arguments()));
        chosen.map_err(|fault| format!("bad arguments: {fault}"))
    }

    fn refuse(&self, call: &Call, reason: impl Into<String>) -> Done {
        let arguments = call.readable_arguments().clone();
        let mut done = Done::new(call, &call.name, arguments, Err(reason.into()));
        done.step.times = Some(self.clock.times_since(self.clock.now()));
        done
    }

    fn read_together(&self, reads: &[Accepted<'_, 'a>], slots: &[OnceLock<Done>]) {
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(read) = reads.get(next.fetch_add(1, Relaxed)) {
                _ = slots[read.index].set(self.perform(read));
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..reads.len().min(MOST_AT_ONCE) {
                scope.spawn(work);
            }
            work();
        });
    }

    /// Performs a call that may write, unless the batch has stopped. Notes a stop or a handoff.
    fn write(&self, write: &Accepted<'_, 'a>, batch: &mut Batch<'a>) -> Done {
        if batch.stop.is_none() {
            batch.stop = self.budget.stop_of_writes();
        }
        if batch.stop.is_some() {
            return self.refuse(write.call, "not run, as the turn has stopped");
        }
        if matches!(write.tool.action, Action::Handoff(_)) && batch.handoff.is_some() {
            return self.refuse(write.call, "not run: one handoff at a time");
        }
        let done = self.perform(write);
        batch.stop = done.stop.clone();
        if let Action::Handoff(to) = &write.tool.action
            && !done.step.failed
        {
            batch.handoff = Some(Handoff {
                to: to.clone(),
                arguments: write.call.readable_arguments().clone(),
                said: String::new(),
            });
        }
        done
    }

    fn perform(&self, accepted: &Accepted<'_, 'a>) -> Done {
        let Accepted { tool, call, .. } = *accepted;
        let start = self.clock.now();
        let given = call.readable_arguments();
        let prepared = match &tool.prepare {
            Some(prepare) => prepare(given),
            None => Ok(given.clone()),
        };
        let mut done = match prepared {
            Ok(arguments) => self.act(tool, call, arguments),
            Err(reason) => Done::new(call, &tool.name, given.clone(), Err(reason)),
        };
        done.step.kind = tool.kind();
        done.step.times = Some(self.clock.times_since(start));
        if tool.writes && !done.step.failed {
            done.step.writes = Some(true);
            let arguments = done.step.arguments.reveal();
            done.tally.writes.push(format!("{} {arguments}", tool.name));
        }
        done
    }

    fn act(&self, tool: &Tool<'a>, call: &Call, arguments: Value) -> Done {
        let result = match &tool.action {
            Action::Function(_) if tool.writes && !self.is_approved(tool, &arguments) => {
                Err("this write was not approved, and nothing was changed".into())
            }
            Action::Function(function) => function(&arguments),
            Action::Handoff(_) => Ok(HANDED_OVER.into()),
            Action::Choice { .. } => Err("no agent was picked".into()),
            Action::Delegate(specialist) | Action::Typed(specialist) => {
                return self.ask(specialist, tool, call, arguments);
            }
        };
        Done::new(call, &tool.name, arguments, result)
    }

    fn is_approved(&self, tool: &Tool, arguments: &Value) -> bool {
        let gate = self.agent.gate.as_ref();
        gate.is_some_and(|approves| approves(&tool.name, arguments))
    }

    fn ask(&self, specialist: &Agent<'a>, tool: &Tool, call: &Call, arguments: Value) -> Done {
        let is_typed = matches!(tool.action, Action::Typed(_));
        let message = if is_typed {
            arguments.to_string()
        } else {
            brief_in(&arguments, &specialist.name)
        };
        let outcome = (self.delegate)(specialist, message, &arguments);
        let result = match &outcome.stop {
            Stop::Answered(answer) if is_typed => typed_result(answer),
            Stop::Answered(answer) => Ok(answer.clone()),
            stop => Err(format!("{} gave no answer: {stop}.", specialist.name)),
        };
        // The caller may try again, and must not do twice what was done.
        let result = result.map_err(|error| error + &outcome.tally.sentence_on_writes());
        let mut done = Done::new(call, &tool.name, arguments, result);
        done.step.started.push(outcome.run);
        done.tally = outcome.tally;
        if outcome.stop.ends_all() {
            done.stop = Some(outcome.stop);
        }
        done
    }
}
