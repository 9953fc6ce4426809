//! Reading text as people save it, and writing files whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;

const IGNORE_ALL: &str = "# This folder holds what users and tools said.\n*\n";

/// A file's bytes as UTF-8. A byte-order mark tells UTF-16, and is removed.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(unreadable)?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let mut bytes = Vec::with_capacity(size as usize);
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file)
        .read_to_end(&mut bytes)
        .with_context(unreadable)?;
    Ok(bytes)
}

/// A file's text. An error names the first line that is not UTF-8.
pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = memchr::memchr_iter(b'\n', valid).count() + 1;
        anyhow!(
            "{}, line {line}: it is not UTF-8 text. Save the file as UTF-8",
            path.display()
        )
    })
}

/// Replaces a file whole, or not at all.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(content.as_ref())?))
}

/// Replaces `path` only once `fill` has succeeded and the bytes are on disk.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    replace(path, fill).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe, such as /dev/stdout, cannot be replaced.
    if let Some(existing) = &existing
        && !existing.is_file()
    {
        return fill(&mut File::options().write(true).open(path)?);
    }
    // A link stays a link.
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(Path::new("/"));
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix(".onefold-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    fill(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(&target).map_err(|failure| failure.error)?;
    written_so_far().insert(target.canonicalize().unwrap_or(target));
    Ok(())
}

fn written_so_far() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static WRITTEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    WRITTEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The canonical path of each file that this process has written whole.
pub fn written() -> BTreeSet<PathBuf> {
    written_so_far().clone()
}

/// Writes a new file. Says `false`, and changes nothing, where one exists.
pub fn create(path: &Path, content: impl AsRef<[u8]>) -> Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    write(path, content)?;
    Ok(true)
}

/// Creates a folder if need be, keeps other users out of it, and makes git ignore all that it holds.
pub fn ensure_private_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
    // A mounted or shared folder may refuse this, and must still be ignored.
    _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
    if ignores_itself(path) {
        return Ok(());
    }
    let ignore_file = path.join(".gitignore");
    let mut rules = fs::read(&ignore_file).unwrap_or_default();
    if !rules.is_empty() {
        rules.push(b'\n');
    }
    rules.extend(IGNORE_ALL.as_bytes());
    write(&ignore_file, rules)
}

/// Whether the folder's own `.gitignore` ends by hiding everything.
pub fn ignores_itself(folder: &Path) -> bool {
    let rules = fs::read_to_string(folder.join(".gitignore")).unwrap_or_default();
    rules.lines().last() == Some("*")
}

/// A short hash that tells content apart. It is no defence against someone who wants a collision.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(content.as_ref()))
}

/// Whether it can be a file's name, and cannot be taken for a flag.
pub fn is_safe_name(name: &str) -> bool {
    (1..=120).contains(&name.len())
        && !name.starts_with(['.', '-'])
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.+".contains(c))
}
