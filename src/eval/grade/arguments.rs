//! Compares the arguments that a check names with those of a call.

use serde_json::{Map, Number, Value};

use super::text::{has_whole, is_obscured, readable_part};

/// The keys under which tracing and adapters put a call's arguments.
const WRAPPERS: [&str; 6] = [
    "kwargs",
    "args",
    "arguments",
    "input",
    "inputs",
    "tool_input",
];

/// How a call compares with a check. The least of several is the fit of all, and the greatest the fit of any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Different,
    /// It was scrubbed, cut, not recorded or not named, so it could be either.
    Unreadable,
    Match,
}

impl Fit {
    fn of(is_match: bool) -> Self {
        if is_match { Fit::Match } else { Fit::Different }
    }

    fn all(fits: impl Iterator<Item = Fit>) -> Self {
        fits.min().unwrap_or(Fit::Match)
    }

    fn any(fits: impl Iterator<Item = Fit>) -> Self {
        fits.max().unwrap_or(Fit::Different)
    }
}

/// How a call's `arguments` fit every argument that is `wanted`. It may have others.
pub fn fit(wanted: &Value, arguments: &Value) -> Fit {
    let wanted = wanted.as_object().into_iter().flatten();
    Fit::all(wanted.map(|(key, value)| argument_fit(key, value, arguments)))
}

/// The object or list that a value holds as JSON text.
pub fn decoded(value: &Value) -> Option<Value> {
    let inner: Value = serde_json::from_str(value.as_str()?).ok()?;
    match inner {
        Value::Object(_) | Value::Array(_) => Some(inner),
        _ => decoded(&inner),
    }
}

/// The names of a call's arguments, inside any wrapper.
pub fn argument_names(arguments: &Value) -> Vec<String> {
    if let Some(inner) = decoded(arguments) {
        return argument_names(&inner);
    }
    let Some(fields) = arguments.as_object() else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for (name, value) in fields {
        if is_wrapper(name, value, fields) {
            names.extend(argument_names(value));
        }
        names.push(name.clone());
    }
    names
}

/// An argument that a check names and a call lacks, whose value the call has under another name.
pub struct Misnamed {
    pub in_check: String,
    pub in_call: String,
}

/// The misnamed argument, if nothing else keeps the call from fitting.
pub fn misnamed(wanted: &Value, arguments: &Value) -> Option<Misnamed> {
    let names = argument_names(arguments);
    let mut misnamed = None;
    for (key, value) in wanted.as_object()? {
        if argument_fit(key, value, arguments) != Fit::Different {
            continue;
        }
        if names.contains(key) {
            return None;
        }
        let could_be_meant = |name: &&String| {
            // Many flags are true, so only a flag's name can tell.
            let is_alike =
                !similar::get_close_matches(key.as_str(), &[name.as_str()], 1, 0.6).is_empty();
            wanted.get(name.as_str()).is_none()
                && (is_alike || !value.is_boolean())
                && argument_fit(name, value, arguments) != Fit::Different
        };
        misnamed = Some(Misnamed {
            in_check: key.clone(),
            in_call: names.iter().find(could_be_meant)?.clone(),
        });
    }
    misnamed
}

fn argument_fit(key: &str, wanted: &Value, arguments: &Value) -> Fit {
    if let Some(inner) = decoded(arguments) {
        return argument_fit(key, wanted, &inner);
    }
    let Some(fields) = arguments.as_object() else {
        return Fit::Unreadable;
    };
    if let Some(actual) = fields.get(key) {
        return value_fit(wanted, actual);
    }
    let inside = fields.iter().filter_map(|(name, inner)| {
        if is_wrapper(name, inner, fields) {
            return Some(argument_fit(key, wanted, inner));
        }
        // Inside another argument, the same name may or may not be what the check means.
        let nested = inner.get(key)?;
        Some(value_fit(wanted, nested).min(Fit::Unreadable))
    });
    inside.max().unwrap_or(Fit::of(wanted.is_null()))
}

/// Beside other arguments, a plain value called `input` is an argument like them.
fn is_wrapper(name: &str, value: &Value, fields: &Map<String, Value>) -> bool {
    if !WRAPPERS.contains(&name) {
        return false;
    }
    match value {
        Value::Object(_) => true,
        Value::Array(positional) => !positional.is_empty(),
        _ => decoded(value).is_some() || fields.keys().all(|key| WRAPPERS.contains(&key.as_str())),
    }
}

