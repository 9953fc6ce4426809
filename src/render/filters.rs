//! The filters that templates can use. A number that is `none` is shown as unknown.

use minijinja::{Environment, Value};

use crate::{escape, words};

const UNKNOWN: &str = "unknown";

pub fn add_to(environment: &mut Environment) {
    environment.add_filter("percent", or_unknown(words::percent));
    environment.add_filter("about", or_unknown(words::about));
    environment.add_filter("dollars", or_unknown(words::dollars));
    environment.add_filter("thousands", or_unknown(thousands));
    environment.add_filter("amount", or_unknown(amount));
    environment.add_filter("total", total);
    environment.add_filter("fixed", fixed);
    environment.add_filter("change", change);
    environment.add_filter("counted", words::count);
    environment.add_filter("shortened", shortened);
    environment.add_filter("listed", listed);
    environment.add_filter("chain", |stages: Vec<Vec<String>>| words::chain(&stages));
    environment.add_filter("shell", escape::shell);
    environment.add_filter("toml", toml_value);
    environment.add_filter("price_tables", price_tables);
    environment.add_filter("commented", commented);
    environment.add_filter("code", code);
    environment.add_filter("block", block);
}

fn or_unknown(show: fn(f64) -> String) -> impl Fn(Option<f64>) -> String {
    move |number| number.map_or(UNKNOWN.into(), show)
}

fn thousands(number: f64) -> String {
    words::thousands(number.round() as u64)
}

/// A small number to two figures, and a large one whole.
fn amount(number: f64) -> String {
    if number < 100.0 {
        words::about(number)
    } else {
        thousands(number)
    }
}

/// The sum, which is unknown if any part is.
fn total(parts: Vec<Option<f64>>) -> Option<f64> {
    parts.into_iter().sum()
}

fn fixed(number: Option<f64>, digits: usize) -> String {
    match number {
        Some(number) => format!("{number:.digits$}"),
        None => UNKNOWN.into(),
    }
}

/// The change in percent, with its sign. It is empty where there is nothing to compare.
fn change(before: Option<f64>, after: Option<f64>) -> String {
    match (before, after) {
        (Some(before), Some(after)) if before > 0.0 => {
            let percent = ((after / before - 1.0) * 100.0).round();
            if percent == 0.0 {
                "0%".into()
            } else {
                format!("{percent:+.0}%")
            }
        }
        _ => String::new(),
    }
}

fn shortened(text: &str, most: usize) -> String {
    words::shortened(text, most.max(4))
}

fn listed(items: Vec<String>, most: Option<usize>) -> String {
    words::list(&items, most.unwrap_or(8))
}

fn toml_value(value: Value) -> String {
    let value = toml::Value::try_from(value);
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// The lines of onefold.toml that price these models, for the user to fill in.
fn price_tables(models: Vec<String>) -> String {
    let mut tables = Vec::new();
    for model in models {
        let name = toml::Value::from(model);
        tables.push(format!(
            "[prices.{name}]\ninput = ...\ncached = ...\noutput = ..."
        ));
    }
    tables.join("\n\n")
}

/// The text as lines of TOML comments.
fn commented(text: &str) -> String {
    let comment = |line| {
        format!("# {}", escape::terminal(line))
            .trim_end()
            .to_owned()
    };
    Vec::from_iter(text.lines().map(comment)).join("\n")
}

/// The text as inline Markdown code.
fn code(text: &str) -> Value {
    let fence = escape::fence(text, 1);
    let space = if fence.len() > 1 { " " } else { "" };
    let text = escape::terminal(text);
    Value::from_safe_string(format!("{fence}{space}{text}{space}{fence}"))
}

/// The text as a Markdown code block.
fn block(text: &str, language: Option<&str>) -> Value {
    let fence = escape::fence(text, 3);
    let language = language.unwrap_or_default();
    let text = escape::terminal_lines(text);
    Value::from_safe_string(format!("{fence}{language}\n{text}\n{fence}"))
}
