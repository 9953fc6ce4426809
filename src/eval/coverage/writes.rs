//! Whether a passing task checks each write that production makes.

use std::collections::{BTreeMap, BTreeSet};

use super::inputs::Inputs;
use super::report::{ChainCoverage, Status, WriteCoverage};
use crate::audit::UsedTool;
use crate::audit::wording::may_write;
use crate::eval::{Action, Demand, PassMark, Results, Row, Task};
use crate::words::chain;

/// What the tasks demand of writes, and what their runs did.
pub struct Writes<'a> {
    inputs: &'a Inputs<'a>,
    tasks: BTreeMap<&'a str, &'a Task>,
    runs: BTreeMap<&'a str, &'a [Row]>,
    mark: PassMark,
    /// The tools that the config, a task or a run takes for writes.
    known: BTreeSet<&'a str>,
}

fn names(actions: &[Action], tool: &str) -> bool {
    actions.iter().any(|action| action.name == tool)
}

impl<'a> Writes<'a> {
    pub fn of(inputs: &'a Inputs<'a>, tasks: &[&'a Task]) -> Self {
        let rows = inputs.results.map_or(&[][..], |results| &results.rows);
        let mut known =
            BTreeSet::from_iter(inputs.writes.into_iter().flatten().map(String::as_str));
        known.extend(tasks.iter().flat_map(|task| task.checks.tools()));
        known.extend(rows.iter().flat_map(Row::writes).map(|write| &*write.name));
        Writes {
            inputs,
            tasks: tasks.iter().map(|task| (&*task.id, *task)).collect(),
            runs: inputs.results.map(Results::by_task).unwrap_or_default(),
            mark: PassMark::new(
                inputs.pass_at,
                rows.iter().filter_map(|row| row.score(None)),
            ),
            known,
        }
    }

    pub fn is_known(&self, tool: &str) -> bool {
        self.known.contains(tool)
    }

    /// Each writing tool that the chosen agents use in production, gaps first.
    pub fn coverage(&self) -> Vec<WriteCoverage> {
        let Inputs { agents, writes, .. } = self.inputs;
        let counts = |tool: &&UsedTool| {
            let is_chosen = agents.is_empty() || tool.agents.iter().any(|own| agents.contains(own));
            is_chosen && (self.is_known(&tool.name) || writes.is_none() && may_write(&tool.name))
        };
        let tools = self.inputs.used_tools.iter().filter(counts);
        let mut all = Vec::from_iter(tools.map(|tool| self.cover(tool)));
        all.sort_by_key(|write| !write.is_gap());
        all
    }

    fn cover(&self, used: &UsedTool) -> WriteCoverage {
        let tool = &*used.name;
        let passing =
            self.tasks_with_a_run(|row| row.meets(self.mark) && self.saw_write(row, tool));
        let failing = self.tasks_with_a_run(|row| !row.meets(self.mark) && self.demands(row, tool));
        let without_runs = self.tasks.keys().filter(|id| !self.runs.contains_key(*id));
        let expecting = without_runs.filter(|id| self.expects(id, tool));
        let mut unrun = Vec::from_iter(expecting.map(|id| id.to_string()));
        let (status, tasks) = if !passing.is_empty() {
            (Status::Covered, passing)
        } else if !failing.is_empty() {
            (Status::Failing, failing)
        } else if self.inputs.results.is_none() && !unrun.is_empty() {
            (Status::Declared, std::mem::take(&mut unrun))
        } else {
            (Status::Missing, Vec::new())
        };
        let made_by = self.runs.keys().filter(|id| self.could_expect(id, tool));
        WriteCoverage {
            tool: tool.into(),
            agents: used.agents.clone(),
            is_guessed: !self.is_known(tool),
            made_by: made_by.map(|id| id.to_string()).collect(),
            example_trace: used.example_trace.clone(),
            status,
            tasks,
            unrun,
        }
    }

    fn tasks_with_a_run(&self, holds: impl Fn(&Row) -> bool) -> Vec<String> {
        let tasks = self.runs.iter().filter(|(_, rows)| rows.iter().any(&holds));
        tasks.map(|(id, _)| id.to_string()).collect()
    }

    fn expects(&self, id: &str, tool: &str) -> bool {
        let task = self.tasks.get(id);
        task.is_some_and(|task| names(&task.checks.actions, tool))
    }

    /// Whether a run's task asks for the write. Without the task, the names of the row's checks tell.
    fn demands(&self, row: &Row, tool: &str) -> bool {
        if self.tasks.contains_key(row.task()) {
            return self.expects(row.task(), tool);
        }
        let mut demands = row.checks.iter().filter_map(|own| Demand::of(&own.check));
        demands.any(|demand| demand == Demand::Call(tool))
    }

    /// Whether a run was asked for the write, and shows that it made it.
    fn saw_write(&self, row: &Row, tool: &str) -> bool {
        let mut met = row.checks.iter().filter(|own| own.ok == Some(true));
        let is_met = met.any(|own| Demand::of(&own.check) == Some(Demand::Call(tool)));
        self.demands(row, tool) && (is_met || names(row.writes(), tool))
    }

    /// Whether a task would still pass if it expected the write. One that forbids it is there for another reason.
    fn could_expect(&self, id: &str, tool: &str) -> bool {
        let forbids = self.tasks.get(id).is_some_and(|task| {
            task.checks.only_expected_writes || names(&task.checks.forbidden_actions, tool)
        });
        let rows = self.runs.get(id).copied().unwrap_or_default();
        let passing = Vec::from_iter(rows.iter().filter(|row| row.meets(self.mark)));
        let is_unasked = |row: &&Row| names(row.writes(), tool) && !self.demands(row, tool);
        !forbids && !passing.is_empty() && passing.iter().all(is_unasked)
    }

    /// The warning for a chain whose last write none of its tasks checks.
    pub fn warning_for(&self, covered: &ChainCoverage) -> Option<String> {
        let last = covered.writes.last()?;
        let own = &covered.tasks;
        if self.tasks.is_empty() || own.is_empty() || own.iter().any(|id| self.expects(id, last)) {
            return None;
        }
        let advice = match own.iter().find(|id| self.could_expect(id, last)) {
            Some(id) => format!("Add it to the actions of {id}, whose runs make it."),
            None => "Add a task on that chain that needs it.".into(),
        };
        let chain = chain(&covered.stages);
        Some(format!(
            "No task on {chain} checks its last write, {last}. {advice}"
        ))
    }
}
