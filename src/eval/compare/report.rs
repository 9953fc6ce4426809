//! What a comparison holds. These types are its JSON.

use serde::Serialize;

use super::procedure::Outcome;
use super::spending::{Spending, TaskUse};

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub verdict: Outcome,
    /// The reasons for the verdict. They name tasks and tools, never values.
    pub reasons: Vec<String>,
    /// What makes the two sides less than comparable.
    pub warnings: Vec<String>,
    pub metric: String,
    /// The metric counts something bad, so a rise is what makes a change worse.
    pub lower_is_better: bool,
    /// The tasks that both sides scored.
    pub tasks: usize,
    pub before: Side,
    pub after: Side,
    pub spending: Spending,
    /// The largest fall of the score that the data cannot rule out.
    pub possible_drop: f64,
    /// As a share of the scale, the drop of the score that matters.
    pub margin: f64,
    /// The k of `pass_k`.
    pub k: usize,
    /// The tasks whose mean is worse than before, by chance or not.
    pub worse_tasks: Vec<String>,
    pub better_tasks: Vec<String>,
    /// Those of `worse_tasks` that chance does not explain.
    pub broken_tasks: Vec<String>,
    /// How many tasks chance alone would move, either way. Older records lack it.
    pub moved_by_chance: Option<f64>,
    /// The tasks to run again, most useful first.
    pub rerun: Vec<String>,
    /// For each task of `rerun`, the runs that each side should then have.
    pub rerun_to: Vec<usize>,
    pub changed: Vec<TaskChange>,
    pub writes: Vec<WriteChange>,
    pub routes: Vec<RouteChange>,
    pub by_tag: Vec<TagChange>,
    pub by_agent: Vec<AgentChange>,
}

/// Means are over the planned runs of the shared tasks, each task weighing the same.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Side {
    pub name: String,
    pub passed: usize,
    pub runs: usize,
    pub reruns: usize,
    /// Runs that ended without a grade and have none since.
    pub errors: usize,
    /// Attempts that ended without a grade through the app's own doing, also where a retry got one.
    pub crashes: usize,
    /// Attempts whose writes could not be checked, also where a retry got a grade.
    pub unseen: usize,
    pub score: Option<f64>,
    pub score_interval: Option<[f64; 2]>,
    /// The chance that k runs of a task all pass.
    pub pass_k: Option<f64>,
    pub latency_s: Option<f64>,
    pub median_latency_s: Option<f64>,
    /// A task without which the mean latency would be far lower.
    pub slowest_task: Option<String>,
    pub model_calls: Option<f64>,
    pub in_tokens: Option<f64>,
    pub cached_tokens: Option<f64>,
    pub out_tokens: Option<f64>,
    pub cost: Option<f64>,
    pub models: Vec<String>,
    /// What each task used, in the same order on both sides. Older records lack it.
    #[serde(skip)]
    pub by_task: Vec<TaskUse>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskChange {
    pub task: String,
    pub before: String,
    pub after: String,
    /// The failed checks of the side that is lower.
    pub failed_checks: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WriteChange {
    pub task: String,
    pub tool: String,
    /// The names of its arguments.
    pub arguments: Vec<String>,
    /// The call, with its arguments.
    pub write: String,
    /// The runs that made it, and all runs.
    pub before: [usize; 2],
    pub after: [usize; 2],
}

#[derive(Clone, Debug, Serialize)]
pub struct RouteChange {
    pub task: String,
    /// Every agent that it reached before.
    pub used: Vec<String>,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// No more than one run of several differs.
    pub slight: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct TagChange {
    pub tag: String,
    pub tasks: usize,
    pub score: [Option<f64>; 2],
    pub latency_s: [Option<f64>; 2],
}

/// One agent's means for a run, before and after.
#[derive(Clone, Debug, Default, Serialize)]
pub struct AgentChange {
    pub agent: String,
    pub calls: [Option<f64>; 2],
    pub input_tokens: [Option<f64>; 2],
    pub output_tokens: [Option<f64>; 2],
}

impl Comparison {
    pub fn fails_the_gate(&self) -> bool {
        let scores = self.after.score.zip(self.before.score);
        let rise = scores.map_or(0.0, |(after, before)| after - before);
        let loss = if self.lower_is_better { rise } else { -rise };
        let looks_worse = loss > 1e-9 || self.after.crashes > self.before.crashes;
        let may_hide_harm = self.after.unseen > 0;
        matches!(self.verdict, Outcome::Worse | Outcome::Incomplete)
            || (self.verdict == Outcome::Unclear && (looks_worse || may_hide_harm))
    }
}
