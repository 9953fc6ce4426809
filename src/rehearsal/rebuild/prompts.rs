//! One prompt for an agent from those that conversations had, with a slot wherever they differ.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use serde_json::{Map, Value};

use crate::agent::system::slot;
use crate::audit::wording::sentences;
use crate::recording::{Recording, Run};

/// With fewer conversations, a sentence that all of them have may still be about a customer.
const ENOUGH_CONVERSATIONS: usize = 3;

/// An agent's prompt, and how to take the slots' values from a conversation's own version of it.
pub struct Template {
    agent: String,
    pub text: String,
    /// The sentences that every version has.
    steady: HashSet<String>,
    /// Each slot's name, by the steady sentence that it follows.
    pub slots: BTreeMap<String, String>,
}

fn pieces(prompt: &str) -> impl Iterator<Item = &str> {
    prompt.split_inclusive('\n').flat_map(sentences)
}

fn prompt_of<'a>(run: &Run, recording: &'a Recording) -> Option<&'a str> {
    let id = run.model_steps().find_map(|step| step.content.system)?;
    let text = &recording.messages[id].text;
    Some(text.reveal().as_str()).filter(|own| !own.trim().is_empty() && !text.is_cut())
}

/// Whether a sentence has a name or a number that the user or a tool gave too.
fn repeats_a_value(sentence: &str, recording: &Recording) -> bool {
    let users = recording.turns.iter().filter_map(|turn| turn.user.as_ref());
    let mut given: String = users.map(|user| user.reveal().as_str()).collect();
    for step in recording.runs().flat_map(Run::own_tool_steps) {
        given += &format!("{} {}", step.arguments.reveal(), step.result.reveal());
    }
    let words = sentence.split(|c: char| !c.is_alphanumeric()).skip(1);
    let is_value =
        |word: &&str| word.len() > 3 && word.chars().any(|c| c.is_uppercase() || c.is_numeric());
    words.filter(is_value).any(|word| given.contains(word))
}

impl Template {
    /// `None` where no prompt of `agent` was recorded. Its slots' names start with `stem`.
    pub fn of(agent: &str, stem: &str, recordings: &[&Recording]) -> Option<Self> {
        let mut versions = BTreeSet::new();
        let mut having = Vec::new();
        for recording in recordings {
            let runs = recording
                .runs()
                .filter(|run| run.agent.as_deref() == Some(agent));
            let own = Vec::from_iter(runs.filter_map(|run| prompt_of(run, recording)));
            if !own.is_empty() {
                having.push(*recording);
                versions.extend(own);
            }
        }
        let first = *versions.first()?;
        let mut steady: HashSet<String> =
            pieces(first).map(|piece| piece.trim().to_owned()).collect();
        for version in &versions {
            let own: HashSet<_> = pieces(version).map(str::trim).collect();
            steady.retain(|sentence| own.contains(sentence.as_str()));
        }
        if having.len() < ENOUGH_CONVERSATIONS {
            steady.retain(|sentence| !having.iter().any(|own| repeats_a_value(sentence, own)));
        }
        let mut template = Template {
            agent: agent.into(),
            text: String::new(),
            steady,
            slots: BTreeMap::new(),
        };
        for version in &versions {
            for anchor in template.varying_in(version).into_keys() {
                let name = format!("{stem}_{}", template.slots.len() + 1);
                template.slots.entry(anchor.into()).or_insert(name);
            }
        }
        template.text = template.with_slots(first);
        Some(template)
    }

    fn varies(&self, piece: &str) -> bool {
        !piece.trim().is_empty() && !self.steady.contains(piece.trim())
    }

    /// What varies in a version, by the steady sentence that it follows.
    fn varying_in<'a>(&self, version: &'a str) -> BTreeMap<&'a str, String> {
        let mut found = BTreeMap::<_, String>::new();
        let mut anchor = "";
        for piece in pieces(version) {
            if self.varies(piece) {
                found.entry(anchor).or_default().push_str(piece);
            } else if !piece.trim().is_empty() {
                anchor = piece.trim();
            }
        }
        found
    }

    fn with_slots(&self, version: &str) -> String {
        let own = self.varying_in(version);
        let mut unplaced: BTreeMap<_, _> = self
            .slots
            .iter()
            .map(|(anchor, name)| (anchor.as_str(), name))
            .collect();
        let mut text = String::new();
        let mut anchor = "";
        for piece in pieces(version).chain([""]) {
            // A slot that this version leaves empty gets a line after its anchor.
            if !own.contains_key(anchor)
                && let Some(name) = unplaced.remove(anchor)
            {
                let gap = if text.is_empty() || text.ends_with('\n') {
                    ""
                } else {
                    "\n"
                };
                text += &format!("{gap}{}\n", slot(name));
            }
            if !self.varies(piece) {
                text += piece;
                if !piece.trim().is_empty() {
                    anchor = piece.trim();
                }
            } else if let Some(name) = unplaced.remove(anchor) {
                let value = &own[anchor];
                text += &slot(name);
                text += &value[value.trim_end().len()..];
            }
        }
        text.trim().into()
    }

    /// The slots' values in one turn of a conversation: from that turn, or else the nearest before, or else after.
    pub fn values(&self, recording: &Recording, turn: usize) -> Map<String, Value> {
        let (so_far, later) = recording.turns.split_at(turn + 1);
        let runs = so_far.iter().rev().chain(later).flat_map(|turn| &turn.runs);
        let mut own = runs.filter(|run| run.agent.as_ref() == Some(&self.agent));
        let version = own
            .find_map(|run| prompt_of(run, recording))
            .unwrap_or_default();
        let varying = self.varying_in(version).into_iter();
        varying
            .filter_map(|(anchor, value)| {
                Some((self.slots.get(anchor)?.clone(), value.trim_end().into()))
            })
            .collect()
    }
}
