//! One task's runs on both sides.

use crate::eval::Row;

pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

/// One task's runs, indexed by `BEFORE` and `AFTER`. No list is empty.
pub struct Paired<'a> {
    pub id: &'a str,
    pub all: [Vec<&'a Row>; 2],
    /// The runs that are no reruns, or all of them where a side has only reruns.
    pub planned: [Vec<&'a Row>; 2],
}

impl<'a> Paired<'a> {
    pub fn new(id: &'a str, sides: [&'a [Row]; 2]) -> Self {
        let planned = |rows: &'a [Row]| {
            let has_planned = rows.iter().any(|row| !row.rerun);
            rows.iter()
                .filter(|row| !row.rerun || !has_planned)
                .collect()
        };
        Paired {
            id,
            all: sides.map(|rows| rows.iter().collect()),
            planned: sides.map(planned),
        }
    }

    pub fn reruns(&self, side: usize) -> usize {
        self.all[side].len() - self.planned[side].len()
    }
}
