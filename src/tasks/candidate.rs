//! A recorded conversation that can become a task.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde::Serialize;

use super::checks::Expectation;
use super::survey::Survey;
use crate::eval::is_obscured;
use crate::forecast::Weighted;
use crate::observed::catalogue::calls_asked_for;
use crate::observed::turns::is_whole;
use crate::recording::{Recording, Turn};
use crate::trace::citation_of;

/// Why a conversation cannot become a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    /// The user's words, the reply or a call's values are missing, cut or scrubbed.
    LacksContent,
    /// Its first turns are not in the traces.
    StartsMidway,
    /// A model asked for a write, and nothing tells what came of it.
    UnseenWrite,
}

pub struct Candidate {
    pub turns: Vec<String>,
    /// The specialists, in the order that they first ran.
    pub chain: Vec<String>,
    pub expectation: Expectation,
    /// The citation of its first trace.
    pub trace: String,
    /// How many of the traffic's conversations it stands for.
    pub weight: f64,
}

impl Candidate {
    /// Takes the conversation up to its first turn with a flaw.
    pub fn of(weighted: &Weighted, survey: &Survey) -> Result<Self, Flaw> {
        let whole = weighted.recording;
        if survey.starts_midway(whole) {
            return Err(Flaw::StartsMidway);
        }
        let mut recording = whole.clone();
        let first_flaw =
            (0..whole.turns.len()).find_map(|turn| Some((turn, flaw_in(whole, turn, survey)?)));
        match first_flaw {
            Some((0, flaw)) => return Err(flaw),
            Some((turn, _)) => recording.turns.truncate(turn),
            None => {}
        }
        let first_run = recording.runs().next().ok_or(Flaw::LacksContent)?;
        let users = recording.turns.iter().flat_map(|turn| &turn.user);
        let agents = recording.runs().filter_map(|run| run.agent.clone());
        let specialists = agents.filter(|agent| !survey.entry_agents.contains(agent));
        Ok(Candidate {
            turns: users.map(|user| user.reveal().clone()).collect(),
            chain: Vec::from_iter(specialists.collect::<IndexSet<_>>()),
            expectation: Expectation::of(&recording, survey),
            trace: citation_of(first_run.trace.reveal()),
            weight: weighted.weight,
        })
    }

    /// The tools that it expects a write of.
    pub fn writes(&self) -> BTreeSet<&str> {
        let actions = self.expectation.checks.actions.iter();
        actions.map(|action| action.name.as_str()).collect()
    }

    /// Whether an app that only said "OK" would fail it.
    pub fn expects_something(&self) -> bool {
        let checks = &self.expectation.checks;
        !checks.actions.is_empty() || !checks.answer_includes.is_empty()
    }
}

fn flaw_in(recording: &Recording, turn: usize, survey: &Survey) -> Option<Flaw> {
    let own = &recording.turns[turn];
    let user = own.user.as_ref().map_or("", |user| user.reveal());
    // People end on dots too.
    let is_scrubbed = is_obscured(user.trim_end_matches(['.', '…']));
    if !is_whole(recording, turn) || user.trim().is_empty() || is_scrubbed {
        return Some(Flaw::LacksContent);
    }
    has_unseen_write(own, recording, survey).then_some(Flaw::UnseenWrite)
}

fn has_unseen_write(turn: &Turn, recording: &Recording, survey: &Survey) -> bool {
    turn.runs.iter().enumerate().any(|(index, run)| {
        let has_step = |tool: &str| run.tool_steps().any(|step| step.name == tool);
        let mut unseen = calls_asked_for(run, recording)
            .filter(|call| !has_step(&call.name) && survey.would_write(&call.name));
        // A route may have no span either, and a guess from its name would take it for a write.
        let has_routed =
            run.hands_to.is_some() || turn.runs.iter().any(|other| other.caller == Some(index));
        let may_be_routes = has_routed && !survey.knows_writes();
        unseen.any(|call| !may_be_routes || survey.writing_tools.contains_key(&*call.name))
    })
}
