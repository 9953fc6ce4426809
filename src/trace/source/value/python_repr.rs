//! Rewrites Python's `repr` of lists and dicts as JSON. pandas writes it into CSV cells.
//!
//! The one crate for this backtracks exponentially on nested dicts and recurses without a limit.

/// The same value as JSON, or `None` when the text holds anything but plain literals.
pub fn to_json(repr: &str) -> Option<String> {
    let mut json = String::with_capacity(repr.len() + 16);
    let mut rest = repr;
    while let Some(first) = rest.chars().next() {
        rest = match first {
            '\'' | '"' => copy_string(&rest[1..], first, &mut json)?,
            'a'..='z' | 'A'..='Z' => copy_word(rest, &mut json)?,
            _ => {
                copy_symbol(first, &mut json);
                &rest[first.len_utf8()..]
            }
        };
    }
    Some(json)
}

/// Copies the constant or exponent that `rest` starts with, and returns what follows it.
fn copy_word<'a>(rest: &'a str, json: &mut String) -> Option<&'a str> {
    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    json.push_str(match &rest[..rest.len() - after.len()] {
        "None" | "nan" => "null",
        "True" => "true",
        "False" => "false",
        "e" => "e",
        _ => return None,
    });
    Some(after)
}

/// Copies a digit or a mark, and makes a list of a tuple.
fn copy_symbol(symbol: char, json: &mut String) {
    match symbol {
        '(' => json.push('['),
        ')' => {
            if json.ends_with(',') {
                json.pop();
            }
            json.push(']');
        }
        _ => json.push(symbol),
    }
}

/// Copies up to the closing `quote`, and returns what follows it.
fn copy_string<'a>(mut rest: &'a str, quote: char, json: &mut String) -> Option<&'a str> {
    json.push('"');
    loop {
        let (plain, special) = rest.split_at(memchr::memchr3(b'\\', b'\'', b'"', rest.as_bytes())?);
        json.push_str(plain);
        if let Some(after) = special.strip_prefix(quote) {
            json.push('"');
            return Some(after);
        }
        let (replacement, length) = match special.as_bytes() {
            [b'"', ..] => ("\\\"", 1),
            [b'\'', ..] => ("'", 1),
            [_, b'\'', ..] => ("'", 2),
            [_, b'x', ..] => ("\\u00", 2),
            [_, b'U', ..] => ("\u{fffd}", 10),
            _ => (special.get(..2)?, 2),
        };
        json.push_str(replacement);
        rest = special.get(length..)?;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn literals_become_json() {
        let repr = r#"{'a': [1, 2.5e-05, None, True], 'b': "it's", 'c': 'say "hi"\n\xe9 \'x\'', 'd': ('one',)}"#;
        let value: Value = serde_json::from_str(&super::to_json(repr).unwrap()).unwrap();
        assert_eq!(
            value,
            json!({"a": [1, 2.5e-5, null, true], "b": "it's", "c": "say \"hi\"\né 'x'", "d": ["one"]})
        );
    }

    #[test]
    fn objects_and_cut_strings_are_refused() {
        assert_eq!(super::to_json("[Message(role='user')]"), None);
        assert_eq!(super::to_json("{'a': 'cut"), None);
    }
}
