//! The audit or the plan as one web page, which has no script and makes no request.

mod gaps;
mod grid;
mod labels;
mod pictures;
mod runs;
mod worklist;

use std::collections::BTreeMap;

use anyhow::Result;
use grid::Grid;
use minijinja::context;
use minijinja::value::Serde;
use runs::Runs;
use serde_json::json;

use crate::audit::Audit;
use crate::change::Change;
use crate::config::{self, BASELINE, Config};
use crate::eval::Results;
use crate::eval::coverage::Coverage;
use crate::plan::{Plan, Renaming, tasks_if_any};
use crate::render::Templates;

pub fn audit_page(audit: &Audit, config: &Config) -> Result<String> {
    let tasks = tasks_if_any(config)?;
    let baseline = Results::read_slim(&config.runs, BASELINE)?;
    let coverage = Renaming::default().coverage(audit, &baseline, &tasks, config);
    let changes: Vec<_> = audit.worklist.iter().map(|item| &item.change).collect();
    let own = context! {
        worklist => Serde(worklist::of_audit(audit)),
        has_traces => !config.traces.is_empty() && config.traces.iter().all(|path| path.exists()),
        has_project => config.root.join(config::FILE_NAME).exists(),
    };
    page(Some(audit), coverage.as_ref(), &changes, own, config)
}

pub fn plan_page(plan: &Plan, with_transcripts: bool, config: &Config) -> Result<String> {
    let kept: Vec<_> = plan
        .kept
        .iter()
        .filter_map(|variant| plan.state_of(variant))
        .collect();
    let worklist = worklist::of_plan(plan);
    let mut changes: Vec<_> = kept.iter().map(|state| &state.change).collect();
    let open = worklist.iter().filter(|item| item.settled.is_none());
    changes.extend(open.map(|item| item.change));

    let mut trend = Vec::new();
    if let Some(evals) = &plan.evals {
        trend.push(json!({"title": BASELINE, "side": evals.baseline, "figures": null}));
    }
    let mut measured = None;
    for trial in kept.iter().flat_map(|state| &state.trial) {
        measured = trial.since_baseline();
        let figures = measured.map(|spending| &spending.per_run);
        let side = &trial.comparison.after;
        trend.push(json!({"title": trial.change, "side": side, "figures": figures}));
    }
    let mut runs = Vec::new();
    for state in &plan.changes {
        let trial = state.trial.as_ref();
        runs.push(trial.map(|trial| Runs::of(trial, with_transcripts, config)));
    }
    let own = context! {
        plan => Serde(plan),
        worklist => Serde(&worklist),
        measured => Serde(measured),
        trend => Serde(trend),
        runs => Serde(runs),
    };
    page(
        plan.audit.as_ref(),
        plan.coverage.as_ref(),
        &changes,
        own,
        config,
    )
}

fn page(
    audit: Option<&Audit>,
    coverage: Option<&Coverage>,
    changes: &[&Change],
    own: minijinja::Value,
    config: &Config,
) -> Result<String> {
    let data = context! {
        audit => Serde(audit),
        findings => Serde(audit.map(findings_by_agent)),
        coverage => Serde(coverage),
        grid => Serde(coverage.map(Grid::of)),
        today => Serde(audit.map(|audit| pictures::today(audit, coverage))),
        after => Serde(audit.map(|audit| pictures::after(audit, changes))),
        ..own
    };
    Templates::new(&config.templates)?.render("page/page.html", &data)
}

fn findings_by_agent(audit: &Audit) -> BTreeMap<&str, Vec<&str>> {
    let mut by_agent = BTreeMap::<&str, Vec<&str>>::new();
    for finding in &audit.findings {
        for agent in &finding.agents {
            by_agent.entry(agent).or_default().push(&finding.message);
        }
    }
    by_agent
}
