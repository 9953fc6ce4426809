//! Short forms of long names, which keep the words that tell them apart.

use std::collections::BTreeSet;

use textwrap::core::display_width;

use crate::{escape, words};

/// The columns that a label fills.
pub const USUAL_WIDTH: usize = 24;
/// The columns that it may take where it needs them to differ from the others.
const MOST_WIDTH: usize = 30;
/// A longer run without a break, such as a hash or Chinese, counts as several words.
const WORD_WIDTH: usize = 12;

/// A label for each name. No two are the same.
pub fn labels<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let visible = |name| words::one_line(&escape::terminal(name));
    let names: Vec<_> = names.into_iter().map(visible).collect();
    let all: Vec<_> = names.iter().map(|name| words_of(name)).collect();
    let mut labels = Vec::new();
    for (name, words) in names.iter().zip(&all) {
        let short = if display_width(name) <= USUAL_WIDTH {
            name.clone()
        } else {
            abbreviated(words, &all)
        };
        let mut label = short.clone();
        let mut number = 1;
        while labels.contains(&label) {
            number += 1;
            label = format!("{short} #{number}");
        }
        labels.push(label);
    }
    labels
}

/// The name in pieces, each with the separator that follows it.
fn words_of(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    for ((end, next), last) in name.char_indices().skip(1).zip(name.chars()) {
        let follows_separator = !last.is_alphanumeric() && next.is_alphanumeric();
        let is_hump = last.is_lowercase() && next.is_uppercase();
        if follows_separator || is_hump || display_width(&name[start..end]) >= WORD_WIDTH {
            words.push(&name[start..end]);
            start = end;
        }
    }
    words.push(&name[start..]);
    words
}

/// The first word, each word at which it parts from another name, and as many more as fit.
fn abbreviated(words: &[&str], all: &[Vec<&str>]) -> String {
    let last = words.len() - 1;
    let mut kept = BTreeSet::from([0]);
    for other in all.iter().filter(|other| *other != words) {
        let shared = words.iter().zip(other).take_while(|(own, its)| own == its);
        kept.insert(shared.count().min(last));
    }
    while display_width(&joined(words, &kept)) > MOST_WIDTH {
        kept.pop_first();
    }
    keep_if_it_fits(words, &mut kept, last);
    for index in kept.clone() {
        // A number means little without the word before it.
        if index > 0 && words[index].starts_with(char::is_numeric) {
            keep_if_it_fits(words, &mut kept, index - 1);
        }
    }
    for index in 0..last {
        if !keep_if_it_fits(words, &mut kept, index) {
            break;
        }
    }
    joined(words, &kept)
}

/// Returns whether the word is kept.
fn keep_if_it_fits(words: &[&str], kept: &mut BTreeSet<usize>, index: usize) -> bool {
    if kept.insert(index) && display_width(&joined(words, kept)) > USUAL_WIDTH {
        kept.remove(&index);
    }
    kept.contains(&index)
}

/// The kept words, with an ellipsis for each run of others.
fn joined(words: &[&str], kept: &BTreeSet<usize>) -> String {
    let mut label = String::new();
    if !kept.contains(&0) {
        label.push('…');
    }
    for &index in kept {
        if index + 1 == words.len() || kept.contains(&(index + 1)) {
            label += words[index];
        } else {
            label += words[index].trim_end_matches(['_', '-', ' ', '.']);
            label.push('…');
        }
    }
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_keep_the_words_in_which_they_differ() {
        let names = [
            "router",
            "customer_support_billing_specialist_agent",
            "customer_support_refunds_specialist_agent",
            "InternationalShippingSpecialistEurope",
            "InternationalShippingSpecialistAsia",
            "regional_delivery_desk_zone_1",
            "regional_delivery_desk_zone_2",
        ];
        assert_eq!(
            labels(names),
            [
                "router",
                "customer…billing…agent",
                "customer…refunds…agent",
                "International…Europe",
                "International…Asia",
                "regional_delivery…zone_1",
                "regional_delivery…zone_2"
            ]
        );
    }

    #[test]
    fn any_names_get_short_labels_that_all_differ() {
        let parts = [
            "support_",
            "a",
            "Desk",
            " ",
            "\t",
            "客户服务",
            "0f3a9c",
            "…",
            "__",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let mut name = || {
                let ending = (0..random.usize(..8)).map(|_| parts[random.usize(..parts.len())]);
                format!("customer_service_{}", String::from_iter(ending))
            };
            let names: Vec<_> = (0..20).map(|_| name()).collect();
            let labels = labels(names.iter().map(String::as_str));
            assert_eq!(BTreeSet::from_iter(&labels).len(), names.len());
            let most = MOST_WIDTH + " #20".len();
            assert!(labels.iter().all(|label| display_width(label) <= most));
        }
    }
}
