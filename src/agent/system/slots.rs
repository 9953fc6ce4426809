//! The places in a prompt that each conversation fills for itself.

use serde_json::{Map, Value};

use super::declaration::Declaration;
use crate::pattern::pattern;

/// How a slot is written in a prompt.
pub fn slot(name: &str) -> String {
    format!("{{{{{name}}}}}")
}

/// Fills the declared slots in one pass, so that no value is itself taken for a slot.
pub fn fill_slots(text: &str, declaration: &Declaration, context: &Map<String, Value>) -> String {
    let fill = |found: &regex::Captures| match (
        declaration.slots.get(&found[1]),
        context.get(&found[1]),
    ) {
        (None, _) => found[0].to_owned(),
        (Some(_), Some(Value::String(value))) => value.clone(),
        (Some(_), Some(value)) => value.to_string(),
        (Some(default), None) => default.clone(),
    };
    pattern!(r"\{\{([^{}\s]+)\}\}")
        .replace_all(text, fill)
        .into_owned()
}
