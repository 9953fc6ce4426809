//! Answers a case's tool calls from the recording, as of the writes made so far. Nothing is ever executed.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use super::calls::Matcher;
use crate::agent::system::{Offer, RecordedTools, Scope, ToolError, Toolbox, UNAVAILABLE};
use crate::observed::calls::{has_failed, result_text};
use crate::recording::{Recording, ToolKind, ToolStep};

/// One call of the recorded conversation.
struct Recorded<'a> {
    step: &'a ToolStep,
    key: String,
    turn: usize,
    /// How many of the conversation's writes came before it.
    writes_before: usize,
}

/// The tools of one case.
pub struct Answers<'a> {
    calls: Vec<Recorded<'a>>,
    /// The writes that succeeded, in order, as indexes into `calls`.
    writes: Vec<usize>,
    turn: usize,
    matcher: Matcher<'a>,
    of_others: &'a RecordedTools,
    /// The calls that have been answered, as indexes into `calls`.
    given: Mutex<Vec<usize>>,
}

fn share_a_value(one: &Value, other: &Value) -> bool {
    let values = |arguments: &Value| {
        Vec::from_iter(
            arguments
                .as_object()
                .into_iter()
                .flat_map(|own| own.values().cloned()),
        )
    };
    let others = values(other);
    others.is_empty() || values(one).iter().any(|value| others.contains(value))
}

impl<'a> Answers<'a> {
    pub fn new(
        recording: &'a Recording,
        turn: usize,
        matcher: Matcher<'a>,
        of_others: &'a RecordedTools,
    ) -> Self {
        let mut calls = Vec::new();
        let mut writes = Vec::new();
        for (turn, own) in recording.turns.iter().enumerate() {
            let steps = own
                .steps()
                .into_iter()
                .filter_map(|(_, step)| step.as_tool());
            for step in steps.filter(|step| step.kind == ToolKind::Own) {
                let key = matcher.key(&step.name, step.arguments.reveal());
                calls.push(Recorded {
                    step,
                    key,
                    turn,
                    writes_before: writes.len(),
                });
                if matcher.writes(&step.name) && !has_failed(step) {
                    writes.push(calls.len() - 1);
                }
            }
        }
        Answers {
            calls,
            writes,
            turn,
            matcher,
            of_others,
            given: Mutex::default(),
        }
    }

    fn is_made(&self, write: usize, given: &[usize]) -> bool {
        self.calls[write].turn < self.turn || given.contains(&write)
    }

    /// The writes that had been made when `call` was recorded, and have not now, or the other way round.
    fn writes_between(&self, call: &Recorded, given: &[usize]) -> impl Iterator<Item = &ToolStep> {
        let writes = self.writes.iter().enumerate();
        let differing = writes.filter(move |(order, index)| {
            (*order < call.writes_before) != self.is_made(**index, given)
        });
        differing.map(|(_, index)| self.calls[*index].step)
    }

    /// Whether a write about the same thing has been made, so that what another conversation read no longer holds.
    fn was_written_to(&self, arguments: &Value, given: &[usize]) -> bool {
        let made = self
            .writes
            .iter()
            .filter(|index| self.is_made(**index, given));
        made.map(|index| self.calls[*index].step)
            .any(|write| share_a_value(write.arguments.reveal(), arguments))
    }

    /// The recorded call that answers this one best. A read from the other side of a write about the same thing does
    /// not, and nor does a refused write from the other side of any: now it might go through.
    fn best(&self, tool: &str, arguments: &Value, given: &[usize]) -> Option<usize> {
        let key = self.matcher.key(tool, arguments);
        let is_write = self.matcher.writes(tool);
        let is_outdated = |call: &Recorded| {
            let mut between = self.writes_between(call, given);
            if is_write {
                has_failed(call.step) && between.next().is_some()
            } else {
                between.any(|write| share_a_value(write.arguments.reveal(), arguments))
            }
        };
        let same = self
            .calls
            .iter()
            .enumerate()
            .filter(|(_, call)| call.key == key && !is_outdated(call));
        let best = same.min_by_key(|(index, call)| {
            let is_reworded = call.step.arguments.reveal() != arguments;
            let writes_between = self.writes_between(call, given).count();
            (
                writes_between,
                is_reworded,
                call.turn.abs_diff(self.turn),
                given.contains(index),
            )
        });
        best.map(|(index, _)| index)
    }
}

