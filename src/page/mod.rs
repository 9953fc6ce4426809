//! The audit or the plan as one web page, which has no script and makes no request.

mod pictures;

use std::collections::BTreeSet;

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;
use serde_json::{Value, json};

use crate::audit::Audit;
use crate::change::Change;
use crate::config::{BASELINE, Config};
use crate::eval::coverage::Coverage;
use crate::eval::{Results, Row, Transcript};
use crate::plan::{ChangeState, Plan, Renaming, tasks_if_any};
use crate::render::Templates;

const MOST_CHAINS: usize = 40;
const MOST_TASKS: usize = 40;
const MOST_TRANSCRIPTS: usize = 12;

pub fn audit_page(audit: &Audit, config: &Config) -> Result<String> {
    let tasks = tasks_if_any(config)?;
    let coverage = Renaming::default().coverage(
        audit,
        &Results::read_or_empty(&config.runs, BASELINE)?,
        &tasks,
        config,
    );
    let changes: Vec<_> = audit.worklist.iter().map(|item| &item.change).collect();
    page(
        Some(audit),
        coverage.as_ref(),
        &changes,
        context! { gains => () },
        config,
    )
}

pub fn plan_page(plan: &Plan, with_transcripts: bool, config: &Config) -> Result<String> {
    let kept = plan
        .kept
        .iter()
        .filter_map(|variant| plan.changes.iter().find(|state| state.variant == *variant));
    let open = plan
        .worklist
        .iter()
        .filter(|item| item.settled.is_none())
        .map(|item| &item.change);
    let changes: Vec<_> = kept
        .clone()
        .map(|state| &state.change)
        .chain(open)
        .collect();
    let steps = kept.filter_map(|state| {
        let trial = state.trial.as_ref()?;
        let figures = trial.since_baseline().map(|spending| &spending.per_run);
        Some(json!({"title": state.change, "side": trial.comparison.after, "figures": figures}))
    });
    let trend: Vec<_> = plan
        .evals
        .iter()
        .map(|evals| json!({"title": BASELINE, "side": evals.baseline, "figures": null}))
        .chain(steps)
        .collect();
    let transcripts: Vec<_> = plan
        .changes
        .iter()
        .map(|state| {
            if with_transcripts {
                transcripts(state, config)
            } else {
                Vec::new()
            }
        })
        .collect();
    let own = context! { gains => plan.gains.clone(), plan => Serde(plan), trend => Serde(trend), transcripts => Serde(transcripts) };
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
    let common = coverage
        .iter()
        .flat_map(|coverage| &coverage.chains)
        .filter(|chain| !chain.rare);
    let (gaps, covered): (Vec<_>, Vec<_>) = common.partition(|chain| chain.is_gap());
    let gaps = gaps
        .into_iter()
        .take(MOST_CHAINS - covered.len().min(MOST_CHAINS / 2));
    let chains: Vec<_> = gaps.chain(covered).take(MOST_CHAINS).collect();
    // Each chain's first task, then its second, so that no covered chain shows an empty row.
    let mut seen = BTreeSet::new();
    let ranked = (0..MOST_TASKS)
        .flat_map(|rank| chains.iter().filter_map(move |chain| chain.tasks.get(rank)));
    let columns: BTreeSet<_> = ranked
        .filter(|task| seen.insert(*task))
        .take(MOST_TASKS)
        .collect();
    let data = context! {
        audit => Serde(audit),
        coverage => Serde(coverage),
        today => Serde(audit.map(|audit| pictures::today(audit, coverage))),
        after => Serde(audit.map(|audit| pictures::after(audit, changes))),
        most_drawn => pictures::MOST_DRAWN,
        grid => context! { chains => Serde(&chains), tasks => Serde(&columns) },
        ..own
    };
    Templates::new(&config.templates)?.render("page/page.html", &data)
}

/// One failed run of each task that got worse.
fn transcripts(state: &ChangeState, config: &Config) -> Vec<Value> {
    let Some(trial) = &state.trial else {
        return Vec::new();
    };
    let read = |variant| Results::read_or_empty(&config.runs, variant).unwrap_or_default();
    let before = read(&trial.comparison.before.name);
    let after = read(&state.variant);
    let mark = before
        .pass_mark(config.pass_at)
        .shared_with(after.pass_mark(config.pass_at));
    let failed_run = |task: &String| {
        let mut failed = after.rows.iter().filter(|row| !row.meets(mark));
        transcript(&after, failed.find(|row| row.task() == task)?)
    };
    let worse = trial.comparison.worse_tasks.iter();
    worse
        .filter_map(failed_run)
        .take(MOST_TRANSCRIPTS)
        .collect()
}

fn transcript(results: &Results, row: &Row) -> Option<Value> {
    let path = Transcript::path(&results.folder, row.task(), row.repeat());
    let events = Transcript::read(&path).ok()?;
    Some(json!({"task": row.task(), "rep": row.repeat(), "events": events}))
}
