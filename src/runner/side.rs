//! One variant's results, opened so that a run can add to them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::app::{App, Needs};
use super::code::Codebase;
use super::lock::Lock;
use super::run_file::{RunEnd, RunFile, RunStart};
use super::source::{AppSource, saved_system};
use super::staleness::{self, Standing};
use super::suite::{Options, Suite};
use super::ungraded::Ungraded;
use crate::agent::system::System;
use crate::config::Variant;
use crate::eval::{RESULTS_FILE, Results};

/// One variant in a run: its results, and what more would be run from.
pub struct Side<'a> {
    suite: &'a Suite<'a>,
    pub(super) source: AppSource,
    pub results: Results,
    /// What the user should know before it runs.
    pub notes: Vec<String>,
    /// Why no row can be added to those that are there.
    pub closed: Option<String>,
    /// The user's files are no longer those that it was scored on.
    pub has_moved_on: bool,
    /// The results that `--fresh` will move aside.
    pub outgoing: Option<Results>,
    /// The `variant_fingerprint` of new rows, once it has started.
    pub(super) fingerprint: String,
    run_file: RunFile,
    _lock: Lock,
}

impl<'a> Side<'a> {
    /// Changes nothing yet, and refuses results that no longer belong to the variant or to the tasks.
    pub fn open(suite: &'a Suite, name: &str, fresh: bool) -> Result<Self> {
        let config = suite.config;
        let folder = config.runs.join(name);
        let variant = match config.variant(name) {
            Ok(variant) => variant.clone(),
            // Another runner's results need no command, as long as nothing is added to them.
            Err(_) if !fresh && folder.join(RESULTS_FILE).exists() => Variant::default(),
            Err(error) => return Err(error),
        };
        let lock = Lock::take(&config.runs, name)?;

        let stored = Results::read_or_empty(&config.runs, name);
        let mut results = Results {
            name: name.into(),
            folder,
            ..Results::default()
        };
        let mut outgoing = None;
        let mut run_file = RunFile::default();
        if fresh {
            outgoing = Some(stored.unwrap_or_default());
        } else {
            results = stored?;
            run_file = RunFile::read(&results.folder)?;
        }

        let mut side = Side {
            suite,
            source: AppSource::of(variant, Codebase::of(config, &suite.grader_files)?)?,
            notes: results.warnings.clone(),
            results,
            closed: None,
            has_moved_on: false,
            outgoing,
            fingerprint: String::new(),
            run_file,
            _lock: lock,
        };
        if side.results.rows.is_empty() && !Ungraded::any_in(side.folder()) {
            side.run_file.start_over();
        } else {
            side.resume()?;
        }
        Ok(side)
    }

    /// Makes sure that new rows would be of the same tasks and code as the old ones.
    fn resume(&mut self) -> Result<()> {
        if let Some(refusal) = staleness::edited_while_running(self.name(), &self.run_file) {
            bail!(refusal);
        }
        staleness::check_tasks(self.suite, &self.results, &self.run_file)?;
        match staleness::return_to_scored(&mut self.source, &self.results, &self.run_file)? {
            Standing::Unchanged => {}
            Standing::Unknown(refusal) => self.closed = Some(refusal),
            Standing::OldCodeIsKept(note) => {
                self.has_moved_on = true;
                self.notes.push(note);
            }
            Standing::OldCodeIsLost(refusal) => {
                self.has_moved_on = true;
                self.closed = Some(refusal);
            }
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.results.name
    }

    /// The declared system as its results were made, or else as it is.
    pub fn system(&self) -> Option<&System> {
        self.source.system.as_ref()
    }

    pub fn folder(&self) -> &PathBuf {
        &self.results.folder
    }

    /// The advice on how to score it anew.
    pub fn start_over(&self) -> String {
        staleness::how_to_start_over(self.name())
    }

    /// Whether another runner made its results.
    pub fn is_foreign(&self) -> bool {
        self.run_file.scored_on.is_none() && !self.results.rows.is_empty()
    }

    /// Whether the two would run the same code with the same settings.
    pub fn are_the_same([a, b]: &[Side; 2]) -> Result<bool> {
        if a.is_foreign() || b.is_foreign() {
            return Ok(false);
        }
        let fingerprint = |side: &Side| match &side.run_file.scored_on {
            Some(identity) => anyhow::Ok(identity.fingerprint()),
            None => Ok(side.source.identity()?.fingerprint()),
        };
        Ok(fingerprint(a)? == fingerprint(b)?)
    }

    /// Fixes what the variant is, starts its app, and puts the run in `run.json`.
    pub(super) fn start(
        &mut self,
        options: &Options,
        tasks: BTreeSet<usize>,
    ) -> Result<Box<dyn App>> {
        let suite = self.suite;
        let identity = match self.run_file.scored_on.clone() {
            Some(identity) => identity,
            None => self.source.snapshot(self.name())?,
        };
        let needs = Needs {
            tokens: options.max_tokens.is_some(),
        };
        let limit = options.timeout;
        let app = self.source.start(self.name(), suite.config, needs, limit)?;
        if self.outgoing.take().is_some() && self.folder().exists() {
            self.move_results_aside()?;
        }
        if let Some(system) = self.system()
            && self.run_file.scored_on.is_none()
        {
            system.save(&saved_system(self.folder()), None)?;
        }

        let mut task_prints = serde_json::Map::new();
        for index in tasks {
            let id = suite.tasks[index].id.clone();
            task_prints.insert(id, json!(suite.fingerprints[index]));
        }
        let code = identity.code.as_ref();
        self.fingerprint = identity.fingerprint();
        self.run_file.start_run(RunStart {
            head: code.and_then(|code| self.source.codebase.head(code)),
            identity,
            arguments: &options.arguments,
            tasks: task_prints,
        });
        self.run_file.writes = suite.writes();
        self.run_file.write(&self.results.folder)?;
        Ok(app)
    }

    fn move_results_aside(&mut self) -> Result<()> {
        let runs = &self.suite.config.runs;
        let target = (1..)
            .map(|number: u32| runs.join(format!("{}.old-{number}", self.name())))
            .find(|path| !path.exists())
            .unwrap_or_default();
        std::fs::rename(self.folder(), &target)
            .with_context(|| format!("cannot move {} aside", self.folder().display()))?;
        let note = format!("Moved the old results to {}.", target.display());
        self.notes.push(note);
        Ok(())
    }

    /// Closes the run in `run.json`, with the files that changed while it ran.
    pub(super) fn finish(&mut self, end: RunEnd) -> Result<()> {
        let source = &self.source;
        let ran_on_the_users_files = source.commit.is_none();
        if ran_on_the_users_files && let Some(code) = self.run_file.code() {
            let changes = source.codebase.changes_since(code, &source.variant)?;
            self.run_file.add_changes_during_run(changes);
            self.closed = staleness::edited_while_running(self.name(), &self.run_file);
            if let Some(refusal) = &self.closed {
                self.notes.push(format!("{refusal}."));
            }
        }
        self.run_file.end_run(end);
        self.run_file.write(&self.results.folder)
    }
}
