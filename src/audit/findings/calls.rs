//! Findings in what the sampled conversations did. They name tools and arguments, never values.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{finding, is_plumbing};
use crate::audit::Finding;
use crate::audit::flow::{for_each_value, identifiers, own_tools, said_by_user};
use crate::audit::wording::{is_among, words};
use crate::pattern::pattern;
use crate::recording::ToolDefinition;
use crate::trace::{RunContent, RunRecord, Sample, Traffic};
use crate::words::{count, list};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fault<'a> {
    ExampleId { tool: &'a str, argument: String },
    RepeatedCall { tool: &'a str },
    EmptyReply,
    CutOff,
}

/// Each with the agents at fault and the run that shows it.
type Faults<'a> = Vec<(Fault<'a>, Vec<&'a RunRecord>)>;

/// The conversations in which a fault was seen, and the trace to cite.
type Sightings = (BTreeSet<u64>, u64);

pub fn find(traffic: &Traffic, sample: &Sample, sampled: &[u64]) -> Vec<Finding> {
    let mut seen = BTreeMap::<_, Sightings>::new();
    for &conversation in sampled {
        let all = traffic.conversation(conversation);
        let runs: Vec<_> = all
            .iter()
            .filter_map(|run| Some((run, sample.content(run)?)))
            .collect();
        for (fault, at_fault) in [
            example_ids(&runs, || said_by_user(all, sample)),
            repeated_calls(&runs),
            bad_replies(&runs),
        ]
        .into_iter()
        .flatten()
        {
            let agents = Vec::from_iter(
                at_fault
                    .iter()
                    .map(|run| traffic.name(run.agent))
                    .collect::<BTreeSet<_>>(),
            );
            seen.entry((fault, agents))
                .or_insert((BTreeSet::new(), at_fault[0].trace))
                .0
                .insert(conversation);
        }
    }
    let describe = |((fault, agents), (conversations, trace)): ((Fault, Vec<&str>), Sightings)| {
        let (who, times) = (
            list(&agents, 4),
            count(conversations.len() as u64, "sampled conversation"),
        );
        let (kind, message) = match &fault {
            Fault::ExampleId { tool, argument } => (
                "example-id",
                format!(
                    "{who} passed the example id from the description of {tool} as {argument}, though no user or tool gave it, in {times}. Take the example out, and bind the id to the session."
                ),
            ),
            Fault::RepeatedCall { tool } => (
                "repeated-call",
                format!(
                    "{who} made the same call of {tool} in {times}. One loop would make it once."
                ),
            ),
            Fault::EmptyReply => (
                "empty-reply",
                format!("{who} ended on an empty reply in {times}. Treat that as an error."),
            ),
            Fault::CutOff => (
                "cut-off",
                format!(
                    "A reply of {who} was cut off at the token limit in {times}. Raise the limit, and never pass such a reply on."
                ),
            ),
        };
        finding(
            kind,
            &agents,
            message,
            format!("trace {}", sample.id(trace)),
            matches!(fault, Fault::ExampleId { .. }),
        )
    };
    seen.into_iter().map(describe).collect()
}

/// The ids that a tool's definition gives as examples.
fn examples_in(tool: &ToolDefinition) -> Vec<String> {
    let text = format!("{} {}", tool.description, tool.parameters);
    let after_marker =
        pattern!(r"(?i)(?:\be\.g\b|\bexamples?\b|\bfor instance\b|\bsuch as\b|\blike\b)(.{0,50})");
    let found = after_marker
        .captures_iter(&text)
        .filter_map(|found| identifiers(found.get(1)?.as_str()).next());
    found
        .filter(|id| !pattern!(r"^\d{4}[-/]\d\d|^\d\d?[-/.]\d\d?[-/.]").is_match(id))
        .map(String::from)
        .collect()
}

fn example_ids<'a>(
    runs: &[(&'a RunRecord, &'a RunContent)],
    from_user: impl Fn() -> HashSet<String>,
) -> Faults<'a> {
    let mut faults = Vec::new();
    // Without the user's words, nobody can say that the user did not give it.
    if runs.first().is_none_or(|(_, opener)| {
        opener
            .model_calls
            .first()
            .is_none_or(|call| call.prompts.is_empty())
    }) {
        return faults;
    }
    for (run, content) in runs {
        let offered: HashMap<_, _> = content
            .definitions()
            .filter(|tool| !tool.description.is_empty() || !tool.parameters.is_null())
            .map(|tool| ((&tool.name, tool.parameters.is_null()), tool))
            .collect();
        let examples: HashMap<_, _> = offered
            .values()
            .flat_map(|tool| examples_in(tool).into_iter().map(|id| (id, &*tool.name)))
            .collect();
        for call in content.tools.iter().filter(|_| !examples.is_empty()) {
            for_each_value(&call.content.arguments, &mut |argument, value| {
                // A plain number is an id only under an id's name: "limit, e.g. 1000" is none.
                let is_id = value.contains(char::is_alphabetic)
                    || words(argument)
                        .iter()
                        .any(|word| is_among(word, "id number no ref"));
                if let Some(tool) = examples.get(value).filter(|_| {
                    is_id && !from_user().contains(value) && !was_known(runs, value, call.start)
                }) {
                    let argument = if argument.is_empty() {
                        "its argument"
                    } else {
                        argument
                    }
                    .to_owned();
                    faults.push((Fault::ExampleId { tool, argument }, vec![*run]));
                }
            });
        }
    }
    faults
}

/// Whether a system prompt held the value, or a tool had found it by then.
fn was_known(runs: &[(&RunRecord, &RunContent)], value: &str, before: i64) -> bool {
    let holds = |json: &Value| json.to_string().contains(value);
    runs.iter().any(|(_, content)| {
        content
            .model_calls
            .iter()
            .any(|call| call.system.contains(value))
            || own_tools(content).any(|call| {
                call.start < before
                    && holds(&call.content.result)
                    && !holds(&call.content.arguments)
            })
    })
}

fn repeated_calls<'a>(runs: &[(&'a RunRecord, &'a RunContent)]) -> Faults<'a> {
    let (mut first_made, mut faults) = (HashMap::<_, (&RunRecord, &Value)>::default(), Vec::new());
    for (run, content) in runs {
        for call in own_tools(content)
            .filter(|call| !call.failed)
            .map(|call| &call.content)
        {
            if !call.arguments.is_null() && !is_plumbing(&call.tool) {
                let (first, result) = *first_made
                    .entry((&call.tool, &call.arguments))
                    .or_insert((run, &call.result));
                // Another result means that there was something new to read.
                faults.extend(
                    (first.agent != run.agent && *result == call.result)
                        .then(|| (Fault::RepeatedCall { tool: &call.tool }, vec![*run, first])),
                );
            }
        }
    }
    faults
}

fn bad_replies<'a>(runs: &[(&'a RunRecord, &'a RunContent)]) -> Faults<'a> {
    let fault = |(run, content): &(&'a RunRecord, &RunContent)| {
        let last = content.model_calls.last()?;
        let is_blank = last
            .reply
            .as_ref()
            .is_some_and(|reply| reply.trim().is_empty());
        let is_empty = is_blank && !last.calls_tools && run.hands_to.is_none() && !run.failed;
        let fault = if content.model_calls.iter().any(|call| call.cut_off) {
            Fault::CutOff
        } else {
            is_empty.then_some(Fault::EmptyReply)?
        };
        Some((fault, vec![*run]))
    };
    runs.iter().filter_map(fault).collect()
}
