//! The code that a variant was scored on, and what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::config::{Config, FILE_NAME, OWN_FOLDER, Variant};
use crate::files;
use crate::git::Repository;

/// Running an app leaves these behind.
const LITTER: [&str; 5] = ["*.log", "*.pyc", ".DS_Store", "nohup.out", ".onefold-*"];
const CODE: &str = "py js mjs cjs jsx ts tsx rb go rs java kt cs php ex exs sh";
const PROMPTS: &str = "md prompt j2 jinja";
const SETTINGS: &str = "txt toml yaml yml json";
const INSTALLED: [&str; 4] = ["node_modules", "venv", "target", "__pycache__"];
const MOST_FILES: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The user's files as they were. `snapshot` is the commit that keeps them.
    Tree {
        tree: String,
        snapshot: Option<String>,
    },
    Commit {
        revision: String,
        commit: String,
    },
    /// Outside git, a change can be seen but not undone.
    Files(BTreeMap<String, String>),
}

pub struct Project {
    /// Canonical.
    pub root: PathBuf,
    pub repository: Option<Repository>,
    /// Our own files, the tasks and the traces.
    left_out: Vec<PathBuf>,
}

fn has_extension(path: impl AsRef<Path>, kinds: &[&str]) -> bool {
    path.as_ref().extension().is_some_and(|own| {
        kinds
            .iter()
            .flat_map(|kind| kind.split(' '))
            .any(|known| own == known)
    })
}

/// Code or a prompt, which no app writes as it runs.
pub fn is_source(path: &str) -> bool {
    let is_for_people = path
        .split('/')
        .any(|part| ["docs", "README.md", "CHANGELOG.md"].contains(&part));
    has_extension(path, &[CODE, PROMPTS]) && !is_for_people
}

pub fn differing(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<String> {
    let keys: BTreeSet<_> = old
        .keys()
        .chain(new.keys())
        .filter(|key| old.get(*key) != new.get(*key))
        .collect();
    keys.into_iter().cloned().collect()
}

impl Project {
    /// The files of `graders` judge the app, and are no part of it.
    pub fn of(config: &Config, graders: &[PathBuf]) -> Result<Self> {
        let root = config.root.join(".").canonicalize()?;
        let own = [
            config.root.join(OWN_FOLDER),
            config.root.join(FILE_NAME),
            config.runs.clone(),
        ];
        let paths = own
            .iter()
            .chain(&config.tasks)
            .chain(&config.traces)
            .chain(graders)
            .filter_map(|path| path.canonicalize().ok());
        let mut left_out: Vec<_> = paths.filter(|path| !root.starts_with(path)).collect();
        left_out.push(root.join(OWN_FOLDER));
        Ok(Project {
            repository: Repository::around(&root),
            root,
            left_out,
        })
    }

    fn pathspecs(&self, repository: &Repository) -> Vec<String> {
        let inside = self
            .left_out
            .iter()
            .filter_map(|path| path.strip_prefix(&repository.top).ok());
        let literal = inside.map(|path| format!(":(literal){}", path.display()));
        literal
            .chain(LITTER.map(|name| format!(":(glob)**/{name}")))
            .collect()
    }

    pub fn code(&self, variant: &Variant) -> Result<Code> {
        Ok(match (&variant.git, &self.repository) {
            (Some(revision), Some(repository)) => Code::Commit {
                commit: repository.commit(revision).with_context(|| {
                    format!(
                        "git has no commit `{revision}`. Fetch it, or correct `git` in onefold.toml"
                    )
                })?,
                revision: revision.clone(),
            },
            (Some(_), None) => {
                bail!(
                    "the variant sets `git`, but {} is in no git repository. Take `git` out",
                    self.root.display()
                )
            }
            (None, Some(repository)) => Code::Tree {
                tree: repository.tree(&self.pathspecs(repository))?,
                snapshot: None,
            },
            (None, None) => Code::Files(self.files(variant)),
        })
    }

    /// Source files, prompts, settings, and whatever a command names.
    fn files(&self, variant: &Variant) -> BTreeMap<String, String> {
        let is_own = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_apart = name.starts_with('.')
                || INSTALLED.contains(&&*name)
                || self.left_out.iter().any(|path| path == entry.path());
            entry.depth() == 0 || !is_apart
        };
        let walked = walkdir::WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(is_own)
            .flatten()
            .take(MOST_FILES);
        let found = walked
            .map(|entry| entry.path().to_owned())
            .filter(|path| has_extension(path, &[CODE, PROMPTS, SETTINGS]));
        let named = variant
            .command
            .iter()
            .chain(&variant.serve)
            .map(|word| self.root.join(word.trim_start_matches("./")));
        let hashed = found
            .chain(named)
            .filter(|path| path.is_file())
            .filter_map(|path| {
                let name = path.strip_prefix(&self.root).ok()?.display().to_string();
                Some((name, files::fingerprint(std::fs::read(&path).ok()?)))
            });
        hashed.collect()
    }

    /// The paths that differ from `old`, and whether each is new.
    pub fn changes_since(&self, old: &Code, variant: &Variant) -> Result<Vec<(String, bool)>> {
        Ok(match (old, &self.repository) {
            (Code::Files(old), _) => {
                let paths = differing(old, &self.files(variant));
                // A new file beside the config is most likely another variant's. In a folder, it may be picked up.
                let counts = |path: &&String| old.contains_key(*path) || path.contains('/');
                paths
                    .iter()
                    .filter(counts)
                    .map(|path| (path.clone(), !old.contains_key(path)))
                    .collect()
            }
            (Code::Tree { tree: old, .. } | Code::Commit { commit: old, .. }, Some(repository)) => {
                match self.code(variant)? {
                    Code::Tree { tree: new, .. } | Code::Commit { commit: new, .. }
                        if new != *old =>
                    {
                        let lost = || vec![("the code".into(), false)];
                        repository
                            .differences(old, &new, &self.pathspecs(repository))
                            .unwrap_or_else(|_| lost())
                    }
                    _ => Vec::new(),
                }
            }
            (_, None) => vec![("the git repository".into(), false)],
        })
    }

    /// The commit that holds `code`, where git still has it.
    pub fn commit_of(&self, code: &Code) -> Option<String> {
        match code {
            Code::Tree {
                snapshot: Some(commit),
                ..
            }
            | Code::Commit { commit, .. } => self.repository.as_ref()?.commit(commit),
            _ => None,
        }
    }

    /// The checked-out commit, and the paths in which `code` differs from it.
    pub fn head(&self, code: &Code) -> Option<(String, Vec<String>)> {
        let repository = self.repository.as_ref()?;
        match code {
            Code::Commit { commit, .. } => Some((commit.clone(), Vec::new())),
            Code::Tree { tree, .. } => {
                let head = repository.commit("HEAD")?;
                let changed = repository
                    .differences(&head, tree, &self.pathspecs(repository))
                    .ok()?;
                Some((head, changed.into_iter().map(|(path, _)| path).collect()))
            }
            Code::Files(_) => None,
        }
    }
}
