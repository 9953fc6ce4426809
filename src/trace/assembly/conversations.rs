//! Turns every record that was read into conversations of runs.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::inference::{self, Evidence, Loose, Patch, Printed};
use super::names::{Names, in_one_case};
use super::run::{Agent, RunRecord};
use super::store::{Batch, Store};
use super::traces::{assemble_all_spans, assemble_calls, divide_into_turns, renumber};
use super::traffic::Traffic;
use super::{copies, entry, remote, stray_calls};
use crate::trace::intake::Intake;
use crate::trace::options::ReadOptions;
use crate::trace::source::limits;

/// Reads the pieces of some batches again, for the prints of their model calls.
pub type Reprint<'a> = &'a dyn Fn(&Store, &[&Batch]) -> Result<Vec<Printed>>;

pub fn assemble(mut store: Store, mut intake: Intake, reprint: Reprint) -> Result<Traffic> {
    check_conversation_key(&store)?;
    let (mut names, mut all) = assemble_all_spans(&store);
    let mut copied = copies::copied_traces(&store, &all.runs, &names);
    copied.extend(stray_calls::repeating_traces(&store, &all, &names));
    if !copied.is_empty() {
        intake.copied_traces = copied.len() as u64;
        store.leave_out(&copied);
        (names, all) = assemble_all_spans(&store);
    }
    let loose = std::mem::take(&mut all.loose);
    let has_named_agents = all.runs.iter().any(|run| !names.is_nameless(run.agent));
    let patch = infer(&store, loose, has_named_agents, reprint)?;
    for batch in &mut store.batches {
        batch.prints = Default::default();
    }
    if !patch.added.is_empty() {
        store.set_patch(patch);
        (names, all) = assemble_all_spans(&store);
    }
    let options = &store.shared.options;
    let has_spans = store.spans().next().is_some();

    let spellings = names.usual_spellings(&all.runs);
    let left_out = excluded(&spellings, &all.runs, options, &mut intake);
    let call_names = in_one_case(&store.shared.call_names.names());
    let in_spans = spellings.iter().flatten().copied();
    let in_calls = call_names[1..].iter().map(String::as_str);
    let kept = in_spans.filter(|name| !left_out.contains(name));
    let agents = Vec::from_iter(kept.chain(in_calls).collect::<BTreeSet<_>>());
    if agents.len() > limits::AGENTS {
        bail!(limits::too_many_agents());
    }
    let number_of = |name: &str| agents.binary_search(&name).ok().map(|at| at as Agent);
    let numbers: Vec<_> = spellings.iter().map(|name| number_of((*name)?)).collect();
    renumber(&mut all.runs, &numbers);
    let spending = std::mem::take(&mut all.ledger).into_spending(&numbers, &names);
    let inferred = store
        .patch
        .agents()
        .filter_map(|name| numbers[name as usize])
        .collect();

    let mut loose_calls = Vec::new();
    if call_names.len() > 1 {
        let numbers = call_names.iter().map(|name| number_of(name).unwrap_or(0));
        let numbers: Vec<Agent> = numbers.collect();
        let is_filtered =
            !options.filters.is_empty() || options.since.is_some() || options.until.is_some();
        if has_spans || is_filtered {
            all.add_shards(|shard| assemble_calls(&store, shard, &numbers));
        } else {
            loose_calls = numbers;
        }
    }
    all.follow_links();
    let placed = remote::replace_stubs(&mut all.runs);
    all.gaps.traces_without_conversation =
        all.gaps.traces_without_conversation.saturating_sub(placed);
    divide_into_turns(&mut all.runs);
    intake.gaps = all.gaps;
    let mut traffic = Traffic {
        is_entry: vec![false; agents.len()],
        agents: agents.into_iter().map(String::from).collect(),
        names,
        is_pipeline: false,
        inferred,
        spending,
        intake,
        store,
        runs: all.runs,
        loose_calls,
    };
    entry::find(&mut traffic)?;
    Ok(traffic)
}

fn infer(store: &Store, loose: Loose, has_named_agents: bool, reprint: Reprint) -> Result<Patch> {
    if loose.model_calls.is_empty() {
        return Ok(Patch::default());
    }
    let traces: HashSet<u64> = loose.model_calls.iter().map(|call| call.trace).collect();
    let lacks_prints = |batch: &&Batch| {
        batch.prints.is_partial && batch.spans.iter().any(|span| traces.contains(&span.trace))
    };
    let more = reprint(
        store,
        &Vec::from_iter(store.batches.iter().filter(lacks_prints)),
    )?;
    let first = store.batches.iter().flat_map(|batch| &batch.prints.list);
    let evidence = Evidence {
        loose,
        prints: first.chain(&more).collect(),
        names: &Names::new(store.shared.span_names.names(), std::iter::empty()),
        has_named_agents,
    };
    Ok(inference::infer(evidence, |name| store.shared.number(name)))
}

fn check_conversation_key(store: &Store) -> Result<()> {
    let Some(key) = &store.shared.options.conversation_key else {
        return Ok(());
    };
    let mut batches = store.batches.iter();
    let has_records = batches.any(|batch| !batch.spans.is_empty() || !batch.calls.is_empty());
    if has_records && store.spans().all(|span| span.conversation().is_none()) {
        bail!(
            "no span or call has the conversation key `{key}`. \
             Correct it, or leave it out to use the usual ids"
        );
    }
    Ok(())
}

/// The agents to leave out. It also notes which of the user's names matched nothing.
fn excluded<'a>(
    spellings: &[Option<&'a str>],
    runs: &[RunRecord],
    options: &ReadOptions,
    intake: &mut Intake,
) -> Vec<&'a str> {
    let mut left_out = Vec::new();
    for (agent, name) in (0..).zip(spellings) {
        let Some(name) = name.filter(|name| options.exclude.iter().any(|own| own == name)) else {
            continue;
        };
        intake.excluded.insert(name.into());
        // A router is in no count of specialists anyway, and its runs are what shows the turns.
        if !is_router(agent, runs) {
            left_out.push(name);
        }
    }
    let unmatched = options.exclude.iter().cloned();
    intake.unmatched_excludes = unmatched
        .filter(|name| !intake.excluded.contains(name))
        .collect();
    left_out
}

fn is_router(agent: Agent, runs: &[RunRecord]) -> bool {
    let own = || runs.iter().filter(|run| run.agent == agent);
    let calls_others = runs.iter().any(|run| run.caller == Some(agent));
    let hands_off = own().any(|run| run.hands_to.is_some());
    let is_handed_to = runs.iter().any(|run| run.hands_to == Some(agent));
    let is_called = own().any(|run| run.caller.is_some());
    (calls_others || hands_off) && !is_handed_to && !is_called
}
