//! promptfoo's tests in a CSV file: a column for each variable, and `__expected` columns of assertions.

use anyhow::Result;
use serde_json::{Value, json};

use crate::pattern::pattern;

/// Each row, as the same test would stand in JSON.
pub fn tests_in(text: &str) -> Result<Vec<Value>> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let columns = reader.headers()?.clone();
    let mut tests = Vec::new();
    for row in reader.records() {
        let mut test = json!({"vars": {}});
        let mut assertions = Vec::new();
        for (column, cell) in columns.iter().map(str::trim).zip(&row?) {
            if !column.starts_with("__") {
                test["vars"][column] = cell.into();
            } else if cell.trim().is_empty() {
                continue;
            } else if column.starts_with("__expected") {
                assertions.push(assertion_in(cell.trim()));
            } else if let Some(key) = column.strip_prefix("__metadata:") {
                test["metadata"][key.trim_end_matches("[]")] = json!(comma_separated(cell)?);
            } else if column == "__description" || column == "__threshold" {
                test[&column[2..]] = cell.into();
            }
        }
        test["assert"] = assertions.into();
        tests.push(test);
    }
    Ok(tests)
}

/// A cell such as `contains: Paris`. Without a type, it is what the output must equal.
fn assertion_in(cell: &str) -> Value {
    // promptfoo adds types often. Most have a hyphen, and text taken for a type is named, where the reverse would fail.
    let typed = pattern!(
        r"(?sx) ^(?<kind> [a-z]+(?:-[a-z0-9]+)+ | i?contains | equals | regex | javascript | fn | eval | python | ruby
            | grade | file | similar | factuality | classifier | moderation | webhook | latency | cost | perplexity
            | levenshtein | bleu | gleu | meteor | guardrails | pi )
          (?:\([0-9.]+\))? (?::(?<value>.*))? $"
    );
    match typed.captures(cell) {
        Some(parts) => {
            let value = parts.name("value").map(|value| value.as_str().trim());
            json!({"type": &parts["kind"], "value": value})
        }
        None => json!({"type": "equals", "value": cell}),
    }
}

/// The items of a list with commas. An item that holds one stands in quotes.
pub fn comma_separated(text: &str) -> Result<Vec<String>> {
    // A quote counts only at the very start of a field.
    let text = pattern!(r#"(^|,)\s+""#).replace_all(text, "$1\"");
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .escape(Some(b'\\'))
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut items = Vec::new();
    for row in reader.records() {
        items.extend(
            row?.iter()
                .filter(|item| !item.is_empty())
                .map(String::from),
        );
    }
    Ok(items)
}
