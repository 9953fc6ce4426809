//! Where a variant's code is run from: the user's folder, or a worktree of a commit.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::node_modules::Trees;
use crate::config::Variant;
use crate::git::{Store, Worktree};
use crate::process::Program;

const TIME_TO_PREPARE: Duration = Duration::from_secs(3_600);

/// The folder that an app runs in.
pub struct Workdir {
    /// The folder that stands for the folder of onefold.toml.
    pub folder: PathBuf,
    /// The folder of onefold.toml itself.
    own_folder: PathBuf,
    checkout: Option<Checkout>,
}

/// A worktree that stands in for the user's own tree.
struct Checkout {
    worktree: Worktree,
    own_top: PathBuf,
}

impl Workdir {
    pub fn here(root: &Path) -> Self {
        Workdir {
            folder: root.into(),
            own_folder: root.into(),
            checkout: None,
        }
    }

    /// Checks a commit or a snapshot out, and readies it. `root` is canonical, and inside the repository.
    pub fn checked_out(root: &Path, store: &Store, id: &str, variant: &Variant) -> Result<Self> {
        let repository = &store.repository;
        let worktree = store.check_out(id)?;
        let folder = worktree.top.join(root.strip_prefix(&repository.top)?);
        std::fs::create_dir_all(&folder)?;
        let depth = folder.strip_prefix(&worktree.top)?.components().count();
        let todays_files = repository.files()?;
        // A file that git sees and the old version lacks is new code, unless `copy` names that very file.
        let is_todays_code = |file: &Path| {
            let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
            let file = folder
                .unwrap_or_default()
                .join(file.file_name().unwrap_or_default());
            let inside = file.strip_prefix(&repository.top);
            inside.is_ok_and(|inside| todays_files.contains(inside))
        };
        for path in &variant.copy {
            let shown = path.display();
            let climbs = path
                .components()
                .filter(|part| *part == Component::ParentDir);
            if path.is_absolute() || climbs.count() > depth {
                bail!(
                    "`copy` names {shown}, which is outside the repository. Give a path inside it"
                );
            }
            copy(&root.join(path), &folder.join(path), &is_todays_code).with_context(|| {
                format!("cannot copy {shown} into the worktree. Correct `copy` in onefold.toml")
            })?;
        }
        let worktree_top = worktree.top.clone();
        let workdir = Workdir {
            folder,
            own_folder: root.into(),
            checkout: Some(Checkout {
                worktree,
                own_top: repository.top.clone(),
            }),
        };
        if !variant.prepare.is_empty() {
            workdir
                .program(&variant.prepare, &variant.env)
                .run(String::new(), TIME_TO_PREPARE)
                .context("cannot prepare the worktree")?;
        }
        // This comes last, so that an installer in `prepare` cannot write through the links.
        let trees = Trees {
            own: &repository.top,
            worktree: &worktree_top,
        };
        trees.lend_packages().context(
            "cannot lend node_modules to the worktree. Set `prepare` to install the packages there",
        )?;
        Ok(workdir)
    }

    /// The worktree's copy of a path in the user's own tree, where it has one.
    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let Checkout { worktree, own_top } = self.checkout.as_ref()?;
        if path.starts_with(&worktree.top) {
            return None;
        }
        let copy = worktree.top.join(path.strip_prefix(own_top).ok()?);
        // A borrowed package is the same file in both trees.
        let is_borrowed = copy.canonicalize().ok()? == path;
        (!is_borrowed).then_some(copy)
    }

    /// A command to run here, with its paths into the user's own tree moved to the worktree.
    pub fn program(&self, words: &[String], env: &BTreeMap<String, String>) -> Program {
        let moved = |text: &String| {
            self.counterpart(text.as_ref())
                .map_or(text.clone(), |path| path.display().to_string())
        };
        let mut words: Vec<_> = words.iter().map(moved).collect();
        // An interpreter in an ignored folder, such as .venv/bin/python, is in no commit.
        if let [program, _, ..] = &mut words[..]
            && program.contains('/')
            && !self.folder.join(&program).exists()
        {
            *program = self.own_folder.join(&program).display().to_string();
        }
        Program {
            words,
            folder: self.folder.clone(),
            env: env
                .iter()
                .map(|(name, value)| (name.clone(), moved(value)))
                .collect(),
        }
    }

    /// Says so when an app in a worktree has loaded a file of the user's own tree.
    pub fn stale_among(&self, sources: &[PathBuf]) -> Option<String> {
        let stale = sources
            .iter()
            .filter_map(|source| self.folder.join(source).canonicalize().ok())
            .find(|source| self.counterpart(source).is_some())?;
        Some(format!(
            "the app ran in a worktree of the old code, but loaded {} from your edited tree, \
             as an editable install does. Set `prepare` to install it there, \
             or put the worktree first with env = {{ PYTHONPATH = \"src\" }}",
            stale.display()
        ))
    }
}

/// A submodule's `.git` file points into the user's repository.
fn is_submodule_link(entry: &walkdir::DirEntry) -> bool {
    entry.file_name() == ".git" && entry.file_type().is_file()
}

fn copy(from: &Path, to: &Path, is_todays_code: &impl Fn(&Path) -> bool) -> Result<()> {
    for entry in walkdir::WalkDir::new(from)
        .into_iter()
        .filter_entry(|entry| !is_submodule_link(entry))
    {
        let entry = entry?;
        if entry.depth() > 0 && is_todays_code(entry.path()) {
            continue;
        }
        let target = if entry.depth() == 0 {
            to.to_owned()
        } else {
            to.join(entry.path().strip_prefix(from)?)
        };
        std::fs::create_dir_all(target.parent().unwrap_or(to))?;
        // What the commit holds is the old code, and stays.
        if target.symlink_metadata().is_ok() {
            continue;
        }
        if entry.depth() > 0 && entry.path_is_symlink() {
            std::os::unix::fs::symlink(std::fs::read_link(entry.path())?, target)?;
        } else if entry.path().is_file() {
            std::fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
