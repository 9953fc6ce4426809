//! Findings in what the sampled conversations did. They name tools and arguments, never values.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::Value;

use super::kind::Kind;
use super::tools::is_plumbing;
use crate::audit::report::Finding;
use crate::audit::sampled::{Sampled, SampledConversation, SampledRun, start_of};
use crate::audit::values::{for_each_identifier, identifiers, said_by_user};
use crate::audit::wording::Line;
use crate::pattern::pattern;
use crate::recording::{ToolDefinition, ToolStep};
use crate::trace::{RunRecord, Traffic};
use crate::words::{count, list};

/// Something that went wrong in a conversation.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fault<'a> {
    ExampleId { tool: &'a str, argument: String },
    RepeatedCall { tool: &'a str },
    EmptyReply,
    CutOff,
}

/// One occurrence of a fault.
struct Incident<'a> {
    fault: Fault<'a>,
    /// The runs at fault. The first one's trace shows it.
    runs: Vec<&'a RunRecord>,
}

/// Where one fault of the same agents was seen.
struct Sightings {
    conversations: BTreeSet<u64>,
    cited_trace: u64,
}

/// A finding for each fault and set of agents in the sample.
pub fn in_calls(traffic: &Traffic, sampled: &Sampled) -> Vec<Finding> {
    let mut seen = BTreeMap::new();
    for conversation in &sampled.conversations {
        let mut incidents = example_ids(conversation, sampled);
        incidents.extend(repeated_calls(&conversation.runs));
        incidents.extend(conversation.runs.iter().filter_map(bad_reply));
        for Incident { fault, runs } in incidents {
            let mut agents: Vec<&str> = runs.iter().map(|run| traffic.name(run.agent)).collect();
            agents.sort_unstable();
            let sightings = seen.entry((fault, agents)).or_insert(Sightings {
                conversations: BTreeSet::new(),
                cited_trace: runs[0].trace,
            });
            sightings.conversations.insert(conversation.hash);
        }
    }
    let mut findings = Vec::new();
    for ((fault, agents), sightings) in seen {
        let message = fault.message(&agents, sightings.conversations.len());
        let source = format!("trace {}", sampled.cite(sightings.cited_trace));
        findings.push(fault.kind().finding(&agents, message, source));
    }
    findings
}

impl Fault<'_> {
    fn kind(&self) -> Kind {
        match self {
            Fault::ExampleId { .. } => Kind::ExampleId,
            Fault::RepeatedCall { .. } => Kind::RepeatedCall,
            Fault::EmptyReply => Kind::EmptyReply,
            Fault::CutOff => Kind::CutOff,
        }
    }

    fn message(&self, agents: &[&str], conversations: usize) -> String {
        let who = list(agents, 4);
        let times = count(conversations as u64, "sampled conversation");
        match self {
            Fault::ExampleId { tool, argument } => format!(
                "{who} passed the example id from the description of {tool} as {argument}, \
                 though no user or tool gave it, in {times}. \
                 Take the example out, and bind the id to the session."
            ),
            Fault::RepeatedCall { tool } => format!(
                "{who} made the same call of {tool} in {times}. A single agent would make it once."
            ),
            Fault::EmptyReply => {
                format!("{who} ended on an empty reply in {times}. Treat that as an error.")
            }
            Fault::CutOff => format!(
                "A reply of {who} was cut off at the token limit in {times}. \
                 Raise the limit, and never pass such a reply on."
            ),
        }
    }
}

/// The calls that passed an id which only a tool's definition had given, as an example.
fn example_ids<'a>(conversation: &SampledConversation<'a>, sample: &Sampled) -> Vec<Incident<'a>> {
    let runs = &conversation.runs;
    let mut incidents = Vec::new();
    // Without the user's words, nobody can say that the user did not give it.
    let opener = runs.first();
    if opener.is_none_or(|opener| opener.opening_messages().is_empty()) {
        return incidents;
    }
    let from_user = LazyCell::new(|| said_by_user(conversation));
    let mut origins = HashMap::<String, Origin>::default();
    for sampled in runs {
        let examples = offered_examples(*sampled);
        if examples.is_empty() {
            continue;
        }
        for step in sampled.run.tool_steps() {
            for_each_identifier(step.arguments.reveal(), |argument, value| {
                let Some(&tool) = examples.get(value) else {
                    return;
                };
                // A plain number is an id only under an id's name: "limit, e.g. 1000" is none.
                let is_id = value.contains(char::is_alphabetic)
                    || Line::new(argument).has("id number no ref");
                if !is_id || from_user.contains(value) {
                    return;
                }
                let origin = origins
                    .entry(value.into())
                    .or_insert_with(|| Origin::of(value, runs));
                if origin.is_before(step) {
                    return;
                }
                let argument = if !argument.is_empty() && sample.may_name(argument) {
                    argument.into()
                } else {
                    "its argument".into()
                };
                incidents.push(Incident {
                    fault: Fault::ExampleId { tool, argument },
                    runs: vec![sampled.record],
                });
            });
        }
    }
    incidents
}

