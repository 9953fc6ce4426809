//! How the recorded agents reach each other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use petgraph::algo::has_path_connecting;
use petgraph::graphmap::DiGraphMap;
use serde_json::Value;

use crate::agent::system::{Pick, Reach, Returns, Route, Schema};
use crate::observed::catalogue::{Catalogue, calls_asked_for};
use crate::observed::turns::{holders, sent_to};
use crate::recording::{Recording, Run, Step, Turn, Via};
use crate::scaffold::contract::tool_name;
use crate::trace::handoff_in;
use crate::words::slug;

/// All the ways in which one agent was reached.
#[derive(Default)]
struct Arrivals<'a> {
    handoffs: usize,
    delegations: usize,
    /// How often each agent reached it.
    callers: BTreeMap<&'a str, usize>,
    /// Each tool that reached it, with the arguments of those calls.
    tools: BTreeMap<String, Vec<&'a Value>>,
}

/// What came after a specialist that held the conversation had answered.
#[derive(Default)]
struct Endings {
    turn_ended: usize,
    main_got_answer: usize,
    main_got_history: usize,
}

pub struct Routes<'a> {
    main: String,
    arrivals: BTreeMap<&'a str, Arrivals<'a>>,
    endings: Endings,
}

/// Whether an agent takes a message of the user's itself.
fn starts_turns(agent: &str, recording: &Recording) -> bool {
    let mut first_runs = recording
        .turns
        .iter()
        .filter_map(|turn| holders(turn).next());
    first_runs.any(|run| run.agent.as_deref() == Some(agent))
}

