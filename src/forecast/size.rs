//! About how many tokens a text takes. Recorded counts set the scale, so only the proportions matter.

use crate::recording::{Message, ToolDefinition};

/// What a message or a tool takes beyond its text.
const FRAME: f64 = 4.0;

/// Words, numbers and marks cost differently, which is why JSON is dearer than prose.
pub fn of_text(text: &str) -> f64 {
    let tokens_of = |character: char| match character {
        _ if character.is_ascii_whitespace() => 0.0,
        _ if character.is_ascii_alphabetic() => 0.26,
        _ if character.is_ascii_digit() => 0.4,
        _ => 0.8,
    };
    text.chars().map(tokens_of).sum()
}

pub fn of_message(message: &Message) -> f64 {
    let calls = message.calls.iter();
    let calls =
        calls.map(|call| of_text(&call.name) + of_text(&call.arguments.reveal().to_string()));
    FRAME + of_text(message.text.reveal()) + calls.sum::<f64>()
}

pub fn of_tool(tool: &ToolDefinition) -> f64 {
    FRAME + of_text(&serde_json::to_string(tool).unwrap_or_default())
}
