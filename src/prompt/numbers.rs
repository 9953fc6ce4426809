//! Closes the gap that a removed item leaves in a numbered list.

use std::collections::BTreeMap;

use crate::pattern::pattern;

/// The numbered lists that an edit is in, by their indent.
#[derive(Default)]
pub struct Numbering(BTreeMap<usize, List>);

#[derive(Default)]
struct List {
    last_number: usize,
    removed_items: usize,
}

/// The number of the item that a line starts, if it starts one.
pub fn item_number(line: &str) -> Option<usize> {
    pattern!(r"^\s*([0-9]+)[.)]\s").captures(line)?[1]
        .parse()
        .ok()
}

impl Numbering {
    /// Takes note of the next paragraph's marker, and returns it with its new number.
    pub fn pass(&mut self, marker: &str, is_removed: bool) -> String {
        let Some(number) = item_number(marker) else {
            return marker.into();
        };
        let indent = marker.len() - marker.trim_start().len();
        let list = self.0.entry(indent).or_default();
        if number.checked_sub(1) != Some(list.last_number) {
            list.removed_items = 0;
        }
        let new_number = number - list.removed_items;
        list.last_number = number;
        list.removed_items += usize::from(is_removed && number > 0);
        marker.replacen(&number.to_string(), &new_number.to_string(), 1)
    }
}
