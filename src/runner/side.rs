//! One variant and its results: what is done, what may be added, and on which code.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use serde_json::json;

use super::app::App;
use super::code::{Code, Project, differing, is_source};
use super::command::Needs;
use super::launch::Launch;
use super::record::{Identity, Record, settings_of};
use super::{Options, Suite};
use crate::agent::system::{SYSTEM_FILE, System};
use crate::config::Variant;
use crate::escape::shell;
use crate::eval::{Results, TaskPrint};
use crate::words::list;
use crate::{files, time};

/// The folder, among the results, with a declared system as it was scored.
const SAVED_SYSTEM: &str = "system";

pub struct Side<'a> {
    suite: &'a Suite<'a>,
    pub(super) launch: Launch,
    pub results: Results,
    /// What the user should know before it runs.
    pub notes: Vec<String>,
    /// Why no row can be added to those that are there.
    pub closed: Option<String>,
    /// The user's files are no longer those that it was scored on.
    pub has_moved_on: bool,
    /// The results that `--fresh` will move aside.
    pub outgoing: Option<Results>,
    pub(super) record: Record,
    project: Project,
    _lock: File,
}

/// Held for as long as a variant's folder is written. It lies beside the folder, which `--fresh` moves.
pub fn lock(runs: &std::path::Path, name: &str) -> Result<File> {
    if !runs.exists() {
        files::create(
            &runs.join(".gitignore"),
            "# Results and transcripts hold what users and tools said.\n*\n",
        )?;
    }
    let path = runs.join(format!(".{name}.lock"));
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => {
            bail!("another onefold is running {name}. Wait for it, or stop it")
        }
        locked => locked
            .map(|()| file)
            .with_context(|| format!("cannot lock {}", path.display())),
    }
}

impl<'a> Side<'a> {
    /// Changes nothing yet, and refuses results that no longer belong to the variant or to the tasks.
    pub fn open(suite: &'a Suite, name: &str, fresh: bool) -> Result<Self> {
        let config = suite.config;
        // Another runner's results need no command, as long as nothing is added to them.
        let has_results = !fresh
            && config
                .runs
                .join(name)
                .join(crate::eval::RESULTS_FILE)
                .exists();
        let variant = config.variant(name).cloned().or_else(|error| {
            if has_results {
                Ok(Variant::default())
            } else {
                Err(error)
            }
        })?;
        let _lock = lock(&config.runs, name)?;
        let empty = Results {
            name: name.into(),
            folder: config.runs.join(name),
            ..Results::default()
        };
        let (results, outgoing, record) = match fresh {
            true => (
                empty,
                Some(Results::read_or_empty(&config.runs, name).unwrap_or_default()),
                Record::default(),
            ),
            false => (
                Results::read_or_empty(&config.runs, name)?,
                None,
                Record::read(&empty.folder)?,
            ),
        };
        let (notes, project) = (
            results.warnings.clone(),
            Project::of(config, &suite.grader_files)?,
        );
        let launch = Launch::of(variant, &project)?;
        let mut side = Side {
            suite,
            launch,
            results,
            notes,
            closed: None,
            has_moved_on: false,
            outgoing,
            record,
            project,
            _lock,
        };
        if !side.results.rows.is_empty()
            || side
                .folder()
                .join(super::store::UNGRADED)
                .read_dir()
                .is_ok_and(|mut saved| saved.next().is_some())
        {
            if let Some(mixed) = side.mixed() {
                bail!(mixed);
            }
            side.check_tasks()?;
            side.check_variant()?;
        } else {
            side.record.start_over();
        }
        Ok(side)
    }

    pub fn name(&self) -> &str {
        &self.results.name
    }

    /// A declared system as its results were made, or else as it is.
    pub fn system(&self) -> Option<&System> {
        self.launch.system.as_ref()
    }

    pub fn folder(&self) -> &PathBuf {
        &self.results.folder
    }

    pub fn start_over(&self) -> String {
        format!(
            "`onefold run {} --fresh` scores it as it is now, and moves the old results aside",
            shell(self.name())
        )
    }

    fn mixed(&self) -> Option<String> {
        let edited = Vec::from_iter(&self.record.edited_while_running);
        (!edited.is_empty()).then(|| format!("{} changed while {} ran, so its rows may be of two versions. If the app does not use that, delete `edited_while_running` from its run.json; otherwise {}", list(&edited, 5), self.name(), self.start_over()))
    }

