//! The ids, amounts and dates in a text.

use std::collections::BTreeSet;

use crate::pattern::pattern;

/// A shorter number, such as a count or a list's mark, turns up anywhere by chance.
const SHORTEST: usize = 3;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// A value in its one spelling.
struct Found {
    value: String,
    is_notable: bool,
}

/// Every value, each in one spelling: `$1,250.50` is `1250.5`, `card_7334` is `7334`, and both `2027-02-17T13:00` and
/// `February 17` are `02-17`.
pub fn values_in(text: &str) -> BTreeSet<String> {
    found_in(text).map(|found| found.value).collect()
}

/// The values that would not be there by chance.
pub fn notable_values_in(text: &str) -> BTreeSet<String> {
    let notable = found_in(text).filter(|found| found.is_notable);
    notable.map(|found| found.value).collect()
}

fn found_in(text: &str) -> impl Iterator<Item = Found> {
    let value = pattern!(
        r"(?x) [0-9]{4}-(?<date>[0-9]{2}-[0-9]{2})(?:T[0-9:.]+Z?)?
          | (?:(?<day_first>[0-9]{1,2})(?:st|nd|rd|th)?\ )?
            (?<month>Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?
              |Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b
            (?:\.?\ (?<day>[0-9]{1,2})(?:st|nd|rd|th)?\b)? (?:,?\ [0-9]{4}\b)?
          | (?<currency>[$€£])?
            (?<plain>[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?\b | [0-9]+\.[0-9]+ | [A-Za-z0-9]+(?:-[A-Za-z0-9]+)*)"
    );
    value.captures_iter(text).filter_map(|parts| {
        if let Some(plain) = parts.name("plain") {
            return plain_value(plain.as_str(), parts.name("currency").is_some());
        }
        let value = match parts.name("date") {
            Some(date) => date.as_str().to_owned(),
            None => {
                let name = parts["month"].to_lowercase();
                let month = MONTHS.iter().position(|own| name.starts_with(own))? + 1;
                let day = parts.name("day").or(parts.name("day_first"))?.as_str();
                format!("{month:02}-{day:0>2}")
            }
        };
        Some(Found {
            value,
            is_notable: true,
        })
    })
}

fn plain_value(word: &str, is_money: bool) -> Option<Found> {
    let is_code = word.len() == 6 && word.chars().all(|c| c.is_ascii_uppercase());
    if !is_code && !word.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let mut value = word.replace(',', "").to_lowercase();
    if value.contains('.') {
        value = value.trim_end_matches('0').trim_end_matches('.').into();
    }
    let is_notable = word.len() >= SHORTEST || is_money && value.len() > 1;
    Some(Found { value, is_notable })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_the_same_however_it_is_written() {
        let told = notable_values_in(
            "Order AB-1042 (KQWERT) cost $1,250.50, due 2027-02-17. It has 2 items, at 300.00.",
        );
        let found = values_in(
            r#"{"id":"ab-1042","code":"KQWERT","sum":1250.5,"due":"2027-02-17","each":300}"#,
        );
        assert_eq!(told, found);
        assert_eq!(told.len(), 5);
    }

    #[test]
    fn values_are_found_as_people_write_them() {
        let told = notable_values_in(
            "Your card ending in 7334 pays $80 on May 7th, 2027 and 3 June, in 2 parts.",
        );
        let found = values_in(r#"["credit_card_7334", 80, "2027-05-07T13:00:00", "2027-06-03"]"#);
        assert_eq!(told, found);
    }
}
