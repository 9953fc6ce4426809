//! The changes that a scaffold is for, the agents that they touch, and who takes over in each fold.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::material::Material;
use crate::audit::Audit;
use crate::change::{Change, How, Verdict};
use crate::config::Config;
use crate::forecast::Planned;
use crate::prompt;
use crate::words::did_you_mean;

/// Stands for the agent that takes over where the traces name none.
const UNNAMED_MAIN: &str = "the main agent";

/// One change, with the audit's agents that it is about.
pub struct Step<'a> {
    pub change: &'a Change,
    pub kind: Verdict,
    /// How it is made, if it is a fold.
    pub how: How,
    pub members: Vec<&'a str>,
    /// Whether the app has it already, though the traces do not.
    pub is_kept: bool,
}

/// One folded agent, and the change that folds it.
pub struct Part<'w, 'a> {
    pub agent: &'a str,
    pub step: &'w Step<'a>,
}

/// All that the drafts are made from.
pub struct Work<'a> {
    pub audit: &'a Audit,
    pub config: &'a Config,
    pub is_whole_plan: bool,
    /// The kept changes, and then those to make.
    pub steps: Vec<Step<'a>>,
    pub specialists: Vec<&'a str>,
    materials: BTreeMap<&'a str, Material>,
}

impl<'a> Work<'a> {
    pub fn of_change(
        planned: &'a Planned,
        kept: &'a [Planned],
        audit: &'a Audit,
        config: &'a Config,
    ) -> Result<Self> {
        let mut work = Work::after(kept, audit, config)?;
        work.steps.retain(|step| *step.change != planned.change);
        work.steps.push(work.step(planned)?);
        Ok(work)
    }

    pub fn of_plan(
        left: &'a [Planned],
        kept: &'a [Planned],
        audit: &'a Audit,
        config: &'a Config,
    ) -> Result<Self> {
        let mut work = Work::after(kept, audit, config)?;
        work.is_whole_plan = true;
        for planned in left {
            work.steps.push(work.step(planned)?);
        }
        if left.is_empty() {
            bail!("no change is left on the worklist, so there is nothing to draft");
        }
        Ok(work)
    }

    fn after(kept: &'a [Planned], audit: &'a Audit, config: &'a Config) -> Result<Self> {
        let mut work = Work {
            audit,
            config,
            is_whole_plan: false,
            steps: Vec::new(),
            specialists: Vec::new(),
            materials: BTreeMap::from([(UNNAMED_MAIN, Material::default())]),
        };
        for agent in &audit.agents {
            work.materials
                .insert(&agent.name, Material::of(agent, audit, config)?);
            if !agent.is_entry {
                work.specialists.push(&agent.name);
            }
        }
        for planned in kept {
            // Newer traces have the change in them, and no longer name its agents.
            if let Ok(step) = work.step(planned) {
                work.steps.push(Step {
                    is_kept: true,
                    ..step
                });
            }
        }
        Ok(work)
    }

    fn step(&self, planned: &'a Planned) -> Result<Step<'a>> {
        let change = &planned.change;
        let kind = match change {
            Change::Fold(_) => Verdict::Fold,
            Change::Merge(_) => Verdict::Merge,
            Change::AsTool(_) => Verdict::AsTool,
            Change::Other(text) => {
                bail!("`{text}` is no fold, merge or as-tool change, so there is nothing to draft")
            }
        };
        let mut members = Vec::new();
        for name in change.members(|name| self.specialists.contains(&name)) {
            let Some(member) = self.specialists.iter().find(|own| **own == name) else {
                let hint = did_you_mean(&name, &self.specialists);
                bail!("the audit has no specialist `{name}`. {hint}");
            };
            members.push(*member);
        }
        Ok(Step {
            change,
            kind,
            how: planned.how.unwrap_or(How::Skill),
            members,
            is_kept: false,
        })
    }

    pub fn material(&self, agent: &str) -> &Material {
        &self.materials[agent]
    }

    /// The changes to make.
    pub fn new_steps(&self) -> impl Iterator<Item = &Step<'a>> {
        self.steps.iter().filter(|step| !step.is_kept)
    }

