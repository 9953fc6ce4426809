//! Finds the files behind the paths that the user gave.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

pub struct Source {
    /// As the user would name it.
    pub path: PathBuf,
    pub bytes: u64,
    /// Given by name, so it must be readable. A folder may hold other files.
    pub named: bool,
    /// A pipe's content, kept because traces are read twice.
    spool: Option<File>,
}

impl Source {
    pub fn open(&self) -> io::Result<File> {
        match &self.spool {
            Some(spool) => {
                let mut file = spool.try_clone()?;
                io::Seek::rewind(&mut file).map(|()| file)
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

/// Each file once, however many paths lead to it.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Source>> {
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
            found.add(
                path,
                path.canonicalize().with_context(unreadable)?,
                metadata.len(),
                true,
            );
            // Claude Code keeps a session's subagents in a folder named after its file.
            let subagents = path.with_extension("").join("subagents");
            if subagents.is_dir() {
                found.add_folder(&subagents)?;
            }
        } else {
            found.sources.push(Source::spooled(
                path,
                File::open(path).with_context(unreadable)?,
            )?);
        }
    }
    Ok(found.sources)
}

#[derive(Default)]
struct Found {
    sources: Vec<Source>,
    by_real_path: BTreeMap<PathBuf, usize>,
}

impl Found {
    fn add(&mut self, path: &Path, real: PathBuf, bytes: u64, named: bool) {
        let index = *self.by_real_path.entry(real).or_insert(self.sources.len());
        match self.sources.get_mut(index) {
            Some(source) => source.named |= named,
            None => self.sources.push(Source {
                path: path.into(),
                bytes,
                named,
                spool: None,
            }),
        }
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let unreadable = || {
            format!(
                "cannot read everything in {}; name the trace files themselves",
                folder.display()
            )
        };
        let real_folder = folder.canonicalize().with_context(unreadable)?;
        let walk = WalkDir::new(folder)
            .sort_by(|a, b| a.file_name().cmp(b.file_name()))
            .into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
            let entry = entry.with_context(unreadable)?;
            let path = entry.path();
            let Some(metadata) = path.metadata().ok().filter(|metadata| metadata.is_file()) else {
                continue;
            };
            let real = match entry.path_is_symlink() {
                true => path.canonicalize().with_context(unreadable)?,
                false => real_folder.join(path.strip_prefix(folder)?),
            };
            self.add(path, real, metadata.len(), false);
        }
        Ok(())
    }
}
