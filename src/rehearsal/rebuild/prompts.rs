//! One prompt for an agent from those that conversations had, with a slot wherever they differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::agent::system::slot;
use crate::audit::wording::sentences;
use crate::pattern::pattern;
use crate::recording::{Recording, Run, Speaker};

/// With fewer conversations, a sentence that all of them have may still be about a customer.
const ENOUGH_CONVERSATIONS: usize = 3;

/// An agent's prompt, and how to take the slots' values from a conversation's own version of it.
pub struct Template {
    agent: String,
    pub text: String,
    /// The sentences that every version has, in this order.
    steady: Vec<String>,
    /// Each slot's name, by how many steady sentences come before it.
    pub slots: BTreeMap<usize, String>,
}

/// The sentences of a prompt, which join up to it again.
fn pieces(prompt: &str) -> impl Iterator<Item = &str> {
    prompt.split_inclusive('\n').flat_map(sentences)
}

fn sentences_of(prompt: &str) -> Vec<&str> {
    let trimmed = pieces(prompt).map(str::trim);
    trimmed.filter(|sentence| !sentence.is_empty()).collect()
}

/// All the system messages of a run's first call, as one text.
fn prompt_of(run: &Run, recording: &Recording) -> Option<String> {
    let mut calls = run.model_steps().map(|step| &step.content);
    let sent = calls.find(|sent| sent.system.is_some())?;
    let messages = sent
        .system
        .iter()
        .chain(&sent.history)
        .map(|id| &recording.messages[*id]);
    let mut texts = Vec::new();
    for message in messages.filter(|message| message.speaker == Speaker::System) {
        if message.text.is_cut() {
            return None;
        }
        texts.push(message.text.reveal().as_str());
    }
    Some(texts.join("\n\n")).filter(|prompt| !prompt.trim().is_empty())
}

/// The sentences that both have, in the same order.
fn in_both<'a>(one: &[&'a str], other: &[&'a str]) -> Vec<&'a str> {
    let mut both = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, one, other) {
        if let DiffOp::Equal { old_index, len, .. } = change {
            both.extend(&one[old_index..old_index + len]);
        }
    }
    both
}

/// Whether a sentence has a name, a number, an address or a labelled value, and too few conversations have it.
fn may_be_a_customers(sentence: &str, recordings: &[&Recording]) -> bool {
    let value = pattern!(r"[\p{L},]\ \p{Lu}\p{Ll}|\d\d|@|^[^:=]{1,30}[:=]\s*\S");
    let has_it = |recording: &&&Recording| {
        let mut prompts = recording.runs().filter_map(|run| prompt_of(run, recording));
        prompts.any(|prompt| prompt.contains(sentence))
    };
    value.is_match(sentence) && recordings.iter().filter(has_it).count() < ENOUGH_CONVERSATIONS
}

impl Template {
    /// `None` where no prompt of `agent` was recorded. Its slots' names start with `stem`.
    pub fn of(agent: &str, stem: &str, recordings: &[&Recording]) -> Option<Self> {
        let mut versions = BTreeSet::new();
        let mut conversations = 0;
        for recording in recordings {
            let runs = recording
                .runs()
                .filter(|run| run.agent.as_deref() == Some(agent));
            let own = Vec::from_iter(runs.filter_map(|run| prompt_of(run, recording)));
            conversations += usize::from(!own.is_empty());
            versions.extend(own);
        }
        let first = versions.first()?;
        let mut steady = sentences_of(first);
        for version in &versions {
            steady = in_both(&steady, &sentences_of(version));
        }
        if conversations < ENOUGH_CONVERSATIONS {
            steady.retain(|sentence| !may_be_a_customers(sentence, recordings));
        }
        let mut template = Template {
            agent: agent.into(),
            text: String::new(),
            steady: steady.into_iter().map(String::from).collect(),
            slots: BTreeMap::new(),
        };
        // A version that fills a gap shows the spaces around its slot.
        let mut gaps = template.gaps_in(first);
        for version in &versions {
            for (gap, own) in gaps.iter_mut().zip(template.gaps_in(version)) {
                if gap.trim().is_empty() && !own.trim().is_empty() {
                    *gap = own;
                }
            }
        }
        let mut text = String::new();
        for (place, gap) in gaps.iter().enumerate() {
            if gap.trim().is_empty() {
                text += gap;
            } else {
                let name = format!("{stem}_{}", template.slots.len() + 1);
                text += &gap.replacen(gap.trim(), &slot(&name), 1);
                template.slots.insert(place, name);
            }
            text += template.steady.get(place).map_or("", String::as_str);
        }
        template.text = text.trim().into();
        Some(template)
    }

    /// What a version has before each steady sentence, and after the last.
    fn gaps_in(&self, version: &str) -> Vec<String> {
        let mut gaps = Vec::new();
        let mut gap = String::new();
        for piece in pieces(version) {
            let next = self
                .steady
                .get(gaps.len())
                .filter(|next| *next == piece.trim());
            match next.and_then(|next| piece.split_once(next.as_str())) {
                Some((before, after)) => {
                    gaps.push(gap + before);
                    gap = after.into();
                }
                None => gap += piece,
            }
        }
        gaps.push(gap);
        gaps
    }

    /// The slots' values in one turn of a conversation: from that turn, or else the nearest before, or else after.
    pub fn values(&self, recording: &Recording, turn: usize) -> Map<String, Value> {
        let (so_far, later) = recording.turns.split_at(turn + 1);
        let runs = so_far.iter().rev().chain(later).flat_map(|turn| &turn.runs);
        let mut own = runs.filter(|run| run.agent.as_ref() == Some(&self.agent));
        let Some(version) = own.find_map(|run| prompt_of(run, recording)) else {
            return Map::new();
        };
        let gaps = self.gaps_in(&version);
        let value = |(place, name): (&usize, &String)| {
            Some((name.clone(), gaps.get(*place)?.trim().into()))
        };
        self.slots.iter().filter_map(value).collect()
    }
}
