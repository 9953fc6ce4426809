//! A scripted model for running offline. It sees a request as a model would and nothing else,
//! so a fact, a tool or a rule that a change loses is lost to it too.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, Message, Model, ModelError, Reply, Request};
use crate::recording::ToolDefinition;

/// A reply that starts so ends the job for whoever reads it.
const SORRY: &str = "Sorry: ";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    /// What it says when no job fits.
    otherwise: String,
    facts: BTreeMap<String, Fact>,
    steps: BTreeMap<String, Step>,
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fact {
    pattern: String,
    ask: String,
}

/// Named after its tool.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    /// A word in the description of the specialist or the skill that it belongs to.
    topic: String,
    /// The facts that are its arguments.
    #[serde(default)]
    needs: Vec<String>,
    /// The line of a result that matters holds this, with `{fact}` filled in.
    gives: String,
    rule: Option<Rule>,
}

/// It holds back only if it was `told`, in its prompt or in a skill, and has `seen` the case.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    told: String,
    seen: String,
    say: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Job {
    when: String,
    unless: Option<String>,
    steps: Vec<String>,
    /// For a step, what a result must have said.
    #[serde(default)]
    only_if: BTreeMap<String, String>,
}

pub struct StandIn {
    script: Script,
    patterns: BTreeMap<String, Regex>,
}

/// A request, sorted by what it is good for.
#[derive(Default)]
struct View<'a> {
    instructions: Vec<&'a str>,
    said: Vec<&'a str>,
    /// Every message and result, in order, and where the latest message is among them.
    texts: Vec<String>,
    turn_start: usize,
    /// Since the latest message: each tool that was called, and what failed.
    called: Vec<&'a str>,
    failures: Vec<&'a str>,
    loaded: Vec<&'a str>,
}

enum Move {
    Call(String, Value),
    Say(String),
    Next,
    GiveUp,
}

impl<'a> View<'a> {
    fn of(request: &Request<'a>) -> Self {
        let (mut view, mut calls) = (
            View {
                instructions: vec![request.system],
                ..View::default()
            },
            &[][..],
        );
        for (index, message) in request.messages.iter().enumerate() {
            let next = request.messages.get(index + 1);
            match message {
                Message::User(text) if matches!(next, Some(Message::User(_))) => {
                    view.texts.push(text.clone())
                }
                Message::User(text) => {
                    (view.turn_start, view.called, view.failures) =
                        (view.texts.len(), Vec::new(), Vec::new());
                    view.said.push(text);
                    view.texts.push(text.clone());
                }
                Message::Assistant(reply) => calls = &reply.calls,
                Message::Results(results) => {
                    calls.iter().zip(results).for_each(|(call, result)| {
                        if call.name == "load_skill" {
                            view.loaded.extend(
                                call.arguments
                                    .as_ref()
                                    .ok()
                                    .and_then(|arguments| arguments["name"].as_str()),
                            );
                            return view.instructions.push(&result.text);
                        }
                        view.called.push(&call.name);
                        view.failures
                            .extend(result.is_error.then_some(&*result.text));
                        let structured: Value =
                            serde_json::from_str(&result.text).unwrap_or_default();
                        view.texts.push(
                            structured["conclusion"]
                                .as_str()
                                .unwrap_or(&result.text)
                                .into(),
                        );
                    })
                }
            }
        }
        view
    }

    fn line_with(&self, part: &str, from: usize) -> Option<&str> {
        self.texts[from..]
            .iter()
            .filter(|text| text.contains(part))
            .flat_map(|text| text.lines())
            .find(|line| line.contains(part))
    }
}

impl StandIn {
    pub fn new(script: &str) -> Result<Self> {
        let script: Script = toml::from_str(script)?;
        if let Some(unknown) = script
            .jobs
            .iter()
            .flat_map(|job| &job.steps)
            .find(|step| !script.steps.contains_key(*step))
        {
            anyhow::bail!("a job names `{unknown}`, which is not under [steps]");
        }
        let sources = script.facts.values().map(|fact| &fact.pattern).chain(
            script
                .jobs
                .iter()
                .flat_map(|job| job.unless.iter().chain([&job.when])),
        );
        let compile = |source: &String| {
            Ok((
                source.clone(),
                RegexBuilder::new(source)
                    .case_insensitive(true)
                    .unicode(false)
                    .build()
                    .with_context(|| format!("/{source}/"))?,
            ))
        };
        Ok(StandIn {
            patterns: sources.map(compile).collect::<Result<_>>()?,
            script,
        })
    }

    fn fact(&self, name: &str, view: &View) -> Option<String> {
        let pattern = &self.patterns[&self.script.facts.get(name)?.pattern];
        view.texts
            .iter()
            .rev()
            .find_map(|text| pattern.find_iter(text).last())
            .map(|found| found.as_str().into())
    }

    fn gives(&self, step: &Step, view: &View) -> String {
        step.needs.iter().fold(step.gives.clone(), |text, name| {
            text.replace(
                &format!("{{{name}}}"),
                &self.fact(name, view).unwrap_or("?".into()),
            )
        })
    }

