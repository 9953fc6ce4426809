//! Makes one text of the versions that conversations had, with a placeholder for what varies.
//!
//! This makes a draft usable, and not safe: what stays the same may still be a customer's.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::audit::wording;

/// Stands for words or values that differ between conversations.
pub const PLACEHOLDER: &str = "{{varies}}";
/// A changed line is compared with this many lines, which keeps the work linear.
const LINES_COMPARED: usize = 16;

/// Each distinct text with the conversations that had it, in the order in which they were seen.
#[derive(Default)]
pub struct Versions<'a> {
    texts: Vec<(&'a str, BTreeSet<u64>)>,
    places: HashMap<&'a str, usize>,
}

/// The lines of all versions.
#[derive(Default)]
pub struct Blend {
    /// One for each line of the first version.
    pub lines: Vec<String>,
    /// The lines that only other versions have.
    pub further_lines: Vec<String>,
}

/// One line, through all the versions that have it or one like it.
struct Line<'a> {
    text: &'a str,
    varying_words: HashSet<&'a str>,
    conversations: BTreeSet<u64>,
}

impl<'a> Versions<'a> {
    pub fn add(&mut self, text: &'a str, conversation: u64) {
        let place = *self.places.entry(text).or_insert(self.texts.len());
        if place == self.texts.len() {
            self.texts.push((text, BTreeSet::new()));
        }
        self.texts[place].1.insert(conversation);
    }

    pub fn blend(&self) -> Blend {
        let Some(((first, had_first), others)) = self.texts.split_first() else {
            return Blend::default();
        };
        let mut lines: Vec<_> = first
            .lines()
            .map(|text| Line::new(text, had_first))
            .collect();
        let in_first = lines.len();
        let mut conversations = had_first.clone();
        for (text, had_it) in others {
            add_version(&mut lines, text, had_it);
            conversations.extend(had_it);
        }
        // Among many conversations, a line like no other is that conversation's data, unless it gives a rule.
        let written = |line: &Line| {
            let is_one_off = conversations.len() > 2 && line.conversations.len() == 1;
            let is_blank = line.text.trim().is_empty();
            if is_one_off && !is_blank && !wording::Line::new(line.text).is_rule() {
                PLACEHOLDER.into()
            } else {
                line.with_placeholders()
            }
        };
        let mut further_lines: Vec<String> = lines[in_first..].iter().map(written).collect();
        let mut seen = HashSet::default();
        further_lines.retain(|line| !line.trim().is_empty() && seen.insert(line.clone()));
        Blend {
            lines: lines[..in_first].iter().map(written).collect(),
            further_lines,
        }
    }

    /// The blend as one text.
    pub fn text(&self) -> String {
        let mut blend = self.blend();
        blend.lines.append(&mut blend.further_lines);
        blend.lines.dedup_by(|a, b| a == b && a == PLACEHOLDER);
        blend.lines.join("\n")
    }
}

/// Matches each line of a version with the same line or one like it, or else adds it.
fn add_version<'a>(lines: &mut Vec<Line<'a>>, version: &'a str, conversations: &BTreeSet<u64>) {
    let own: HashSet<&str> = version.lines().collect();
    let mut known = HashMap::default();
    let mut is_taken = Vec::new();
    for (place, line) in lines.iter_mut().enumerate() {
        let is_here = own.contains(line.text);
        is_taken.push(is_here);
        if is_here {
            line.conversations.extend(conversations);
            known.entry(line.text).or_insert(place);
        }
    }
    let count = lines.len();
    let mut next = 0;
    for text in version.lines() {
        if let Some(place) = known.get(text) {
            if !text.trim().is_empty() {
                next = place + 1;
            }
            continue;
        }
        let following = (next..count).take(LINES_COMPARED);
        let latest = count.saturating_sub(LINES_COMPARED)..count;
        let words = text.split_whitespace().collect();
        let mut candidates = following.chain(latest).filter(|place| !is_taken[*place]);
        match candidates.find(|place| lines[*place].is_like(&words)) {
            Some(place) => {
                lines[place].add(&words, conversations);
                is_taken[place] = true;
                next = place + 1;
            }
            None => lines.push(Line::new(text, conversations)),
        }
    }
}

impl<'a> Line<'a> {
    fn new(text: &'a str, conversations: &BTreeSet<u64>) -> Self {
        Line {
            text,
            varying_words: HashSet::default(),
            conversations: conversations.clone(),
        }
    }