    /// The last change to an agent, which decides what it becomes.
    pub fn last_step_of(&self, agent: &str) -> Option<&Step<'a>> {
        self.steps
            .iter()
            .rfind(|step| step.members.contains(&agent))
    }

    pub fn is_folded(&self, agent: &str) -> bool {
        self.last_step_of(agent)
            .is_some_and(|step| step.kind == Verdict::Fold)
    }

    pub fn has_specialists_left(&self) -> bool {
        self.specialists.iter().any(|agent| !self.is_folded(agent))
    }

    /// The folded agents whose work `heir` takes over, with those of kept folds.
    pub fn parts_of(&self, heir: &str) -> Vec<Part<'_, 'a>> {
        let mut parts = Vec::new();
        for agent in distinct(self.steps.iter().flat_map(|step| step.members.clone())) {
            if let Some(step) = self.last_step_of(agent)
                && step.kind == Verdict::Fold
                && self.heir_of(agent) == heir
            {
                parts.push(Part { agent, step });
            }
        }
        parts
    }

    /// The agents that the changes to make are about, each once.
    pub fn members(&self) -> Vec<&'a str> {
        distinct(self.new_steps().flat_map(|step| step.members.clone()))
    }

    /// The agents that get a new prompt and tool list, with the main one first.
    pub fn heirs(&self) -> Vec<&'a str> {
        let mut heirs = Vec::new();
        if self.is_whole_plan {
            heirs.push(self.main());
        }
        let folded = self
            .members()
            .into_iter()
            .filter(|agent| self.is_folded(agent));
        heirs.extend(folded.map(|agent| self.heir_of(agent)));
        distinct(heirs)
    }

    fn main(&self) -> &'a str {
        let first = self.audit.entry_agents.first();
        first.map_or(UNNAMED_MAIN, String::as_str)
    }

    /// The agent that takes over a folded one's work: a main agent, unless only a specialist waits for its answers.
    pub fn heir_of(&self, folded: &str) -> &'a str {
        let mut current = self.audit.agent(folded);
        // Callers may form a circle.
        for _ in &self.audit.agents {
            let Some(agent) = current else { break };
            let callers = agent
                .callers
                .iter()
                .filter_map(|name| self.audit.agent(name));
            let callers = Vec::from_iter(callers);
            if let Some(entry) = callers.iter().find(|caller| caller.is_entry) {
                return &entry.name;
            }
            if agent.handoff_runs > 0 {
                break;
            }
            if let Some(staying) = callers.iter().find(|caller| !self.is_folded(&caller.name)) {
                return &staying.name;
            }
            current = callers.first().copied();
        }
        self.main()
    }

    /// Every agent's name, as a prompt may hold it.
    pub fn everyone(&self) -> Vec<&'a str> {
        let agents = self.audit.agents.iter();
        agents.map(|agent| agent.name.as_str()).collect()
    }

    /// What the routes to these agents say that they do.
    pub fn purpose(&self, agents: &[&str]) -> String {
        let descriptions = agents
            .iter()
            .map(|agent| self.material(agent).description.as_str());
        prompt::purpose(&Vec::from_iter(descriptions), agents)
    }

    /// The agents whose prompts go into the drafts.
    pub fn drafted_agents(&self) -> Vec<&'a str> {
        let is_rewritten = |agent: &&str| {
            self.last_step_of(agent)
                .is_some_and(|step| step.kind != Verdict::AsTool)
        };
        let members = self.members().into_iter().filter(is_rewritten);
        distinct(self.heirs().into_iter().chain(members))
    }

    pub fn unseen_prompts(&self) -> Vec<String> {
        let agents = self.drafted_agents().into_iter();
        let unseen = agents.filter(|agent| !self.material(agent).is_prompt_seen());
        unseen.map(String::from).collect()
    }
}

/// The names in their order, each once.
fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut distinct = Vec::new();
    for name in names {
        if !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    distinct
}
