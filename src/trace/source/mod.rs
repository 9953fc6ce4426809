//! From paths to records: finding files, decoding them, and cutting them into pieces that parse apart.

mod csv;
mod document;
mod files;
mod frame;
pub mod limits;
mod parquet;
mod pieces;
mod rows;
mod stream;
pub mod time;
pub mod value;

pub use files::{Source, find};
pub use pieces::{Layout, Piece, Pieces, Place};
pub use rows::{Fault, Record, Rows, Where};