/// Each id that the run's tool definitions give as an example, with the name of its tool.
fn offered_examples(run: SampledRun<'_>) -> HashMap<String, &str> {
    // A tool is defined again at each of its calls, without parameters. One definition of each sort is enough.
    let mut distinct = BTreeMap::new();
    for tool in run.offered() {
        if !tool.description.is_empty() || !tool.parameters.is_null() {
            distinct.insert((&tool.name, tool.parameters.is_null()), tool);
        }
    }
    let mut examples = HashMap::default();
    for tool in distinct.into_values() {
        for id in examples_in(tool) {
            examples.entry(id).or_insert(tool.name.as_str());
        }
    }
    examples
}

/// The ids that a tool's definition gives as examples.
fn examples_in(tool: &ToolDefinition) -> Vec<String> {
    let after_marker =
        pattern!(r"(?i)(?:\be\.g\b|\bexamples?\b|\bfor instance\b|\bsuch as\b|\blike\b)(.{0,50})");
    let date = pattern!(r"^\d{4}[-/]\d\d|^\d\d?[-/.]\d\d?[-/.]");
    let text = format!("{} {}", tool.description, tool.parameters);
    after_marker
        .captures_iter(&text)
        .filter_map(|found| identifiers(found.get(1)?.as_str()).next())
        .filter(|id| !date.is_match(id))
        .map(String::from)
        .collect()
}

/// Where an agent could have got a value, other than from the user.
enum Origin<'a> {
    SystemPrompt,
    /// The first tool call that found it.
    Found(&'a ToolStep),
    Nowhere,
}

impl<'a> Origin<'a> {
    fn of(value: &str, runs: &[SampledRun<'a>]) -> Self {
        let mut prompts = runs.iter().flat_map(|sampled| sampled.system_prompts());
        if prompts.any(|text| text.contains(value)) {
            return Origin::SystemPrompt;
        }
        let holds = |json: &Value| json.to_string().contains(value);
        let steps = runs.iter().flat_map(|sampled| sampled.run.own_tool_steps());
        steps
            .filter(|step| holds(step.result.reveal()) && !holds(step.arguments.reveal()))
            .min_by_key(|step| start_of(step))
            .map_or(Origin::Nowhere, Origin::Found)
    }

    fn is_before(&self, step: &ToolStep) -> bool {
        match self {
            Origin::SystemPrompt => true,
            Origin::Found(finder) => start_of(finder) < start_of(step),
            Origin::Nowhere => false,
        }
    }
}

/// The calls that another agent had made already, with the same result.
fn repeated_calls<'a>(runs: &[SampledRun<'a>]) -> Vec<Incident<'a>> {
    let mut first_calls = HashMap::default();
    let mut incidents = Vec::new();
    for sampled in runs {
        for step in sampled.run.own_tool_steps() {
            let arguments = step.arguments.reveal();
            if step.failed || arguments.is_null() || is_plumbing(&step.name) {
                continue;
            }
            let (first_run, first_step) = *first_calls
                .entry((&step.name, arguments))
                .or_insert((sampled.record, step));
            // Another result means that there was something new to read.
            let is_same = first_step.result.reveal() == step.result.reveal();
            if first_run.agent != sampled.record.agent && is_same {
                incidents.push(Incident {
                    fault: Fault::RepeatedCall { tool: &step.name },
                    runs: vec![sampled.record, first_run],
                });
            }
        }
    }
    incidents
}

fn bad_reply<'a>(sampled: &SampledRun<'a>) -> Option<Incident<'a>> {
    let record = sampled.record;
    let mut steps = sampled.run.model_steps();
    let ends_silent = sampled
        .last_reply()
        .is_some_and(|reply| reply.text.reveal().trim().is_empty() && reply.calls.is_empty());
    let fault = if steps.any(|step| step.content.hit_token_limit) {
        Fault::CutOff
    } else if ends_silent && record.hands_to.is_none() && !record.failed {
        Fault::EmptyReply
    } else {
        return None;
    };
    Some(Incident {
        fault,
        runs: vec![record],
    })
}
