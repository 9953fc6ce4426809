//! Each agent's prompt and tools. What differs between conversations may be a customer's, and is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::flow::{field_name, only_parameter, own_tools};
use super::wording::{Line, Name};
use crate::config::Config;
use crate::frontmatter::Frontmatter;
use crate::pattern::pattern;
use crate::recording::ToolDefinition;
use crate::trace::{Definition, RunContent, RunRecord, Sample, ToolUse, Traffic};

/// Text must be the same in all conversations, and in this many, to be taken for the app's own.
const LEAST_CONVERSATIONS: usize = 3;

pub type Profiles = BTreeMap<String, Profile>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub prompt: Prompt,
    /// What its caller is told about it.
    pub description: String,
    /// Its own, without those that reach other agents.
    pub tools: Vec<ToolDefinition>,
    /// The arguments of its tools whose values came from its brief.
    pub inputs: Vec<Input>,
    /// The tools that were seen to fail or refuse, and so check something themselves.
    pub refusing_tools: BTreeSet<String>,
    pub example_trace: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    /// A file, or a trace.
    pub source: String,
    /// Each with its number.
    pub lines: Vec<(usize, String)>,
    pub lines_left_out: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    /// A JSON Schema type.
    pub kind: String,
    pub tool: String,
}

impl Prompt {
    pub fn of(source: String, text: &str) -> Self {
        let body =
            Frontmatter::parse(text).map_or(text.lines().count(), |file| file.body.lines().count());
        let header = text.trim_end().lines().count().saturating_sub(body);
        Prompt {
            source,
            lines: (1..)
                .zip(text.lines().map(String::from))
                .skip(header)
                .collect(),
            lines_left_out: 0,
        }
    }

    pub fn read(path: &Path, config: &Config) -> Result<Self> {
        let text = crate::files::read_text(path).context("a `prompt` in onefold.toml")?;
        Ok(Prompt::of(
            config.relative(path).display().to_string(),
            &text,
        ))
    }

    /// Its lines, with a sentence that was wrapped joined up again. Each has the number of its first line.
    pub fn paragraphs(&self) -> Vec<(usize, String)> {
        let runs_on = |line: &str, next: &str| {
            let is_open = line
                .trim_end()
                .ends_with(|c: char| c.is_alphanumeric() || ",`".contains(c))
                && !line.starts_with('#');
            let starts_entry = pattern!(r"^\s*(?:\S+:|\d+[.)]\s)").is_match(next);
            is_open
                && !starts_entry
                && next
                    .trim_start()
                    .starts_with(|c: char| c.is_lowercase() || c.is_ascii_digit() || c == '`')
        };
        let joined = self.lines.chunk_by(|(number, line), (next_number, next)| {
            number + 1 == *next_number && runs_on(line, next)
        });
        joined
            .map(|lines| {
                (
                    lines[0].0,
                    lines
                        .iter()
                        .map(|(_, line)| &**line)
                        .collect::<Vec<_>>()
                        .join("\n"),
                )
            })
            .collect()
    }

    pub fn place(&self, line: usize) -> String {
        format!("{}, line {line}", self.source)
    }
}

/// An agent's sampled runs, in the order of their conversations.
type Runs<'a> = Vec<(&'a RunRecord, &'a RunContent)>;

pub fn of(
    traffic: &Traffic,
    sample: &Sample,
    sampled: &[u64],
    config: &Config,
    definitions: &BTreeMap<String, Definition>,
) -> Result<Profiles> {
    let mut runs = vec![Runs::new(); traffic.agents.len()];
    for run in sampled.iter().flat_map(|hash| traffic.conversation(*hash)) {
        runs[run.agent as usize].extend(sample.content(run).map(|content| (run, content)));
    }
    let names: Vec<_> = traffic
        .agents
        .iter()
        .map(|agent| Name::new(agent))
        .collect();
    let calls = runs
        .iter()
        .flatten()
        .flat_map(|(_, content)| &content.tools);
    let is_called_as_own: HashMap<_, _> = calls
        .map(|call| (&*call.content.tool, !call.reaches_agent))
        .collect();
    let (mut profiles, mut descriptions) = (Profiles::new(), BTreeMap::new());
    for (agent, runs) in traffic.agents.iter().zip(&runs) {
        let example_trace = runs
            .first()
            .map(|(run, _)| sample.id(run.trace).to_owned())
            .unwrap_or_default();
        let file = config.agent(agent).prompt.or(definitions
            .get(agent)
            .map(|definition| definition.path.clone()));
        let prompt = file.map_or_else(
            || Ok(traced_prompt(runs, sample)),
            |path| Prompt::read(&path, config),
        )?;
        let mut own = Vec::new();
        for tool in tools(runs) {
            let named = Line::new(&tool.name)
                .mentions(&names)
                .into_iter()
                .find(|mention| mention.agent != agent);
            let reached = named.filter(|named| {
                is_called_as_own
                    .get(&*tool.name)
                    .map_or(named.is_sure || named.agent == tool.name, |own| !own)
            });
            match reached {
                Some(reached) => {
                    _ = descriptions
                        .entry(reached.agent)
                        .or_insert(tool.description)
                }
                None => {
                    own.extend((is_called_as_own.get(&*tool.name) != Some(&false)).then_some(tool))
                }
            }
        }
        let refused = |call: &&ToolUse| {
            call.failed
                || ["error", "refused"].iter().any(|key| {
                    call.content
                        .result
                        .get(key)
                        .is_some_and(|said| !said.is_null() && said != false)
                })
        };
        let refusing_tools = runs
            .iter()
            .flat_map(|(_, content)| &content.tools)
            .filter(refused)
            .map(|call| call.content.tool.clone())
            .collect();
        profiles.insert(
            agent.clone(),
            Profile {
                prompt,
                description: String::new(),
                tools: own,
                inputs: inputs(runs),
                refusing_tools,
                example_trace,
            },
        );
    }
    descriptions
        .into_iter()
        .for_each(|(agent, text)| profiles.entry(agent.into()).or_default().description = text);
    Ok(profiles)
}

