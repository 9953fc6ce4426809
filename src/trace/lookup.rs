//! Finds one conversation by its id, the id of one of its traces, the start of either, or a reference.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use foldhash::HashMap;

use super::assembly::run::RunRecord;
use super::assembly::traffic::Traffic;
use super::citation::Reference;
use super::sample::Ids;
use crate::recording::Recording;
use crate::words::{count, list};

/// The recording of the conversation that `wanted` names.
pub fn conversation_called(traffic: &Traffic, wanted: &str) -> Result<Recording> {
    let wanted = wanted.trim();
    let referred_to = Reference::parse(wanted).and_then(|own| conversation_with(traffic, own));
    let hash = match referred_to {
        Some(hash) => hash,
        None => conversation_by_id(traffic, wanted)?,
    };
    let runs = traffic.runs_of(&[hash]).concat();
    let traces = runs.iter().map(|run| run.trace).collect();
    let mut sample = traffic.read_again(Ids::Of(traces), &[&runs])?;
    let recording = sample.recordings.remove(&hash);
    recording.ok_or_else(|| anyhow!("the traces changed while they were read. Copy them first"))
}

/// The conversation that holds the trace which a reference stands for.
fn conversation_with(traffic: &Traffic, reference: Reference) -> Option<u64> {
    let add = |found: &mut Option<u64>, runs: &[RunRecord]| {
        if runs.iter().any(|run| reference.stands_for(run.trace)) {
            *found = (*found).max(Some(runs[0].conversation));
        }
    };
    traffic.fold(|| None, add, Option::max)
}

/// The one conversation with an id that is `wanted`, or starts with it.
fn conversation_by_id(traffic: &Traffic, wanted: &str) -> Result<u64> {
    let mut ids = traffic.read_again(Ids::StartingWith(wanted), &[])?.ids;
    if ids.values().any(|id| id == wanted) {
        ids.retain(|_, id| id == wanted);
    }
    let conversations = conversations_of(traffic, &ids);
    let mut hashes = conversations.keys();
    match (hashes.next(), hashes.next()) {
        (Some(only), None) => Ok(*only),
        (None, _) if ids.is_empty() => bail!(
            "no trace or conversation has an id that starts with `{wanted}`. \
             Check that these are the traces that the report was made from"
        ),
        (None, _) => bail!(
            "`{wanted}` is in the traces, but no agent ran in it, or a filter left it out. \
             Widen --since, --until, --where or --exclude"
        ),
        (Some(_), Some(_)) => {
            let mut examples = Vec::from_iter(conversations.values());
            examples.sort_unstable();
            bail!(
                "`{wanted}` is the start of ids in {}: {}. Give more of the id",
                count(examples.len() as u64, "conversation"),
                list(&examples, 5)
            )
        }
    }
}

/// Each conversation that one of `ids` names or is part of, with that id.
fn conversations_of<'a>(
    traffic: &Traffic,
    ids: &'a HashMap<u64, String>,
) -> BTreeMap<u64, &'a str> {
    let add = |found: &mut BTreeMap<u64, &'a str>, runs: &[RunRecord]| {
        let conversation = runs[0].conversation;
        let mut own = std::iter::once(conversation).chain(runs.iter().map(|run| run.trace));
        if let Some(id) = own.find_map(|hash| ids.get(&hash)) {
            found.insert(conversation, id);
        }
    };
    traffic.fold(BTreeMap::new, add, |mut all, more| {
        all.extend(more);
        all
    })
}
