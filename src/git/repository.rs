//! What the user's repository says of its commits and its files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{git, output, paths};

#[derive(Clone)]
pub struct Repository {
    pub top: PathBuf,
}

impl Repository {
    /// The repository that holds a folder. One that ignores the folder does not count, as no commit could hold it.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = output(git(folder).args(["rev-parse", "--show-toplevel"])).ok()?;
        let top = Path::new(&top).canonicalize().ok()?;
        let folder = folder.join(".").canonicalize().ok()?;
        let is_ignored =
            folder != top && output(git(&top).arg("check-ignore").arg(&folder)).is_ok();
        (!is_ignored).then_some(Repository { top })
    }

    /// The submodule or other repository whose top is at a path in this one.
    pub(super) fn nested_at(&self, path: &Path) -> Option<Self> {
        let top = self.top.join(path);
        top.join(".git").exists().then_some(Repository { top })
    }

    /// The id of the commit that a revision names.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let verify = [
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ];
        output(git(&self.top).args(verify)).ok()
    }

    /// Each file on disk that git does not ignore, from the top, with those of nested repositories.
    pub fn files(&self) -> Result<BTreeSet<PathBuf>> {
        let list = ["ls-files", "-z", "-co", "--exclude-standard"];
        let mut files = BTreeSet::new();
        for path in paths(git(&self.top).args(list))? {
            let Ok(metadata) = self.top.join(&path).symlink_metadata() else {
                continue;
            };
            if metadata.is_file() || metadata.is_symlink() {
                files.insert(path);
            } else if let Some(nested) = self.nested_at(&path) {
                files.extend(nested.files()?.iter().map(|file| path.join(file)));
            }
        }
        // The index still lists the files of a folder that a link has replaced.
        let all = files.clone();
        files.retain(|file| !file.ancestors().skip(1).any(|above| all.contains(above)));
        Ok(files)
    }

    /// The files that git neither tracks nor ignores.
    pub fn untracked(&self) -> Result<BTreeSet<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--exclude-standard"];
        Ok(paths(git(&self.top).args(list))?.into_iter().collect())
    }

    pub(super) fn objects(&self) -> Result<PathBuf> {
        let relative = output(git(&self.top).args(["rev-parse", "--git-path", "objects"]))?;
        Ok(self.top.join(relative))
    }

    /// Makes an empty repository whose ids are of the same kind as this one's.
    pub(super) fn init_alike(&self, folder: &Path, flags: &[&str]) -> Result<()> {
        let format = output(git(&self.top).args(["rev-parse", "--show-object-format"]))?;
        let mut init = git(folder);
        init.env("GIT_DEFAULT_HASH", format);
        output(init.args(["init", "--quiet", "--template="]).args(flags)).map(drop)
    }
}