    /// Another runner made its results.
    pub fn is_foreign(&self) -> bool {
        self.record.scored_on.is_none() && !self.results.rows.is_empty()
    }

    fn check_tasks(&self) -> Result<()> {
        let now: HashMap<_, _> = self
            .suite
            .tasks
            .iter()
            .map(|task| &*task.id)
            .zip(&self.suite.fingerprints)
            .collect();
        let changed = |differs: fn(&TaskPrint, &TaskPrint) -> bool| {
            let has_changed = |row: &&crate::eval::Row| {
                row.task_fingerprint
                    .as_ref()
                    .zip(now.get(row.task()))
                    .is_some_and(|(old, new)| differs(old, new))
            };
            Vec::from_iter(
                self.results
                    .rows
                    .iter()
                    .filter(has_changed)
                    .map(|row| row.task())
                    .collect::<BTreeSet<_>>(),
            )
        };
        let (name, inputs, checks) = (
            self.name(),
            changed(|old, new| old.input != new.input),
            changed(|old, new| old.checks != new.checks),
        );
        let regrade = format!(
            "`onefold run {} --regrade` applies that to the saved transcripts, at no cost",
            shell(name)
        );
        if !inputs.is_empty() {
            bail!(
                "the turns or the context of {} changed since {name} was scored. Give a changed task a new id; or {}",
                list(&inputs, 8),
                self.start_over()
            );
        } else if !checks.is_empty() {
            bail!(
                "the checks of {} changed since {name} was scored. {regrade}",
                list(&checks, 8)
            );
        } else if self.record.scored_on.is_some() && self.record.writes != self.suite.writes() {
            bail!("`writes` in onefold.toml changed since {name} was scored. {regrade}");
        }
        Ok(())
    }

    fn check_variant(&mut self) -> Result<()> {
        let (name, start_over) = (self.name().to_owned(), self.start_over());
        let Some(old) = &self.record.scored_on else {
            self.closed = Some(format!(
                "the results of {name} come from another runner, so new rows could be of other code. {start_over}"
            ));
            return Ok(());
        };
        let mut settings = differing(&old.settings, &settings_of(&self.launch.variant));
        let mut files = match &old.code {
            Some(code) => self
                .project
                .changes_since(code, &self.launch.variant)?
                .into_iter()
                .map(|(path, _)| path)
                .collect(),
            None => Vec::new(),
        };
        files.retain(|path| !self.record.written_by_app.contains(path));
        let old_revision = if let Some(Code::Commit { revision, .. }) = &old.code {
            Some(revision)
        } else {
            None
        };
        settings.extend(
            (old_revision != self.launch.variant.git.as_ref() && !files.is_empty())
                .then(|| "git".to_owned()),
        );
        if !settings.is_empty() {
            bail!(
                "{} of [variants.{name}] changed since it was scored. Put that back, or add a variant; or {start_over}",
                list(&settings, 8)
            );
        }
        let edited = differing(&old.system, &self.launch.system_fingerprints()?);
        let commit = old
            .code
            .as_ref()
            .and_then(|code| self.project.commit_of(code));
        let mut lost = match (&commit, &old.code) {
            _ if files.is_empty() => None,
            (Some(_), _) => None,
            (None, Some(Code::Files(_))) => Some("it was in no git repository"),
            (None, _) => Some("git no longer has its snapshot"),
        };
        self.launch.commit =
            commit.filter(|_| !files.is_empty() || self.launch.variant.git.is_some());
        if !edited.is_empty() {
            self.launch.system =
                System::load(&self.results.folder.join(SAVED_SYSTEM).join(SYSTEM_FILE)).ok();
            lost = lost.or((self.launch.system_fingerprints()? != old.system)
                .then_some("the copy among its results is gone or edited"));
        }
        files.extend(edited);
        self.has_moved_on = !files.is_empty();
        let changed = format!("{} changed since {name} was scored", list(&files, 5));
        match lost {
            Some(reason) => {
                self.closed = Some(format!(
                    "{changed}, and the old code cannot be had: {reason}. Undo the edit; or {start_over}"
                ))
            }
            None if self.has_moved_on => self.notes.push(format!(
                "{changed}. Its results, and any new repeats, are of the old code."
            )),
            None => {}
        }
        Ok(())
    }

