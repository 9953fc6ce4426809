//! Moves the snapshots that version 0.1.0 kept under `refs/onefold/` out of the user's repository.

use std::collections::BTreeSet;

use anyhow::Result;

use super::store::Store;
use super::{feed, git, output};

impl Store {
    /// Moves the snapshots, and says how many. `own_commits` gives those that this project's results name.
    pub fn adopt_snapshots(
        &self,
        config_name: &str,
        own_commits: impl Fn() -> BTreeSet<String>,
    ) -> Result<usize> {
        let top = &self.repository.top;
        let format = "--format=%(objectname) %(refname)";
        let listed = output(git(top).args(["for-each-ref", format, "refs/onefold/"]))?;
        let mut snapshots: Vec<_> = listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        if !snapshots.is_empty() && self.may_serve_other_projects(config_name)? {
            let own = own_commits();
            snapshots.retain(|(commit, _)| own.contains(*commit));
        }
        if snapshots.is_empty() {
            return Ok(0);
        }

        self.create()?;
        let mut commits = String::new();
        let mut deletions = String::new();
        for (commit, reference) in &snapshots {
            commits += &format!("{commit}\n");
            deletions += &format!("delete {reference} {commit}\n");
        }
        // Git drafts a pack among the objects that it reads, which may be on another disk than the store.
        let mut pack = self.git();
        pack.env(
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            serde_json::to_string(&self.repository.objects()?)?,
        );
        pack.args(["pack-objects", "--quiet", "--revs"]);
        pack.arg(self.folder.join("objects/pack/pack"));
        feed(&mut pack, commits.as_bytes())?;
        // The refs go only once the store holds every object by itself.
        let check = ["rev-list", "--quiet", "--objects", "--stdin"];
        feed(self.git().args(check), commits.as_bytes())?;
        let delete = ["update-ref", "--stdin"];
        feed(git(top).args(delete), deletions.as_bytes())?;
        Ok(snapshots.len())
    }

    /// Whether another project or worktree may have results that need some of the snapshots.
    fn may_serve_other_projects(&self, config_name: &str) -> Result<bool> {
        let worktrees = output(git(&self.repository.top).args(["worktree", "list"]))?;
        let files = self.repository.files()?;
        let configs = files.iter().filter(|path| path.ends_with(config_name));
        Ok(worktrees.lines().count() > 1 || configs.count() > 1)
    }
}
