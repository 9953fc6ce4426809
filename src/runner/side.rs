//! One variant's results, opened so that a run can add to them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::app::{App, Class, Needs, Script, random_id};
use super::code::{Code, Codebase};
use super::identity::Identity;
use super::lock::Lock;
use super::run_file::{RunEnd, RunFile, RunStart};
use super::sameness;
use super::source::{AppSource, saved_system};
use super::staleness::{self, Standing};
use super::suite::{Options, Suite};
use super::ungraded::Ungraded;
use super::watch::{Watch, WatchedApp};
use crate::agent::system::System;
use crate::config::Variant;
use crate::eval::{RESULTS_FILE, Results, Task};
use crate::words::list;
use crate::{files, process};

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
    /// The watch on the user's files, while its app runs on them.
    watch: Option<Arc<Watch>>,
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
            watch: None,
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
        // In git, a doubtful file only makes the snapshot run. Outside git it would close the results.
        if self.run_file.was_cut_short() && matches!(self.run_file.code(), Some(Code::Files(_))) {
            staleness::add_leftovers(&self.source, &mut self.run_file)?;
        }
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
        sameness::are_the_same(
            [&a.identity()?, &b.identity()?],
            [&a.run_file, &b.run_file],
            &a.source.codebase,
            &b.source.variant,
        )
    }

    /// What it was when it was scored, or else what it is.
    fn identity(&self) -> Result<Identity> {
        match &self.run_file.scored_on {
            Some(identity) => Ok(identity.clone()),
            None => self.source.identity(),
        }
    }

    /// Starts its app and ends it before the first turn, which costs nothing. Says why, if it did not get ready.
    pub fn fault_at_start(&self, limit: Duration) -> Result<Option<String>> {
        let config = self.suite.config;
        let Some(first) = self.suite.tasks.first() else {
            return Ok(None);
        };
        if self.closed.is_some() || !config.sandboxed || self.system().is_some() {
            return Ok(None);
        }
        process::catch_interrupts();
        let needs = Needs { tokens: false };
        let app = self.source.start(self.name(), config, needs, limit)?;
        let without_turns = Task {
            id: first.id.clone(),
            context: first.context.clone(),
            ..Task::default()
        };
        let attempt = app.converse(&Script {
            task: &without_turns,
            rep: 0,
            id: random_id(32),
            limit,
            person: None,
        });
        let Some(failure) = attempt.failure.filter(|own| own.class != Class::Spans) else {
            return Ok(None);
        };
        let place = if self.source.checkout.is_some() {
            " Its code runs in a worktree, which lacks ignored files: list them under the variant as `copy`, \
             or build them with `prepare`."
        } else {
            ""
        };
        let log = process::ending(&attempt.log, 15);
        let name = self.name();
        let fault = format!(
            "{name} does not start.{place} The cause: {}\n{log}",
            failure.message
        );
        Ok(Some(fault.trim_end().into()))
    }

    /// Fixes what the variant is, starts its app, and puts the run in `run.json`.
    pub(super) fn start(
        &mut self,
        options: &Options,
        tasks: BTreeSet<usize>,
    ) -> Result<Box<dyn App>> {
        let suite = self.suite;
        let identity = self.identity()?;
        let earlier_runs = RunFile::all_in(&suite.config.runs);
        let written_before = earlier_runs.flat_map(|run| run.written_by_app).collect();
        let needs = Needs {
            tokens: options.max_tokens.is_some(),
        };
        let limit = options.timeout;
        let app = self.source.start(self.name(), suite.config, needs, limit)?;
        if self.outgoing.take().is_some() && self.folder().exists() {
            self.move_results_aside()?;
        }
        files::ensure_private_folder(self.folder())?;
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
        Ok(self.watched(app, written_before))
    }

    /// Puts a watch on an app that runs on the user's own files.
    fn watched(&mut self, app: Box<dyn App>, written_before: BTreeSet<String>) -> Box<dyn App> {
        let (Some(code), None) = (self.run_file.code(), &self.source.checkout) else {
            return app;
        };
        let watch = Arc::new(Watch {
            codebase: self.source.codebase.clone(),
            variant: self.source.variant.clone(),
            code: code.clone(),
            folder: self.folder().clone(),
            written_before,
            last_look: Default::default(),
            edits: Default::default(),
        });
        self.watch = Some(watch.clone());
        Box::new(WatchedApp { app, watch })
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

    /// Whether an edit of the user's files has stopped its run.
    pub(super) fn met_an_edit(&self) -> bool {
        let watch = self.watch.as_ref();
        watch.is_some_and(|watch| watch.edits.get().is_some())
    }

    /// Closes the run in `run.json`. After an edit, it turns to the snapshot, or else takes no more rows.
    pub(super) fn finish(&mut self, end: RunEnd) -> Result<()> {
        if let Some(watch) = self.watch.take() {
            self.run_file.written_by_app = RunFile::read(self.folder())?.written_by_app;
            match watch.edits.get() {
                Some(edits) => self.leave_edited_files(&watch.code, edits),
                None if process::is_interrupted() && watch.code.git_id().is_some() => {}
                None => staleness::add_leftovers(&self.source, &mut self.run_file)?,
            }
        }
        self.run_file.end_run(end);
        self.run_file.write(&self.results.folder)
    }

    fn leave_edited_files(&mut self, code: &Code, edits: &[String]) {
        self.has_moved_on = true;
        self.source.checkout = self.source.codebase.kept_as(code);
        let changed = format!("{} changed while {} ran", list(edits, 5), self.name());
        if self.source.checkout.is_some() {
            self.notes.push(format!(
                "{changed}. The conversations that were under way are dropped, \
                 and the rest run on the old code."
            ));
        } else {
            self.closed = Some(format!(
                "{changed}, and the old code cannot be had. Its rows are all from before that. \
                 Undo the edit; or, if the app writes that itself, add it to `written_by_app` \
                 in its run.json; or {}",
                self.start_over()
            ));
        }
    }
}
