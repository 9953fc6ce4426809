//! A recording cut down to the numbers that a forecast rewrites.

use foldhash::HashMap;
use indexmap::IndexSet;
use xxhash_rust::xxh3::xxh3_64;

use super::size;
use crate::recording::{ModelStep, Recording, Run, Speaker, Step, ToolKind, ToolStep, Turn, Via};

/// Runs that are nested deeper count as a tool's own time.
const DEEPEST: usize = 24;
/// Without content, a call continues the one before if it has at least this share of that one's input.
const KEPT_SHARE: f64 = 0.9;

/// An index into the traffic's agents.
pub type Agent = usize;
/// An index into the models that the scripts name.
pub type Model = usize;

/// One conversation.
pub struct Script {
    /// How many of the traffic's conversations it stands for.
    pub weight: f64,
    /// For each turn, the runs that no agent waited for.
    pub turns: Vec<Vec<ScriptRun>>,
}

pub struct ScriptRun {
    pub agent: Agent,
    /// Empty where its model calls were not recorded.
    pub calls: Vec<Call>,
    /// Whether its first call holds the history of the run before it.
    pub continues: bool,
    /// The agent that called it, where only the call was logged.
    pub logged_caller: Option<Agent>,
    /// The seconds between the end of the run before it and its own start. A turn's first run has none.
    pub wait: Option<f64>,
}

/// One model call, and what it asked for. Unknown counts are zero, which no change then moves.
#[derive(Default)]
pub struct Call {
    pub model: Model,
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
    pub seconds: Option<f64>,
    /// What its reply and the tools' results add to the history.
    pub growth: f64,
    pub actions: Vec<Action>,
}

/// One tool call.
pub struct Action {
    pub kind: ActionKind,
    /// Its share of its model call's growth.
    pub share: f64,
    pub seconds: f64,
}

pub enum ActionKind {
    /// With the hash of its name, arguments and result, where those were recorded.
    Tool(Option<u64>),
    Handoff,
    Delegation(Vec<ScriptRun>),
}

impl Call {
    /// Whether all that it does is pass work to another agent.
    pub fn only_passes_work(&self) -> bool {
        let is_own = |action: &Action| matches!(action.kind, ActionKind::Tool(_));
        !self.actions.is_empty() && !self.actions.iter().any(is_own)
    }
}

impl Script {
    /// Every run, with whether an agent waited for it.
    pub fn runs(&self) -> Vec<(&ScriptRun, bool)> {
        let mut runs: Vec<_> = self
            .turns
            .iter()
            .flatten()
            .map(|run| (run, false))
            .collect();
        let mut next = 0;
        while let Some((run, _)) = runs.get(next) {
            let actions = run.calls.iter().flat_map(|call| &call.actions);
            for action in actions {
                if let ActionKind::Delegation(called) = &action.kind {
                    runs.extend(called.iter().map(|run| (run, true)));
                }
            }
            next += 1;
        }
        runs
    }
}

/// Makes scripts, and numbers the models in them.
pub struct ScriptWriter<'a> {
    /// Sorted.
    agents: &'a [String],
    pub models: IndexSet<Option<String>>,
}

/// One turn, with the runs that each run called.
struct TurnTree<'a> {
    turn: &'a Turn,
    recording: &'a Recording,
    callees: HashMap<usize, Vec<usize>>,
}

impl<'a> ScriptWriter<'a> {
    pub fn new(agents: &'a [String]) -> Self {
        ScriptWriter {
            agents,
            models: IndexSet::new(),
        }
    }

    fn agent_of(&self, run: &Run) -> Option<Agent> {
        self.agents.binary_search(run.agent.as_ref()?).ok()
    }

    pub fn write(&mut self, recording: &Recording, weight: f64) -> Script {
        let mut before = None;
        let mut turns = Vec::new();
        for turn in &recording.turns {
            let mut callees = HashMap::<usize, Vec<usize>>::default();
            let mut top_level = Vec::new();
            // A run that took a handoff stands beside the one that gave it.
            let mut waiting_caller = vec![None; turn.runs.len()];
            for (index, run) in turn.runs.iter().enumerate() {
                waiting_caller[index] = match (run.via, run.caller) {
                    (Via::Tool, caller) => caller,
                    (Via::Handoff, Some(giver)) => waiting_caller[giver],
                    _ => None,
                };
                match waiting_caller[index] {
                    Some(caller) => callees.entry(caller).or_default().push(index),
                    None => top_level.push(index),
                }
            }
            // Logged calls that start together come in the order of their file, which must not matter.
            if turn
                .runs
                .iter()
                .all(|run| run.via == Via::Logged && run.times.is_some())
            {
                top_level.sort_by_key(|index| {
                    let run = &turn.runs[*index];
                    (run.times.map(|times| (times.start, times.end)), &run.agent)
                });
            }
            let tree = TurnTree {
                turn,
                recording,
                callees,
            };
            turns.push(self.sequence(&top_level, &tree, &mut before, 0));
        }
        Script { weight, turns }
    }

