//! Where the migration stands, and what comes next. These types are what the plan's templates see.

use anyhow::Result;
use serde::Serialize;

use super::entry::{Decision, Signature};
use super::evals::Evals;
use super::project::Project;
use super::rehearsed::Rehearsed;
use super::trial::Trial;
use super::worklist::Item;
use crate::audit::{self, AgentReport, Audit};
use crate::change::Change;
use crate::config::BASELINE;
use crate::eval::Results;
use crate::eval::coverage::Coverage;
use crate::words::{STAND_IN, list};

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
    /// The last rehearsal of each set of changes.
    pub rehearsals: Vec<Rehearsed>,
    pub changes: Vec<ChangeState>,
    /// The variants that were kept, in order.
    pub kept: Vec<String>,
    /// What the kept changes together did to dollars, seconds and calls, in sentences.
    pub gains: Vec<String>,
    /// The changes that were kept, but not on top of those, each with the name that it had.
    pub stranded: Vec<(String, Change)>,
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

/// What a person does next. A number indexes `Plan::changes`.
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
        let record = &project.record;
        let audit = project.audit();
        let baseline = project.results(BASELINE)?;
        let mut evals = project.evals(&baseline)?;
        let coverage = match &mut evals {
            Some(evals) => evals.coverage.take(),
            None => project.coverage(&baseline),
        };
        let baseline_is_probe = is_probe(project, &baseline);
        // Each trial reads its own two sides, and a side may be large.
        drop(baseline);
        let mut changes = Vec::new();
        for variant in project.variants() {
            changes.push(change_state(project, &variant)?);
        }
        let current = project.config.variants.get(record.current());
        let mut plan = Plan {
            step: Step::Done,
            audit: project.priced_audit(),
            graph: audit.map(audit::mermaid).unwrap_or_default(),
            agreed: record.verdicts().map(|(_, signature)| signature.clone()),
            differences: differences(project),
            traces_missing: project.traces_missing.clone(),
            baseline_agreed: baseline_agreed(project, evals.as_ref()),
            worklist: project.worklist(),
            left_alone: audit.map(left_alone).unwrap_or_default(),
            kept: record
                .kept()
                .iter()
                .map(|trial| trial.variant.clone())
                .collect(),
            stranded: record
                .stranded()
                .iter()
                .map(|trial| (trial.variant.clone(), trial.change.clone()))
                .collect(),
            rehearsals: record.rehearsals().into_iter().cloned().collect(),
            current: record.current().into(),
            is_declared: current.is_some_and(|variant| variant.system.is_some()),
            gains: gains(&changes, record.current()),
            stand_in: false,
            evals,
            coverage,
            changes,
        };
        plan.stand_in = plan.rests_on_stand_in();
        plan.step = plan.next_step(project, baseline_is_probe);
        Ok(plan)
    }

    pub fn state_of(&self, variant: &str) -> Option<&ChangeState> {
        self.changes.iter().find(|state| state.variant == variant)
    }

    fn rests_on_stand_in(&self) -> bool {
        let mut warnings = self.audit.iter().flat_map(|audit| &audit.warnings);
        let mut trials = self.changes.iter().flat_map(|state| &state.trial);
        warnings.any(|warning| warning == STAND_IN)
            || self.evals.as_ref().is_some_and(|evals| evals.stand_in)
            || trials.any(|trial| trial.stand_in)
    }

    fn next_step(&self, project: &Project, baseline_is_probe: bool) -> Step {
        let awaits_decision = |state: &ChangeState| state.awaits_decision(&self.current);
        if let Some(index) = self.changes.iter().position(awaits_decision) {
            return Step::Decide(index);
        }
        if !self.differences.is_empty() {
            return Step::AgreeVerdicts;
        }
        let is_under_way = self.changes.iter().any(|state| state.decision.is_some());
        if !is_under_way && let Some(step) = self.preparation(project, baseline_is_probe) {
            return step;
        }
        if let Some(index) = self.changes.iter().position(ChangeState::awaits_trial) {
            return Step::Try(index);
        }
        if self.audit.is_none() {
            return Step::AddTraces;
        }
        match self.worklist.iter().find(|item| item.settled.is_none()) {
            Some(item) => Step::Make(item.change.clone()),
            None => Step::Done,
        }
    }

    /// The step that is still due before the first change.
    fn preparation(&self, project: &Project, baseline_is_probe: bool) -> Option<Step> {
        if self.audit.is_some() && self.agreed.is_none() {
            Some(Step::AgreeVerdicts)
        } else if self.evals.is_none() && project.tasks.iter().all(|task| task.is_draft()) {
            Some(Step::WriteTasks)
        } else if self.evals.is_none() || baseline_is_probe {
            Some(Step::RunBaseline)
        } else if self.baseline_agreed.is_none() {
            Some(Step::AgreeBaseline)
        } else {
            None
        }
    }
}

impl ChangeState {
    fn awaits_trial(&self) -> bool {
        !self.is_outdated && matches!(self.decision, None | Some(Decision::Fix))
    }

    fn awaits_decision(&self, current: &str) -> bool {
        let Some(trial) = &self.trial else {
            return false;
        };
        let lacks_runs = trial.grid.iter().any(|(_, [_, after])| after.is_empty());
        let was_cut_short = lacks_runs && !trial.is_foreign && trial.comparison.after.errors == 0;
        !self.is_outdated
            && self.decision.is_none()
            && trial.comparison.before.name == current
            && !was_cut_short
            && !trial.is_unmade
    }
}

/// Whether onefold ran the baseline on only some of the tasks.
fn is_probe(project: &Project, baseline: &Results) -> bool {
    let scored = baseline.by_task();
    let is_own = baseline
        .rows
        .iter()
        .all(|row| row.variant_fingerprint.is_some());
    let mut runnable = project.tasks.iter().filter(|task| !task.is_draft());
    is_own && !scored.is_empty() && runnable.any(|task| !scored.contains_key(&*task.id))
}

fn baseline_agreed(project: &Project, evals: Option<&Evals>) -> Option<Signature> {
    let (agreed, signature) = project.record.baseline()?;
    let is_unchanged = evals.is_some_and(|evals| evals.stamp == agreed.stamp);
    // Once changes are decided, added tasks or repeats are no reason to go back to the baseline.
    let is_under_way = project.record.decisions().next().is_some();
    (is_unchanged || is_under_way).then(|| signature.clone())
}

fn gains(changes: &[ChangeState], current: &str) -> Vec<String> {
    let last_kept = changes.iter().find(|state| state.variant == current);
    let spending = last_kept.and_then(|state| state.trial.as_ref()?.since_baseline());
    spending.map_or(Vec::new(), |spending| spending.summary.clone())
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
    let is_unchanged = |agent: &&AgentReport| renaming.keeps(&agent.name);
    let mut differences = Vec::new();
    for agent in latest.agents.iter().filter(is_unchanged) {
        let name = &agent.name;
        let now = verdict(agent);
        match agreed.agent(name).map(verdict) {
            None => differences.push(format!("{name} is new: {now}")),
            Some(was) if was != now => {
                differences.push(format!("{name} was {was}, and is now {now}"))
            }
            Some(_) => {}
        }
    }
    for agent in agreed.agents.iter().filter(is_unchanged) {
        if latest.agent(&agent.name).is_none() {
            differences.push(format!("{} is no longer in the traces", agent.name));
        }
    }
    differences
}
