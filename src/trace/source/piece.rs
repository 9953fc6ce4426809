//! A part of a file that parses by itself.

use std::sync::Arc;

/// Where a piece lies, which is enough to read it again. It counts rows in Parquet, and decoded
/// bytes in any other file.
#[derive(Clone, Default)]
pub struct Extent {
    pub offset: u64,
    pub length: usize,
    /// What must come first for the bytes to be well formed: open brackets, or a header row.
    pub before: Arc<[u8]>,
    /// The brackets that must close the bytes.
    pub after: Vec<u8>,
    pub is_last: bool,
    /// Where the piece is among those that were kept unpacked.
    pub kept_at: Option<u64>,
}

impl Extent {
    pub fn is_whole_file(&self) -> bool {
        self.offset == 0 && self.is_last
    }
}

/// A part of a file that parses by itself.
pub struct Piece {
    pub extent: Extent,
    /// The file's bytes, between the extent's `before` and `after`. A piece of Parquet has none.
    pub bytes: Vec<u8>,
}

impl Piece {
    /// The offset in the decoded file of this index into `bytes`.
    pub(super) fn in_file(&self, index: usize) -> u64 {
        self.extent.offset + index.saturating_sub(self.extent.before.len()) as u64
    }
}

/// Where one piece ends and the next starts, with what makes each well formed.
pub struct Cut {
    pub end: usize,
    /// Where the next piece's own bytes start.
    pub resume: usize,
    pub closing: Vec<u8>,
    pub reopening: Vec<u8>,
}

impl Cut {
    /// A cut that drops nothing and adds nothing.
    pub fn at(end: usize) -> Self {
        Cut {
            end,
            resume: end,
            closing: Vec::new(),
            reopening: Vec::new(),
        }
    }
}
