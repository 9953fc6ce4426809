//! What a scaffold's checklist says.

use serde::Serialize;

use super::heir::Heir;
use super::moved_tool::only_reads;
use super::tool_spec::merged_name;
use super::work::{Step, Work};
use crate::audit::{Finding, MISSING_TARGET};
use crate::change::{Change, Verdict};
use crate::forecast::Planned;
use crate::prompt::{self, Note};
use crate::trace::{Framework, ModelApi, Stack};

/// All that the checklist's template is given.
#[derive(Default, Serialize)]
pub struct Checklist<'a> {
    is_whole_plan: bool,
    /// The changes to make.
    changes: Vec<&'a Change>,
    /// The one change that `try` takes for them all, if there is one.
    to_try: Option<Planned>,
    /// The changes that the app has and the traces do not.
    kept: Vec<&'a Change>,
    pub heirs: Vec<DraftedHeir<'a>>,
    /// The merges and as-tool changes.
    pub steps: Vec<DraftedStep<'a>>,
    leaving: Vec<Leaving<'a>>,
    has_specialists_left: bool,
    stack: Stack,
    framework: Option<&'static str>,
    api: Option<&'static str>,
    pub notes: Vec<Note>,
    missing: Vec<Missing<'a>>,
    findings: Vec<&'a Finding>,
    unseen_prompts: Vec<String>,
    /// The agents whose tools are known only from their calls.
    unlisted_tools: Vec<&'a str>,
    further_lines: usize,
    pub is_traced: bool,
    /// What stands for the values that vary, if any draft has one.
    pub placeholder: Option<&'static str>,
}

/// An agent that takes over, and the files that were drafted for it.
#[derive(Serialize)]
pub struct DraftedHeir<'a> {
    #[serde(flatten)]
    pub heir: Heir<'a>,
    pub folder: String,
    pub prompt_file: Option<&'static str>,
    pub loaders: &'static [&'static str],
    /// The tools that have a page.
    pub pages: Vec<String>,
}

/// A merge or an as-tool change, and where its files lie.
#[derive(Serialize)]
pub struct DraftedStep<'a> {
    kind: Verdict,
    agents: Vec<&'a str>,
    name: String,
    purpose: String,
    folder: String,
    /// The values that one lookup finds only for another to take.
    lookups: Vec<serde_json::Value>,
}

/// An agent whose route goes or changes, and with it whatever is attached to that.
#[derive(Serialize)]
struct Leaving<'a> {
    name: &'a str,
    is_handed_to: bool,
    is_called: bool,
    /// Whether the agent itself goes.
    is_replaced: bool,
    /// The agent that takes over, if it is folded.
    heir: Option<&'a str>,
    /// The agents that stay, and have a route to it which no draft covers.
    other_callers: Vec<&'a str>,
    /// Its model and its heir's, where they differ.
    models: Option<[&'a str; 2]>,
}

/// A name in a prompt that no agent or tool has.
#[derive(Serialize)]
struct Missing<'a> {
    agent: &'a str,
    name: String,
    place: String,
}

impl<'a> Checklist<'a> {
    /// What is known before anything is drafted.
    pub fn of(work: &Work<'a>) -> Self {
        let stack = work.audit.stack;
        let members = work.members();
        let mut checklist = Checklist {
            is_whole_plan: work.is_whole_plan,
            to_try: as_one_change(work),
            has_specialists_left: work.has_specialists_left(),
            stack,
            framework: stack.framework.map(Framework::title),
            api: stack.api.map(ModelApi::title),
            unseen_prompts: work.unseen_prompts(),
            is_traced: members.iter().any(|agent| work.material(agent).is_traced()),
            leaving: members
                .iter()
                .filter_map(|agent| Leaving::of(agent, work))
                .collect(),
            ..Checklist::default()
        };
        for step in &work.steps {
            if step.is_kept {
                checklist.kept.push(step.change);
            } else {
                checklist.changes.push(step.change);
            }
        }
        for agent in work.drafted_agents() {
            checklist.add_limits_of(agent, work);
        }
        for finding in &work.audit.findings {
            let is_about_a_member = finding
                .agents
                .iter()
                .any(|agent| members.contains(&agent.as_str()));
            // The checklist may spell out a missing name, which the audit's finding may not.
            if is_about_a_member && finding.kind != MISSING_TARGET {
                checklist.findings.push(finding);
            }
        }
        checklist
    }

    /// Adds what is wrong or unknown in an agent's prompt and tools.
    fn add_limits_of(&mut self, agent: &'a str, work: &Work) {
        let material = work.material(agent);
        self.further_lines += material.prompt.further_lines.len();
        if !material.has_tool_list {
            self.unlisted_tools.push(agent);
        }
        if material.is_prompt_traced() {
            self.is_traced = true;
            self.notes.extend(prompt::lines_with_ids(&material.prompt));
        }
        for target in &material.missing_targets {
            self.missing.push(Missing {
                agent,
                name: target.name.clone(),
                place: material.prompt.place(target.line),
            });
        }
    }
}

/// The changes to make as one, which they are if there is just one, or if all are folds that are made alike.
fn as_one_change(work: &Work) -> Option<Planned> {
    let steps = Vec::from_iter(work.new_steps());
    let first = steps.first()?;
    let is_alike = |step: &&Step| step.kind == Verdict::Fold && step.how == first.how;
    if steps.iter().all(is_alike) {
        return Some(Planned {
            change: Change::Fold(work.members().into_iter().map(String::from).collect()),
            how: Some(first.how),
        });
    }
    (steps.len() == 1).then(|| Planned {
        change: first.change.clone(),
        how: None,
    })
}

impl<'a> DraftedStep<'a> {
    pub fn of(step: &Step<'a>, folder: String, work: &Work) -> Self {
        let is_member = |name: &String| step.members.contains(&name.as_str());
        let mut lookups = Vec::new();
        for pair in &work.audit.pairs {
            if is_member(&pair.first)
                && is_member(&pair.then)
                && let Some(value) = pair.values.first()
                && only_reads(&value.from_tool, work.config)
                && only_reads(&value.to_tool, work.config)
            {
                lookups.push(serde_json::json!(value));
            }
        }
        DraftedStep {
            kind: step.kind,
            agents: step.members.clone(),
            name: merged_name(step),
            purpose: work.purpose(&step.members),
            folder,
            lookups,
        }
    }
}

impl<'a> Leaving<'a> {
    fn of(name: &'a str, work: &Work<'a>) -> Option<Self> {
        let agent = work.audit.agent(name)?;
        let mut leaving = Leaving {
            name,
            is_handed_to: agent.handoff_runs > 0,
            is_called: agent.tool_runs > 0,
            is_replaced: work.last_step_of(name)?.kind != Verdict::AsTool,
            heir: None,
            other_callers: Vec::new(),
            models: None,
        };
        if !work.is_folded(name) {
            return Some(leaving);
        }
        let heir = work.heir_of(name);
        leaving.heir = Some(heir);
        for other in work.everyone() {
            let mut routes = work.material(other).routes.iter();
            let has_route = routes.any(|route| route.agent.as_deref() == Some(name));
            let was_caller = agent.callers.iter().any(|caller| caller == other);
            if (has_route || was_caller) && other != heir && !work.is_folded(other) {
                leaving.other_callers.push(other);
            }
        }
        let heirs_model = work
            .audit
            .agent(heir)
            .and_then(|heir| heir.model.as_deref());
        if let (Some(own), Some(new)) = (agent.model.as_deref(), heirs_model)
            && own != new
        {
            leaving.models = Some([own, new]);
        }
        Some(leaving)
    }
}
