//! How the recorded agents reach each other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::tools::Catalogue;
use crate::agent::system::{Pick, Reach, Route, Schema};
use crate::recording::{Recording, Turn, Via};
use crate::scaffold::contract::tool_name;
use crate::trace::handoff_in;
use crate::words::slug;

/// All the ways in which one agent was reached.
#[derive(Default)]
struct Arrivals<'a> {
    handoffs: usize,
    delegations: usize,
    callers: BTreeSet<&'a str>,
    /// Each tool that reached it, with the arguments of those calls.
    tools: BTreeMap<&'a str, Vec<&'a Value>>,
}

pub struct Routes<'a> {
    arrivals: BTreeMap<&'a str, Arrivals<'a>>,
}

impl<'a> Routes<'a> {
    pub fn of(recordings: &[&'a Recording], catalogue: &Catalogue<'a>) -> Self {
        let mut routes = Routes {
            arrivals: BTreeMap::new(),
        };
        for turn in recordings.iter().flat_map(|recording| &recording.turns) {
            routes.add(turn);
        }
        // A route that was offered and never taken is still there.
        for (caller, offered) in &catalogue.by_agent {
            for tool in offered {
                let named = handoff_in(tool).map(slug);
                for callee in catalogue.by_agent.keys().filter(|callee| *callee != caller) {
                    let arrivals = routes.arrivals.entry(callee).or_default();
                    if arrivals.tools.contains_key(tool) || named == Some(slug(callee)) {
                        arrivals.callers.insert(caller);
                        arrivals.tools.entry(tool).or_default();
                    }
                }
            }
        }
        routes
    }

    fn add(&mut self, turn: &'a Turn) {
        for (index, run) in turn.runs.iter().enumerate() {
            let Some((callee, caller)) = run
                .agent
                .as_deref()
                .zip(run.caller.map(|at| &turn.runs[at]))
            else {
                continue;
            };
            let arrivals = self.arrivals.entry(callee).or_default();
            arrivals.handoffs += usize::from(run.via == Via::Handoff);
            arrivals.delegations += usize::from(run.via == Via::Tool);
            arrivals
                .callers
                .extend(caller.agent.as_deref().filter(|own| *own != callee));
            for step in caller
                .tool_steps()
                .filter(|step| step.started.contains(&index))
            {
                arrivals
                    .tools
                    .entry(&step.name)
                    .or_default()
                    .push(step.arguments.reveal());
            }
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
            .filter(move |(_, own)| own.callers.contains(caller));
        reached.map(|(callee, _)| *callee)
    }

    /// The tool that most often reached an agent, and what that says of it.
    pub fn route(&self, agent: &str, catalogue: &Catalogue) -> Option<(Route, String)> {
        let tools = self.arrivals.get(agent)?.tools.iter();
        let (tool, calls) = tools
            .filter(|(tool, _)| !tool.is_empty())
            .max_by_key(|(_, calls)| calls.len())?;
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
                tool: tool_name(tool),
                schema: Schema(catalogue.schema(tool)),
                pick,
            },
            about,
        ))
    }
}
