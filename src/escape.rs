//! Keeps users' text as text, wherever it is shown.

use std::fmt::Write;

/// Whether it is a control, or a mark that reorders or hides what is around it.
fn is_unprintable(c: char) -> bool {
    let is_invisible = matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}');
    let moves_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || is_invisible || moves_text
}

/// One line that cannot drive a terminal. What cannot be shown is spelt out, so two names never look alike.
pub fn terminal(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// As `terminal`, but line breaks and tabs stay.
pub fn terminal_lines(text: &str) -> String {
    let line = |line: &str| {
        line.split('\t')
            .map(terminal)
            .collect::<Vec<_>>()
            .join("\t")
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Inline Markdown, in a paragraph, a list or a table. Only what could be markup is escaped, so the source stays readable.
pub fn markdown(text: &str) -> String {
    let chars: Vec<char> = terminal(text).trim_start().chars().collect();
    let mut escaped = String::with_capacity(text.len());
    for (index, &c) in chars.iter().enumerate() {
        if could_be_markup(&chars[..index], c, chars.get(index + 1).copied()) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Whether Markdown could take `c` for markup, given all that is before it and the character after it.
fn could_be_markup(before: &[char], c: char, after: Option<char>) -> bool {
    let starts_text = before.is_empty();
    let precedes_digit = after.is_some_and(|next| next.is_ascii_digit());
    match c {
        '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '@' => true,
        '$' => !precedes_digit,
        '<' => after.is_none_or(|next| next.is_alphabetic() || "/!?".contains(next)),
        '&' => after.is_none_or(|next| next.is_alphabetic() || next == '#'),
        '_' => {
            let follows_word = before.last().is_some_and(|last| last.is_alphanumeric());
            !(follows_word && after.is_some_and(char::is_alphanumeric))
        }
        '#' | '>' | '=' => starts_text,
        '-' | '+' => starts_text && !precedes_digit,
        // An address would become a link.
        ':' => after == Some('/'),
        '.' if before.ends_with(&['w'; 3]) => true,
        // A leading number would start a list.
        '.' | ')' => {
            let follows_number = !starts_text && before.iter().all(char::is_ascii_digit);
            follows_number && after.is_none_or(|next| next == ' ')
        }
        _ => false,
    }
}

/// Enough backticks to enclose `text`, and at least `least`.
pub fn fence(text: &str, least: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}

/// The inside of a quoted DOT string.
pub fn dot(text: &str) -> String {
    terminal(text)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}

/// The inside of a quoted Mermaid label.
pub fn mermaid(text: &str) -> String {
    let mut label = String::new();
    for c in terminal(text).chars() {
        if c.is_ascii_punctuation() && !"_-.,/".contains(c) {
            _ = write!(label, "#{};", c as u32);
        } else {
            label.push(c);
        }
    }
    label
}

/// A cell of a CSV file. A spreadsheet runs one that starts like a formula, unless a quote comes first.
pub fn spreadsheet_cell(text: &str) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

/// One word of a POSIX shell command.
pub fn shell(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "_-+./:,=".contains(c));
    if is_plain {
        word.to_owned()
    } else {
        format!("'{}'", terminal(word).replace('\'', r"'\''"))
    }
}

/// A key in a TOML table header.
pub fn toml_key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare {
        name.to_owned()
    } else {
        serde_json::Value::from(name).to_string()
    }
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    #[test]
    fn any_text_comes_back_from_markdown_as_itself() {
        let mut random = fastrand::Rng::with_seed(7);
        let parts = [
            "*", "_", "`", "[", "](", ")", "<", ">", "b", "/", "&", "amp;", "#", "1", ".", "-",
            "+", "|", "~", "\\", "!", " ", "\n", "\u{1b}", "=", "é",
        ];
        for _ in 0..5_000 {
            let text: String = (0..random.usize(1..8))
                .map(|_| parts[random.usize(..parts.len())])
                .collect();
            let shown: String = Parser::new_ext(
                &super::markdown(&text),
                Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
            )
            .map(|event| match event {
                Event::Text(text) => text.to_string(),
                Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => String::new(),
                markup => panic!("{text:?} became {markup:?}"),
            })
            .collect();
            assert_eq!(shown, super::terminal(&text).trim());
        }
    }
}
