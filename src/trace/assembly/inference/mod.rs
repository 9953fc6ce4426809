//! Finds agents in model calls that no span gives to one, from the calls' prompts, tools and messages.

mod agents;
mod delegations;
mod loose;
mod naming;
mod own_text;
mod patch;
mod print;
mod printer;
mod reach;
mod rewrites;
mod runs;
mod setup;
mod threads;

use foldhash::HashMap;
pub use loose::Loose;
pub use patch::{Patch, tool_span_id};
pub use printer::{Printed, Printer};

use self::loose::Call;
use self::own_text::OwnText;
use self::patch::Findings;
use self::runs::{InferredRun, Runs};
use self::threads::Threads;
use super::names::Names;
use super::record::Name;

/// What the inference works from.
pub struct Evidence<'a> {
    pub loose: Loose,
    pub prints: Vec<&'a Printed>,
    /// They include every name in the prints.
    pub names: &'a Names,
    /// Whether spans name other agents.
    pub has_named_agents: bool,
}

/// `number` gives the number of an agent's name.
pub fn infer(evidence: Evidence, mut number: impl FnMut(&str) -> Name) -> Patch {
    let Evidence {
        mut loose,
        prints,
        names,
        has_named_agents,
    } = evidence;
    let calls = printed_calls(&loose, &prints);
    let threads = Threads::of(&calls);
    let started_by = delegations::find(&calls, &threads);
    let own_text = OwnText::of(&calls, &threads, &started_by, names);
    let runs = runs::divide(&calls, &threads, &started_by, &own_text, names);
    let groups = agents::group(&runs.all, &calls);
    let mut agents = rewrites::join(&groups, &runs.all, &calls, names);
    agents.retain(|agent| agent.iter().any(|run| shows_whose(&runs.all[*run], &calls)));
    if has_named_agents || runs.all.iter().any(|run| run.route().is_some()) {
        agents.retain(|agent| agent.iter().any(|run| takes_part(&runs.all[*run], &calls)));
    }
    if adds_nothing(&agents, &runs, &calls) {
        return Patch::default();
    }
    let mut agent_of_run = vec![None; runs.all.len()];
    for (agent, name) in agents
        .iter()
        .zip(naming::of(&agents, &runs.all, &calls, names))
    {
        let name = number(&name);
        for run in agent {
            agent_of_run[*run] = Some(name);
        }
    }
    loose
        .tool_calls
        .sort_unstable_by_key(|span| (span.start, span.id));
    let findings = Findings {
        calls: &calls,
        threads: &threads,
        runs: &runs,
        agents: &agent_of_run,
        names,
    };
    patch::write(&findings, &loose.tool_calls)
}

/// In the order of their start. A call's content may be on the innermost of its spans, or on the outermost.
fn printed_calls<'a>(loose: &Loose, prints: &[&'a Printed]) -> Vec<Call<'a>> {
    let by_span: HashMap<_, _> = prints
        .iter()
        .map(|printed| ((printed.trace, printed.span), &printed.print))
        .collect();
    let mut calls = Vec::new();
    for span in &loose.model_calls {
        let print_of = |id| by_span.get(&(span.trace, id)).copied();
        if let Some(print) = print_of(span.id).or_else(|| print_of(span.outermost)) {
            calls.push(Call { span: *span, print });
        }
    }
    calls.sort_unstable_by_key(|call| (call.span.start, call.span.end, call.span.id));
    calls
}

/// Messages alone, with no prompt and no tool, could be any agent's.
fn shows_whose(run: &InferredRun, calls: &[Call]) -> bool {
    !calls[run.calls[0]].print.setup.is_empty() || takes_part(run, calls)
}

/// Beside agents that work together, a call with no tools that nobody sent for is a check, a title or the like.
fn takes_part(run: &InferredRun, calls: &[Call]) -> bool {
    let mut own = run.calls.iter().map(|call| calls[*call].print);
    run.route().is_some() || own.any(|call| !call.requests.is_empty())
}

/// Whether there is no agent, or only the one that nameless spans already show.
fn adds_nothing(agents: &[Vec<usize>], runs: &Runs, calls: &[Call]) -> bool {
    let is_shown = |run: &usize| calls[runs.all[*run].calls[0]].span.has_nameless_owner;
    match agents {
        [] => true,
        [only] => only.iter().all(is_shown),
        _ => false,
    }
}
