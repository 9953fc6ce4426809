//! Divides a conversation into user turns, and finds the callers that the span tree does not show.

use foldhash::HashMap;

use super::run::{Agent, RunRecord};
use crate::recording::Via;

/// What is known of a conversation after its first runs. Runs are named by their index.
#[derive(Default)]
struct SoFar {
    turns: u32,
    turn_of_trace: HashMap<u64, u32>,
    /// For each agent, the run that handed off to it and still waits.
    handed: HashMap<Agent, usize>,
    /// The latest run that nobody waits for.
    in_control: Option<usize>,
    has_delegated: bool,
}

/// How a run follows from those before it.
enum Origin {
    NewTurn,
    /// Its caller, if it has one, is known from the span tree.
    SameTurn(u32),
    HandedOverBy(usize),
    CalledBy(usize),
    StartedByCode(u32),
}

/// `runs` come in the order of their start, and leave in the order of their turn.
pub fn assign(runs: &mut [RunRecord]) {
    if runs.len() == 1 {
        return;
    }
    let mut so_far = SoFar::default();
    for index in 0..runs.len() {
        let mut run = runs[index];
        match so_far.origin_of(&run, runs) {
            Origin::NewTurn => {
                run.turn = so_far.turns;
                so_far.turns += 1;
            }
            Origin::SameTurn(turn) => run.turn = turn,
            Origin::HandedOverBy(sender) => {
                // The sender's span may stay open around the receiver, but its own work is over.
                runs[sender].end = runs[sender].end.min(run.start);
                follow(&mut run, &runs[sender], Via::Handoff);
            }
            Origin::CalledBy(caller) => follow(&mut run, &runs[caller], Via::Tool),
            Origin::StartedByCode(turn) => {
                run.turn = turn;
                run.via = Via::Sequence;
            }
        }
        so_far.add(&run, index);
        runs[index] = run;
    }
    runs.sort_by_key(|run| run.turn);
}

fn follow(run: &mut RunRecord, caller: &RunRecord, via: Via) {
    run.turn = caller.turn;
    run.caller = Some(caller.agent);
    run.via = via;
}

impl SoFar {
    fn origin_of(&self, run: &RunRecord, runs: &[RunRecord]) -> Origin {
        if let Some(&sender) = self.handed.get(&run.agent)
            && runs[sender].agent != run.agent
        {
            return Origin::HandedOverBy(sender);
        }
        if run.opens_turn {
            return Origin::NewTurn;
        }
        let in_control = self.in_control.filter(|_| run.via == Via::Start);
        match (self.turn_of_trace.get(&run.home_trace()), in_control) {
            (Some(turn), None) => Origin::SameTurn(*turn),
            (Some(turn), Some(before)) if !self.is_asked_again(&runs[before], run) => {
                Origin::StartedByCode(*turn)
            }
            (None, Some(caller)) if waits_for(&runs[caller], run) => Origin::CalledBy(caller),
            _ => Origin::NewTurn,
        }
    }

    fn add(&mut self, run: &RunRecord, index: usize) {
        self.turn_of_trace.insert(run.home_trace(), run.turn);
        self.handed.remove(&run.agent);
        if let Some(target) = run.hands_to {
            self.handed.insert(target, index);
        }
        self.has_delegated |= run.caller.is_some();
        if run.via != Via::Tool {
            self.in_control = Some(index);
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

/// A subagent in a trace of its own runs while its caller waits.
fn waits_for(caller: &RunRecord, run: &RunRecord) -> bool {
    caller.agent != run.agent && run.start < caller.end && run.over_at() <= caller.end
}
