//! Makes the recording of one conversation from its spans, whether they came from a file or from a running app.

mod inferred;
mod links;
mod results;
mod steps;

use foldhash::HashMap;

pub use self::inferred::add_inferred;
use self::links::Origin;
pub use self::steps::WholeSpan;
use self::steps::{Draft, Drafter};
use super::attribution::Attribution;
use super::names::Names;
use super::run::{Agent, RunRecord};
use super::tree::Tree;
use crate::recording::{
    ModelStep, Private, Recording, Run, Speaker, Step, Times, Tokens, Turn, Via,
};

/// One trace of a conversation.
pub struct WholeTrace<'a> {
    pub id: &'a str,
    /// Sorted by their records. A trace from a calls file has none.
    pub spans: &'a [WholeSpan],
    pub hash: u64,
}

/// What a recording is made from.
pub struct Material<'a> {
    pub id: &'a str,
    pub traces: Vec<WholeTrace<'a>>,
    /// By turn, then by start.
    pub runs: &'a [RunRecord],
    pub turns: usize,
    pub names: &'a Names,
    pub agent_name: &'a dyn Fn(Agent) -> Option<String>,
    /// The turn of a step that no agent owns, given its trace and its start.
    pub turn_at: &'a dyn Fn(u64, i64) -> usize,
}

/// A run, and what its spans say of where it came from.
struct Placed {
    start: i64,
    run: Run,
    origin: Origin,
}

/// The recording has one run for each of `material.runs`, in that order, and others for work that no agent owns.
pub fn record(material: &Material) -> Recording {
    let mut recording = Recording {
        id: material.id.into(),
        ..Recording::default()
    };
    let mut turns: Vec<Vec<Placed>> = (0..material.turns).map(|_| Vec::new()).collect();
    let mut drafts = HashMap::default();
    let mut trace_ids = HashMap::default();
    let mut unowned = Vec::new();
    for trace in &material.traces {
        let records: Vec<_> = trace.spans.iter().map(|span| span.record).collect();
        let tree = Tree::of(&records, material.names);
        let attribution = Attribution::of(&tree, material.names);
        let drafter = Drafter::new(&tree, &attribution, trace.spans, material.names);
        let drafted = drafter.draft(&mut recording);
        for (span, draft) in drafted.runs {
            drafts.insert((trace.hash, span), draft);
        }
        trace_ids.insert(trace.hash, trace.id);
        unowned.push((trace, drafted.unowned));
    }
    for record in material.runs {
        let draft = drafts.remove(&(record.trace, record.span));
        let draft = draft.unwrap_or_else(|| logged_call(record));
        let trace = trace_ids.get(&record.trace).copied().unwrap_or_default();
        turns[record.turn as usize].push(placed(record, draft, trace, material));
    }
    for (trace, draft) in unowned {
        add_unowned(&mut turns, trace, draft, material);
    }
    for turn in turns {
        let turn = finished(turn, &recording);
        recording.turns.push(turn);
    }
    mark_cancelled_calls(&mut recording);
    recording
}

/// A line of a calls file gives an agent's totals, and no steps.
fn logged_call(record: &RunRecord) -> Draft {
    let mut draft = Draft::default();
    let tokens = Tokens::of_total_input(record.input_tokens, None, None, record.output_tokens);
    if !tokens.is_unknown() {
        draft.add_total(tokens);
    }
    draft
}

fn placed(record: &RunRecord, draft: Draft, trace: &str, material: &Material) -> Placed {
    let times = record.start_time().zip(record.duration());
    let (steps, step_spans) = draft
        .steps
        .into_iter()
        .map(|timed| (timed.step, timed.span))
        .unzip();
    Placed {
        start: record.start,
        origin: Origin {
            trace: record.trace,
            span: record.span,
            owner: draft.owner,
            called_by: draft.called_by,
            caller: record.caller.and_then(material.agent_name),
            step_spans,
        },
        run: Run {
            agent: (material.agent_name)(record.agent),
            via: record.via,
            caller: None,
            hands_to: record.hands_to.and_then(material.agent_name),
            trace: trace.into(),
            times: times.map(|(start, duration)| Times {
                start,
                end: start + duration,
            }),
            failed: record.failed,
            brief: draft.brief,
            offered: draft.offered,
            steps,
        },
    }
}

