//! Rule: an agent is named after the tool or the argument that reaches it. No word of its prompt is used, as that may
//! be a customer's.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::agents::{Route, route_of};
use super::loose::Call;
use super::print::Choice;
use super::runs::InferredRun;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::Name;
use crate::trace::vocabulary::handoff_in;

/// The name of the busiest agent that nothing reaches.
const MAIN: &str = "main";
const ROUTE_VERBS: [&str; 8] = [
    "ask_",
    "call_",
    "consult_",
    "delegate_to_",
    "route_to_",
    "switch_to_",
    "escalate_to_",
    "send_to_",
];

/// A different name for each of `agents`, which are lists of runs.
pub fn of(
    agents: &[Vec<usize>],
    runs: &[InferredRun],
    calls: &[Call],
    names: &Names,
) -> Vec<String> {
    let routes_of = |agent: &[usize]| -> Vec<Route> {
        let own = agent.iter();
        own.filter_map(|run| route_of(&runs[*run], calls)).collect()
    };
    let mut reached_by = HashMap::<Name, HashSet<usize>>::default();
    for (index, agent) in agents.iter().enumerate() {
        for route in routes_of(agent) {
            reached_by.entry(route.tool).or_default().insert(index);
        }
    }
    let name_in = |route: Route| {
        let is_shared_tool = reached_by[&route.tool].len() > 1;
        match route.choice {
            Choice::Agent(agent) => names.text(agent),
            Choice::Word(word) if is_shared_tool => names.text(word),
            _ => without_verb(names.text(route.tool)),
        }
    };
    let mut taken = HashMap::<String, usize>::default();
    let mut given = Vec::new();
    for agent in agents {
        let routes = routes_of(agent);
        let is_mostly_reached = routes.len() * 4 >= agent.len();
        let by_route = commonest(routes.into_iter().map(name_in));
        let has_main = taken.contains_key(MAIN);
        let name = match by_route {
            Some(name) if is_mostly_reached || has_main => name.to_owned(),
            _ if !has_main && leads(agent, runs, &reached_by, calls) => MAIN.to_owned(),
            _ => by_route.map_or_else(|| after_its_tool(agent, runs, calls, names), String::from),
        };
        let uses = taken.entry(name.clone()).or_default();
        *uses += 1;
        given.push(match *uses {
            1 => name,
            uses => format!("{name}_{uses}"),
        });
    }
    given
}

/// Whether an agent sends for others, or nobody does.
fn leads(
    agent: &[usize],
    runs: &[InferredRun],
    reached_by: &HashMap<Name, HashSet<usize>>,
    calls: &[Call],
) -> bool {
    reached_by.is_empty() || tools_of(agent, runs, calls).any(|tool| reached_by.contains_key(&tool))
}

fn tools_of(agent: &[usize], runs: &[InferredRun], calls: &[Call]) -> impl Iterator<Item = Name> {
    let own_calls = agent.iter().flat_map(|run| &runs[*run].calls);
    let requests = own_calls.flat_map(|call| &calls[*call].print.requests);
    requests.map(|request| request.tool)
}

fn after_its_tool(agent: &[usize], runs: &[InferredRun], calls: &[Call], names: &Names) -> String {
    match commonest(tools_of(agent, runs, calls).map(|tool| names.text(tool))) {
        Some(tool) => format!("{tool}_agent"),
        None => "stage".into(),
    }
}

fn without_verb(tool: &str) -> &str {
    let plain = || ROUTE_VERBS.iter().find_map(|verb| tool.strip_prefix(verb));
    handoff_in(tool).or_else(plain).unwrap_or(tool)
}

/// Of equally common names, the last in the alphabet, so that no order of reading decides.
fn commonest<'a>(names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for name in names.filter(|name| !name.is_empty()) {
        *counts.entry(name).or_default() += 1;
    }
    let (name, _) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    Some(name)
}
