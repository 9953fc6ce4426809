//! Finds whole words and ids in the text of an argument.

use std::borrow::Cow;

use unicode_normalization::char::is_combining_mark;

use crate::eval::row::is_unspaced_script;
use crate::eval::typography::plain;
use crate::pattern::pattern;

/// The text without what a scrubber or a limit left in it, nor the words that touch such a mark.
pub fn readable_part(text: &str) -> Cow<'_, str> {
    let marks = pattern!(
        r"(?x) [[:alnum:]_.@-]* (?:
            (?i: [\[<({] [^\[\]<>(){}]{0,40} (?:scrubbed|redacted|filtered|masked|truncated|omitted|hidden) [^\]>)}]* [\]>)}] )
            | (?i: ^ _* (?:scrubbed|redacted) _* $ ) | REDACTED
            | < [A-Z][A-Z_0-9]{2,} > | ^ \[ [A-Z][A-Z_]{2,} [0-9]* \] $
            | \*{3,} | [•█]{3,} | (?: \.\.\. | … ) $
        ) [[:alnum:]_@-]*"
    );
    marks.replace_all(text, " ")
}

/// Whether a scrubber or a limit left its mark in the text.
pub fn is_obscured(text: &str) -> bool {
    readable_part(text) != text
}

/// Whether `part` stands in `text` as whole words or ids, in any case and typography.
pub fn has_whole(text: &str, part: &str) -> bool {
    let text = comparable(text);
    let part = comparable(part);
    let (Some(first), Some(last)) = (part.chars().next(), part.chars().last()) else {
        return text.is_empty();
    };
    let mut from = 0;
    while let Some(offset) = text[from..].find(&part) {
        let start = from + offset;
        let before = &text[..start];
        let after = &text[start + part.len()..];
        let is_negative = first.is_numeric() && (before == "-" || before.ends_with(" -"));
        let is_joined = goes_on(first, before.chars().rev()) || goes_on(last, after.chars());
        if !is_negative && !is_joined {
            return true;
        }
        from = start + first.len_utf8();
    }
    false
}

fn comparable(text: &str) -> String {
    // An em dash parts words, where a hyphen joins them.
    let text = plain(&text.replace('—', " - ")).to_lowercase();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether the word or id that has `edge` at one end goes on into the characters beyond that end.
fn goes_on(edge: char, mut beyond: impl Iterator<Item = char>) -> bool {
    if !is_of_a_word(edge) {
        return false;
    }
    match beyond.next() {
        Some('-' | '.' | '@') => beyond.next().is_some_and(is_of_a_word),
        Some(',' | ':') => edge.is_numeric() && beyond.next().is_some_and(char::is_numeric),
        next => next.is_some_and(is_of_a_word),
    }
}

/// Scripts without spaces have no edges to find, and Korean joins its particles to the word.
fn is_of_a_word(character: char) -> bool {
    let has_no_edges = is_unspaced_script(character) || ('가'..='힣').contains(&character);
    let is_letter = character.is_alphanumeric() || is_combining_mark(character);
    (is_letter || character == '_') && !has_no_edges
}
