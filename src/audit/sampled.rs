//! The sampled conversations, with each run's first-pass record beside its recording.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::audience::Audience;
use crate::recording::{Message, ModelStep, Recording, Run, Speaker, ToolDefinition, ToolStep};
use crate::trace::{RunRecord, Sample, Traffic};

/// The conversations whose content the audit reads.
pub struct Sampled<'a> {
    pub conversations: Vec<SampledConversation<'a>>,
    /// Each agent's runs, in the order of `Traffic::agents` and then of their conversations.
    pub by_agent: Vec<Vec<SampledRun<'a>>>,
    pub(super) audience: Audience,
    /// The property names in the recorded schemas of tools.
    schema_keys: HashSet<&'a str>,
    sample: &'a Sample,
}

/// One conversation of the sample.
pub struct SampledConversation<'a> {
    pub hash: u64,
    /// Every run, recorded or not, in order.
    pub records: &'a [RunRecord],
    /// The runs that the recording holds, in order.
    pub runs: Vec<SampledRun<'a>>,
    /// The index in `runs` for each trace and span.
    places: HashMap<(u64, u64), usize>,
}

/// One run, as the first pass counted it and as it was recorded.
#[derive(Clone, Copy)]
pub struct SampledRun<'a> {
    pub record: &'a RunRecord,
    pub run: &'a Run,
    recording: &'a Recording,
}

impl<'a> Sampled<'a> {
    pub(super) fn of(
        traffic: &'a Traffic,
        sample: &'a Sample,
        chosen: &[u64],
        audience: Audience,
    ) -> Self {
        let conversations: Vec<_> = chosen
            .iter()
            .map(|hash| SampledConversation::of(traffic, sample, *hash))
            .collect();
        let mut by_agent = vec![Vec::new(); traffic.agents.len()];
        for conversation in &conversations {
            for run in &conversation.runs {
                by_agent[run.record.agent as usize].push(*run);
            }
        }
        let mut schema_keys = HashSet::default();
        for tool in by_agent.iter().flatten().flat_map(|run| run.offered()) {
            add_property_names(&tool.parameters, &mut schema_keys);
        }
        Sampled {
            conversations,
            by_agent,
            audience,
            schema_keys,
            sample,
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &SampledRun<'a>> {
        self.by_agent.iter().flatten()
    }

    /// The system prompts that a run's caller had in the same conversation.
    pub fn callers_prompts(&self, of: &RunRecord) -> impl Iterator<Item = &'a str> {
        let conversations = self.conversations.iter();
        conversations
            .filter(move |conversation| conversation.hash == of.conversation)
            .flat_map(|conversation| &conversation.runs)
            .filter(move |run| Some(run.record.agent) == of.caller)
            .flat_map(|run| run.system_prompts())
    }

    /// The name of each tool whose call started a run, with that run's agent.
    pub fn started_by_tools(&self) -> BTreeSet<(&'a str, &'a str)> {
        let mut started = BTreeSet::new();
        let hashes = self.conversations.iter().map(|own| own.hash);
        let recordings = hashes.filter_map(|hash| self.sample.recording(hash));
        for turn in recordings.flat_map(|recording| &recording.turns) {
            for step in turn.runs.iter().flat_map(Run::tool_steps) {
                let agents = step
                    .started
                    .iter()
                    .filter_map(|run| turn.runs[*run].agent.as_deref());
                started.extend(agents.map(|agent| (step.name.as_str(), agent)));
            }
        }
        started
    }

    /// What the audience is told a cited or sampled trace is called. It is empty for any other.
    pub fn cite(&self, trace: u64) -> String {
        self.audience.cite(self.sample, trace)
    }

    /// Whether a tool's schema declares this key. Any other key may be data, as in a map keyed by customers.
    pub fn is_in_a_schema(&self, key: &str) -> bool {
        self.schema_keys.contains(key)
    }

    /// Whether the audience may be told this key of a tool's arguments or result.
    pub fn may_name(&self, key: &str) -> bool {
        self.audience == Audience::Terminal || self.is_in_a_schema(key)
    }
}

