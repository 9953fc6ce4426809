//! Version 1 stored trace ids as they were, and an id may be a customer's address.

use serde_json::Value;

use crate::pattern::pattern;
use crate::trace::citation_of;

/// Replaces each trace id in a line of version 1 with its citation.
pub fn cite_traces(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(cite_traces),
        Value::Object(fields) => {
            for (key, value) in fields {
                match key.as_str() {
                    "example_trace" | "example_traces" => cite_ids(value),
                    "source" => cite_in_source(value),
                    _ => cite_traces(value),
                }
            }
        }
        _ => {}
    }
}

fn cite_ids(json: &mut Value) {
    match json {
        Value::Array(ids) => ids.iter_mut().for_each(cite_ids),
        Value::String(id) => *id = citation_of(id),
        _ => {}
    }
}

/// A finding's source is a file, or a phrase around a trace's id.
fn cite_in_source(json: &mut Value) {
    let Value::String(source) = json else {
        return;
    };
    let phrase = pattern!(r"(?s)^(?:the prompt in )?trace (.+?)(?: and others|, line \d+)?$");
    if let Some(id) = phrase.captures(source).and_then(|found| found.get(1)) {
        let place = id.range();
        let cited = citation_of(id.as_str());
        source.replace_range(place, &cited);
    }
}
