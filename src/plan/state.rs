//! Where the migration stands, and what comes next. These types are what the plan's templates see.

use anyhow::Result;
use serde::Serialize;

use super::evals::Evals;
use super::project::Project;
use super::record::{Decision, Signature};
use super::trial::Trial;
use super::worklist::{Item, worklist};
use crate::audit::{self, AgentReport, Audit};
use crate::change::Change;
use crate::config::BASELINE;
use crate::eval::coverage::Coverage;
use crate::words::list;

#[derive(Serialize)]
pub struct Plan {
    pub step: Step,
    pub audit: Option<Audit>,
    pub graph: String,
    pub agreed: Option<Signature>,
    /// How today's traces differ from the agreed verdicts.
    pub differences: Vec<String>,
    pub traces_missing: Option<String>,
    pub evals: Option<Evals>,
    pub baseline_agreed: Option<Signature>,
    pub coverage: Option<Coverage>,
    pub worklist: Vec<Item>,
    /// The specialists that have no work item.
    pub left_alone: Vec<String>,
    pub changes: Vec<ChangeState>,
    /// The variants that were kept, in order.
    pub kept: Vec<String>,
    /// The variant that the next change is compared with.
    pub current: String,
    /// The current variant is a declared system, so changes apply themselves.
    pub is_declared: bool,
    pub stand_in: bool,
}

#[derive(Serialize)]
pub struct ChangeState {
    pub variant: String,
    pub change: Change,
    pub trial: Option<Trial>,
    /// `None` also where new results have come since a `fix`.
    pub decision: Option<Decision>,
    /// It was made from a variant that is no longer the current one.
    pub is_outdated: bool,
    pub history: Vec<(Decision, Signature)>,
    pub accepted_gaps: Vec<(Vec<String>, Signature)>,
}

/// A number indexes `Plan::changes`.
#[derive(Clone, Serialize)]
#[serde(tag = "name", content = "of", rename_all = "kebab-case")]
pub enum Step {
    AgreeVerdicts,
    WriteTasks,
    RunBaseline,
    AgreeBaseline,
    Make(Change),
    Try(usize),
    Decide(usize),
    /// There is no worklist without them.
    AddTraces,
    Done,
}

impl Plan {
    pub fn of(project: &Project) -> Result<Self> {
        let (record, baseline) = (&project.record, project.results(BASELINE)?);
        let mut evals = project.evals(&baseline)?;
        let coverage = evals.as_mut().map_or_else(
            || project.coverage(&baseline),
            |evals| evals.coverage.take(),
        );
        let changes: Vec<_> = project
            .variants()
            .iter()
            .map(|variant| change_state(project, variant))
            .collect::<Result<_>>()?;
        // Once changes are kept, added tasks or repeats are no reason to go back to the baseline.
        let is_agreed = |agreed: &Evals| {
            evals
                .as_ref()
                .is_some_and(|evals| evals.stamp == agreed.stamp)
                || record.decisions().next().is_some()
        };
        let mut plan = Plan {
            step: Step::Done,
            audit: project.audit().cloned(),
            graph: project.audit().map(audit::mermaid).unwrap_or_default(),
            agreed: record.verdicts().map(|(_, signature)| signature.clone()),
            differences: differences(project),
            traces_missing: project.traces_missing.clone(),
            baseline_agreed: record
                .baseline()
                .filter(|(agreed, _)| is_agreed(agreed))
                .map(|(_, signature)| signature.clone()),
            worklist: project
                .audit()
                .map(|audit| worklist(audit, record, project.config))
                .unwrap_or_default(),
            left_alone: project.audit().map(left_alone).unwrap_or_default(),
            kept: record
                .kept()
                .iter()
                .map(|trial| trial.variant.clone())
                .collect(),
            current: record.current().into(),
            is_declared: project
                .config
                .variants
                .get(record.current())
                .is_some_and(|variant| variant.system.is_some()),
            stand_in: project.audit().is_some_and(|audit| {
                audit
                    .warnings
                    .iter()
                    .any(|warning| warning == crate::words::STAND_IN)
            }) || evals.as_ref().is_some_and(|evals| evals.stand_in)
                || changes
                    .iter()
                    .flat_map(|state| &state.trial)
                    .any(|trial| trial.stand_in),
            evals,
            coverage,
            changes,
        };
        let scored = baseline.by_task();
        let is_own = baseline
            .rows
            .iter()
            .all(|row| row.variant_fingerprint.is_some());
        let mut runnable = project
            .tasks
            .iter()
            .filter(|task| !task.is_draft())
            .peekable();
        plan.step = plan.next_step(
            runnable.peek().is_some(),
            is_own && !scored.is_empty() && runnable.any(|task| !scored.contains_key(&*task.id)),
        );
        Ok(plan)
    }