fn value_fit(wanted: &Value, actual: &Value) -> Fit {
    if wanted == actual {
        return Fit::Match;
    }
    let is_nested = wanted.is_object() || wanted.is_array();
    if is_nested && let Some(inner) = decoded(actual) {
        return value_fit(wanted, &inner);
    }
    match (wanted, actual) {
        (Value::Object(_), Value::Object(_)) => fit(wanted, actual),
        (Value::Array(wanted), Value::Array(items)) if wanted.len() == items.len() => {
            Fit::all(wanted.iter().zip(items).map(|(a, b)| value_fit(a, b)))
        }
        (Value::Array(wanted), Value::Array(items)) => {
            let hidden = items.iter().filter(|item| is_hidden(item));
            Fit::any(hidden.map(|_| Fit::of(!wanted.is_empty()))).min(Fit::Unreadable)
        }
        (Value::Array(wanted), _) if wanted.len() == 1 => value_fit(&wanted[0], actual),
        (_, Value::Array(items)) => Fit::any(items.iter().map(|item| value_fit(wanted, item))),
        (_, Value::Object(fields)) => {
            Fit::any(fields.values().map(|field| value_fit(wanted, field))).min(Fit::Unreadable)
        }
        _ if !is_nested && is_same_plain_value(wanted, actual) => Fit::Match,
        _ if is_hidden(actual) => Fit::Unreadable,
        _ => Fit::Different,
    }
}

fn is_hidden(value: &Value) -> bool {
    value.as_str().is_some_and(is_obscured)
}

fn is_same_plain_value(wanted: &Value, actual: &Value) -> bool {
    if wanted.is_null() || actual.is_null() {
        return false;
    }
    let wanted_text = text_of(wanted);
    let actual_text = text_of(actual);
    if let (Some(wanted), Some(actual)) = (decimal(&wanted_text), decimal(&actual_text)) {
        return wanted == actual;
    }
    if wanted.is_number() || actual.is_number() {
        let number = |text: &str| text.parse::<Number>().ok()?.as_f64();
        if let (Some(wanted), Some(actual)) = (number(&wanted_text), number(&actual_text)) {
            return wanted == actual;
        }
    }
    if wanted.is_boolean() {
        return wanted_text.eq_ignore_ascii_case(actual_text.trim());
    }
    has_whole(&readable_part(&actual_text), &wanted_text)
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A decimal number without the zeros that end its fraction. It stays text, as a float would round a long id.
fn decimal(text: &str) -> Option<&str> {
    let text = text.trim();
    if !crate::pattern::pattern!(r"^-?[0-9]+(\.[0-9]+)?$").is_match(text) {
        return None;
    }
    if text.contains('.') {
        return Some(text.trim_end_matches('0').trim_end_matches('.'));
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Fit::{Different, Match, Unreadable};
    use super::*;

    #[test]
    fn a_value_matches_differs_or_cannot_be_read() {
        for (wanted, actual, expected) in [
            (json!(88), json!("88"), Match),
            (json!("88"), json!(88.0), Match),
            (json!(88), json!("A-88"), Different),
            (json!(5), json!("-5"), Different),
            (json!("007"), json!(7), Different),
            (
                json!(9007199254740993u64),
                json!("9007199254740992"),
                Different,
            ),
            (json!(true), json!("True"), Match),
            (json!("A-1"), json!("A-12"), Different),
            (json!("A-1"), json!("BA-1"), Different),
            (json!("A-1"), json!("A-12 and a\u{2011}1."), Match),
            (json!("1.5"), json!("1.50e3"), Different),
            (json!("late"), json!("It arrived Late."), Match),
            (json!("refundable"), json!("non-refundable"), Different),
            (json!("退款"), json!("我要退款了"), Match),
            (json!("A-1"), json!("订单A-1退款"), Match),
            (json!("A-1"), json!(["A-2", "A-1"]), Match),
            (json!([1, {"a": 2}]), json!(r#"["1", {"a": "2"}]"#), Match),
            (json!([1, 2]), json!([1, 2, 3]), Different),
            (
                json!("card"),
                json!("[Scrubbed due to 'credit card']"),
                Unreadable,
            ),
            (json!({"a": 1}), json!("__REDACTED__"), Unreadable),
            (json!("A-1"), json!("A-1..."), Unreadable),
            (json!("4242"), json!("****4242"), Unreadable),
            (json!("late"), json!("<PERSON> was late"), Match),
        ] {
            assert_eq!(value_fit(&wanted, &actual), expected, "{wanted} {actual}");
        }
    }

    #[test]
    fn arguments_are_found_in_any_wrapper_and_need_names() {
        for (arguments, expected) in [
            (json!(r#"{"order": "A-1"}"#), Match),
            (json!({"arguments": r#"{"order": "A-1"}"#}), Match),
            (json!({"args": [], "kwargs": {"order": "A-1"}}), Match),
            (json!({"input": {"order": "A-2"}}), Different),
            (json!({"input": "text", "amount": 3}), Different),
            (json!({"args": ["A-1"], "kwargs": {}}), Unreadable),
            (json!({"request": {"order": "A-1"}}), Unreadable),
            (json!({"input": "A-1"}), Unreadable),
            (json!(r#"{"order": "A-"#), Unreadable),
            (json!(["A-1"]), Unreadable),
            (json!(null), Unreadable),
        ] {
            let wanted = json!({"order": "A-1"});
            assert_eq!(fit(&wanted, &arguments), expected, "{arguments}");
        }
    }
}