/// Collects the names that a JSON Schema declares. Its examples, defaults and enums are not looked into.
fn add_property_names<'a>(schema: &'a Value, names: &mut HashSet<&'a str>) {
    let members = |key: &str| schema[key].as_object().into_iter().flatten();
    for (name, property) in members("properties") {
        names.insert(name);
        add_property_names(property, names);
    }
    for (_, definition) in members("$defs").chain(members("definitions")) {
        add_property_names(definition, names);
    }
    for key in ["anyOf", "oneOf", "allOf"] {
        for choice in schema[key].as_array().into_iter().flatten() {
            add_property_names(choice, names);
        }
    }
    if let Some(items) = schema.get("items") {
        add_property_names(items, names);
    }
}

impl<'a> SampledConversation<'a> {
    pub fn of(traffic: &'a Traffic, sample: &'a Sample, hash: u64) -> Self {
        let mut runs = Vec::new();
        let mut places = HashMap::default();
        if let Some(recording) = sample.recording(hash) {
            for (record, run) in sample.runs(traffic, hash) {
                places.insert((record.trace, record.span), runs.len());
                runs.push(SampledRun {
                    record,
                    run,
                    recording,
                });
            }
        }
        SampledConversation {
            hash,
            records: traffic.conversation(hash),
            runs,
            places,
        }
    }

    /// The recorded run that a first-pass record stands for.
    pub fn run_of(&self, record: &RunRecord) -> Option<SampledRun<'a>> {
        let index = self.places.get(&(record.trace, record.span))?;
        Some(self.runs[*index])
    }
}

impl<'a> SampledRun<'a> {
    /// The system prompt of each model call that has one.
    pub fn system_prompts(self) -> impl Iterator<Item = &'a str> {
        self.run
            .model_steps()
            .filter_map(|step| step.content.system)
            .map(move |id| self.recording.messages[id].text.reveal().as_str())
            .filter(|text| !text.is_empty())
    }

    /// The first and the last message in the user's role that its first model call was sent.
    pub fn opening_messages(self) -> Vec<&'a str> {
        let Some(step) = self.run.model_steps().next() else {
            return Vec::new();
        };
        let mut messages = self.user_messages(step);
        let first = messages.next();
        let last = messages.next_back();
        first.into_iter().chain(last).collect()
    }

    fn user_messages(self, step: &'a ModelStep) -> impl DoubleEndedIterator<Item = &'a str> {
        let history = step.content.history.iter();
        history
            .map(move |id| &self.recording.messages[*id])
            .filter(|message| message.speaker == Speaker::User)
            .map(|message| message.text.reveal().as_str())
            .filter(|text| !text.is_empty())
    }

    /// The reply to its last model call, if that was recorded.
    pub fn last_reply(self) -> Option<&'a Message> {
        let step = self.run.model_steps().next_back()?;
        Some(&self.recording.messages[step.content.reply?])
    }

    /// Every definition of a tool that it records. One tool may have several.
    pub fn offered(self) -> impl Iterator<Item = &'a ToolDefinition> {
        let ids = self.run.offered.iter();
        ids.map(move |id| &self.recording.tools[*id])
    }

    /// The name of a tool's parameter, if it has just one. Some frameworks record a lone argument as bare text.
    pub fn only_parameter(self, tool: &str) -> Option<&'a str> {
        let definition = self
            .run
            .model_steps()
            .flat_map(|step| &step.content.tools)
            .map(|id| &self.recording.tools[*id])
            .find(|definition| definition.name == tool)?;
        let properties = definition.parameters["properties"].as_object()?;
        if properties.len() != 1 {
            return None;
        }
        properties.keys().next().map(String::as_str)
    }

    /// The arguments that it was started with.
    pub fn brief(self) -> &'a Value {
        self.run.brief.reveal()
    }

    /// Whether any message or tool argument was recorded.
    pub fn has_content(self) -> bool {
        let has_messages = |step: &'a ModelStep| {
            step.content.reply.is_some() || self.user_messages(step).next().is_some()
        };
        let has_arguments = |step: &ToolStep| !step.arguments.reveal().is_null();
        self.run.model_steps().any(has_messages) || self.run.tool_steps().any(has_arguments)
    }

    /// Whether a limit cut any of its content short.
    pub fn is_cut(self) -> bool {
        let has_cut_value =
            |step: &ToolStep| step.arguments.is_cut_by_tracing() || step.result.is_cut_by_tracing();
        self.run.model_steps().any(|step| step.content.is_cut)
            || self.run.tool_steps().any(has_cut_value)
    }
}

/// When a tool step started. Steps without a time sort first.
pub fn start_of(step: &ToolStep) -> Option<i64> {
    step.times.map(|times| times.start)
}
