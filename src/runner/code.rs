//! The code that a variant was scored on, and what has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::reach::Layout;
use super::{outputs, runs_folder};
use crate::config::{Config, FILE_NAME, OWN_FOLDER, Variant};
use crate::files;
use crate::git::{Difference, Repository, Store};

const CODE: &str = "py js mjs cjs jsx ts tsx rb go rs java kt cs php ex exs sh";
const PROMPTS: &str = "md prompt j2 jinja";
const SETTINGS: &str = "txt toml yaml yml json";
const HANDWRITTEN_SETTINGS: &str = "toml yaml yml ini cfg env";
const INSTALLED: [&str; 4] = ["node_modules", "venv", "target", "__pycache__"];
const MOST_FILES: usize = 20_000;

/// One version of an app's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The user's files as they were on disk, by their tree in the store.
    Snapshot(String),
    /// The same from version 0.1.0, which kept them as git would commit them, in the commit `snapshot`.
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
            Code::Snapshot(tree) | Code::Tree { tree, .. } => Some(tree),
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
    /// Where snapshots are kept. There is none outside git.
    pub store: Option<Store>,
    /// What is no part of the app: our own files and reports, the tasks and the traces.
    left_out: BTreeSet<PathBuf>,
}

fn has_extension(path: impl AsRef<Path>, kinds: &[&str]) -> bool {
    let Some(extension) = path.as_ref().extension() else {
        return false;
    };
    let mut known = kinds.iter().flat_map(|kind| kind.split(' '));
    known.any(|known| extension == known)
}

/// Whether the file is code, a prompt or settings, which people write and a running app does not.
pub fn is_handwritten(path: &str) -> bool {
    let lowercase = path.to_lowercase();
    let is_named_as_prompt = ["prompt", "instruction", "skill"]
        .iter()
        .any(|word| lowercase.contains(word));
    has_extension(path, &[CODE, PROMPTS, HANDWRITTEN_SETTINGS])
        || is_named_as_prompt && has_extension(path, &["txt"])
}

/// Whether running an app, or onefold, leaves such a file behind.
fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    has_extension(path, &["log pyc swp"])
        || [".DS_Store", "nohup.out"].contains(&&*name)
        || name.starts_with(".onefold-")
}