/// Adds one run with no agent to each turn in which this trace has steps that no agent owns.
fn add_unowned(turns: &mut [Vec<Placed>], trace: &WholeTrace, draft: Draft, material: &Material) {
    let mut runs = HashMap::<usize, Placed>::default();
    for timed in draft.steps {
        let turn = (material.turn_at)(trace.hash, timed.start);
        let placed = runs.entry(turn).or_insert_with(|| Placed {
            start: timed.start,
            origin: Origin::default(),
            run: Run {
                via: Via::Sequence,
                trace: trace.id.into(),
                ..Run::default()
            },
        });
        placed.run.steps.push(timed.step);
    }
    for (turn, placed) in runs {
        if let Some(turn) = turns.get_mut(turn) {
            let begun = turn.partition_point(|other| other.start <= placed.start);
            turn.insert(begun, placed);
        }
    }
}

fn finished(placed: Vec<Placed>, recording: &Recording) -> Turn {
    let (mut runs, origins): (Vec<_>, Vec<_>) =
        placed.into_iter().map(|own| (own.run, own.origin)).unzip();
    links::link_callers(&mut runs, &origins);
    for run in &mut runs {
        links::link_tool_calls(run, &recording.messages);
    }
    let mut facing_user = runs
        .iter()
        .filter(|run| run.agent.is_some() && faces_user(run, &runs));
    let opener = facing_user.next();
    let closer = facing_user.next_back().or(opener);
    Turn {
        user: opener.and_then(|run| asked_of(run, recording)),
        reply: closer.and_then(|run| answer_of(run, recording)),
        runs,
    }
}

/// Whether no agent waits for this run's answer.
fn faces_user(run: &Run, runs: &[Run]) -> bool {
    let mut callers = std::iter::successors(Some(run), |run| Some(&runs[run.caller?]));
    callers.all(|run| run.via != Via::Tool)
}

fn asked_of(run: &Run, recording: &Recording) -> Option<Private<String>> {
    let history = run
        .model_steps()
        .take(1)
        .flat_map(|step| &step.content.history);
    let said = history
        .map(|id| &recording.messages[*id])
        .filter(|message| message.speaker == Speaker::User)
        .last();
    match said {
        Some(message) => Some(message.text.clone()),
        None => run.brief.reveal().as_str().map(Private::from),
    }
}

fn answer_of(run: &Run, recording: &Recording) -> Option<Private<String>> {
    let reply = &recording.messages[run.model_steps().next_back()?.content.reply?];
    let ends_on_a_call = !reply.calls.is_empty() && reply.text.reveal().is_empty();
    (!ends_on_a_call).then(|| reply.text.clone())
}

/// A call that is cancelled, as when a guardrail trips, often has no error status. It shows by lacking what its
/// neighbours have: token counts, and a model or a reply.
fn mark_cancelled_calls(recording: &mut Recording) {
    let any_call = |has: fn(&ModelStep) -> bool| recording.model_steps().any(|(_, step)| has(step));
    let counts_tokens = any_call(|step| !step.tokens.is_unknown());
    let names_models = any_call(|step| step.model.is_some());
    let records_replies = any_call(|step| step.content.reply.is_some());
    let runs = recording.turns.iter_mut().flat_map(|turn| &mut turn.runs);
    for step in runs.flat_map(|run| &mut run.steps) {
        if let Step::Model(call) = step
            && counts_tokens
            && call.tokens.is_unknown()
            && call.content.reply.is_none()
        {
            call.failed |= records_replies || (names_models && call.model.is_none());
        }
    }
}
