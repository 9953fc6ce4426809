//! The chains and the writes that a change touches, and which of them the tasks leave unguarded.

use anyhow::{Result, bail};

use crate::audit::Audit;
use crate::change::Change;
use crate::config::BASELINE;
use crate::eval::Results;
use crate::eval::coverage::{ChainCoverage, Status, WriteCoverage};
use crate::plan::Project;
use crate::words::{chain, count, did_you_mean, list};

/// A chain or a write that no task guards.
pub struct Gap {
    /// What the record calls it.
    pub name: String,
    /// Its name, with how production uses it.
    pub description: String,
}

impl Gap {
    fn of_chain(gap: &ChainCoverage) -> Self {
        let name = chain(&gap.stages);
        let description = format!("{name} ({})", count(gap.traces, "conversation"));
        Gap { name, description }
    }

    fn of_write(gap: &WriteCoverage) -> Self {
        let name = format!("the write {}", gap.tool);
        let description = format!("{name}, made by {}", list(&gap.agents, 3));
        Gap { name, description }
    }
}

/// The common chains that pass through an agent which a variant changes, and that agent's writes.
#[derive(Default)]
pub struct Touched {
    chains: Vec<ChainCoverage>,
    writes: Vec<WriteCoverage>,
    /// The names of the gaps that a person has accepted.
    accepted: Vec<String>,
}

impl Touched {
    /// Finds them for a variant that is compared with the results `before`.
    pub fn of(project: &Project, variant: &str, before: &Results) -> Result<Self> {
        let Some(audit) = project.newest_audit() else {
            require_agents_that_ran(project, variant, before)?;
            return Ok(Touched::default());
        };
        let change = project.change_of(variant);
        require_known_agents(project, audit, &change, before)?;
        let renaming = project.renaming();
        let baseline = project.results(BASELINE)?;
        let mut coverage = None;
        if baseline.rows.is_empty() && before.name != BASELINE {
            let agreed = project.record.baseline();
            coverage = agreed.and_then(|(evals, _)| evals.coverage.clone());
        }
        let coverage = coverage.or_else(|| project.coverage_through(&renaming, &baseline));

        let members = renaming.members(&change, Some(audit));
        let (mut chains, mut writes) = coverage
            .map(|own| (own.chains, own.writes))
            .unwrap_or_default();
        writes.retain(|write| {
            write
                .agents
                .iter()
                .any(|name| renaming.is_among(name, &members))
        });
        chains.retain(|chain| {
            let is_touched = chain
                .agents
                .iter()
                .any(|name| renaming.is_among(name, &members));
            let still_exists = chain.agents.iter().all(|name| renaming.of(name).is_some());
            !chain.rare && is_touched && still_exists
        });
        let mut accepted = Vec::new();
        for (names, _) in project.record.accepted_gaps(variant) {
            accepted.extend_from_slice(names);
        }
        Ok(Touched {
            chains,
            writes,
            accepted,
        })
    }

    pub fn has_missing(&self) -> bool {
        self.with_status(Status::Missing).next().is_some()
    }

    /// What no task reaches or declares, and nobody has accepted. A write that is only guessed refuses nothing.
    pub fn open_gaps(&self) -> Vec<Gap> {
        let chains = self
            .with_status(Status::Missing)
            .filter(|gap| gap.unrun.is_empty());
        let writes = self.unchecked_writes().filter(|gap| !gap.is_guessed);
        let gaps = chains.map(Gap::of_chain).chain(writes.map(Gap::of_write));
        gaps.filter(|gap| !self.accepted.contains(&gap.name))
            .collect()
    }

    /// The alerts for the chains and the writes on which a break would not show.
    pub fn blind_spots(&self) -> Vec<String> {
        let guessed = self.unchecked_writes().filter(|gap| gap.is_guessed);
        let mut missing = self.open_gaps();
        missing.extend(guessed.map(Gap::of_write));
        let failing_writes = self
            .writes
            .iter()
            .filter(|own| own.status == Status::Failing);
        let mut failing = Vec::from_iter(self.with_status(Status::Failing).map(Gap::of_chain));
        failing.extend(failing_writes.map(Gap::of_write));

        let mut alerts = Vec::new();
        for (opening, gaps) in [
            ("No task covers", missing),
            ("Only failing runs reach", failing),
        ] {
            let names = Vec::from_iter(gaps.iter().map(|gap| &gap.name));
            if !names.is_empty() {
                alerts.push(format!(
                    "{opening} {}, so a break there would not show.",
                    list(&names, 4)
                ));
            }
        }
        alerts
    }

    fn unchecked_writes(&self) -> impl Iterator<Item = &WriteCoverage> {
        let writes = self.writes.iter();
        writes.filter(|own| own.status == Status::Missing && own.unrun.is_empty())
    }

    fn with_status(&self, status: Status) -> impl Iterator<Item = &ChainCoverage> {
        self.chains.iter().filter(move |own| own.status == status)
    }
}

/// Without traces, only the runs before can tell a misspelt name. A declared system knows its own.
fn require_agents_that_ran(project: &Project, variant: &str, before: &Results) -> Result<()> {
    let config = project.config;
    let scored = before.by_task();
    let is_whole = project
        .tasks
        .iter()
        .all(|task| scored.contains_key(&*task.id));
    let names_agents = before.rows.iter().all(|row| row.agents().is_some());
    let declared = config.variants.get(variant);
    if !is_whole || !names_agents || declared.is_some_and(|variant| variant.system.is_some()) {
        return Ok(());
    }
    let removal = project.removal(variant, &before.name);
    let working = removal.working_in(&before.rows);
    let ran: Vec<_> = working.iter().map(ToString::to_string).collect();
    let ran: Vec<_> = ran.iter().map(String::as_str).collect();
    let change = project.change_of(variant);
    for name in change.members(|name| ran.contains(&name)) {
        if removal.present([&*name]).is_disjoint(&working) && !config.agents.contains_key(&name) {
            bail!(
                "`{change}` names {name}, which no run of {} reaches, so the tasks would not \
                 notice a break. {}",
                before.name,
                did_you_mean(&name, &ran)
            );
        }
    }
    Ok(())
}

/// Refuses a misspelt name, which would touch no chain and so pass the gate.
fn require_known_agents(
    project: &Project,
    audit: &Audit,
    change: &Change,
    before: &Results,
) -> Result<()> {
    let renaming = project.renaming();
    let traced: Vec<_> = audit.agents.iter().map(|agent| &*agent.name).collect();
    for name in change.members(|name| traced.contains(&name)) {
        let mut routes = before.rows.iter().filter_map(|row| row.agents());
        let is_known = traced.contains(&&*name)
            || !renaming.keeps(&name)
            || audit.never_ran.contains(&name)
            || routes.any(|agents| agents.contains(&&*name));
        if !is_known {
            bail!(
                "`{change}` names {name}, which the traces do not. {}",
                did_you_mean(&name, &traced)
            );
        }
    }
    Ok(())
}
