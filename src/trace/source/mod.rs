//! From paths to records: finding files, decoding them, and cutting them into pieces that parse
//! apart.

mod csv;
mod csv_rows;
mod document;
mod fault;
mod files;
mod json_rows;
mod layout;
pub mod limits;
mod parquet;
mod parse;
mod piece;
mod pieces;
mod protobuf;
mod rows;
mod stream;
mod table;
pub mod time;
mod unpacked;
pub mod value;
mod zstd_frames;

pub use fault::{Fault, Location};
pub use files::{Source, find};
pub use layout::Layout;
pub use piece::{Extent, Piece};
pub use pieces::Pieces;
pub use rows::{RawRecord, Rows};
pub use table::Table;
pub use unpacked::Unpacked;
