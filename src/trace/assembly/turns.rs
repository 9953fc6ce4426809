//! Divides a conversation into user turns, and finds the callers that the span tree does not show.

use foldhash::HashMap;

use crate::recording::Via;
use crate::trace::assembly::run::{Agent, RunRecord};

#[derive(Default)]
struct State {
    turns: u32,
    turn_of_trace: HashMap<u64, u32>,
    /// For each agent, the run that handed off to it and still waits.
    handed: HashMap<Agent, usize>,
    /// The latest run that nobody waits for.
    in_control: Option<usize>,
    has_delegated: bool,
}

/// `runs` come in the order of their start, and leave in the order of their turn.
pub fn assign(runs: &mut [RunRecord]) {
    if runs.len() == 1 {
        return;
    }
    let mut state = State::default();
    for index in 0..runs.len() {
        let turn = state.place(runs, index);
        let run = &mut runs[index];
        run.turn = turn;
        state.turn_of_trace.insert(run.trace, turn);
        state
            .handed
            .extend(run.hands_to.map(|target| (target, index)));
        state.has_delegated |= run.caller.is_some();
        if run.via != Via::Tool {
            state.in_control = Some(index);
        }
    }
    runs.sort_by_key(|run| run.turn);
}

impl State {
    /// Returns the run's turn.
    fn place(&mut self, runs: &mut [RunRecord], index: usize) -> u32 {
        let run = runs[index];
        let known_turn = self.turn_of_trace.get(&run.trace).copied();
        let sender = self
            .handed
            .remove(&run.agent)
            .filter(|sender| runs[*sender].agent != run.agent);
        if let Some(sender) = sender {
            // The sender's span may stay open around the receiver, but its own work is over.
            runs[sender].end = runs[sender].end.min(run.start);
            runs[index] = RunRecord {
                caller: Some(runs[sender].agent),
                via: Via::Handoff,
                ..run
            };
            return runs[sender].turn;
        }
        let before = self
            .in_control
            .map(|before| runs[before])
            .filter(|_| run.via == Via::Start && !run.opens_turn);
        match (known_turn, before) {
            (Some(turn), None) if !run.opens_turn => turn,
            // A subagent in a trace of its own runs while its caller waits.
            (None, Some(caller))
                if caller.agent != run.agent
                    && run.start < caller.end
                    && run.over_at() <= caller.end =>
            {
                runs[index] = RunRecord {
                    caller: Some(caller.agent),
                    via: Via::Tool,
                    ..run
                };
                caller.turn
            }
            (Some(turn), Some(before)) if !self.is_asked_again(&before, &run) => {
                runs[index].via = Via::Sequence;
                turn
            }
            _ => {
                self.turns += 1;
                self.turns - 1
            }
        }
    }

    /// One trace can hold a whole conversation. Then only the user starts the agent that just answered.
    fn is_asked_again(&self, before: &RunRecord, run: &RunRecord) -> bool {
        self.has_delegated
            && before.agent == run.agent
            && before.precedes(run)
            && !run.is_graph_node
    }
}
