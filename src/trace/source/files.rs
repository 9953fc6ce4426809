//! Finds the files behind the paths that the user gave.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

/// A file or a pipe that may hold traces.
pub struct Source {
    /// The path as the user would write it.
    pub path: PathBuf,
    pub bytes: u64,
    /// Whether the user named it, so that it must hold traces. A folder may hold other files.
    pub named: bool,
    /// A pipe's content, kept because traces are read twice.
    spool: Option<File>,
}

impl Source {
    pub fn open(&self) -> io::Result<File> {
        match &self.spool {
            Some(spool) => {
                let mut file = spool.try_clone()?;
                file.rewind()?;
                Ok(file)
            }
            None => File::open(&self.path),
        }
    }

    pub fn name(&self) -> String {
        if self.path == Path::new("-") {
            "standard input".into()
        } else {
            self.path.display().to_string()
        }
    }

    fn spooled(path: &Path, mut pipe: impl Read) -> Result<Self> {
        // The file has no name, so nothing is left behind however the process ends.
        let mut spool = NamedTempFile::new()
            .context("cannot create a temporary file; set TMPDIR")?
            .into_file();
        let bytes = io::copy(&mut pipe, &mut spool).with_context(|| {
            format!(
                "cannot copy {} to a temporary file; set TMPDIR",
                path.display()
            )
        })?;
        Ok(Source {
            path: path.into(),
            bytes,
            named: true,
            spool: Some(spool),
        })
    }
}

/// Finds each file once, however many paths lead to it. `companion_folders` gives the folders that
/// are read along with a file, if they exist.
pub fn find(
    paths: &[PathBuf],
    companion_folders: fn(&Path) -> Vec<PathBuf>,
) -> Result<Vec<Source>> {
    let mut found = Found::default();
    for path in paths {
        if path == Path::new("-") {
            found
                .sources
                .push(Source::spooled(path, io::stdin().lock())?);
            continue;
        }
        let unreadable = || {
            format!(
                "cannot read {}; name a trace file, a folder, or - for standard input",
                path.display()
            )
        };
        let metadata = path.metadata().with_context(unreadable)?;
        if metadata.is_dir() {
            found.add_folder(path)?;
        } else if metadata.is_file() {
            let real = path.canonicalize().with_context(unreadable)?;
            found.add(path, real, metadata.len()).named = true;
            for folder in companion_folders(path) {
                if folder.is_dir() {
                    found.add_folder(&folder)?;
                }
            }
        } else {
            let pipe = File::open(path).with_context(unreadable)?;
            found.sources.push(Source::spooled(path, pipe)?);
        }
    }
    Ok(found.sources)
}

/// The files found so far.
#[derive(Default)]
struct Found {
    sources: Vec<Source>,
    by_real_path: BTreeMap<PathBuf, usize>,
    /// The real paths of the folders that a walk has started from.
    walked: BTreeSet<PathBuf>,
}

impl Found {
    /// Adds a file unless it is there already, and returns it.
    fn add(&mut self, path: &Path, real: PathBuf, bytes: u64) -> &mut Source {
        let index = *self.by_real_path.entry(real).or_insert(self.sources.len());
        if index == self.sources.len() {
            self.sources.push(Source {
                path: path.into(),
                bytes,
                named: false,
                spool: None,
            });
        }
        &mut self.sources[index]
    }

    /// Adds the files at or below a folder, and those of the folders that it links to.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let mut pending = VecDeque::from([folder.to_path_buf()]);
        while let Some(folder) = pending.pop_front() {
            let linked = self.walk(&folder).with_context(|| {
                format!(
                    "cannot read everything in {}; name the trace files themselves",
                    folder.display()
                )
            })?;
            pending.extend(linked);
        }
        Ok(())
    }

    /// Adds the files at or below a folder, unless it has been walked, and returns its links to other folders.
    fn walk(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let real_folder = folder.canonicalize()?;
        let mut linked = Vec::new();
        if !self.walked.insert(real_folder.clone()) {
            return Ok(linked);
        }
        let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name();
        for entry in walk
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git")
        {
            let entry = entry?;
            let path = entry.path();
            let place = real_folder.join(path.strip_prefix(folder)?);
            let Ok(metadata) = path.metadata() else {
                // A broken link is kept, so that the report names it as skipped.
                self.add(path, place, 0);
                continue;
            };
            let real = if entry.path_is_symlink() {
                path.canonicalize()?
            } else {
                place.clone()
            };
            if metadata.is_file() {
                self.add(path, real, metadata.len());
            } else if metadata.is_dir() && !place.starts_with(&real) {
                // Only a link leads elsewhere. One to a folder above it would take in all that lies around.
                linked.push(path.to_path_buf());
            }
        }
        Ok(linked)
    }
}
