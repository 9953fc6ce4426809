//! Where a variant's code is run from: the user's folder, or a worktree of a commit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::config::Variant;
use crate::git::{Repository, Worktree};
use crate::process::Program;

const TIME_TO_PREPARE: Duration = Duration::from_secs(3_600);

pub struct Place {
    /// What stands for the folder of onefold.toml.
    pub folder: PathBuf,
    own_folder: PathBuf,
    /// With the top of the user's own tree.
    worktree: Option<(Worktree, PathBuf)>,
}

impl Place {
    pub fn here(root: &Path) -> Self {
        Place {
            folder: root.into(),
            own_folder: root.into(),
            worktree: None,
        }
    }

    /// `root` is canonical, and inside the repository.
    pub fn at_commit(
        root: &Path,
        repository: &Repository,
        commit: &str,
        variant: &Variant,
    ) -> Result<Self> {
        let worktree = repository.check_out(commit)?;
        let folder = worktree.top.join(root.strip_prefix(&repository.top)?);
        std::fs::create_dir_all(&folder)?;
        for path in &variant.copy {
            let climbs = path
                .components()
                .filter(|part| *part == std::path::Component::ParentDir)
                .count();
            if path.is_absolute()
                || climbs > folder.strip_prefix(&worktree.top)?.components().count()
            {
                bail!(
                    "`copy` names {}, which is outside the repository. Give a path inside it",
                    path.display()
                );
            }
            copy(&root.join(path), &folder.join(path)).with_context(|| {
                format!(
                    "cannot copy {} into the worktree. Correct `copy` in onefold.toml",
                    path.display()
                )
            })?;
        }
        let place = Place {
            folder,
            own_folder: root.into(),
            worktree: Some((worktree, repository.top.clone())),
        };
        if !variant.prepare.is_empty() {
            place
                .program(&variant.prepare, &variant.env)
                .run(String::new(), TIME_TO_PREPARE)
                .context("cannot prepare the worktree")?;
        }
        Ok(place)
    }

    /// The worktree's copy of a path in the user's own tree, where it has one.
    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let (worktree, own_top) = self
            .worktree
            .as_ref()
            .filter(|(worktree, _)| !path.starts_with(&worktree.top))?;
        Some(worktree.top.join(path.strip_prefix(own_top).ok()?)).filter(|copy| copy.exists())
    }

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
        let mut resolved = sources
            .iter()
            .take_while(|_| self.worktree.is_some())
            .filter_map(|source| self.folder.join(source).canonicalize().ok());
        let stale = resolved.find(|source| self.counterpart(source).is_some())?;
        Some(format!(
            "the app ran in a worktree of the old code, but loaded {} from your edited tree, as an editable install does. Set `prepare` to install it there, or put the worktree first with env = {{ PYTHONPATH = \"src\" }}",
            stale.display()
        ))
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let target = if entry.depth() == 0 {
            to.to_owned()
        } else {
            to.join(entry.path().strip_prefix(from)?)
        };
        std::fs::create_dir_all(target.parent().unwrap_or(to))?;
        // What the commit holds is the old code, and stays.
        if target.symlink_metadata().is_ok() {
            continue;
        } else if entry.depth() > 0 && entry.path_is_symlink() {
            std::os::unix::fs::symlink(std::fs::read_link(entry.path())?, target)?;
        } else if entry.path().is_file() {
            std::fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