    fn jobs(&self, view: &View, request: &Request) -> Vec<&Job> {
        let is_said = |source: &String, text: &str| {
            self.patterns[source].is_match(text.split("\nKnown:").next().unwrap_or(text))
        };
        let fits = |job: &Job, text: &str| {
            is_said(&job.when, text)
                && !job
                    .unless
                    .as_ref()
                    .is_some_and(|unless| is_said(unless, text))
        };
        // A message that starts no job answers a question about the one before.
        let mut asked = view.said.iter().rev().map(|text| {
            self.script
                .jobs
                .iter()
                .filter(|job| fits(job, text))
                .collect::<Vec<_>>()
        });
        let is_own = |job: &&Job| job.steps.iter().all(|step| offered(request, step));
        let from_inputs = || {
            self.script
                .jobs
                .iter()
                .filter(|_| is_typed(request))
                .find(is_own)
                .into_iter()
                .collect()
        };
        asked
            .find(|jobs| !jobs.is_empty())
            .unwrap_or_else(from_inputs)
    }

    fn arguments<'n>(
        &self,
        names: impl Iterator<Item = &'n String>,
        view: &View,
    ) -> Result<Value, String> {
        let filled = names.map(|name| match self.fact(name, view) {
            Some(value) => Ok((name.clone(), json!(value))),
            None => Err(self
                .script
                .facts
                .get(name)
                .map_or(format!("What is the {name}?"), |fact| fact.ask.clone())),
        });
        filled.collect::<Result<Map<_, _>, _>>().map(Value::Object)
    }

    fn take(&self, tool: &str, known: &[&str], view: &View, request: &Request) -> Move {
        let step = &self.script.steps[tool];
        let call = |name: &str, arguments: Result<Value, String>| {
            arguments.map_or_else(Move::Say, |arguments| Move::Call(name.into(), arguments))
        };
        if !offered(request, tool) {
            let is_route = |route: &&ToolDefinition| {
                !self.script.steps.contains_key(&route.name)
                    && route.description.contains(&step.topic)
            };
            let Some(route) = request.tools.iter().find(is_route) else {
                return Move::GiveUp;
            };
            return match route.parameters["properties"]
                .as_object()
                .filter(|inputs| !inputs.contains_key("request"))
            {
                _ if view.called.contains(&&*route.name) => {
                    Move::Say(view.texts.last().cloned().unwrap_or_default())
                }
                Some(inputs) => call(&route.name, self.arguments(inputs.keys(), view)),
                None => call(
                    &route.name,
                    Ok(
                        json!({"request": format!("{}\nKnown:\n{}", view.said.join(" "), known.join("\n")).trim_end()}),
                    ),
                ),
            };
        }
        let listed = request
            .system
            .lines()
            .skip_while(|line| !line.contains("load_skill"))
            .filter_map(|line| line.strip_prefix("- ")?.split_once(": "));
        if let Some((skill, _)) = listed.into_iter().find(|(skill, description)| {
            description.contains(&step.topic) && !view.loaded.contains(skill)
        }) {
            return Move::Call("load_skill".into(), json!({"name": skill}));
        }
        match &step.rule {
            Some(rule)
                if view
                    .instructions
                    .iter()
                    .any(|text| text.contains(&rule.told))
                    && view.line_with(&rule.seen, 0).is_some() =>
            {
                Move::Say(format!("{SORRY}{}", rule.say))
            }
            _ if view.called.contains(&tool) => Move::Say(format!(
                "{SORRY}{}",
                view.failures.last().unwrap_or(&"that gave no answer.")
            )),
            _ => call(tool, self.arguments(step.needs.iter(), view)),
        }
    }

    fn decide(&self, request: &Request) -> Move {
        let (view, mut known, mut lines, mut has_given_up) =
            (View::of(request), Vec::new(), Vec::<String>::new(), false);
        for job in self.jobs(&view, request) {
            for tool in &job.steps {
                let gives = self.gives(&self.script.steps[tool], &view);
                let next = match view.line_with(&gives, 0) {
                    Some(line) => {
                        known.push(line);
                        lines.extend(
                            view.line_with(&gives, view.turn_start + 1)
                                .map(String::from),
                        );
                        Move::Next
                    }
                    None if job
                        .only_if
                        .get(tool)
                        .is_some_and(|part| view.line_with(part, 0).is_none()) =>
                    {
                        Move::Next
                    }
                    None => self.take(tool, &known, &view, request),
                };
                match next {
                    Move::Next => continue,
                    Move::Say(text) => lines.extend(text.lines().map(String::from)),
                    Move::GiveUp => has_given_up = true,
                    call => return call,
                }
                break;
            }
        }
        let mut seen = foldhash::HashSet::default();
        lines.retain(|line| seen.insert(line.clone()));
        let text = if lines.is_empty() {
            self.script.otherwise.clone()
        } else {
            lines.join("\n")
        };
        match request.tools.iter().find(|tool| tool.name.starts_with("transfer_back")) {
            Some(back) if has_given_up && lines.is_empty() => {
                Move::Call(back.name.clone(), json!({"summary": "The request is not mine."}))
            }
            _ if is_typed(request) => Move::Say(
                json!({"conclusion": text, "evidence": [], "actions_taken": [], "confidence": "high", "caveats": []})
                    .to_string(),
            ),
            _ => Move::Say(text),
        }
    }
}

fn offered(request: &Request, tool: &str) -> bool {
    request.tools.iter().any(|offered| offered.name == tool)
}

fn is_typed(request: &Request) -> bool {
    request.system.contains("\"conclusion\"")
}

impl Model for StandIn {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut reply = Reply::default();
        match self.decide(request) {
            Move::Call(name, arguments) => reply.calls.push(Call {
                id: format!("call_{}", request.messages.len()),
                name,
                arguments: Ok(arguments),
            }),
            Move::Say(text) => reply.text = text,
            Move::Next | Move::GiveUp => {}
        }
        Ok(Reply {
            input_tokens: Some(request.rough_tokens()),
            output_tokens: Some(reply.rough_tokens()),
            ..reply
        })
    }
}
