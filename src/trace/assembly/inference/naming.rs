//! Rule: an agent is named after the tool or the argument that reaches it. No word of its prompt is used, as that may
//! be a customer's.

use foldhash::HashSet;

use super::loose::Call;
use super::reach::{self, commonest};
use super::runs::{InferredRun, tools_called};
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::Name;
use crate::trace::vocabulary::spelling_key;

/// The name of the busiest agent that nothing reaches.
const MAIN: &str = "main";

/// A different name for each of `agents`, which are lists of runs.
pub fn of(
    agents: &[Vec<usize>],
    runs: &[InferredRun],
    calls: &[Call],
    names: &Names,
) -> Vec<String> {
    let reaches = reach::of(agents, runs, calls, names);
    let routes: HashSet<Name> = reaches.iter().flatten().map(|reach| reach.tool).collect();
    let mut taken = HashSet::default();
    let mut given = Vec::new();
    for (agent, reach) in agents.iter().zip(reaches) {
        let tools = || tools_called(agent, runs, calls);
        let reached = agent.iter().filter(|run| runs[**run].route().is_some());
        let is_often_reached = reached.count() * 4 >= agent.len();
        let leads = routes.is_empty() || tools().any(|tool| routes.contains(&tool));
        let name = if leads && !is_often_reached && !taken.contains(MAIN) {
            MAIN.to_owned()
        } else if let Some(reach) = reach {
            reach.target.unwrap_or(names.text(reach.tool)).to_owned()
        } else if let Some((tool, _)) = commonest(tools().map(|tool| names.text(tool))) {
            format!("{tool}_agent")
        } else {
            "stage".to_owned()
        };
        given.push(first_free(&name, &mut taken));
    }
    given
}

/// `name`, or else `name_2` and so on. Two spellings of one name would be read as one agent.
fn first_free(name: &str, taken: &mut HashSet<String>) -> String {
    let mut free = name.to_owned();
    let mut number = 1;
    while !taken.insert(spelling_key(&free)) {
        number += 1;
        free = format!("{name}_{number}");
    }
    free
}
