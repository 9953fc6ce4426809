//! Rule: an agent is reached by a tool, and by one of its arguments if that argument's values go with the agents.
//!
//! A value that changes with the customer or the request goes with no agent, so it never becomes a name.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::loose::Call;
use super::print::{Argument, Request};
use super::runs::InferredRun;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::Name;
use crate::trace::vocabulary::handoff_in;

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
/// These words stand for any agent in the name of a tool.
const ANY_AGENT: &str = "a an the other another next sub agent subagent specialist expert advisor \
                         assistant worker coworker colleague helper team department";
/// A model may spell one agent in this many ways.
const MOST_SPELLINGS: usize = 2;
/// An argument whose key says nothing must repeat each of its values this often, on average.
const LEAST_REPEATS: usize = 5;

/// How most of an agent's runs were sent for.
#[derive(Clone, Copy, PartialEq)]
pub struct Reach<'a> {
    pub tool: Name,
    /// The agent's name, where the tool's name or an argument gives one.
    pub target: Option<&'a str>,
}

/// The calls of the tool that most often reached one agent.
struct Asked<'a> {
    tool: Name,
    requests: Vec<&'a Request>,
}

/// For each of `agents`, which are lists of runs, its reach. `None` if no tool call led to it.
pub fn of<'a>(
    agents: &[Vec<usize>],
    runs: &[InferredRun],
    calls: &[Call],
    names: &'a Names,
) -> Vec<Option<Reach<'a>>> {
    let mut asked = Vec::new();
    for agent in agents {
        let routes = agent.iter().filter_map(|run| runs[*run].route());
        asked.push(Asked::of(routes.map(|at| at.get(calls)).collect(), names));
    }
    let mut by_tool = HashMap::<Name, Vec<&Asked>>::default();
    for own in asked.iter().flatten() {
        by_tool.entry(own.tool).or_default().push(own);
    }
    let choosing: HashMap<Name, Option<u64>> = by_tool
        .iter()
        .map(|(tool, reached)| (*tool, choosing_key(reached, names)))
        .collect();
    let reach = |own: &Asked| {
        let value = choosing[&own.tool].and_then(|key| own.usual_value(key, names));
        Reach {
            tool: own.tool,
            target: value.or_else(|| target_in(names.text(own.tool))),
        }
    };
    asked.iter().map(|own| own.as_ref().map(reach)).collect()
}

/// The agent that a tool's own name points to, as `ask_billing` does and `ask_specialist` does not.
fn target_in(tool: &str) -> Option<&str> {
    let after_verb = || ROUTE_VERBS.iter().find_map(|verb| tool.strip_prefix(verb));
    let target = handoff_in(tool).or_else(after_verb)?;
    let is_any_agent = |word| ANY_AGENT.split(' ').any(|known| known == word);
    (!target.split('_').all(is_any_agent)).then_some(target)
}

/// The key of the argument by which one tool chooses among the agents that it reached.
fn choosing_key(reached: &[&Asked], names: &Names) -> Option<u64> {
    let requests = || reached.iter().flat_map(|own| &own.requests);
    let mut by_key = BTreeMap::<(bool, u64), HashSet<Name>>::new();
    for argument in requests().flat_map(|request| &request.arguments) {
        let key = (argument.is_agent, argument.key);
        by_key.entry(key).or_default().insert(argument.value);
    }
    let has_own_target = target_in(names.text(reached[0].tool)).is_some();
    let request_count = requests().count();
    // Keys that speak of an agent come first.
    for ((is_agent, key), values) in by_key.into_iter().rev() {
        if values.len() > MOST_SPELLINGS * reached.len() {
            continue;
        }
        let usual = reached.iter().filter_map(|own| own.usual_value(key, names));
        let tells_apart = HashSet::from_iter(usual).len() > 1;
        let chooses = if is_agent {
            tells_apart || !has_own_target
        } else {
            tells_apart && request_count >= LEAST_REPEATS * values.len()
        };
        if chooses {
            return Some(key);
        }
    }
    None
}

impl<'a> Asked<'a> {
    fn of(mut requests: Vec<&'a Request>, names: &Names) -> Option<Self> {
        let (name, _) = commonest(requests.iter().map(|request| names.text(request.tool)))?;
        requests.retain(|request| names.text(request.tool) == name);
        Some(Asked {
            tool: requests[0].tool,
            requests,
        })
    }

    /// The value that at least half of the calls gave to an argument.
    fn usual_value<'n>(&self, key: u64, names: &'n Names) -> Option<&'n str> {
        let arguments = self.requests.iter().flat_map(|own| &own.arguments);
        let given = arguments.filter(|argument: &&Argument| argument.key == key);
        let (value, times) = commonest(given.map(|argument| names.text(argument.value)))?;
        (times * 2 >= self.requests.len()).then_some(value)
    }
}

/// A name and its count. Of equally common ones it is the last in the alphabet, so that no order of reading decides.
pub fn commonest<'a>(names: impl Iterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for name in names.filter(|name| !name.is_empty()) {
        *counts.entry(name).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count)
}
