//! Keeps the pieces of compressed files, so that reading a sample again need not unpack all that comes before it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::limits;
use super::piece::Piece;

/// One temporary file for all pieces. It has no name, so nothing is left behind however the process ends.
#[derive(Default)]
pub struct Unpacked {
    file: OnceLock<Option<File>>,
    length: AtomicU64,
}

impl Unpacked {
    /// Notes in the piece's extent where it is kept. One that finds no room is unpacked again when it is needed.
    pub fn keep(&self, piece: &mut Piece) {
        let length = piece.bytes.len() as u64;
        let offset = self.length.fetch_add(length, Relaxed);
        if offset + length <= limits::UNPACKED_BYTES
            && let Some(file) = self.file.get_or_init(|| tempfile::tempfile().ok())
            && file.write_all_at(&piece.bytes, offset).is_ok()
        {
            piece.extent.kept_at = Some(offset);
        }
    }

    /// The bytes of a piece that was kept at this offset.
    pub(super) fn read(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let file = self.file.get().and_then(Option::as_ref);
        let mut bytes = vec![0; length];
        file.ok_or(io::ErrorKind::NotFound)?
            .read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}
