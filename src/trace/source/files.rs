//! Finds the files behind the paths that the user gave.

use std::collections::BTreeMap;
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

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let unreadable = || {
            format!(
                "cannot read everything in {}; name the trace files themselves",
                folder.display()
            )
        };
        let real_folder = folder.canonicalize().with_context(unreadable)?;
        let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
            let entry = entry.with_context(unreadable)?;
            let path = entry.path();
            let Some(metadata) = path.metadata().ok().filter(|metadata| metadata.is_file()) else {
                continue;
            };
            let real = if entry.path_is_symlink() {
                path.canonicalize().with_context(unreadable)?
            } else {
                real_folder.join(path.strip_prefix(folder)?)
            };
            self.add(path, real, metadata.len());
        }
        Ok(())
    }
}