impl<'a> Routes<'a> {
    pub fn of(recordings: &[&'a Recording], catalogue: &Catalogue<'a>, main: &str) -> Self {
        let mut routes = Routes {
            main: main.into(),
            arrivals: BTreeMap::new(),
            endings: Endings::default(),
        };
        for recording in recordings {
            for turn in &recording.turns {
                routes.add(turn, recording);
                routes.add_endings(turn, recording);
            }
        }
        // A route that was offered and never taken is still there.
        for (caller, offered) in &catalogue.by_agent {
            for tool in offered {
                let named = handoff_in(tool).map(slug);
                for callee in catalogue.by_agent.keys().filter(|callee| *callee != caller) {
                    let arrivals = routes.arrivals.entry(callee).or_default();
                    if arrivals.tools.contains_key(tool) || named == Some(slug(callee)) {
                        arrivals.callers.entry(caller).or_default();
                        arrivals.tools.entry(tool.clone()).or_default();
                    }
                }
            }
        }
        routes.drop_undeclarable();
        routes
    }

    fn add(&mut self, turn: &'a Turn, recording: &'a Recording) {
        for (index, run) in turn.runs.iter().enumerate() {
            let (Some(callee), Some(caller)) = (run.agent.as_deref(), run.caller) else {
                continue;
            };
            let caller = &turn.runs[caller];
            let arrivals = self.arrivals.entry(callee).or_default();
            // A caller that does not speak again has handed the conversation over, whatever its framework calls that.
            let is_last_step =
                matches!(caller.steps.last(), Some(Step::Tool(step)) if step.started == [index]);
            let takes_over = is_last_step
                && caller.via != Via::Tool
                && !caller.failed
                && starts_turns(callee, recording);
            match run.via {
                Via::Tool if !takes_over => arrivals.delegations += 1,
                Via::Tool | Via::Handoff => arrivals.handoffs += 1,
                _ => continue,
            }
            if let Some(caller) = caller.agent.as_deref().filter(|own| *own != callee) {
                *arrivals.callers.entry(caller).or_default() += 1;
            }
            let steps = caller
                .tool_steps()
                .filter(|step| step.started.contains(&index));
            let mut calls = Vec::from_iter(steps.map(|step| (&step.name, &step.arguments)));
            if calls.is_empty() {
                let named = calls_asked_for(caller, recording)
                    .find(|call| slug(&call.name) == slug(callee));
                calls.extend(named.map(|call| (&call.name, &call.arguments)));
            }
            for (tool, arguments) in calls.into_iter().filter(|(tool, _)| !tool.is_empty()) {
                arrivals
                    .tools
                    .entry(tool_name(tool))
                    .or_default()
                    .push(arguments.reveal());
            }
        }
    }

    fn add_endings(&mut self, turn: &Turn, recording: &Recording) {
        let is_main = |run: &Run| run.agent.as_ref() == Some(&self.main);
        let mut runs = holders(turn).peekable();
        while let Some(run) = runs.next() {
            if is_main(run) || run.via != Via::Handoff {
                continue;
            }
            match runs.peek() {
                None => self.endings.turn_ended += 1,
                Some(next) if is_main(next) && next.via == Via::Sequence => {
                    let sent = sent_to(next, recording);
                    let mut calls = sent.iter().flat_map(|message| &message.calls);
                    if calls.any(|call| run.own_tool_steps().any(|step| step.name == call.name)) {
                        self.endings.main_got_history += 1;
                    } else {
                        self.endings.main_got_answer += 1;
                    }
                }
                Some(_) => {}
            }
        }
    }

    /// Drops the routes that no declared system can have: the rarest in a circle of delegations, and handoffs by an
    /// agent whose answer is waited for. The turns that took them are not played.
    fn drop_undeclarable(&mut self) {
        let mut all = Vec::new();
        for (callee, own) in &self.arrivals {
            all.extend(
                own.callers
                    .iter()
                    .map(|(caller, times)| (*times, *caller, *callee)),
            );
        }
        all.sort_by_key(|(times, ..)| Reverse(*times));
        let holds = |agent: &str| agent == self.main || self.reach(agent) == Reach::Handoff;
        let mut delegations = DiGraphMap::<&str, ()>::new();
        let mut dropped = Vec::new();
        for (_, caller, callee) in all {
            delegations.add_node(caller);
            delegations.add_node(callee);
            if holds(callee) {
                if !holds(caller) || !self.has_handoffs() {
                    dropped.push((caller, callee));
                }
            } else if has_path_connecting(&delegations, callee, caller, None) {
                dropped.push((caller, callee));
            } else {
                delegations.add_edge(caller, callee, ());
            }
        }
        for (caller, callee) in dropped {
            self.arrivals
                .entry(callee)
                .or_default()
                .callers
                .remove(caller);
        }
    }

    /// What the main agent is given, if it mostly speaks again after a specialist with no call that sends for it.
    pub fn returns(&self) -> Option<Returns> {
        let Endings {
            turn_ended,
            main_got_answer,
            main_got_history,
        } = self.endings;
        if !self.has_handoffs() || main_got_answer + main_got_history <= turn_ended {
            None
        } else if main_got_history > 0 {
            Some(Returns::History)
        } else {
            Some(Returns::Answer)
        }
    }

    pub fn is_route(&self, tool: &str) -> bool {
        self.arrivals
            .values()
            .any(|own| own.tools.contains_key(tool))
    }

    pub fn has_handoffs(&self) -> bool {
        self.arrivals
            .values()
            .any(|own| own.handoffs > own.delegations)
    }

    pub fn reach(&self, agent: &str) -> Reach {
        match self.arrivals.get(agent) {
            Some(own) if own.delegations > 0 && own.delegations >= own.handoffs => Reach::Delegate,
            _ if self.has_handoffs() => Reach::Handoff,
            _ => Reach::Delegate,
        }
    }

    pub fn callees_of(&self, caller: &str) -> impl Iterator<Item = &'a str> {
        let reached = self
            .arrivals
            .iter()
            .filter(move |(_, own)| own.callers.contains_key(caller));
        reached.map(|(callee, _)| *callee)
    }

    /// The tool that most often reached an agent, and what that says of it.
    pub fn route(&self, agent: &str, catalogue: &Catalogue) -> Option<(Route, String)> {
        let tools = self.arrivals.get(agent)?.tools.iter();
        let (tool, calls) = tools.max_by_key(|(_, calls)| calls.len())?;
        let description = catalogue.description(tool).to_owned();
        let given = calls
            .iter()
            .filter_map(|arguments| arguments.as_object())
            .flatten();
        let mut texts = given.filter_map(|(argument, value)| Some((argument, value.as_str()?)));
        let pick = texts
            .find(|(_, value)| slug(value) == slug(agent))
            .map(|(argument, value)| Pick {
                argument: argument.clone(),
                value: value.into(),
                description: description.clone(),
            });
        let is_shared = self
            .arrivals
            .values()
            .filter(|own| own.tools.contains_key(tool))
            .count()
            > 1;
        if is_shared && pick.is_none() {
            return None;
        }
        let about = if pick.is_some() {
            String::new()
        } else {
            description
        };
        Some((
            Route {
                tool: tool.clone(),
                schema: Schema(catalogue.schema(tool)),
                pick,
            },
            about,
        ))
    }
}
