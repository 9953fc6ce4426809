//! Rule: runs with like prompts and tools are one agent.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::loose::Call;
use super::print::Route;
use super::runs::InferredRun;
use super::setup::Setup;

/// Past this many agents, prompts are plainly written anew for each request, and the rest stay unowned.
const MOST_AGENTS: usize = 500;
/// A version is compared with this many of an agent's, which keeps the work linear.
const MOST_COMPARED: usize = 8;

/// Runs that agree in their route, their own text and their tools.
struct Version<'a> {
    route: Option<Route>,
    setup: &'a Setup,
    runs: Vec<usize>,
}

/// The runs of each agent, beginning with those of its commonest version. The busiest agent comes first.
pub fn group(runs: &[InferredRun], calls: &[Call]) -> Vec<Vec<usize>> {
    let mut agents: Vec<Vec<Version>> = Vec::new();
    let mut agent_with = HashMap::<&Setup, usize>::default();
    for version in versions(runs, calls) {
        let is_like = |agent: &Vec<Version>| {
            let mut compared = agent.iter().take(MOST_COMPARED);
            compared.any(|other| version.is_like(other))
        };
        let same = agent_with.get(version.setup).copied();
        let agent = match same.or_else(|| agents.iter().position(is_like)) {
            Some(known) => known,
            None if agents.len() < MOST_AGENTS => {
                agents.push(Vec::new());
                agents.len() - 1
            }
            None => continue,
        };
        if !version.setup.sentences.is_empty() {
            agent_with.insert(version.setup, agent);
        }
        agents[agent].push(version);
    }
    let runs_of = |versions: Vec<Version>| versions.into_iter().flat_map(|own| own.runs).collect();
    let mut agents: Vec<Vec<usize>> = agents.into_iter().map(runs_of).collect();
    agents.sort_by_key(|agent| Reverse(agent.len()));
    agents
}

/// Those with a route come first, since routes keep like agents apart. Then the commonest, and then the earliest.
fn versions<'a>(runs: &'a [InferredRun], calls: &[Call]) -> Vec<Version<'a>> {
    let mut versions = Vec::new();
    let mut index_of = HashMap::default();
    for (index, run) in runs.iter().enumerate() {
        let route = run.route().map(|at| at.get(calls).route());
        let version = *index_of.entry((route, &run.setup)).or_insert_with(|| {
            versions.push(Version {
                route,
                setup: &run.setup,
                runs: Vec::new(),
            });
            versions.len() - 1
        });
        versions[version].runs.push(index);
    }
    versions.sort_by_key(|version| (version.route.is_none(), Reverse(version.runs.len())));
    versions
}

impl Version<'_> {
    fn is_like(&self, other: &Version) -> bool {
        let has_text = !self.setup.sentences.is_empty();
        match (self.route, other.route) {
            // Two routes lead to one agent only if its setup is the very same.
            (Some(own), Some(route)) if own != route => false,
            // With no text and no tools to go by, a run that was sent for is not the one that sent.
            (Some(_), None) | (None, Some(_)) if !has_text && self.setup.tools.is_empty() => false,
            _ if has_text && self.setup.sentences == other.setup.sentences => true,
            _ => self.setup.has_prompt_like(other.setup) && self.setup.has_tools_like(other.setup),
        }
    }
}