    fn next_step(&self, has_tasks: bool, is_probe: bool) -> Step {
        let first = |holds: &dyn Fn(&ChangeState) -> bool| {
            self.changes
                .iter()
                .position(|state| !state.is_outdated && holds(state))
        };
        let is_ready = |trial: &Trial| {
            let (before, after) = (&trial.comparison.before, &trial.comparison.after);
            let was_cut_short = !trial.is_foreign
                && after.errors == 0
                && trial.grid.iter().any(|(_, [_, runs])| runs.is_empty());
            before.name == self.current && !was_cut_short
        };
        let is_under_way = self.changes.iter().any(|state| state.decision.is_some());
        if let Some(index) =
            first(&|state| state.decision.is_none() && state.trial.as_ref().is_some_and(is_ready))
        {
            Step::Decide(index)
        } else if !self.differences.is_empty()
            || (self.audit.is_some() && self.agreed.is_none() && !is_under_way)
        {
            Step::AgreeVerdicts
        } else if (self.evals.is_none() || is_probe) && !is_under_way {
            if has_tasks {
                Step::RunBaseline
            } else {
                Step::WriteTasks
            }
        } else if self.baseline_agreed.is_none() && !is_under_way {
            Step::AgreeBaseline
        } else if let Some(index) =
            first(&|state| matches!(state.decision, None | Some(Decision::Fix)))
        {
            Step::Try(index)
        } else if self.audit.is_none() {
            Step::AddTraces
        } else {
            self.worklist
                .iter()
                .find(|item| item.settled.is_none())
                .map_or(Step::Done, |item| Step::Make(item.change.clone()))
        }
    }
}

fn left_alone(audit: &Audit) -> Vec<String> {
    let has_item = |agent: &AgentReport| {
        audit
            .worklist
            .iter()
            .any(|item| item.agents.contains(&agent.name))
    };
    audit
        .agents
        .iter()
        .filter(|agent| !agent.is_entry && !has_item(agent))
        .map(|agent| agent.name.clone())
        .collect()
}

fn change_state(project: &Project, variant: &str) -> Result<ChangeState> {
    let record = &project.record;
    let decision = match record.decision_on(variant) {
        Some((Decision::Fix, _)) => project
            .awaits_fix(&project.results(variant)?)
            .then_some(Decision::Fix),
        decided => decided.map(|(decision, _)| decision),
    };
    let own = record
        .decisions()
        .filter(|(_, trial, _)| trial.variant == variant);
    Ok(ChangeState {
        variant: variant.into(),
        change: project.change_of(variant),
        is_outdated: matches!(decision, None | Some(Decision::Fix))
            && project
                .require_made_from(variant, record.current())
                .is_err(),
        trial: project.trial(variant)?,
        decision,
        history: own
            .map(|(decision, _, signature)| (decision, signature.clone()))
            .collect(),
        accepted_gaps: record
            .accepted_gaps(variant)
            .into_iter()
            .map(|(chains, signature)| (chains.to_vec(), signature.clone()))
            .collect(),
    })
}

fn differences(project: &Project) -> Vec<String> {
    let Some(((agreed, _), latest)) = project.record.verdicts().zip(project.latest.as_ref()) else {
        return Vec::new();
    };
    let verdict = |agent: &AgentReport| match &agent.merge_with[..] {
        [] => agent.verdict.to_string(),
        others => format!("merge with {}", list(others, 4)),
    };
    let renaming = project.renaming();
    // What a kept change brings to production is no news.
    let is_unchanged = |agent: &&AgentReport| renaming.of(&agent.name) == Some(&agent.name);
    let now =
        latest
            .agents
            .iter()
            .filter(is_unchanged)
            .filter_map(|new| match agreed.agent(&new.name) {
                None => Some(format!("{} is new: {}", new.name, verdict(new))),
                Some(old) => (verdict(old) != verdict(new)).then(|| {
                    format!(
                        "{} was {}, and is now {}",
                        new.name,
                        verdict(old),
                        verdict(new)
                    )
                }),
            });
    let gone = agreed
        .agents
        .iter()
        .filter(is_unchanged)
        .filter(|old| latest.agent(&old.name).is_none());
    now.chain(gone.map(|old| format!("{} is no longer in the traces", old.name)))
        .collect()
}
