//! The check that a second model call makes of an agent's answer.

use super::model::{Finish, Message, ModelError, Reply};

/// What the agent is told when its corrected answer fails too.
pub const WITHHELD: &str = "That answer was withheld, and the user has not seen it.";

/// The verifier's system prompt.
pub fn prompt(rules: &str) -> String {
    format!(
        "{rules}\n\nCheck the agent's last answer. \
         Reply with OK alone if it passes; otherwise say what is wrong."
    )
}

/// The agent's history, as the text that the verifier reads.
pub fn transcript(history: &[Message]) -> String {
    let mut lines = Vec::new();
    for message in history {
        match message {
            Message::User(text) => lines.push(format!("User: {text}")),
            Message::Assistant(reply) => {
                for call in &reply.calls {
                    lines.push(format!("Call: {} {}", call.name, call.readable_arguments()));
                }
                if !reply.text.is_empty() {
                    lines.push(format!("Agent: {}", reply.text));
                }
            }
            Message::Results(results) => {
                for result in results {
                    let label = if result.is_error { "Error" } else { "Result" };
                    lines.push(format!("{label}: {}", result.text));
                }
            }
        }
    }
    lines.join("\n")
}

/// The objection in a verdict, which is anything but a plain OK. No verdict lets nothing through.
pub fn objection(verdict: Reply) -> Result<Option<String>, ModelError> {
    if verdict.finish != Finish::Complete || verdict.text.trim().is_empty() {
        let message = "the verifier's reply was empty or cut off. Raise `reply_tokens`";
        return Err(ModelError::new(message));
    }
    let word = verdict.text.trim_matches(|c: char| !c.is_alphanumeric());
    if word.eq_ignore_ascii_case("ok") {
        Ok(None)
    } else {
        Ok(Some(verdict.text))
    }
}

/// What the agent is told of an objection.
pub fn correction(objection: &str) -> String {
    format!("The user has not seen that answer, as a check objects: {objection}\nCorrect it.")
}
