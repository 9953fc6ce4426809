//! Chooses the user turns that are played again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::calls::Matcher;
use super::rebuild::declared_name;
use crate::agent::system::Declaration;
use crate::forecast::Weighted;
use crate::observed::facts::{Fact, facts_of};
use crate::observed::turns::{holders, is_whole};
use crate::recording::{Recording, Run, Turn, Via};
use crate::trace::citation_of;

/// One user turn of a recorded conversation.
pub struct Case<'a> {
    /// It may stand in a file that is meant for git.
    pub id: String,
    pub recording: &'a Recording,
    /// The index of its conversation in the sample.
    pub conversation: usize,
    pub turn: usize,
    /// What it adds to the mean of a conversation in the whole traffic.
    pub weight: f64,
    /// The last specialist in the recorded turn, or else the main agent.
    pub agent: &'a str,
    facts: OnceLock<Vec<Fact>>,
}

pub struct Cases<'a> {
    /// By conversation and turn.
    pub chosen: Vec<Case<'a>>,
    /// The share of the traffic's turns that cannot be played again.
    pub unplayable_share: f64,
}

impl Case<'_> {
    /// The facts of the recorded reply, which every run of every side is held against.
    pub fn facts(&self) -> &[Fact] {
        self.facts
            .get_or_init(|| facts_of(self.recording, self.turn))
    }

    pub fn user(&self) -> &str {
        self.recording.turns[self.turn]
            .user
            .as_ref()
            .map_or("", |user| user.reveal())
    }
}

/// Whether the rebuilt system has every route that a turn took.
fn fits(turn: &Turn, declaration: &Declaration) -> bool {
    let name = |run: &Run| run.agent.as_deref().map(declared_name);
    let is_main = |run: &Run| name(run).as_ref() == Some(&declaration.main);
    let has_supervisor = declaration.returns.is_some();
    let is_reached = |run: &Run| {
        let caller = run.caller.and_then(|at| name(&turn.runs[at]));
        let caller = caller.and_then(|caller| declaration.agents.get(&caller));
        match (run.via, caller, name(run)) {
            (Via::Sequence, ..) => has_supervisor && is_main(run),
            (Via::Tool | Via::Handoff, Some(caller), Some(own)) => caller.agents.contains(&own),
            _ => false,
        }
    };
    let can_start =
        |run: &Run| is_main(run) || name(run).is_some_and(|own| declaration.is_peer(&own));
    let mut runs = turn.runs.iter().filter(|run| run.agent.is_some());
    runs.next().is_some_and(can_start)
        && runs.all(is_reached)
        && (!has_supervisor || holders(turn).next_back().is_some_and(is_main))
}

/// The agents and the writes of a turn. Each kind is covered before any gets a second case.
fn kind_of<'a>(turn: &'a Turn, matcher: Matcher) -> (Vec<&'a str>, BTreeSet<&'a str>) {
    let agents = turn.runs.iter().filter_map(|run| run.agent.as_deref());
    let tools = turn
        .runs
        .iter()
        .flat_map(Run::own_tool_steps)
        .map(|step| step.name.as_str());
    (
        agents.collect(),
        tools.filter(|tool| matcher.writes(tool)).collect(),
    )
}

impl<'a> Cases<'a> {
    pub fn choose(sample: &[Weighted<'a>], main: &'a str, matcher: Matcher, most: usize) -> Self {
        let conversations: f64 = sample.iter().map(|own| own.weight).sum();
        let mut all_turns = 0.0;
        let mut kinds = BTreeMap::<_, Vec<Case>>::new();
        for (conversation, &Weighted { recording, weight }) in sample.iter().enumerate() {
            let weight = weight / conversations;
            all_turns += weight * recording.turns.len() as f64;
            // A turn's history is built from those before it, so they must be whole too.
            let turns = recording.turns.iter().enumerate();
            let whole = turns.take_while(|(turn, _)| is_whole(recording, *turn));
            for (turn, own) in whole.filter(|(_, own)| fits(own, matcher.0)) {
                let kind = kind_of(own, matcher);
                let agent = kind
                    .0
                    .iter()
                    .rfind(|agent| **agent != main)
                    .copied()
                    .unwrap_or(main);
                let trace = own.runs.first().map_or("", |run| run.trace.reveal());
                let id = format!("{}/{}", citation_of(trace), turn + 1);
                kinds.entry(kind).or_default().push(Case {
                    id,
                    recording,
                    conversation,
                    turn,
                    weight,
                    agent,
                    facts: OnceLock::new(),
                });
            }
        }
        let weight_of = |cases: &[Case]| cases.iter().map(|case| case.weight).sum::<f64>();
        let mut kinds = Vec::from_iter(kinds.into_values());
        kinds.sort_by(|a, b| weight_of(b).total_cmp(&weight_of(a)));
        let playable: f64 = kinds.iter().map(|kind| weight_of(kind)).sum();

        let mut chosen = Vec::new();
        for (count, mut kind) in shares(&kinds, most).into_iter().zip(kinds) {
            let whole = weight_of(&kind);
            kind.truncate(count);
            let taken = weight_of(&kind);
            chosen.extend(kind.into_iter().map(|case| Case {
                weight: case.weight * whole / taken,
                ..case
            }));
        }
        // The chosen turns stand in for those that are not played.
        let covered = weight_of(&chosen);
        for case in &mut chosen {
            case.weight *= all_turns / covered;
        }
        chosen.sort_by_key(|case| (case.conversation, case.turn));
        Cases {
            chosen,
            unplayable_share: (1.0 - playable / all_turns).max(0.0),
        }
    }
}

/// How many cases each kind gets, when they take turns.
fn shares(kinds: &[Vec<Case>], most: usize) -> Vec<usize> {
    let mut counts = vec![0; kinds.len()];
    let largest = kinds.iter().map(Vec::len).max().unwrap_or(0);
    let rounds = (0..largest)
        .flat_map(|round| (0..kinds.len()).filter(move |kind| round < kinds[*kind].len()));
    for kind in rounds.take(most) {
        counts[kind] += 1;
    }
    counts
}
