//! The arguments of a recorded write that another right run would give too.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::survey::WritingTool;
use crate::eval::{is_obscured, is_prose};
use crate::observed::catalogue::{PROSE_WORDS, is_quoted, names_prose};
use crate::observed::facts::values_in;
use crate::recording::Recording;

/// Tells the values that would come again from those that would not.
pub struct Sieve<'a> {
    pub recording: &'a Recording,
    /// The values that the conversation's writes made up, such as the number of a new booking.
    pub created: &'a BTreeSet<String>,
}

impl Sieve<'_> {
    pub fn arguments(&self, tool: &WritingTool, given: &Value) -> Value {
        let mut kept = self.fields(given, &tool.schema);
        kept.retain(|name, _| !tool.free_text.contains(name));
        Value::Object(kept)
    }

    fn fields(&self, object: &Value, schema: &Value) -> Map<String, Value> {
        let mut kept = Map::new();
        for (name, value) in object.as_object().into_iter().flatten() {
            let schema = &schema["properties"][name];
            let is_free_text = names_prose(name) && schema["enum"].is_null();
            // A model may as well leave a default out.
            if is_free_text || schema["default"] == *value {
                continue;
            }
            if let Some(value) = self.value(value, schema) {
                kept.insert(name.clone(), value);
            }
        }
        kept
    }

    fn value(&self, value: &Value, schema: &Value) -> Option<Value> {
        match value {
            Value::Null => None,
            Value::Object(_) => {
                let fields = self.fields(value, schema);
                (!fields.is_empty()).then_some(Value::Object(fields))
            }
            // Lists match item by item, so one with an item left out would never match.
            Value::Array(items) => {
                let kept = items.iter().map(|item| self.value(item, &schema["items"]));
                let kept: Vec<_> = kept.collect::<Option<_>>()?;
                (!kept.is_empty()).then_some(Value::Array(kept))
            }
            _ if !schema["enum"].is_null() => Some(value.clone()),
            _ => self.would_come_again(value).then(|| value.clone()),
        }
    }

    fn would_come_again(&self, value: &Value) -> bool {
        let text = value.as_str().map_or(value.to_string(), String::from);
        if text.trim().is_empty() || is_obscured(&text) {
            return false;
        }
        let is_short_quote =
            || text.split_whitespace().count() < PROSE_WORDS && is_quoted(&text, self.recording);
        let is_a_time = crate::pattern::pattern!(r"^[0-9 :./-]+$").is_match(&text);
        values_in(&text).is_disjoint(self.created)
            && (!is_prose(value) || is_a_time || is_short_quote())
    }
}
