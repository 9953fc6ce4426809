//! Parses a piece with the parser for its layout.

use anyhow::Result;

use super::layout::Layout;
use super::piece::Piece;
use super::rows::Rows;
use super::{csv, json_rows, protobuf};

impl Piece {
    /// Hands each record to `rows`, and tells it of those that cannot be parsed.
    pub fn parse(&self, layout: &Layout, rows: &mut impl Rows) -> Result<()> {
        match layout {
            Layout::Lines => json_rows::parse_lines(self, rows),
            Layout::Document => json_rows::parse_document(self, rows),
            Layout::Csv { separator } => csv::parse(self, *separator, rows),
            Layout::Protobuf { framed } => protobuf::parse(self, *framed, rows),
            Layout::Parquet(file) => file.parse(&self.extent, rows)?,
            Layout::Empty | Layout::Unreadable(_) => {}
        }
        Ok(())
    }
}
