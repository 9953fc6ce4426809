//! Holds a run against the recorded turn, with no judge.

use std::collections::BTreeSet;

use super::calls::Matcher;
use super::report::{Cause, Difference};
use crate::agent::system::UNAVAILABLE;
use crate::audit::wording::is_answer_tool;
use crate::observed::calls::{has_failed, own_calls};
use crate::observed::facts::{Fact, values_in};
use crate::observed::turns::holders;
use crate::recording::{Recording, Run, ToolStep, Turn};
use crate::scaffold::contract::tool_name;

/// How one run went, beside the recording.
pub struct Graded {
    /// Whether it made the same writes, and replied.
    pub actions: bool,
    /// The share of the recorded reply's facts that it told. Where that had none, it is whether it made a lookup that
    /// the reply rested on, and `None` where there was none of those either.
    pub facts: Option<f64>,
    pub misses: usize,
    pub differences: BTreeSet<Difference>,
}

impl Graded {
    /// How far it agrees with the recording, from 0 to 1.
    pub fn agreement(&self) -> f64 {
        f64::from(self.actions) * self.facts.unwrap_or(1.0)
    }
}

fn is_miss(step: &ToolStep) -> bool {
    step.failed && *step.result.reveal() == UNAVAILABLE
}

fn share_told(facts: &[Fact], reply: &str) -> Option<f64> {
    let said = values_in(reply);
    let told = facts
        .iter()
        .filter(|fact| said.contains(&fact.value))
        .count();
    (!facts.is_empty()).then(|| told as f64 / facts.len() as f64)
}

/// Whether a run used any of the tools by which a turn that wrote nothing learnt something new. Where the reply has
/// no value to look for, this is all that tells an answer from a guess.
fn looked_up_too(
    recording: &Recording,
    turn: usize,
    played: &Turn,
    matcher: Matcher,
) -> Option<bool> {
    let key = |step: &ToolStep| matcher.key(&step.name, step.arguments.reveal());
    let earlier = recording.turns[..turn].iter().flat_map(own_calls);
    let known = BTreeSet::from_iter(earlier.map(|(_, step)| key(step)));
    let mut tools = BTreeSet::new();
    for (_, step) in own_calls(&recording.turns[turn]) {
        if matcher.writes(&step.name) {
            return None;
        }
        if !has_failed(step) && !is_answer_tool(&step.name) && !known.contains(&key(step)) {
            tools.insert(tool_name(&step.name));
        }
    }
    let is_among_them = |step: &ToolStep| !step.failed && tools.contains(&step.name);
    (!tools.is_empty()).then(|| own_calls(played).any(|(_, step)| is_among_them(step)))
}

/// What a played turn told the user. "One moment" before a handoff is no reply if nothing comes after it.
fn reply_of(played: &Turn) -> &str {
    let broke_off = holders(played).next_back().is_some_and(|run| run.failed);
    let reply = played.reply.as_ref().filter(|_| !broke_off);
    reply.map_or("", |reply| reply.reveal())
}

/// `facts` are those of the recorded turn's reply.
pub fn grade(
    recording: &Recording,
    turn: usize,
    facts: &[Fact],
    played: &Turn,
    matcher: Matcher,
) -> Graded {
    let key = |step: &ToolStep| matcher.key(&step.name, step.arguments.reveal());
    let difference = |cause, run: &Run, step: &ToolStep| Difference {
        cause,
        agent: run.agent.clone(),
        // A name that the model made up may hold anything.
        tool: Some(tool_name(&step.name)).filter(|name| matcher.knows(name)),
    };
    let recorded = own_calls(&recording.turns[turn]);
    let mut owed = Vec::from_iter(
        recorded.filter(|(_, step)| matcher.writes(&step.name) && !has_failed(step)),
    );
    let mut differences = BTreeSet::new();
    let mut unasked = Vec::new();
    let mut misses = 0;
    for (run, step) in own_calls(played) {
        misses += usize::from(is_miss(step));
        if !matcher.writes(&step.name) {
            if is_miss(step) {
                differences.insert(difference(Cause::UnrecordedLookup, run, step));
            } else if step.failed {
                differences.insert(difference(Cause::BadCall, run, step));
            }
        } else if is_miss(step) || !has_failed(step) {
            // A write that was never recorded has no answer, yet in production it would have been made.
            match owed.iter().position(|(_, own)| key(own) == key(step)) {
                Some(index) => _ = owed.remove(index),
                None => unasked.push((run, step)),
            }
        }
    }
    let mut actions = owed.is_empty() && unasked.is_empty();
    for (run, step) in unasked {
        match owed
            .iter()
            .position(|(_, own)| tool_name(&own.name) == step.name)
        {
            Some(index) => differences.insert(difference(
                Cause::OtherArguments,
                owed.remove(index).0,
                step,
            )),
            None => differences.insert(difference(Cause::ExtraWrite, run, step)),
        };
    }
    differences.extend(
        owed.into_iter()
            .map(|(run, step)| difference(Cause::MissingWrite, run, step)),
    );

    let general = |cause| Difference {
        cause,
        agent: None,
        tool: None,
    };
    let reply = reply_of(played);
    let facts = share_told(facts, reply)
        .or_else(|| looked_up_too(recording, turn, played, matcher).map(f64::from));
    if reply.trim().is_empty() {
        actions = false;
        let cause = if played.ends_at_token_limit() {
            Cause::CutOff
        } else {
            Cause::NoReply
        };
        differences.insert(general(cause));
    } else if facts.is_some_and(|share| share < 1.0) {
        differences.insert(general(Cause::MissingFacts));
    }
    Graded {
        actions,
        facts,
        misses,
        differences,
    }
}

#[cfg(test)]
mod tests;
