//! Rule: a run that a guardrail stopped did not fail, although frameworks stop it by raising an error.

use crate::trace::container::span::Span;
use crate::trace::vocabulary::Role;

/// A call that was stopped still counts as failed, since it did not do its work.
pub fn stopped_run(span: &Span, role: Role) -> bool {
    if matches!(role, Role::Model | Role::Tool | Role::NamedLikeHandoff) {
        return false;
    }
    let of_events = span.events.iter().flat_map(|event| event.attributes);
    let error_types = of_events
        .chain(span.attributes)
        .filter(|(key, _)| matches!(*key, "exception.type" | "error.type"))
        .map(|(_, kind)| kind.name());
    error_types.chain(span.error).any(tells_of_trip)
}

fn tells_of_trip(error: &str) -> bool {
    let line = error.lines().next().unwrap_or_default().to_lowercase();
    let acted = ["triggered", "tripped", "intervened", "blocked"];
    line.contains("tripwire")
        || (line.contains("guardrail") && acted.iter().any(|word| line.contains(word)))
}