    /// Fixes what the variant is, readies its code and its service, and puts the run on record.
    pub(super) fn start(
        &mut self,
        options: &Options,
        tasks: BTreeSet<usize>,
    ) -> Result<Box<dyn App>> {
        let identity = match self.record.scored_on.clone() {
            Some(identity) => identity,
            None => self.identify()?,
        };
        let needs = Needs {
            tokens: options.max_tokens.is_some(),
            knows_writes: self.suite.config.writes.is_some(),
        };
        let app = self.launch.start(
            self.name(),
            &self.project,
            self.suite.config,
            needs,
            options.timeout,
        )?;
        if self.outgoing.take().is_some() && self.folder().exists() {
            self.set_aside()?;
        }
        if let (Some(system), None) = (&self.launch.system, &self.record.scored_on) {
            system.save(&self.folder().join(SAVED_SYSTEM), None)?;
        }
        let head = identity
            .code
            .as_ref()
            .and_then(|code| self.project.head(code));
        let tasks = tasks.into_iter().map(|index| {
            (
                self.suite.tasks[index].id.clone(),
                json!(self.suite.fingerprints[index]),
            )
        });
        self.record.runs.push(json!({
            "started_at": time::now(),
            "ended_at": null,
            "arguments": options.arguments,
            "git_commit": head.as_ref().map(|(commit, _)| commit),
            "uncommitted": head.as_ref().map(|(_, paths)| paths),
            "fingerprint": identity.fingerprint(),
            "tasks": serde_json::Map::from_iter(tasks),
        }));
        (self.record.scored_on, self.record.writes) = (Some(identity), self.suite.writes());
        self.record.write(&self.results.folder)?;
        Ok(app)
    }

    /// Also keeps the code, for later repeats.
    fn identify(&mut self) -> Result<Identity> {
        let mut identity = self.launch.identity(&self.project)?;
        if let (Some(Code::Tree { tree, snapshot }), Some(repository)) =
            (&mut identity.code, &self.project.repository)
        {
            *snapshot = Some(repository.keep(tree, self.name())?);
        }
        Ok(identity)
    }

    pub fn are_the_same([a, b]: &[Side; 2]) -> Result<bool> {
        let fingerprint = |side: &Side| {
            side.record
                .scored_on
                .clone()
                .map_or_else(|| side.launch.identity(&side.project), Ok)
                .map(|identity| identity.fingerprint())
        };
        Ok(!a.is_foreign() && !b.is_foreign() && fingerprint(a)? == fingerprint(b)?)
    }

    fn set_aside(&mut self) -> Result<()> {
        let named = |number: u32| {
            self.suite
                .config
                .runs
                .join(format!("{}.old-{number}", self.name()))
        };
        let target = (1..)
            .map(named)
            .find(|path| !path.exists())
            .unwrap_or_default();
        std::fs::rename(self.folder(), &target)
            .with_context(|| format!("cannot move {} aside", self.folder().display()))?;
        self.notes
            .push(format!("Moved the old results to {}.", target.display()));
        Ok(())
    }

    /// Closes the run's record, with the files that changed while it ran.
    pub(super) fn finish(&mut self, [rows, errors]: [usize; 2], is_stopped: bool) -> Result<()> {
        if let (None, Some(code)) = (
            &self.launch.commit,
            self.record
                .scored_on
                .as_ref()
                .and_then(|identity| identity.code.as_ref()),
        ) {
            for (path, is_new) in self.project.changes_since(code, &self.launch.variant)? {
                if is_source(&path) && !is_new {
                    self.record.edited_while_running.insert(path);
                } else if !is_source(&path) && (is_new || matches!(code, Code::Files(_))) {
                    self.record.written_by_app.insert(path);
                }
            }
            self.closed = self.mixed();
            self.notes
                .extend(self.closed.iter().map(|mixed| format!("{mixed}.")));
        }
        if let Some(run) = self.record.runs.last_mut() {
            (run["ended_at"], run["stopped"]) = (json!(time::now()), json!(is_stopped));
            (run["rows_written"], run["errors"]) = (json!(rows), json!(errors));
        }
        self.record.write(&self.results.folder)
    }
}
