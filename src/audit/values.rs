//! The identifiers in messages and tool values, and the fields that hold them.

use foldhash::HashSet;
use serde_json::Value;

use super::sampled::SampledConversation;

/// Stands for a key that is plainly data.
pub const HIDDEN_FIELD: &str = "*";

/// The words of a text that could identify something: they hold a digit or an `@`, and are too long to match by luck.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_@./".contains(c))
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| (4..200).contains(&word.len()))
        .filter(|word| word.contains(|c: char| c.is_ascii_digit() || c == '@'))
}

/// A key that has the shape of a field's name, so that keys such as ids count as one field. It may still be data.
pub fn field_name(key: &str) -> &str {
    let is_name = key.len() <= 40
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && key.bytes().filter(u8::is_ascii_digit).count() <= 1;
    if is_name { key } else { HIDDEN_FIELD }
}

/// Whether the whole text is a code without digits, such as a booking reference.
fn is_code(text: &str) -> bool {
    let is_code_letter = |byte: u8| byte.is_ascii_uppercase() || byte == b'-';
    (5..64).contains(&text.len()) && text.bytes().all(is_code_letter)
}

/// Calls `each` with the field and the text of every identifier in a value.
pub fn for_each_identifier(value: &Value, mut each: impl FnMut(&str, &str)) {
    let mut pending = vec![("", value)];
    while let Some((field, value)) = pending.pop() {
        match value {
            Value::Object(fields) => {
                for (key, value) in fields.iter().rev() {
                    pending.push((field_name(key), value));
                }
            }
            Value::Array(items) => pending.extend(items.iter().rev().map(|item| (field, item))),
            Value::Number(number) => {
                identifiers(&number.to_string()).for_each(|word| each(field, word));
            }
            Value::String(text) if is_code(text) => each(field, text),
            Value::String(text) => identifiers(text).for_each(|word| each(field, word)),
            Value::Null | Value::Bool(_) => {}
        }
    }
}

/// The identifiers in the messages that opened the conversation's turns.
pub fn said_by_user(conversation: &SampledConversation) -> HashSet<String> {
    let mut said = HashSet::default();
    for turn in conversation.records.chunk_by(|a, b| a.turn == b.turn) {
        let Some(opener) = conversation.run_of(&turn[0]) else {
            continue;
        };
        for message in opener.opening_messages() {
            said.extend(identifiers(message).map(String::from));
        }
        for_each_identifier(opener.brief(), |_, identifier| {
            said.insert(identifier.into());
        });
    }
    said
}
