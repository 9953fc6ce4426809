//! Makes text that reads the same compare the same, whatever its quotes, spaces, hyphens and Unicode form.

use unicode_normalization::UnicodeNormalization;

use crate::pattern::pattern;

/// The text in Unicode's compatibility form, with ASCII quotes, spaces and hyphens, and nothing invisible.
pub fn plain(text: &str) -> String {
    // The first pass keeps an acute accent from becoming a space with a mark on it.
    let composed = text.chars().filter_map(plain_character).nfkc();
    composed.filter_map(plain_character).collect()
}

fn plain_character(character: char) -> Option<char> {
    match character {
        '‘' | '’' | '‚' | '‛' | 'ʼ' | '′' | '´' | '‹' | '›' => Some('\''),
        '“' | '”' | '„' | '‟' | '″' | '«' | '»' => Some('"'),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        '\u{2028}' | '\u{2029}' => Some('\n'),
        other => Some(other),
    }
}

/// A regex that finds in plain text what `source` finds in the original. No character becomes syntax.
pub fn plain_pattern(source: &str) -> String {
    let composed: String = source.nfc().collect();
    let tokens = pattern!(r"(?s)\\u[0-9a-fA-F]{4}|\\[ux]\{[0-9a-fA-F]+\}|\\x[0-9a-fA-F]{2}|\\.|.");
    let tokens: Vec<_> = tokens.find_iter(&composed).map(|it| it.as_str()).collect();
    let mut result = String::new();
    let mut is_in_class = false;
    for (index, &token) in tokens.iter().enumerate() {
        match token {
            "[" => is_in_class = true,
            "]" => is_in_class = false,
            _ => {}
        }
        let Some(character) = literal(token).filter(|character| !character.is_ascii()) else {
            result += token;
            continue;
        };
        let replacement = plain(&character.to_string());
        // The plain form of a range's end could span quite other characters.
        let is_range_end = is_in_class && is_end_of_range(&tokens, index);
        let stays = is_range_end && !replacement.chars().all(|c| c.is_ascii_alphanumeric());
        let is_many = replacement.chars().count() != 1;
        if stays || (is_in_class && is_many) {
            result.push(character);
        } else if is_many {
            result += &format!("(?:{})", escaped(&replacement));
        } else {
            result += &escaped(&replacement);
        }
    }
    result
}

/// The character that a token spells, which for an escape such as `\d` is its ASCII letter.
fn literal(token: &str) -> Option<char> {
    match token.strip_prefix(r"\u").or(token.strip_prefix(r"\x")) {
        Some(code) => char::from_u32(u32::from_str_radix(code.trim_matches(['{', '}']), 16).ok()?),
        None => token.chars().last(),
    }
}

fn is_end_of_range(tokens: &[&str], index: usize) -> bool {
    let starts = matches!(tokens[index + 1..], ["-", end, ..] if end != "]");
    let ends = matches!(tokens[..index], [.., start, "-"] if start != "[");
    starts || ends
}

fn escaped(text: &str) -> String {
    let codes = text.chars().map(|c| format!(r"\x{{{:x}}}", u32::from(c)));
    codes.collect()
}

#[cfg(test)]
mod tests {
    use super::plain;
    use crate::eval::Checks;

    #[test]
    fn typography_never_decides_a_match() {
        for (source, text, is_found) in [
            ("I've refunded", "I’ve refunded", true),
            ("I’ve refunded", "I've refunded", true),
            (r"I\u2019ve", "I’ve", true),
            ("30 days", "30\u{202f}days", true),
            ("B\u{2011}41", "B-41", true),
            ("café", "cafe\u{301}", true),
            ("cafe\u{301}", "café", true),
            ("refund", "re\u{ad}fund", true),
            ("^[０-９]+$", "４2", true),
            ("好（的）？", "好(的)?", true),
            ("好（的）？", "好", false),
            ("wait…", "waiting", false),
            ("[a–z]", "m", false),
            ("refund(?! isn't)", "refund isn’t", false),
        ] {
            let found = Checks::pattern(source).unwrap().is_match(&plain(text));
            assert_eq!(found.unwrap(), is_found, "/{source}/ in {text}");
        }
    }
}