/// The keys whose values differ, or that only one map has.
pub fn differing<T: PartialEq>(
    old: &BTreeMap<String, T>,
    new: &BTreeMap<String, T>,
) -> Vec<String> {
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
        let runs = root.join(config.relative(&config.runs));
        let mut apart = vec![root.join(OWN_FOLDER), root.join(FILE_NAME)];
        if files::ignores_itself(&runs) {
            apart.push(runs.clone());
        }
        apart.extend(runs_folder::results_folders(&runs));
        apart.extend(outputs::paths(&runs));
        apart.extend(config.tasks.iter().chain(&config.traces).cloned());
        apart.extend_from_slice(graders);

        let existing = apart.iter().filter_map(|path| path.canonicalize().ok());
        let mut left_out: BTreeSet<_> = existing.filter(|path| !root.starts_with(path)).collect();
        left_out.insert(root.join(OWN_FOLDER));
        let snapshots = runs_folder::shared(&runs).join("snapshots");
        Ok(Codebase {
            store: Repository::around(&root).map(|repository| Store::new(repository, snapshots)),
            root,
            left_out,
        })
    }

    /// Whether a path, from the repository's top, is no part of the app.
    fn leaves_out(&self, store: &Store, path: &Path) -> bool {
        let absolute = store.repository.top.join(path);
        let mut folders = absolute.ancestors();
        is_litter(path) || folders.any(|above| self.left_out.contains(above))
    }

    fn files_in_git(&self, store: &Store) -> Result<BTreeSet<PathBuf>> {
        let mut files = store.repository.files()?;
        files.retain(|path| !self.leaves_out(store, path));
        Ok(files)
    }

    /// The folder that the paths of `code` start from.
    pub fn top_of(&self, code: &Code) -> &Path {
        match (&self.store, code.git_id()) {
            (Some(store), Some(_)) => &store.repository.top,
            _ => &self.root,
        }
    }

    /// Today's files, listed as those of `code` were.
    pub fn files_like(&self, code: &Code, variant: &Variant) -> Result<BTreeSet<PathBuf>> {
        match (&self.store, code.git_id()) {
            (Some(store), Some(_)) => self.files_in_git(store),
            _ => Ok(self.files_outside_git(variant)),
        }
    }

    /// The code that the variant would run today. The user's files are saved, so that it can be run later too.
    pub fn code(&self, variant: &Variant) -> Result<Code> {
        let Some(store) = &self.store else {
            if variant.git.is_some() {
                let root = self.root.display();
                bail!("the variant sets `git`, but {root} is in no git repository. Take `git` out");
            }
            return Ok(Code::Files(self.fingerprints(variant)));
        };
        let Some(revision) = variant.git.clone() else {
            return Ok(Code::Snapshot(store.save(&self.files_in_git(store)?)?));
        };
        let commit = store.repository.commit(&revision).with_context(|| {
            format!("git has no commit `{revision}`. Fetch it, or correct `git` in onefold.toml")
        })?;
        Ok(Code::Commit { revision, commit })
    }

    fn is_part_of_the_app(&self, entry: &walkdir::DirEntry) -> bool {
        let name = entry.file_name().to_string_lossy();
        let is_apart = name.starts_with('.')
            || INSTALLED.contains(&&*name)
            || self.left_out.contains(entry.path())
            || entry.file_type().is_dir() && files::ignores_itself(entry.path());
        entry.depth() == 0 || !is_apart
    }

    /// Each source file, prompt and settings file, and whatever a command names.
    fn files_outside_git(&self, variant: &Variant) -> BTreeSet<PathBuf> {
        let found = walkdir::WalkDir::new(&self.root)
            .follow_links(true)
            .into_iter()
            .filter_entry(|entry| self.is_part_of_the_app(entry))
            .flatten()
            .take(MOST_FILES)
            .map(walkdir::DirEntry::into_path)
            .filter(|path| has_extension(path, &[CODE, PROMPTS, SETTINGS]));
        let words = variant.command.iter().chain(&variant.serve);
        let named = words.map(|word| self.root.join(word.trim_start_matches("./")));

        let files = found.chain(named).filter(|path| path.is_file());
        files
            .filter_map(|path| Some(path.strip_prefix(&self.root).ok()?.to_owned()))
            .collect()
    }

    fn fingerprints(&self, variant: &Variant) -> BTreeMap<String, String> {
        let mut fingerprints = BTreeMap::new();
        for path in self.files_outside_git(variant) {
            if let Ok(content) = std::fs::read(self.root.join(&path)) {
                fingerprints.insert(path.display().to_string(), files::fingerprint(content));
            }
        }
        fingerprints
    }

    /// The files that the app could use, and in which today's code differs from `old`.
    pub fn changes_since(&self, old: &Code, variant: &Variant) -> Result<Vec<Difference>> {
        if let Code::Files(old) = old {
            return Ok(self.changes_outside_git(old, &self.fingerprints(variant)));
        }
        let mut changes = self.differences(old, &self.code(variant)?);
        if variant.git.is_none() {
            self.keep_within_reach(&mut changes, variant)?;
        }
        Ok(changes)
    }

    /// Drops the changes in folders of the repository that the app could not load from.
    pub fn keep_within_reach(
        &self,
        changes: &mut Vec<Difference>,
        variant: &Variant,
    ) -> Result<()> {
        let Some(store) = &self.store else {
            return Ok(());
        };
        let top = &store.repository.top;
        let home = self.root.strip_prefix(top)?;
        let changed = || changes.iter().map(|change| PathBuf::from(&change.path));
        if changed().any(|path| !path.starts_with(home)) {
            let mut files = self.files_in_git(store)?;
            files.extend(changed());
            let others = Layout { top, home, files }.out_of_reach(variant);
            changes.retain(|change| {
                let path = Path::new(&change.path);
                !others.iter().any(|folder| path.starts_with(folder))
            });
        }
        Ok(())
    }

    /// The files in which two versions differ. Where that cannot be told, all of the code differs.
    pub fn differences(&self, old: &Code, new: &Code) -> Vec<Difference> {
        let listed = match (old, new) {
            (Code::Files(old), Code::Files(new)) => Some(self.changes_outside_git(old, new)),
            (Code::Commit { .. } | Code::Tree { .. }, Code::Snapshot(tree)) => {
                self.differences_from_commit(old, tree)
            }
            _ => old
                .git_id()
                .zip(new.git_id())
                .and_then(|(old, new)| self.differences_in_git(old, new)),
        };
        listed.unwrap_or_else(|| {
            vec![Difference {
                path: "the code".into(),
                is_new: false,
            }]
        })
    }

    /// Git commits a file in another form than it has on disk, so a change counts only if it shows in both forms.
    fn differences_from_commit(&self, old: &Code, snapshot: &str) -> Option<Vec<Difference>> {
        let as_committed = self.differences_in_git(old.git_id()?, snapshot)?;
        if as_committed.is_empty() {
            return Some(as_committed);
        }
        let store = self.store.as_ref()?;
        let checkout = self.kept_as(old).map(|commit| store.save_checkout(&commit));
        let Some(Ok(checkout)) = checkout else {
            return Some(as_committed);
        };
        let paths: BTreeSet<_> = as_committed
            .iter()
            .map(|change| Path::new(&change.path))
            .collect();
        let mut changes = self.differences_in_git(&checkout, snapshot)?;
        // A commit has a submodule as one path.
        changes.retain(|change| {
            Path::new(&change.path)
                .ancestors()
                .any(|path| paths.contains(path))
        });
        Some(changes)
    }

    fn differences_in_git(&self, old: &str, new: &str) -> Option<Vec<Difference>> {
        if old == new {
            return Some(Vec::new());
        }
        let store = self.store.as_ref()?;
        let mut changes = store.differences(old, new).ok()?;
        changes.retain(|change| !self.leaves_out(store, change.path.as_ref()));
        Some(changes)
    }

    fn changes_outside_git(
        &self,
        old: &BTreeMap<String, String>,
        new: &BTreeMap<String, String>,
    ) -> Vec<Difference> {
        let mut changes = Vec::new();
        for path in differing(old, new) {
            if self.left_out.contains(&self.root.join(&path)) {
                continue;
            }
            let is_new = !old.contains_key(&path);
            // A new file beside the config is most likely another variant's. In a folder, it may be picked up.
            if !is_new || path.contains('/') {
                changes.push(Difference { path, is_new });
            }
        }
        changes
    }

    /// The id by which `code` can be checked out, where it is still there.
    pub fn kept_as(&self, code: &Code) -> Option<String> {
        let store = self.store.as_ref()?;
        let id = match code {
            Code::Snapshot(tree) => tree,
            Code::Tree { snapshot, .. } => snapshot.as_ref()?,
            Code::Commit { commit, .. } => commit,
            Code::Files(_) => return None,
        };
        let is_kept = store.has(id) || store.repository.commit(id).is_some();
        is_kept.then(|| id.clone())
    }

    pub fn head(&self, code: &Code) -> Option<Head> {
        let id = code.git_id()?;
        let commit = match code {
            Code::Commit { commit, .. } => commit.clone(),
            _ => self.store.as_ref()?.repository.commit("HEAD")?,
        };
        let changes = self.differences_in_git(&commit, id)?;
        Some(Head {
            commit,
            uncommitted: changes.into_iter().map(|change| change.path).collect(),
        })
    }
}
