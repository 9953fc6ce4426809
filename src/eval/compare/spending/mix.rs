//! Production's mix of chains, and the chain that each task stands for.

use std::collections::{BTreeMap, BTreeSet};

use crate::audit::{ChainReport, Volume};
use crate::eval::{Results, Row};
use crate::trace::alias_of;

/// The specialists of a chain. Their order is left out, as not every row has one.
type Specialists<'a> = BTreeSet<&'a str>;

/// The traffic that the tasks stand for.
#[derive(Clone)]
pub struct Mix {
    chains_by_task: BTreeMap<String, ChainShare>,
    pub volume: Volume,
}

/// One chain's part of the traffic.
#[derive(Clone, Copy, Debug)]
pub struct ChainShare {
    /// It tells this chain from the others of the same comparison.
    pub number: usize,
    pub share: f64,
}

/// What the traces say of production.
pub struct Production<'a> {
    pub chains: &'a [ChainReport],
    /// All conversations, also those on chains too rare to be listed.
    pub conversations: u64,
    /// The agents that are in the traces and on no chain, such as the router.
    pub others: Vec<String>,
    pub aliases: Vec<(String, String)>,
    pub volume: Volume,
}

impl Mix {
    /// Gives each task the chain that most of its runs in `routed` took, if production has it.
    pub fn of(production: &Production, routed: &Results) -> Self {
        let mut traffic = BTreeMap::<Specialists, ChainShare>::new();
        for (number, chain) in production.chains.iter().enumerate() {
            let unseen = ChainShare { number, share: 0.0 };
            let own = traffic.entry(chain.agents().collect()).or_insert(unseen);
            own.share += chain.conversations as f64 / production.conversations as f64;
        }
        let names = Names::of(production, routed);
        let mut chains_by_task = BTreeMap::new();
        for (task, rows) in routed.by_task() {
            if let Some(chain) = names.usual_route(rows).and_then(|own| traffic.get(&own)) {
                chains_by_task.insert(task.to_owned(), *chain);
            }
        }
        Mix {
            chains_by_task,
            volume: production.volume,
        }
    }

    pub fn chain_of(&self, task: &str) -> Option<ChainShare> {
        self.chains_by_task.get(task).copied()
    }
}

/// Reads the agents of a run as the traces name them.
struct Names<'a> {
    production: &'a Production<'a>,
    /// Each specialist under its name in lower case.
    specialists: BTreeMap<String, &'a str>,
    /// The agents of every run. The router is one, whatever the traces call it.
    always_there: Vec<&'a str>,
}

impl<'a> Names<'a> {
    fn of(production: &'a Production, routed: &'a Results) -> Self {
        let specialists = production.chains.iter().flat_map(ChainReport::agents);
        let mut routes = routed.rows.iter().filter_map(Row::agents);
        let mut always_there = routes.next().unwrap_or_default();
        for route in routes {
            always_there.retain(|agent| route.contains(agent));
        }
        Names {
            production,
            specialists: specialists
                .map(|name| (name.to_lowercase(), name))
                .collect(),
            always_there,
        }
    }

    fn usual_route(&self, rows: &[Row]) -> Option<Specialists<'a>> {
        let mut runs = BTreeMap::<Specialists, usize>::new();
        for route in rows.iter().filter_map(|row| self.route(row)) {
            *runs.entry(route).or_default() += 1;
        }
        let (route, _) = runs.into_iter().max_by_key(|(_, runs)| *runs)?;
        Some(route)
    }

    /// A run that reached an agent which production lacks took none of its chains.
    fn route(&self, row: &Row) -> Option<Specialists<'a>> {
        let mut route = Specialists::new();
        for agent in row.agents()? {
            let name = alias_of(&self.production.aliases, agent.trim());
            let mut others = self.production.others.iter();
            if let Some(specialist) = self.specialists.get(&name.to_lowercase()) {
                route.insert(specialist);
            } else if !self.always_there.contains(&agent)
                && !others.any(|other| other.eq_ignore_ascii_case(name))
            {
                return None;
            }
        }
        Some(route)
    }
}
