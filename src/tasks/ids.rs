//! The ids that a conversation rests on: the records that it is about, and who was signed in.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::eval::{Task, is_obscured, timeline};
use crate::observed::calls::{has_failed, own_calls, result_text};
use crate::observed::facts::values_in;
use crate::pattern::pattern;
use crate::recording::{Recording, ToolKind};

/// The ids that the test data must hold: those that the user gave, and those that tools were asked about.
pub fn test_data(recording: &Recording, created: &BTreeSet<String>) -> Vec<String> {
    let mut found = IndexSet::new();
    let mut refused = IndexSet::new();
    for step in timeline::tool_steps(recording).filter(|step| step.kind == ToolKind::Own) {
        let ids = if has_failed(step) {
            &mut refused
        } else {
            &mut found
        };
        collect_ids("", step.arguments.reveal(), ids);
    }
    let users = recording.turns.iter().flat_map(|turn| &turn.user);
    let words = users.flat_map(|user| pattern!(r"[[:alnum:]_-]{4,}").find_iter(user.reveal()));
    let is_code = |word: &&str| pattern!(r"^[A-Z][A-Z_-]*[0-9][A-Z0-9_-]*$").is_match(word);
    // An id that was not found must stay missing.
    let given = words
        .map(|word| word.as_str())
        .filter(is_code)
        .filter(|id| !refused.contains(*id));
    found.extend(given.map(String::from));
    found.retain(|id| values_in(id).is_disjoint(created));
    Vec::from_iter(found)
}

/// The ids that tools were given, and that neither the user nor a tool had said. The app knew them from its session.
pub fn session_values(recording: &Recording) -> Map<String, Value> {
    let mut said = String::new();
    let mut values = Map::new();
    for turn in &recording.turns {
        said.extend(turn.user.iter().map(|user| user.reveal().to_lowercase()));
        for (_, step) in own_calls(turn) {
            for (name, value) in step.arguments.reveal().as_object().into_iter().flatten() {
                let is_unsaid =
                    id_in(name, value).is_some_and(|id| !said.contains(&id.to_lowercase()));
                if is_unsaid && !Task::is_own_key(name) {
                    values.entry(name).or_insert(value.clone());
                }
            }
            said.extend(result_text(step).map(|text| text.to_lowercase()));
        }
    }
    values
}

fn collect_ids(field: &str, value: &Value, ids: &mut IndexSet<String>) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                collect_ids(name, value, ids);
            }
        }
        Value::Array(items) => {
            for item in items {
                collect_ids(field, item, ids);
            }
        }
        _ => ids.extend(id_in(field, value)),
    }
}

/// The value as text, if its shape or its field's name says that it is an id.
fn id_in(field: &str, value: &Value) -> Option<String> {
    let id_name =
        pattern!(r"(?:^|_)(?:ids?|number|code|ref|reference|email)$|[a-z](?:Ids?|ID|Number|Code)$");
    let id_shape =
        pattern!(r"^(?:\#?[A-Za-z][\w-]*\d[\w-]*|[[:xdigit:]-]{32,}|\d{5,7}|\d{9,}|\S+@\S+)$");
    let id = match value {
        Value::String(text) if id_shape.is_match(text) || id_name.is_match(field) => text.clone(),
        Value::Number(number) if id_name.is_match(field) => number.to_string(),
        _ => return None,
    };
    (!id.is_empty() && !is_obscured(&id)).then_some(id)
}
