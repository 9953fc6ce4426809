//! Writes the advice as the report's worklist.

use super::advice::{Advice, Reason, seems_to_lose};
use super::chain_tally::Chain;
use super::hazards::Warner;
use super::report::{Estimate, Question, WorkItem};
use super::verdict::Verdicts;
use crate::change::Change;
use crate::forecast::Shift;
use crate::words::{list, two_figures};

/// `total` is the number of conversations in the traffic.
pub fn items(
    advice: &[Advice],
    verdicts: &Verdicts,
    questions: &[Question],
    chains: &[Chain],
    total: u64,
) -> Vec<WorkItem> {
    let mut warner = Warner::default();
    let mut items = Vec::new();
    for advice in advice {
        let effect = &advice.effect;
        let change = &effect.planned.change;
        let conversations = conversations(change, verdicts, chains);
        let mut notes = Vec::from_iter(why_listed(advice));
        notes.extend(warner.about(effect));
        items.push(WorkItem {
            change: change.clone(),
            how: effect.planned.how,
            agents: change.agents().to_vec(),
            conversations,
            share: conversations as f64 / total as f64,
            shift: effect.shift,
            estimate: estimate(&effect.where_used),
            stays_merged: advice.reason == Reason::MergeAlone,
            notes,
            questions: question_numbers(change.agents(), questions),
        });
    }
    items
}

/// The conversations that a change touches. A merge touches those in which two of its agents run.
fn conversations(change: &Change, verdicts: &Verdicts, chains: &[Chain]) -> u64 {
    let names = change.agents();
    if let [name] = names {
        return verdicts
            .of(name)
            .map_or(0, |own| own.agent.tally.conversations);
    }
    let is_named = |name: &str| names.iter().any(|own| own == name);
    let judgements = verdicts.judgements.iter();
    let is_member = Vec::from_iter(judgements.map(|own| is_named(own.agent.name)));
    let least = if matches!(change, Change::Merge(_)) {
        2
    } else {
        1
    };
    let mut conversations = 0;
    for chain in chains {
        let agents = chain.stages.iter().flatten();
        if agents.filter(|agent| is_member[**agent as usize]).count() >= least {
            conversations += chain.conversations;
        }
    }
    conversations
}

fn estimate(where_used: &Shift) -> Estimate {
    // Taking from zero, unlike a minus sign, never gives -0.
    let removed = |moved: f64| two_figures(0.0 - moved);
    Estimate {
        model_calls_removed: removed(where_used.model_calls),
        handoff_seconds_removed: where_used.seconds.map(removed),
        main_context_tokens_added: where_used.main_context_tokens.map(two_figures),
    }
}

fn question_numbers(agents: &[String], questions: &[Question]) -> Vec<usize> {
    let mut numbers = Vec::new();
    for (number, question) in (1..).zip(questions) {
        if question.agents.iter().any(|agent| agents.contains(agent)) {
            numbers.push(number);
        }
    }
    numbers
}

/// Why a change is on the worklist, where its verdict and its figures do not say.
fn why_listed(advice: &Advice) -> Option<String> {
    let change = &advice.effect.planned.change;
    let agents = list(change.agents(), 4);
    if advice.effect.shift.gain().is_positive() {
        return match advice.reason {
            Reason::MergeThenFold => Some(format!(
                "{agents} do one job, and as one agent they would be worth folding, so this merges and folds them at once."
            )),
            Reason::MergeAlone => Some("Folding the merged agent as well would not pay.".into()),
            Reason::Verdict | Reason::Overruled => None,
        };
    }
    let why = match change {
        _ if advice.reason == Reason::Overruled => "onefold.toml asks for it".into(),
        Change::AsTool(_) => format!(
            "{agents} needs a context of its own, and as a tool with typed inputs it can be tested alone"
        ),
        Change::Merge(_) => {
            format!("{agents} do one job, and what passes between them can get lost")
        }
        _ if seems_to_lose(&advice.effect.shift) => {
            "the loss is within the forecast's error until your prices are known. Set them in onefold.toml before you make it".into()
        }
        _ => "it leaves less to route and to maintain".into(),
    };
    Some(format!(
        "With cost and time taken together, it gains nothing. It is listed because {why}."
    ))
}