    /// `before` is the last model call in the history that these runs may share.
    fn sequence<'r>(
        &mut self,
        indexes: &[usize],
        tree: &TurnTree<'r>,
        before: &mut Option<(&'r Run, &'r ModelStep)>,
        depth: usize,
    ) -> Vec<ScriptRun> {
        let mut runs = Vec::new();
        let mut last_end = None;
        for &index in indexes {
            let run = &tree.turn.runs[index];
            let Some(agent) = self.agent_of(run) else {
                continue;
            };
            let mut calls = run.model_steps().filter(|step| step.calls > 0);
            let first = calls.next();
            let continues = match (*before, first) {
                (Some(earlier), Some(first)) => continues(earlier, (run, first), tree.recording),
                _ => false,
            };
            if let Some(last) = calls.next_back().or(first) {
                *before = Some((run, last));
            }
            let waited = last_end
                .zip(run.times)
                .map(|(end, times): (i64, _)| times.start - end);
            last_end = run.times.map(|times| times.end);
            runs.push(ScriptRun {
                agent,
                calls: self.calls(index, tree, depth),
                continues,
                logged_caller: None,
                wait: waited.map(|nanoseconds| nanoseconds.max(0) as f64 / 1e9),
            });
        }
        runs
    }

    fn calls(&mut self, index: usize, tree: &TurnTree, depth: usize) -> Vec<Call> {
        let run = &tree.turn.runs[index];
        let mut unclaimed = tree.callees.get(&index).cloned().unwrap_or_default();
        let mut calls: Vec<Call> = Vec::new();
        let mut starts = Vec::new();
        for step in &run.steps {
            match step {
                Step::Model(step)
                    if step.calls > 0 && !(step.failed && step.tokens.is_unknown()) =>
                {
                    calls.push(self.call(step));
                    starts.push(step.times.map_or(i64::MIN, |times| times.start));
                }
                Step::Model(_) => {}
                Step::Tool(step) => {
                    let called = take_called(&mut unclaimed, &step.started, tree.turn);
                    let action = self.action(step, &called, tree, depth);
                    if let Some(call) = calls.last_mut() {
                        // Some frameworks keep a model's span open while its tools run.
                        if let (Some(seconds), Some(times), Some(start)) =
                            (&mut call.seconds, step.times, starts.last())
                        {
                            *seconds = seconds.min((times.start - start).max(0) as f64 / 1e9);
                        }
                        call.actions.push(action);
                    }
                }
            }
        }
        // A run with no span for its tool call was asked for by the last call before it.
        while let Some(&first) = unclaimed.first() {
            let called = take_called(&mut unclaimed, &[first], tree.turn);
            let times = tree.turn.runs[first].times;
            let step = ToolStep {
                times,
                ..ToolStep::default()
            };
            let action = self.action(&step, &called, tree, depth);
            let begun = starts.partition_point(|start| times.is_none_or(|own| *start <= own.start));
            if let Some(call) = calls.get_mut(begun.saturating_sub(1)) {
                call.actions.push(action);
            }
        }
        set_growth(&mut calls);
        calls
    }

    fn call(&mut self, step: &ModelStep) -> Call {
        let known = |count: Option<u64>| count.unwrap_or(0) as f64;
        Call {
            model: self.models.insert_full(step.model.clone()).0,
            input: known(step.tokens.input()),
            cache_read: known(step.tokens.cache_read),
            cache_write: known(step.tokens.cache_write),
            output: known(step.tokens.output),
            seconds: step.times.map(|times| times.seconds()),
            ..Call::default()
        }
    }

    fn action(
        &mut self,
        step: &ToolStep,
        called: &[usize],
        tree: &TurnTree,
        depth: usize,
    ) -> Action {
        let (arguments, result) = (step.arguments.reveal(), step.result.reveal());
        let values = format!("{} {arguments} {result}", step.name);
        let kind = if !called.is_empty() && depth < DEEPEST {
            ActionKind::Delegation(self.sequence(called, tree, &mut None, depth + 1))
        } else if step.kind == ToolKind::Handoff {
            ActionKind::Handoff
        } else {
            let is_whole = !arguments.is_null() && !result.is_null() && !step.failed;
            ActionKind::Tool(is_whole.then(|| xxh3_64(values.as_bytes())))
        };
        Action {
            kind,
            share: size::of_text(&values),
            seconds: step.times.map_or(0.0, |times| times.seconds()),
        }
    }
}

/// Takes out of `unclaimed` the runs that a step `started`, and those that they handed off to.
fn take_called(unclaimed: &mut Vec<usize>, started: &[usize], turn: &Turn) -> Vec<usize> {
    let mut called = Vec::new();
    if started.is_empty() {
        return called;
    }
    unclaimed.retain(|index| {
        let run = &turn.runs[*index];
        let was_handed =
            run.via == Via::Handoff && run.caller.is_some_and(|giver| called.contains(&giver));
        let is_called = started.contains(index) || was_handed;
        if is_called {
            called.push(*index);
        }
        !is_called
    });
    called
}

/// Growth is the step in input from one call to the next. Tool calls share it by the size of their values.
fn set_growth(calls: &mut [Call]) {
    for index in 0..calls.len() {
        let next_input = calls.get(index + 1).map(|next| next.input);
        let call = &mut calls[index];
        let values: f64 = call.actions.iter().map(|action| action.share).sum();
        call.growth = match next_input {
            Some(next) => (next - call.input).max(0.0),
            None => call.output,
        };
        for action in &mut call.actions {
            action.share /= values;
        }
    }
}

/// Whether `later` was sent the history that `earlier` was, tool results included.
fn continues(
    earlier: (&Run, &ModelStep),
    later: (&Run, &ModelStep),
    recording: &Recording,
) -> bool {
    let (earlier_run, earlier) = earlier;
    let (later_run, later) = later;
    let is_given = |id: &&_| recording.messages[**id].speaker != Speaker::Assistant;
    match earlier.content.history.iter().rfind(is_given) {
        Some(last) if !later.content.history.is_empty() => later.content.history.contains(last),
        _ if earlier_run.agent == later_run.agent => {
            let inputs = earlier.tokens.input().zip(later.tokens.input());
            inputs.is_none_or(|(before, now)| now as f64 >= before as f64 * KEPT_SHARE)
        }
        _ => later_run.via == Via::Handoff,
    }
}
