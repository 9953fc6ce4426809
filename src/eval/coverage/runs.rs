//! The specialists that each task reached in its runs, or says that it will.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::inputs::Inputs;
use super::report::Status;
use crate::change::MergedAgent;
use crate::eval::row::PassMark;
use crate::eval::{Results, Row, Task};

pub const RECORD_ROUTES: &str = "Record `by_agent` or `route`, as `onefold run` does. A promptfoo provider \
                                 can return `metadata: {route: [\"router\", \"orders\"]}`";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Route<'a> {
    agents: Vec<&'a str>,
    is_ordered: bool,
    /// What a chain on this route is.
    gives: Status,
}

#[derive(Default)]
struct Taken<'a> {
    tasks: BTreeSet<&'a str>,
    /// The writes of the run that made the most.
    writes: Vec<&'a str>,
}

#[derive(Default)]
pub struct Routes<'a> {
    all: Vec<(Route<'a>, Taken<'a>)>,
    /// Indexes into `all`, for each agent.
    through: BTreeMap<&'a str, Vec<usize>>,
    /// There are runs, and none says which agents it reached.
    pub are_unrecorded: bool,
}

impl Route<'_> {
    /// Each stage must come after the one before; agents of one stage may come in any order.
    fn holds(&self, stages: &[Vec<String>]) -> bool {
        let mut start = 0;
        for stage in stages {
            let mut end = start;
            for agent in stage {
                let Some(offset) = self.agents[start..].iter().position(|own| own == agent) else {
                    return false;
                };
                end = end.max(start + offset + 1);
            }
            if self.is_ordered {
                start = end;
            }
        }
        true
    }
}

impl<'a> Routes<'a> {
    pub fn of(
        inputs: &'a Inputs,
        tasks: &[&'a Task],
        specialists: &BTreeSet<&'a str>,
    ) -> Result<Self> {
        let results = inputs.results;
        let known = |name: &str| specialist_called(name, specialists, &inputs.aliases);
        let mut routes = BTreeMap::<Route, Taken>::new();
        let rows = results.map_or(&[][..], |results| &results.rows);
        let mark = PassMark::new(
            inputs.pass_at,
            rows.iter().filter_map(|row| row.score(None)),
        );
        for row in rows {
            let Some(unordered) = row.agents() else {
                continue;
            };
            let agents = row.route.as_ref().map_or(unordered, |route| {
                route.iter().map(String::as_str).collect()
            });
            let gives = if row.meets(mark) {
                Status::Covered
            } else {
                Status::Failing
            };
            let route = Route {
                agents: agents.into_iter().filter_map(known).collect(),
                is_ordered: row.route.is_some(),
                gives,
            };
            let taken = routes.entry(route).or_default();
            taken.tasks.insert(row.task());
            if row.writes().len() > taken.writes.len() {
                taken.writes = row.writes().iter().map(|write| &*write.name).collect();
            }
        }
        let are_unrecorded = routes.is_empty() && !rows.is_empty();
        let ran = results.map(Results::by_task).unwrap_or_default();
        let mut declared: BTreeMap<&str, &[String]> = BTreeMap::new();
        for task in tasks {
            let names = if task.agents.is_empty() {
                &task.tags
            } else {
                &task.agents
            };
            declared.insert(&task.id, names);
        }
        if are_unrecorded {
            let passing = rows.iter().filter(|row| row.meets(mark));
            let names_of = |row: &'a Row| declared.get(row.task()).copied().unwrap_or(&row.tags);
            declared = passing.map(|row| (row.task(), names_of(row))).collect();
        } else {
            declared.retain(|id, _| !ran.contains_key(id));
        }
        for (id, names) in declared {
            let mut agents = BTreeSet::new();
            for name in names {
                agents.extend(known(name));
                let merged = MergedAgent::parse(name);
                agents.extend(merged.members().iter().filter_map(|member| known(member)));
            }
            let route = Route {
                agents: Vec::from_iter(agents),
                is_ordered: false,
                gives: Status::Declared,
            };
            routes.entry(route).or_default().tasks.insert(id);
        }
        if let Some(results) = results
            && are_unrecorded
            && routes.keys().all(|route| route.agents.is_empty())
        {
            bail!(
                "no row of {} says which agents ran, and no passing task names any in `agents` or its tags. \
                 {RECORD_ROUTES}",
                results.file().display()
            );
        }
        let mut indexed = Routes {
            all: routes.into_iter().collect(),
            are_unrecorded,
            ..Routes::default()
        };
        for (index, (route, _)) in indexed.all.iter().enumerate() {
            for agent in BTreeSet::from_iter(&route.agents) {
                indexed.through.entry(agent).or_default().push(index);
            }
        }
        Ok(indexed)
    }

    fn through(&self, agent: &str) -> impl Iterator<Item = &(Route<'a>, Taken<'a>)> + Clone {
        self.through
            .get(agent)
            .into_iter()
            .flatten()
            .map(|index| &self.all[*index])
    }

    /// The best status that a task gives the chain, and the tasks that give it.
    pub fn cover(&self, stages: &[Vec<String>]) -> (Status, Vec<String>) {
        let holding = self
            .through(&stages[0][0])
            .filter(|(route, _)| route.holds(stages));
        // A run outweighs a declaration, even a run that failed.
        let status = holding
            .clone()
            .map(|(route, _)| route.gives)
            .max_by_key(|status| (*status != Status::Declared, *status))
            .unwrap_or(Status::Missing);
        let tasks: BTreeSet<_> = holding
            .filter(|(route, _)| route.gives == status)
            .flat_map(|(_, taken)| &taken.tasks)
            .collect();
        (
            status,
            tasks.into_iter().map(|task| task.to_string()).collect(),
        )
    }

    /// The writes of runs that took this chain and no other specialist.
    pub fn writes_on(&self, stages: &[Vec<String>]) -> Vec<String> {
        let is_within = |agent: &&str| stages.iter().flatten().any(|own| own == agent);
        let exact = self
            .through(&stages[0][0])
            .filter(|(route, _)| route.agents.iter().all(is_within) && route.holds(stages));
        let most = exact
            .map(|(_, taken)| &taken.writes)
            .max_by_key(|writes| writes.len());
        most.into_iter()
            .flatten()
            .map(|write| write.to_string())
            .collect()
    }

    /// The tasks that reach an agent and could still fail, each with whether it reaches another specialist too.
    pub fn tasks_through(&self, agent: &str) -> BTreeMap<&'a str, bool> {
        let mut tasks = BTreeMap::new();
        for (route, taken) in self
            .through(agent)
            .filter(|(route, _)| route.gives != Status::Failing)
        {
            let has_company = route.agents.iter().any(|other| *other != agent);
            for task in &taken.tasks {
                *tasks.entry(*task).or_default() |= has_company;
            }
        }
        tasks
    }
}

/// The specialist that a run or a task means by a name, whatever its case.
fn specialist_called<'a>(
    name: &str,
    specialists: &BTreeSet<&'a str>,
    aliases: &[(String, String)],
) -> Option<&'a str> {
    let name = crate::trace::alias_of(aliases, name.trim());
    let in_any_case = || {
        specialists
            .iter()
            .find(|own| own.eq_ignore_ascii_case(name))
    };
    specialists.get(name).or_else(in_any_case).copied()
}
