//! The ids, amounts and dates in a text, and those that a reply took from tools.

use std::collections::BTreeSet;

use super::calls::{own_calls, result_text};
use super::turns::reply_in;
use crate::agent::model::without_thinking;
use crate::pattern::pattern;
use crate::recording::{Recording, ToolStep};

/// A shorter number, such as a count or a list's mark, turns up anywhere by chance.
const SHORTEST: usize = 3;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// An id, an amount or a date in a text.
pub struct Fact {
    /// Its one spelling.
    pub value: String,
    /// Its spelling in the text.
    written: String,
    is_date: bool,
    is_notable: bool,
}

/// Every value, each in one spelling: `$1,250.50` is `1250.5`, `card_7334` is `7334`, and both `2027-02-17T13:00` and
/// `February 17` are `02-17`.
pub fn values_in(text: &str) -> BTreeSet<String> {
    found_in(text).map(|found| found.value).collect()
}

/// The values in what a tool answered.
pub fn values_in_result(step: &ToolStep) -> BTreeSet<String> {
    let text = result_text(step).unwrap_or_default().replace("\\n", " ");
    let mut values = values_in(&text);
    // A comma may group a number's digits, or part the items of a list.
    values.extend(values_in(&text.replace(',', " ")));
    values
}

/// The values that a turn's reply took from tool results, of that turn or an earlier one, in the reply's order.
pub fn facts_of(recording: &Recording, turn: usize) -> Vec<Fact> {
    let so_far = &recording.turns[..=turn];
    let users = so_far.iter().filter_map(|turn| turn.user.as_ref());
    let mut known = BTreeSet::from_iter(users.flat_map(|user| values_in(user.reveal())));
    let reply = without_thinking(&reply_in(recording, turn).unwrap_or_default());
    let mut facts =
        Vec::from_iter(notable_in(&reply).filter(|new| known.insert(new.value.clone())));
    // Results can be long, so they are searched only where there is something to find.
    if !facts.is_empty() {
        let calls = so_far.iter().flat_map(own_calls);
        let found = BTreeSet::from_iter(calls.flat_map(|(_, step)| values_in_result(step)));
        facts.retain(|fact| found.contains(&fact.value));
    }
    facts
}

impl Fact {
    /// A regex that finds it in any of its usual spellings, and not inside a longer number.
    pub fn pattern(&self) -> String {
        if self.is_date {
            return date_pattern(&self.value);
        }
        if pattern!(r"^[0-9]+(\.[0-9]+)?$").is_match(&self.value) {
            return number_pattern(&self.value);
        }
        // An id holds only letters, digits and hyphens.
        format!(r"{}(?!\d)", self.written)
    }
}

/// `date` is a month and a day, as in `02-17`.
fn date_pattern(date: &str) -> String {
    let (month, day) = date.split_once('-').unwrap_or_default();
    let index = month
        .parse::<usize>()
        .ok()
        .and_then(|own| own.checked_sub(1));
    let Some(name) = index.and_then(|index| MONTHS.get(index)) else {
        return date.into();
    };
    let [month, day] = [month, day].map(|number| match number.strip_prefix('0') {
        Some(digit) => format!("0?{digit}"),
        None => number.into(),
    });
    let in_digits = format!("{month}[-/]{day}|{day}[./]{month}");
    let in_words = format!(r"{name}\w*\.? {day}|{day}\w* (of )?{name}");
    format!(r"(?<!\d)({in_digits}|{in_words})(?!\d)")
}

fn number_pattern(number: &str) -> String {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let groups = whole.as_bytes().rchunks(3).rev();
    let whole = Vec::from_iter(groups.map(String::from_utf8_lossy)).join(",?");
    if fraction.is_empty() {
        format!(r"(?<!\d|\d\.){whole}(?!\d|\.0*[1-9])")
    } else {
        format!(r"(?<!\d){whole}\.{fraction}0*(?!\d)")
    }
}

/// The values that would not be there by chance.
fn notable_in(text: &str) -> impl Iterator<Item = Fact> {
    found_in(text).filter(|found| found.is_notable)
}

fn found_in(text: &str) -> impl Iterator<Item = Fact> {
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
        Some(Fact {
            value,
            written: parts[0].into(),
            is_date: true,
            is_notable: true,
        })
    })
}

fn plain_value(word: &str, is_money: bool) -> Option<Fact> {
    let is_code = word.len() == 6 && word.chars().all(|c| c.is_ascii_uppercase());
    if !is_code && !word.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let mut value = word.replace(',', "").to_lowercase();
    if value.contains('.') {
        value = value.trim_end_matches('0').trim_end_matches('.').into();
    }
    let is_notable = word.len() >= SHORTEST || is_money && value.len() > 1;
    Some(Fact {
        value,
        written: word.into(),
        is_date: false,
        is_notable,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::Checks;

    fn notable_values_in(text: &str) -> BTreeSet<String> {
        notable_in(text).map(|fact| fact.value).collect()
    }

    #[test]
    fn a_pattern_finds_its_fact_in_other_spellings_and_no_other_value() {
        for (fact, same, others) in [
            ("$1,250.50", ["1250.5", "1,250.50."], ["11250.5", "1250.55"]),
            ("300.00", ["$300.", "300.0"], ["300.5", "1.300"]),
            (
                "2027-02-07",
                ["February 7th", "7 Feb"],
                ["Feb 17", "2027-12-07"],
            ),
            ("May 17", ["17th of May", "5/17/2027"], ["May 1", "June 17"]),
            (
                "AB-1042",
                ["ab-1042", "订单AB-1042退款"],
                ["AB-10421", "AB-104"],
            ),
        ] {
            let source = notable_in(fact).next().unwrap().pattern();
            let finds = |text| Checks::pattern(&source).unwrap().is_match(text).unwrap();
            assert!(finds(fact) && same.into_iter().all(finds), "{source}");
            assert!(!others.into_iter().any(finds), "{source}");
        }
    }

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
