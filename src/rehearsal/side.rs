//! One system of a rehearsal, with the runs that have been paid for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::folder::{Folder, Saved, fingerprint};
use crate::agent::system::{ModelDeclaration, Prepared};
use crate::process::Program;
use crate::recording::Turn;
use crate::{files, jsonl};

/// One run of one case, as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Played {
    pub case: String,
    /// The fingerprint of the recorded conversation.
    pub conversation: String,
    pub repeat: usize,
    pub seconds: f64,
    pub recording: crate::recording::Recording,
}

pub struct Side {
    /// The name of its folder.
    pub name: String,
    pub prepared: Prepared,
    pub is_edited: bool,
    /// The agent that each folded one's work went to.
    pub hosts: BTreeMap<String, String>,
    file: PathBuf,
    /// By case and repeat.
    runs: Mutex<HashMap<(String, usize), Played>>,
}

impl Played {
    pub fn turn(&self) -> Option<&Turn> {
        self.recording.turns.last()
    }
}

pub fn conversation_print(case: &Case) -> Result<String> {
    Ok(files::fingerprint(serde_json::to_vec(
        &case.recording.turns,
    )?))
}

impl Side {
    /// Runs count for as long as the system, the server and the recorded conversation stay the same.
    pub fn open(
        name: &str,
        saved: Saved,
        model: &ModelDeclaration,
        folder: &Folder,
        cases: &[Case],
    ) -> Result<Self> {
        let system = saved.system.on_model(model);
        let file = folder.runs_of(&fingerprint(&system)?);
        let mut runs = HashMap::default();
        if file.exists() {
            let mut current = HashMap::default();
            for case in cases {
                current.insert(case.id.as_str(), conversation_print(case)?);
            }
            for (_, played) in
                jsonl::read::<Played>(&file, "Delete the file to run its cases again")?.rows
            {
                if current.get(played.case.as_str()) == Some(&played.conversation) {
                    runs.insert((played.case.clone(), played.repeat), played);
                }
            }
        }
        Ok(Side {
            name: name.into(),
            prepared: Prepared::new(system, &[], Program::default(), Vec::new())?,
            is_edited: saved.is_edited,
            hosts: BTreeMap::new(),
            file,
            runs: Mutex::new(runs),
        })
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<(String, usize), Played>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, case: &Case, repeat: usize) -> bool {
        self.runs().contains_key(&(case.id.clone(), repeat))
    }

    /// Reads a run, if it was made.
    pub fn with_run<T>(
        &self,
        case: &Case,
        repeat: usize,
        read: impl FnOnce(&Played) -> Option<T>,
    ) -> Option<T> {
        read(self.runs().get(&(case.id.clone(), repeat))?)
    }

    pub fn add(&self, played: Played) -> Result<()> {
        jsonl::append(&self.file, &played)?;
        self.runs()
            .insert((played.case.clone(), played.repeat), played);
        Ok(())
    }
}