fn traced_prompt(runs: &Runs, sample: &Sample) -> Prompt {
    let recorded = runs.iter().filter_map(|(run, content)| {
        Some((
            *run,
            &*content
                .model_calls
                .iter()
                .find(|call| !call.system.is_empty())?
                .system,
        ))
    });
    // Google ADK appends text of its own, from this sentence on.
    let recorded: Vec<_> = recorded
        .map(|(run, text)| {
            (
                run,
                text.split("You are an agent. Your internal name is")
                    .next()
                    .unwrap_or(text),
            )
        })
        .collect();
    let Some((first, text)) = recorded.first() else {
        return Prompt::default();
    };
    let conversations: HashSet<_> = recorded.iter().map(|(run, _)| run.conversation).collect();
    let versions: HashSet<_> = recorded.iter().map(|(_, text)| *text).collect();
    let versions: Vec<HashSet<_>> = versions
        .into_iter()
        .map(|text| text.lines().collect())
        .collect();
    let is_stable = |line: &str| {
        conversations.len() >= LEAST_CONVERSATIONS
            && versions.iter().all(|lines| lines.contains(line))
    };
    let lines: Vec<_> = (1..)
        .zip(text.lines())
        .filter(|(_, line)| is_stable(line))
        .map(|(number, line)| (number, line.into()))
        .collect();
    Prompt {
        source: format!("the prompt in trace {}", sample.id(first.trace)),
        lines_left_out: text.lines().count() - lines.len(),
        lines,
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
        Value::String(_) | Value::Null => "string",
    }
}

/// As they were offered. Where that varies or was not recorded, with the names and types of the arguments seen.
fn tools(runs: &Runs) -> Vec<ToolDefinition> {
    let (mut offers, mut arguments) = (
        BTreeMap::<&str, Vec<_>>::new(),
        BTreeMap::<&str, BTreeMap<_, _>>::new(),
    );
    for (run, content) in runs {
        content.definitions().for_each(|tool| {
            offers
                .entry(&tool.name)
                .or_default()
                .push((run.conversation, tool))
        });
        for call in content
            .tools
            .iter()
            .map(|call| &call.content)
            .filter(|call| !call.tool.is_empty())
        {
            let seen = call
                .arguments
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| field_name(name) == *name);
            arguments
                .entry(&call.tool)
                .or_default()
                .extend(seen.map(|(name, value)| (name, json!({"type": type_of(value)}))));
        }
    }
    let stable = |name: &str, part: fn(&ToolDefinition) -> Value| {
        let given = offers
            .get(name)?
            .iter()
            .map(|(conversation, tool)| (conversation, part(tool)));
        let (conversations, parts): (BTreeSet<&u64>, Vec<_>) = given
            .filter(|(_, part)| !part.is_null() && part != "")
            .unzip();
        (conversations.len() >= LEAST_CONVERSATIONS && parts.iter().all(|part| *part == parts[0]))
            .then(|| parts[0].clone())
    };
    let names: BTreeSet<_> = offers.keys().chain(arguments.keys()).copied().collect();
    let definition = |name: &str| {
        ToolDefinition {
        name: name.into(),
        description: stable(name, |tool| json!(tool.description))
            .as_ref()
            .and_then(Value::as_str)
            .unwrap_or_default()
            .into(),
        parameters: stable(name, |tool| tool.parameters.clone()).unwrap_or_else(
            || json!({"type": "object", "properties": arguments.get(name).cloned().unwrap_or_default()}),
        ),
    }
    };
    names.into_iter().map(definition).collect()
}

fn inputs(runs: &Runs) -> Vec<Input> {
    // For each argument, the runs that used it, and those in which its value stood in the brief.
    let mut counts = BTreeMap::<&str, (Input, [usize; 2])>::new();
    for (_, content) in runs {
        let prompts = content
            .model_calls
            .iter()
            .take(1)
            .flat_map(|call| &call.prompts)
            .map(String::as_str);
        let brief = format!(
            "{} {}",
            content.brief,
            prompts.collect::<Vec<_>>().join(" ")
        )
        .to_lowercase();
        let mut seen = HashSet::default();
        for call in own_tools(content).map(|call| &call.content) {
            let lone = (!call.arguments.is_object())
                .then(|| (only_parameter(content, &call.tool), &call.arguments));
            let named = call
                .arguments
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (field_name(name), value));
            for (name, value) in named
                .chain(lone)
                .filter(|(name, _)| !["", "*"].contains(name) && seen.insert(*name))
            {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), String::from)
                    .to_lowercase();
                let is_apart = |side: Option<char>| side.is_none_or(|c| !c.is_alphanumeric());
                let stands_alone = |(at, _)| {
                    is_apart(brief[..at].chars().next_back())
                        && is_apart(brief[at + text.len()..].chars().next())
                };
                let input = || {
                    (
                        Input {
                            name: name.into(),
                            kind: type_of(value).into(),
                            tool: call.tool.clone(),
                        },
                        [0, 0],
                    )
                };
                let (_, [used, taken]) = counts.entry(name).or_insert_with(input);
                *used += 1;
                *taken += usize::from(
                    !text.is_empty()
                        && !value.is_object()
                        && !value.is_array()
                        && brief.match_indices(&text).any(stands_alone),
                );
            }
        }
    }
    counts
        .into_values()
        .filter(|(_, [used, taken])| taken * 2 >= *used)
        .map(|(input, _)| input)
        .collect()
}
