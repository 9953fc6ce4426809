//! Rule: runs with like prompts and tools are one agent, and so are a prompt and its rewrite behind one route.

use foldhash::HashMap;

use super::loose::Call;
use super::print::Choice;
use super::runs::InferredRun;
use super::setup::Setup;
use crate::trace::assembly::record::Name;

/// Past this many agents, prompts are plainly written anew for each request, and the rest stay unowned.
const MOST_AGENTS: usize = 500;

/// The tool, and the argument, by which a run was reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Route {
    pub tool: Name,
    pub choice: Choice,
}

/// Runs that agree in their route, their own text and their tools.
struct Version<'a> {
    route: Option<Route>,
    setup: &'a Setup,
    runs: Vec<usize>,
    first_start: i64,
    last_start: i64,
}

pub fn route_of(run: &InferredRun, calls: &[Call]) -> Option<Route> {
    let request = run.route()?.get(calls);
    Some(Route {
        tool: request.tool,
        choice: request.choice,
    })
}

/// The runs of each agent. The agent with the commonest version comes first.
pub fn group(runs: &[InferredRun], calls: &[Call]) -> Vec<Vec<usize>> {
    /// A version is compared with this many of an agent's commonest, which keeps the work linear.
    const MOST_COMPARED: usize = 8;
    let mut agents: Vec<Vec<Version>> = Vec::new();
    for version in versions(runs, calls) {
        let has = |agent: &Vec<Version>, is_same: &dyn Fn(&Version) -> bool| {
            agent.iter().take(MOST_COMPARED).any(is_same)
        };
        let known = agents
            .iter()
            .position(|agent| has(agent, &|other| version.is_like(other)))
            .or_else(|| {
                let mut known = agents.iter();
                known.position(|agent| has(agent, &|other| version.is_rewrite_of(other)))
            });
        match known {
            Some(agent) => agents[agent].push(version),
            None if agents.len() < MOST_AGENTS => agents.push(vec![version]),
            None => {}
        }
    }
    let runs_of = |versions: Vec<Version>| versions.into_iter().flat_map(|own| own.runs).collect();
    agents.into_iter().map(runs_of).collect()
}

/// The commonest first, and otherwise in the order of their first run.
fn versions<'a>(runs: &'a [InferredRun], calls: &[Call]) -> Vec<Version<'a>> {
    let mut versions = Vec::new();
    let mut index_of = HashMap::default();
    for (index, run) in runs.iter().enumerate() {
        let route = route_of(run, calls);
        let start = calls[run.calls[0]].span.start;
        let version = *index_of.entry((route, &run.setup)).or_insert_with(|| {
            versions.push(Version {
                route,
                setup: &run.setup,
                runs: Vec::new(),
                first_start: start,
                last_start: start,
            });
            versions.len() - 1
        });
        versions[version].runs.push(index);
        versions[version].last_start = start;
    }
    versions.sort_by_key(|version| std::cmp::Reverse(version.runs.len()));
    versions
}

impl Route {
    /// Whether it plainly leads somewhere else than `other`.
    fn differs_from(self, other: Route) -> bool {
        let names_agent = matches!(self.choice, Choice::Agent(_));
        self.tool != other.tool || (names_agent && self.choice != other.choice)
    }
}

impl Version<'_> {
    fn is_like(&self, other: &Version) -> bool {
        let has_text = !self.setup.sentences.is_empty();
        match (self.route, other.route) {
            // Two routes lead to one agent only if its text is the very same.
            (Some(own), Some(route)) if own.differs_from(route) => {
                has_text && self.setup == other.setup
            }
            // With no text and no tools to go by, a run that was sent for is not the one that sent.
            (Some(_), None) | (None, Some(_)) if !has_text && self.setup.tools.is_empty() => false,
            _ if has_text && self.setup.sentences == other.setup.sentences => true,
            _ => self.setup.has_prompt_like(other.setup) && self.setup.has_tools_like(other.setup),
        }
    }

    fn is_rewrite_of(&self, other: &Version) -> bool {
        let has_same_tools = !self.setup.tools.is_empty() && self.setup.has_tools_like(other.setup);
        let came_apart = self.last_start < other.first_start || other.last_start < self.first_start;
        match (self.route, other.route) {
            (Some(own), Some(route)) if own == route => {
                has_same_tools || came_apart || matches!(own.choice, Choice::Agent(_))
            }
            (None, None) => has_same_tools && came_apart,
            _ => false,
        }
    }
}
