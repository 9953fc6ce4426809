//! The checks that a recorded conversation passes, and that a right run of it would pass too.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::arguments::Sieve;
use super::ids;
use super::survey::Survey;
use crate::eval::{Action, Checks, timeline};
use crate::observed::calls::has_failed;
use crate::observed::facts::{facts_of, values_in, values_in_result};
use crate::observed::turns::reply_in;
use crate::pattern::pattern;
use crate::recording::{Recording, ToolKind, ToolStep};

/// A right reply need not repeat every detail, and its first facts are mostly its point.
const MOST_FACTS_OF_A_REPLY: usize = 3;

/// What a conversation's task expects, and what it needs in order to pass.
pub struct Expectation {
    pub checks: Checks,
    /// The app, or one of its writing tools, turned the user down.
    pub is_refusal: bool,
    pub test_data: Vec<String>,
    /// What the app knew without being told, such as who was signed in.
    pub session: Map<String, Value>,
}

impl Expectation {
    pub fn of(recording: &Recording, survey: &Survey) -> Self {
        let is_write = |step: &&ToolStep| survey.writing_tools.contains_key(&*step.name);
        let (refused, made): (Vec<_>, Vec<_>) = timeline::tool_steps(recording)
            .filter(is_write)
            .partition(|step| has_failed(step));
        let created = created_values(recording, survey);
        let sieve = Sieve {
            recording,
            created: &created,
        };
        let action = |step: &&ToolStep| Action {
            name: step.name.clone(),
            args: sieve.arguments(&survey.writing_tools[&*step.name], step.arguments.reveal()),
        };
        let mut checks = Checks::default();
        checks.actions = made.iter().map(action).collect();
        checks.answer_includes = fact_patterns(recording, &created);

        // A call that only its result refuses is graded as a write. A right run may try it or not.
        let has_optional_write = refused
            .iter()
            .any(|step| !step.failed || step.writes == Some(true));
        checks.only_expected_writes = !has_optional_write;
        let is_refusal = !refused.is_empty() || made.is_empty() && declines(recording);
        let agents = BTreeSet::from_iter(recording.runs().filter_map(|run| run.agent.as_deref()));
        for (name, tool) in &survey.writing_tools {
            let was_tried = made.iter().chain(&refused).any(|step| step.name == *name);
            let was_withheld = is_refusal && !tool.callers.is_disjoint(&agents);
            if !was_tried && (was_withheld || has_optional_write) {
                checks.forbidden_actions.push(Action {
                    name: name.to_string(),
                    args: json!({}),
                });
            }
        }
        Expectation {
            checks,
            is_refusal,
            test_data: ids::test_data(recording, &created),
            session: ids::session_values(recording),
        }
    }
}

/// The values that a write's result is the first to hold. Another run would get others.
fn created_values(recording: &Recording, survey: &Survey) -> BTreeSet<String> {
    let mut known = BTreeSet::new();
    let mut created = BTreeSet::new();
    for turn in &recording.turns {
        known.extend(turn.user.iter().flat_map(|user| values_in(user.reveal())));
        let steps = turn
            .steps()
            .into_iter()
            .filter_map(|(_, step)| step.as_tool());
        for step in steps {
            let writes = survey.writing_tools.contains_key(&*step.name) && !has_failed(step);
            if !writes && step.kind != ToolKind::Own {
                continue;
            }
            known.extend(values_in(&step.arguments.reveal().to_string()));
            let values = values_in_result(step);
            if writes {
                created.extend(values.difference(&known).cloned());
            }
            known.extend(values);
        }
    }
    created
}

fn fact_patterns(recording: &Recording, created: &BTreeSet<String>) -> Vec<String> {
    let mut patterns = IndexSet::new();
    for turn in 0..recording.turns.len() {
        let reply = reply_in(recording, turn).unwrap_or_default();
        let facts = facts_of(recording, turn).into_iter();
        let lasting = facts.filter(|fact| !created.contains(&fact.value));
        let found = lasting
            .map(|fact| fact.pattern())
            .filter(|source| Checks::finds(source, &reply));
        patterns.extend(found.take(MOST_FACTS_OF_A_REPLY));
    }
    Vec::from_iter(patterns)
}

/// Whether a reply says, in English, that something will not be done.
fn declines(recording: &Recording) -> bool {
    let says_no = pattern!(
        r"(?ix) \b(?:I|we)(?:\ am|\ are|['’]m|['’]re)?\ (?:can['’]?t|can\ ?not|unable|not\ able|won['’]t)\b
          | \b(?:can['’]?t|can\ ?not)\ be\ \w+ed\b
          | (?:\bnot|n['’]t)\ (?:eligible|allowed|permitted|possible|refundable)\b"
    );
    let mut replies = (0..recording.turns.len()).filter_map(|turn| reply_in(recording, turn));
    replies.any(|reply| says_no.is_match(&reply))
}
