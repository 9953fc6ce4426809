//! The cases of the latest rehearsal, kept so that one can be shown without the traces.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::folder::{Folder, path_in, runs_file};
use super::side::{Side, conversation_print, stored_runs};
use crate::config::Config;
use crate::files;
use crate::pattern::pattern;
use crate::recording::Recording;

const FILE: &str = "latest.json";

#[derive(Serialize, Deserialize)]
pub struct Latest {
    /// The unchanged side comes first.
    sides: Vec<SideEntry>,
    conversations: Vec<Conversation>,
}

#[derive(Serialize, Deserialize)]
struct SideEntry {
    name: String,
    fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Conversation {
    recording: Recording,
    fingerprint: String,
    /// Each case's turn, by its id.
    turns: BTreeMap<String, usize>,
}

/// One case as it was recorded, and as each side played it. It holds what a customer said.
#[derive(Serialize)]
pub struct CaseRuns {
    pub case: String,
    /// The whole conversation.
    pub recording: Recording,
    /// The index of the case's turn in it.
    pub turn: usize,
    /// The unchanged side comes first.
    pub sides: Vec<SideRuns>,
}

#[derive(Serialize)]
pub struct SideRuns {
    pub name: String,
    /// Each has the one turn.
    pub runs: Vec<Recording>,
}

impl SideEntry {
    fn of(side: &Side) -> Self {
        SideEntry {
            name: side.name.clone(),
            fingerprint: side.fingerprint.clone(),
        }
    }
}

impl Latest {
    pub fn of(cases: &[Case], baseline: &Side) -> Result<Self> {
        let mut conversations = Vec::new();
        for own in cases.chunk_by(|a, b| a.conversation == b.conversation) {
            conversations.push(Conversation {
                recording: own[0].recording.clone(),
                fingerprint: conversation_print(&own[0])?,
                turns: own
                    .iter()
                    .map(|case| (case.id.clone(), case.turn))
                    .collect(),
            });
        }
        Ok(Latest {
            sides: vec![SideEntry::of(baseline)],
            conversations,
        })
    }

    pub fn add_and_save(&mut self, changed: &Side, folder: &Folder) -> Result<()> {
        self.sides.push(SideEntry::of(changed));
        files::write(&folder.path.join(FILE), serde_json::to_vec(self)?)
    }
}

/// Whether an id has the form `TRACE/TURN`. A conversation's id may have it too.
pub fn looks_like_a_case(id: &str) -> bool {
    pattern!(r"./\d+$").is_match(id)
}

/// The case with this id, if the latest rehearsal had one.
pub fn case_called(id: &str, config: &Config) -> Result<Option<CaseRuns>> {
    let folder = path_in(config);
    let path = folder.join(FILE);
    if !looks_like_a_case(id) || !path.exists() {
        return Ok(None);
    }
    let latest: Latest = serde_json::from_slice(&files::read_bytes(&path)?).with_context(|| {
        format!(
            "{} cannot be read. Rehearse again, which reuses the runs",
            path.display()
        )
    })?;
    let mut conversations = latest.conversations.into_iter();
    let Some(conversation) = conversations.find(|own| own.turns.contains_key(id)) else {
        return Ok(None);
    };
    let mut sides = Vec::new();
    for SideEntry { name, fingerprint } in latest.sides {
        let mut runs = stored_runs(&runs_file(&folder, &fingerprint))?;
        runs.retain(|run| run.case == id && run.conversation == conversation.fingerprint);
        runs.sort_by_key(|run| run.repeat);
        let runs = runs.into_iter().map(|run| run.recording).collect();
        sides.push(SideRuns { name, runs });
    }
    Ok(Some(CaseRuns {
        case: id.into(),
        turn: conversation.turns[id],
        recording: conversation.recording,
        sides,
    }))
}
