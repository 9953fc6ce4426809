//! The code that a variant was scored on, and what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::config::{Config, FILE_NAME, OWN_FOLDER, Variant};
use crate::files;
use crate::git::{Difference, Repository};

/// Running an app leaves these behind.
const LITTER: [&str; 5] = ["*.log", "*.pyc", ".DS_Store", "nohup.out", ".onefold-*"];
const CODE: &str = "py js mjs cjs jsx ts tsx rb go rs java kt cs php ex exs sh";
const PROMPTS: &str = "md prompt j2 jinja";
const SETTINGS: &str = "txt toml yaml yml json";
const INSTALLED: [&str; 4] = ["node_modules", "venv", "target", "__pycache__"];
const MOST_FILES: usize = 20_000;

/// One version of an app's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The user's files as they were. `snapshot` is the commit that keeps them.
    Tree {
        tree: String,
        snapshot: Option<String>,
    },
    /// The commit that a variant's `git` names.
    Commit { revision: String, commit: String },
    /// A fingerprint of each file. Outside git, a change can be seen but not undone.
    Files(BTreeMap<String, String>),
}

impl Code {
    /// The id of its tree or its commit.
    pub fn git_id(&self) -> Option<&str> {
        match self {
            Code::Tree { tree, .. } => Some(tree),
            Code::Commit { commit, .. } => Some(commit),
            Code::Files(_) => None,
        }
    }
}

/// The checked-out commit, and the paths in which some code differs from it.
pub struct Head {
    pub commit: String,
    pub uncommitted: Vec<String>,
}

/// The files of a project that make up its app.
pub struct Codebase {
    /// The canonical path of the folder of onefold.toml.
    pub root: PathBuf,
    pub repository: Option<Repository>,
    /// What is no part of the app: our own files, the tasks and the traces.
    left_out: Vec<PathBuf>,
}

fn has_extension(path: impl AsRef<Path>, kinds: &[&str]) -> bool {
    let Some(extension) = path.as_ref().extension() else {
        return false;
    };
    let mut known = kinds.iter().flat_map(|kind| kind.split(' '));
    known.any(|known| extension == known)
}

/// Whether the file is code or a prompt, which no app writes as it runs.
pub fn is_source(path: &str) -> bool {
    let is_for_people = path
        .split('/')
        .any(|part| ["docs", "README.md", "CHANGELOG.md"].contains(&part));
    has_extension(path, &[CODE, PROMPTS]) && !is_for_people
}

/// The keys whose values differ, or that only one map has.
pub fn differing(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<String> {
    let keys: BTreeSet<_> = old
        .keys()
        .chain(new.keys())
        .filter(|key| old.get(*key) != new.get(*key))
        .collect();
    keys.into_iter().cloned().collect()
}

impl Codebase {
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
        Ok(Codebase {
            repository: Repository::around(&root),
            root,
            left_out,
        })
    }

    /// What git is to leave out.
    fn pathspecs(&self, repository: &Repository) -> Vec<String> {
        let mut pathspecs = Vec::new();
        for path in &self.left_out {
            if let Ok(inside) = path.strip_prefix(&repository.top) {
                pathspecs.push(format!(":(literal){}", inside.display()));
            }
        }
        pathspecs.extend(LITTER.map(|name| format!(":(glob)**/{name}")));
        pathspecs
    }

    /// The code that the variant would run today.
    pub fn code(&self, variant: &Variant) -> Result<Code> {
        let Some(repository) = &self.repository else {
            if variant.git.is_some() {
                let root = self.root.display();
                bail!("the variant sets `git`, but {root} is in no git repository. Take `git` out");
            }
            return Ok(Code::Files(self.files(variant)));
        };
        let Some(revision) = variant.git.clone() else {
            return Ok(Code::Tree {
                tree: repository.tree(&self.pathspecs(repository))?,
                snapshot: None,
            });
        };
        let commit = repository.commit(&revision).with_context(|| {
            format!("git has no commit `{revision}`. Fetch it, or correct `git` in onefold.toml")
        })?;
        Ok(Code::Commit { revision, commit })
    }

    fn is_part_of_the_app(&self, entry: &walkdir::DirEntry) -> bool {
        let name = entry.file_name().to_string_lossy();
        let is_apart = name.starts_with('.')
            || INSTALLED.contains(&&*name)
            || self.left_out.iter().any(|path| path == entry.path());
        entry.depth() == 0 || !is_apart
    }

    /// A fingerprint of each source file, prompt and settings file, and of whatever a command names.
    fn files(&self, variant: &Variant) -> BTreeMap<String, String> {
        let found = walkdir::WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(|entry| self.is_part_of_the_app(entry))
            .flatten()
            .take(MOST_FILES)
            .map(walkdir::DirEntry::into_path)
            .filter(|path| has_extension(path, &[CODE, PROMPTS, SETTINGS]));
        let words = variant.command.iter().chain(&variant.serve);
        let named = words.map(|word| self.root.join(word.trim_start_matches("./")));

        let mut fingerprints = BTreeMap::new();
        for path in found.chain(named) {
            if path.is_file()
                && let Ok(name) = path.strip_prefix(&self.root)
                && let Ok(content) = std::fs::read(&path)
            {
                fingerprints.insert(name.display().to_string(), files::fingerprint(content));
            }
        }
        fingerprints
    }

    /// The files in which today's code differs from `old`.
    pub fn changes_since(&self, old: &Code, variant: &Variant) -> Result<Vec<Difference>> {
        let all_of = |what: &str| {
            vec![Difference {
                path: what.into(),
                is_new: false,
            }]
        };
        if let Code::Files(old) = old {
            return Ok(self.changes_outside_git(old, variant));
        }
        let Some(repository) = &self.repository else {
            return Ok(all_of("the git repository"));
        };
        let new = self.code(variant)?;
        match (old.git_id(), new.git_id()) {
            (Some(old), Some(new)) if old != new => {
                let listed = repository.differences(old, new, &self.pathspecs(repository));
                Ok(listed.unwrap_or_else(|_| all_of("the code")))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn changes_outside_git(
        &self,
        old: &BTreeMap<String, String>,
        variant: &Variant,
    ) -> Vec<Difference> {
        let mut changes = Vec::new();
        for path in differing(old, &self.files(variant)) {
            let is_new = !old.contains_key(&path);
            // A new file beside the config is most likely another variant's. In a folder, it may be picked up.
            if !is_new || path.contains('/') {
                changes.push(Difference { path, is_new });
            }
        }
        changes
    }

    /// The commit that holds `code`, where git still has it.
    pub fn commit_of(&self, code: &Code) -> Option<String> {
        let commit = match code {
            Code::Tree { snapshot, .. } => snapshot.as_ref()?,
            Code::Commit { commit, .. } => commit,
            Code::Files(_) => return None,
        };
        self.repository.as_ref()?.commit(commit)
    }

    pub fn head(&self, code: &Code) -> Option<Head> {
        let repository = self.repository.as_ref()?;
        match code {
            Code::Commit { commit, .. } => Some(Head {
                commit: commit.clone(),
                uncommitted: Vec::new(),
            }),
            Code::Tree { tree, .. } => {
                let commit = repository.commit("HEAD")?;
                let left_out = self.pathspecs(repository);
                let changes = repository.differences(&commit, tree, &left_out).ok()?;
                let uncommitted = changes.into_iter().map(|change| change.path).collect();
                Some(Head {
                    commit,
                    uncommitted,
                })
            }
            Code::Files(_) => None,
        }
    }
}
