//! The ids, amounts and dates in a text.

use std::collections::BTreeSet;

use crate::pattern::pattern;

/// A shorter number, such as a count or a list's mark, turns up anywhere by chance.
const SHORTEST: usize = 3;

/// Each in one spelling, so that `$1,250.50` is `1250.5`, and `2027-02-17T13:00` holds `2027-02-17`.
pub fn values_in(text: &str) -> BTreeSet<String> {
    let value = pattern!(
        r"(?x) \d{4}-\d\d-\d\d | \d{1,3}(?:,\d{3})+(?:\.\d+)?\b | \d+\.\d+
          | [A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*"
    );
    let mut values = BTreeSet::new();
    for found in value.find_iter(text).map(|found| found.as_str()) {
        let is_code = found.len() == 6 && found.chars().all(|c| c.is_ascii_uppercase());
        if found.len() < SHORTEST || !is_code && !found.contains(|c: char| c.is_ascii_digit()) {
            continue;
        }
        let number = found.replace(',', "");
        values.insert(match number.split_once('.') {
            Some(_) => number.trim_end_matches('0').trim_end_matches('.').into(),
            None => number.to_lowercase(),
        });
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_the_same_however_it_is_written() {
        let told = values_in(
            "Order AB-1042 (KQWERT) cost $1,250.50, due 2027-02-17. It has 2 items, at 300.00.",
        );
        let found = values_in(
            r#"{"id":"ab-1042","code":"KQWERT","sum":1250.5,"due":"2027-02-17","each":300}"#,
        );
        assert_eq!(told, found);
        assert_eq!(told.len(), 5);
    }
}
