//! Assembles the spans of one conversation with a running app.

use super::collect::Shared;
use super::inference::{self, Evidence};
use super::names::Names;
use super::record::{Name, SpanRecord};
use super::recorder::{WholeSpan, add_inferred};
use super::remote;
use super::run::RunRecord;
use super::traces::{Assembled, assemble_spans, divide_into_turns, renumber};
use crate::trace::vocabulary::Role;

/// One conversation's spans and runs. Agents are numbered as spans named them.
pub struct LiveConversation {
    /// Sorted, with those that were inferred.
    pub spans: Vec<WholeSpan>,
    pub runs: Vec<RunRecord>,
    pub names: Names,
}

pub fn assemble_live(mut spans: Vec<WholeSpan>, shared: &Shared) -> LiveConversation {
    spans.sort_by_key(|span| span.record);
    let (mut names, mut assembled) = assemble(&spans, shared);
    if !assembled.loose.model_calls.is_empty() {
        let calls = spans.iter().filter(|span| span.record.role == Role::Model);
        let number = |name: &str| shared.number_as_written(name);
        let prints: Vec<_> = calls
            .filter_map(|span| shared.printer.print(&span.record, &span.content, number))
            .collect();
        let all_names = || Names::new(shared.span_names.names(), std::iter::empty());
        let evidence = Evidence {
            has_named_agents: assembled
                .runs
                .iter()
                .any(|run| !names.is_nameless(run.agent)),
            loose: assembled.loose,
            prints: prints.iter().collect(),
            names: &all_names(),
        };
        let patch = inference::infer(evidence, |name| shared.number(name));
        add_inferred(&mut spans, &patch, &all_names());
        (names, assembled) = assemble(&spans, shared);
    }
    let mut runs = assembled.runs;
    // A handoff may spell its target otherwise than the target's own span does.
    let numbers: Vec<_> = names
        .usual_spellings(&runs)
        .into_iter()
        .map(|spelling| Some(number_of(spelling?, &names)))
        .collect();
    renumber(&mut runs, &numbers);
    remote::replace_stubs(&mut runs);
    for run in &mut runs {
        run.conversation = 0;
    }
    divide_into_turns(&mut runs);
    LiveConversation { spans, runs, names }
}

fn assemble(spans: &[WholeSpan], shared: &Shared) -> (Names, Assembled) {
    let records: Vec<SpanRecord> = spans.iter().map(|span| span.record).collect();
    let names = Names::new(shared.span_names.names(), records.iter());
    let assembled = assemble_spans(&records, &names, &shared.options);
    (names, assembled)
}

/// An agent with no name has the number of none.
fn number_of(spelling: &str, names: &Names) -> Name {
    let own = names.all().iter().position(|name| name == spelling);
    own.unwrap_or(0) as Name
}
