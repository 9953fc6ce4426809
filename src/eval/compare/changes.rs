//! What differs between the two sides: by task, by route, by tag and by agent.

use std::collections::{BTreeMap, BTreeSet};

use super::grading::Grading;
use super::paired::{AFTER, BEFORE, Paired};
use super::report::{AgentChange, RouteChange, TagChange, TaskChange};
use super::summary::over_tasks;
use crate::eval::{Row, Usage};
use crate::stats::mean;

/// A task whose score moved, with the checks that failed on its `lower` side.
pub fn task(paired: &Paired, lower: usize, grading: &Grading) -> TaskChange {
    let failed = paired.all[lower].iter().flat_map(|row| row.failed_checks());
    let failed: BTreeSet<_> = failed.map(|check| check.check.clone()).collect();
    TaskChange {
        task: paired.id.into(),
        before: shown_score(&paired.all[BEFORE], grading),
        after: shown_score(&paired.all[AFTER], grading),
        failed_checks: Vec::from_iter(failed),
    }
}

/// The passes out of all runs, or the mean where scores are not all 0 or 1.
fn shown_score(rows: &[&Row], grading: &Grading) -> String {
    let scores = || rows.iter().map(|row| grading.score(row));
    if scores().all(|score| score == 0.0 || score == 1.0) {
        let passes = rows.iter().filter(|row| grading.passes(row)).count();
        format!("{passes}/{}", rows.len())
    } else {
        format!("{:.2}", mean(scores()).unwrap_or_default())
    }
}

/// The agents that a task reaches more or less often than before, if there are any.
pub fn route(paired: &Paired, exclude: &[String]) -> Option<RouteChange> {
    let [before, after] = paired.all.each_ref().map(|rows| {
        rows.iter()
            .filter_map(|row| row.agents())
            .collect::<Vec<_>>()
    });
    let runs = before.len().min(after.len());
    if runs == 0 {
        return None;
    }
    let used: BTreeSet<&str> = before.iter().flatten().copied().collect();
    let mut change = RouteChange {
        task: paired.id.into(),
        used: used.iter().map(|agent| agent.to_string()).collect(),
        gained: Vec::new(),
        lost: Vec::new(),
        slight: runs > 1,
    };
    let mut agents = used;
    agents.extend(after.iter().flatten());
    agents.retain(|agent| !exclude.iter().any(|excluded| excluded == agent));
    for agent in agents {
        let rise = share_reaching(agent, &after) - share_reaching(agent, &before);
        let runs_that_differ = rise.abs() * runs as f64;
        change.slight &= runs_that_differ < 1.001;
        if rise > 0.0 {
            change.gained.push(agent.into());
        } else if rise < 0.0 {
            change.lost.push(agent.into());
        }
    }
    (!change.gained.is_empty() || !change.lost.is_empty()).then_some(change)
}

fn share_reaching(agent: &str, routes: &[Vec<&str>]) -> f64 {
    let reaching = routes.iter().filter(|route| route.contains(&agent));
    reaching.count() as f64 / routes.len() as f64
}

pub fn by_tag(tasks: &[Paired], grading: &Grading) -> Vec<TagChange> {
    let mut tagged = BTreeMap::<&str, Vec<&Paired>>::new();
    for paired in tasks {
        let tags: BTreeSet<_> = paired.all.iter().flat_map(|rows| &rows[0].tags).collect();
        for tag in tags {
            tagged.entry(tag).or_default().push(paired);
        }
    }
    let mut changes = Vec::new();
    for (tag, tasks) in tagged {
        let means = |figure: &dyn Fn(&Row) -> Option<f64>| {
            [BEFORE, AFTER].map(|side| {
                let runs: Vec<_> = tasks.iter().map(|task| &task.planned[side][..]).collect();
                over_tasks(&runs, figure)
            })
        };
        changes.push(TagChange {
            tag: tag.into(),
            tasks: tasks.len(),
            score: means(&|row| Some(grading.score(row))),
            latency_s: means(&|row| row.latency_s),
        });
    }
    changes
}

pub fn by_agent(tasks: &[Paired]) -> Vec<AgentChange> {
    let before = UseByAgent::of(tasks, BEFORE);
    let after = UseByAgent::of(tasks, AFTER);
    let agents: BTreeSet<&str> = before
        .sums
        .keys()
        .chain(after.sums.keys())
        .copied()
        .collect();
    let mut changes = Vec::new();
    for agent in agents {
        let old = before.mean(agent);
        let new = after.mean(agent);
        changes.push(AgentChange {
            agent: agent.into(),
            calls: [old.calls, new.calls],
            input_tokens: [old.input, new.input],
            output_tokens: [old.output, new.output],
        });
    }
    changes
}

/// What one agent used. A figure is unknown once any run lacks it.
#[derive(Clone, Copy, Default)]
struct Use {
    calls: Option<f64>,
    input: Option<f64>,
    output: Option<f64>,
}

impl Use {
    const ZERO: Use = Use {
        calls: Some(0.0),
        input: Some(0.0),
        output: Some(0.0),
    };

    /// Adds one of a task's `runs` runs, so that each task weighs the same.
    fn add(&mut self, usage: &Usage, runs: usize) {
        let plus = |sum: Option<f64>, count: Option<u64>| Some(sum? + count? as f64 / runs as f64);
        self.calls = plus(self.calls, usage.calls);
        self.input = plus(self.input, usage.input_tokens);
        self.output = plus(self.output, usage.output_tokens);
    }
}

/// What each agent used on one side, summed over the tasks that say.
#[derive(Default)]
struct UseByAgent<'a> {
    sums: BTreeMap<&'a str, Use>,
    tasks: usize,
}

impl<'a> UseByAgent<'a> {
    fn of(tasks: &[Paired<'a>], side: usize) -> Self {
        let mut all = UseByAgent::default();
        for paired in tasks {
            let rows = paired.planned[side].iter();
            let runs: Vec<_> = rows.filter_map(|row| row.by_agent.as_ref()).collect();
            if !runs.is_empty() {
                all.tasks += 1;
            }
            for (agent, usage) in runs.iter().flat_map(|run| run.iter()) {
                let sum = all.sums.entry(agent).or_insert(Use::ZERO);
                sum.add(usage, runs.len());
            }
        }
        all
    }

    fn mean(&self, agent: &str) -> Use {
        if self.tasks == 0 {
            return Use::default();
        }
        let sum = self.sums.get(agent).unwrap_or(&Use::ZERO);
        let mean = |sum: Option<f64>| Some(sum? / self.tasks as f64);
        Use {
            calls: mean(sum.calls),
            input: mean(sum.input),
            output: mean(sum.output),
        }
    }
}
