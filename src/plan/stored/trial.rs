//! A trial and its comparison, for where the results are not at hand.

use super::convert::stored;
use super::task_use::TaskUse;
use crate::change::Change;
use crate::eval::compare::{self, Outcome};
use crate::eval::estimate;
use crate::plan::trial;

/// The margin of every trial that was stored without one.
fn released_margin() -> f64 {
    0.1
}

stored! {
    struct Trial for trial::Trial {
        variant: String,
        change: Change,
        stamp: String,
        comparison: Comparison,
        overall: Option<Overall>,
        alerts: Vec<String>,
        moved_routes: Vec<RouteChange>,
        merged_as: Option<String>,
        grid: Vec<(String, [String; 2])>,
        stand_in: bool,
        #[serde(default)]
        is_foreign: bool,
        estimate: Option<Estimate>,
        #[serde(default)]
        variant_fingerprint: Option<String>,
        #[serde(default)]
        on_top_of: Option<String>,
        #[serde(default)]
        is_unmade: bool,
        #[serde(default)]
        asked_margin: Option<f64>,
    }
    not_stored { edits }
}

stored! {
    struct Overall for trial::Overall {
        verdict: Outcome,
        before: Side,
        after: Side,
    }
    not_stored { spending }
}

stored! {
    struct Comparison for compare::Comparison {
        verdict: Outcome,
        reasons: Vec<String>,
        warnings: Vec<String>,
        metric: String,
        #[serde(default)]
        lower_is_better: bool,
        tasks: usize,
        before: Side,
        after: Side,
        possible_drop: f64,
        #[serde(default = "released_margin")]
        margin: f64,
        k: usize,
        worse_tasks: Vec<String>,
        better_tasks: Vec<String>,
        #[serde(default)]
        broken_tasks: Vec<String>,
        #[serde(default)]
        moved_by_chance: Option<f64>,
        rerun: Vec<String>,
        rerun_to: Vec<usize>,
        changed: Vec<TaskChange>,
        writes: Vec<WriteChange>,
    }
    not_stored { spending, routes, by_tag, by_agent }
}

stored! {
    struct Side for compare::Side {
        name: String,
        passed: usize,
        runs: usize,
        reruns: usize,
        errors: usize,
        #[serde(default)]
        crashes: usize,
        #[serde(default)]
        unseen: usize,
        score: Option<f64>,
        score_interval: Option<[f64; 2]>,
        pass_k: Option<f64>,
        latency_s: Option<f64>,
        median_latency_s: Option<f64>,
        slowest_task: Option<String>,
        model_calls: Option<f64>,
        in_tokens: Option<f64>,
        cached_tokens: Option<f64>,
        out_tokens: Option<f64>,
        cost: Option<f64>,
        models: Vec<String>,
        #[serde(default)]
        by_task: Vec<TaskUse>,
    }
}

stored! {
    struct TaskChange for compare::TaskChange {
        task: String,
        before: String,
        after: String,
        failed_checks: Vec<String>,
    }
}

stored! {
    struct WriteChange for compare::WriteChange {
        task: String,
        tool: String,
        #[serde(default)]
        arguments: Vec<String>,
        write: String,
        before: [usize; 2],
        after: [usize; 2],
    }
}

stored! {
    struct RouteChange for compare::RouteChange {
        task: String,
        used: Vec<String>,
        gained: Vec<String>,
        lost: Vec<String>,
        slight: bool,
    }
}

stored! {
    struct Estimate for estimate::Estimate {
        source: String,
        tasks: usize,
        tasks_on_record: usize,
        reps: u64,
        is_probe: bool,
        stand_in: bool,
        figures: Vec<Figure>,
        actual: Option<(String, usize)>,
        warnings: Vec<String>,
    }
}

stored! {
    struct Figure for estimate::Figure {
        name: String,
        likely: Option<f64>,
        low: f64,
        high: f64,
        actual: Option<f64>,
    }
}