    /// Whether a line of these words is this one with something else filled in.
    fn is_like(&self, other: &HashSet<&str>) -> bool {
        let own: Vec<_> = self.text.split_whitespace().collect();
        let shared = own.iter().filter(|word| other.contains(*word)).count();
        // A line that only adds words may add a rule, so it stands by itself.
        if shared == 0 || shared == own.len() {
            return false;
        }
        let has_same_label = own[0].ends_with(':') && other.contains(own[0]);
        has_same_label || shared * 2 >= own.len().min(other.len())
    }

    fn add(&mut self, other: &HashSet<&str>, conversations: &BTreeSet<u64>) {
        let words = self.text.split_whitespace();
        let missing = words.filter(|word| !other.contains(word));
        self.varying_words.extend(missing);
        self.conversations.extend(conversations);
    }

    fn with_placeholders(&self) -> String {
        if self.varying_words.is_empty() {
            return self.text.into();
        }
        let mut words: Vec<String> = Vec::new();
        for word in self.text.split_whitespace() {
            if !self.varying_words.contains(word) {
                words.push(word.into());
                continue;
            }
            words.pop_if(|last| last == PLACEHOLDER);
            let unpunctuated = word.trim_end_matches(['.', ',', ';', ':', '!', '?']);
            words.push(format!("{PLACEHOLDER}{}", &word[unpunctuated.len()..]));
        }
        let indent = &self.text[..self.text.len() - self.text.trim_start().len()];
        format!("{indent}{}", words.join(" "))
    }
}

/// One JSON Schema from the versions that conversations had. It has every key that any of them has.
pub fn blend_schemas(versions: &[(&Value, u64)]) -> Value {
    let Some(&(first, _)) = versions.first() else {
        return Value::Null;
    };
    if versions.iter().all(|(value, _)| *value == first) {
        return first.clone();
    }
    match first {
        Value::Object(_) => {
            let mut blended = serde_json::Map::new();
            let objects = versions.iter().filter_map(|(value, _)| value.as_object());
            for key in objects.flat_map(|object| object.keys()) {
                if !blended.contains_key(key) {
                    blended.insert(key.clone(), blend_field(versions, key));
                }
            }
            blended.into()
        }
        Value::Array(_) => {
            let mut items = shared_items(versions);
            items.push(PLACEHOLDER.into());
            items.into()
        }
        _ => PLACEHOLDER.into(),
    }
}

fn blend_field(objects: &[(&Value, u64)], key: &str) -> Value {
    let versions: Vec<_> = objects
        .iter()
        .filter_map(|(object, conversation)| Some((object.get(key)?, *conversation)))
        .collect();
    match (key, versions[0].0) {
        ("required", Value::Array(_)) => shared_items(&versions).into(),
        ("description", Value::String(_)) => {
            let mut texts = Versions::default();
            for (text, conversation) in &versions {
                texts.add(text.as_str().unwrap_or_default(), *conversation);
            }
            texts.text().into()
        }
        _ => blend_schemas(&versions),
    }
}

/// The items that every one of these lists has.
fn shared_items(versions: &[(&Value, u64)]) -> Vec<Value> {
    let mut lists = versions.iter().filter_map(|(value, _)| value.as_array());
    let mut shared = lists.next().cloned().unwrap_or_default();
    for list in lists {
        let items: HashSet<&Value> = list.iter().collect();
        shared.retain(|item| items.contains(item));
    }
    shared
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn blended(texts: &[&str]) -> String {
        let mut versions = Versions::default();
        for (conversation, text) in (0..).zip(texts) {
            versions.add(text, conversation);
        }
        versions.text()
    }

    #[test]
    fn a_rule_keeps_its_words_around_what_varies() {
        let ann = "Help.\n  Never refund Ann Lee more than 50.\nName: Ann Lee";
        let bo = "Help.\n  Never refund Bo more than 50.\nName: Bo";
        assert_eq!(blended(&[ann]), ann);
        assert_eq!(
            blended(&[ann, bo]),
            "Help.\n  Never refund {{varies}} more than 50.\nName: {{varies}}"
        );
    }

    #[test]
    fn a_rule_of_some_conversations_stays_and_a_line_of_data_does_not() {
        let texts = [
            "Help.\nAnn",
            "Help.\nBo\nAsk for ID.",
            "Help.\nCy\nAsk for ID.",
        ];
        assert_eq!(blended(&texts), "Help.\n{{varies}}\nAsk for ID.");
        let texts = ["Help.", "Help.", "Help.\nNever ship abroad."];
        assert_eq!(blended(&texts), "Help.\nNever ship abroad.");
    }

    #[test]
    fn a_schema_keeps_its_shape_around_what_varies() {
        let of = |name: &str| json!({"type": "string", "enum": ["all", name], "default": name});
        let schema = blend_schemas(&[(&of("ann"), 1), (&of("bo"), 2)]);
        assert_eq!(schema, of(PLACEHOLDER));
    }
}
