//! One system of a rehearsal, with the runs that have been paid for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::bound::ignoring_bound_arguments;
use super::calls::Matcher;
use super::cases::Case;
use super::folder::{Folder, Origin, Saved, fingerprint, runs_file};
use crate::agent::system::{Declaration, ModelDeclaration, Prepared};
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
    pub origin: Origin,
    /// It names the file of its runs.
    pub fingerprint: String,
    /// The agent that each folded one's work went to.
    pub hosts: BTreeMap<String, String>,
    /// Its declaration, as calls are told apart by it.
    matching: Declaration,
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

pub fn stored_runs(file: &Path) -> Result<Vec<Played>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    let lines = jsonl::read::<Played>(file, "Delete the file to run its cases again")?;
    Ok(lines.rows.into_iter().map(|(_, played)| played).collect())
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
        let fingerprint = fingerprint(&system)?;
        let file = runs_file(&folder.path, &fingerprint);
        let mut current = HashMap::default();
        for case in cases {
            current.insert(case.id.as_str(), conversation_print(case)?);
        }
        let mut runs = HashMap::default();
        for played in stored_runs(&file)? {
            if current.get(played.case.as_str()) == Some(&played.conversation) {
                runs.insert((played.case.clone(), played.repeat), played);
            }
        }
        Ok(Side {
            name: name.into(),
            matching: ignoring_bound_arguments(system.declaration(), cases),
            prepared: Prepared::new(system, &[], Program::default(), Vec::new())?,
            origin: saved.origin,
            fingerprint,
            hosts: BTreeMap::new(),
            file,
            runs: Mutex::new(runs),
        })
    }

    pub fn matcher(&self) -> Matcher<'_> {
        Matcher(&self.matching)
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