impl Toolbox for Answers<'_> {
    fn offers(&self) -> &[Offer] {
        self.of_others.all_offers()
    }

    fn call(&self, tool: &str, scope: &Scope) -> Result<String, ToolError> {
        let unavailable = || ToolError::Failed(UNAVAILABLE.into());
        let mut given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(index) = self.best(tool, scope.arguments, &given) else {
            let key = self.matcher.key(tool, scope.arguments);
            let is_outdated = self.calls.iter().any(|call| call.key == key)
                || self.was_written_to(scope.arguments, &given);
            return if is_outdated {
                Err(unavailable())
            } else {
                self.of_others.call(tool, scope)
            };
        };
        given.push(index);
        let step = self.calls[index].step;
        match result_text(step) {
            Some(text) if !step.failed => Ok(text),
            None if !step.failed => Err(unavailable()),
            text => Err(ToolError::Failed(text.unwrap_or("the tool failed".into()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, json};

    use super::*;
    use crate::agent::system::Prepared;
    use crate::process::Program;
    use crate::rehearsal::samples::{call, conversation, rebuilt, turn};

    /// What each call is told, in a case of the first conversation.
    fn told(all: &[Recording], turn: usize, calls: &[(&str, Value)]) -> Vec<String> {
        let system = rebuilt(all).system;
        let prepared = Prepared::new(system, &[], Program::default(), Vec::new()).unwrap();
        let matcher = Matcher(prepared.system().declaration());
        let answers = Answers::new(&all[0], turn, matcher, prepared.recorded());
        let answer = |(tool, arguments): &(&str, Value)| {
            let scope = Scope {
                arguments,
                context: &Map::new(),
                writes: &[],
            };
            answers.call(tool, &scope).unwrap_or(UNAVAILABLE.into())
        };
        calls.iter().map(answer).collect()
    }

    #[test]
    fn a_read_after_a_write_gets_the_later_result() {
        let order = json!({"order": "A-1042"});
        let steps = vec![
            call("get_order", order.clone(), "open"),
            call("cancel_order", order.clone(), "done"),
            call("get_order", order.clone(), "cancelled"),
        ];
        let turns = vec![
            turn("Cancel it.", steps, "Done."),
            turn("And now?", vec![], "Gone."),
        ];
        let all = [conversation("Help.", turns)];
        let read = ("get_order", order.clone());
        let calls = [
            read.clone(),
            read.clone(),
            ("cancel_order", order),
            read.clone(),
        ];
        assert_eq!(told(&all, 0, &calls), ["open", "open", "done", "cancelled"]);
        assert_eq!(told(&all, 1, &[read]), ["cancelled"]);
    }

    #[test]
    fn another_conversation_answers_only_what_an_id_asks_for_and_no_write_has_changed() {
        let order = json!({"order": "A-1042"});
        let month = json!({"month": "2027-01"});
        let own = vec![call("cancel_order", order.clone(), "done")];
        let others = vec![
            call("get_order", order.clone(), "open"),
            call("get_statement", month.clone(), "Ada owes 310"),
        ];
        let all =
            [own, others].map(|steps| conversation("Help.", vec![turn("Hi.", steps, "Done.")]));
        let read = ("get_order", order.clone());
        let calls = [
            ("get_statement", month),
            read.clone(),
            ("cancel_order", order),
            read,
        ];
        assert_eq!(
            told(&all, 0, &calls),
            [UNAVAILABLE, "open", "done", UNAVAILABLE]
        );
    }
}
