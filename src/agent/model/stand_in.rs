//! A scripted model for running offline. It sees a request as a model would and nothing else,
//! so a fact, a tool or a rule that a change loses is lost to it too.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::interface::{
    Call, Message, Model, ModelError, Reply, Request, ToolResult, opening, rough_tokens,
};
use super::prefix_cache::PrefixCache;
use super::script::{Job, Script, ToolUse};
use crate::recording::ToolDefinition;

/// In a brief that the stand-in writes, this parts the request from what it has found out.
const FINDINGS_HEADING: &str = "\nKnown:";

/// A model that follows a script.
pub struct StandIn {
    script: Arc<Script>,
    cache: Mutex<PrefixCache>,
}

/// A request, sorted by what it is good for.
struct View<'a> {
    request: &'a Request<'a>,
    /// The prompt, and each skill that was loaded.
    instructions: Vec<&'a str>,
    loaded_skills: Vec<&'a str>,
    /// The messages that it was asked to answer.
    asked: Vec<&'a str>,
    /// What it was told beside them, such as a handoff's context.
    background: Vec<&'a str>,
    /// Every user message and tool result, in order.
    texts: Vec<String>,
    /// The place in `texts` of the first result since the latest message.
    first_new_text: usize,
    /// The tools that were called since the latest message.
    called: Vec<&'a str>,
    /// The last error since the latest message.
    failure: Option<&'a str>,
}

/// What it does about a tool whose result it lacks.
enum Move {
    Call { tool: String, arguments: Value },
    Say(String),
    GiveUp,
}

impl<'a> View<'a> {
    fn of(request: &'a Request<'a>) -> Self {
        let mut view = View {
            request,
            instructions: vec![request.system],
            loaded_skills: Vec::new(),
            asked: Vec::new(),
            background: Vec::new(),
            texts: Vec::new(),
            first_new_text: 0,
            called: Vec::new(),
            failure: None,
        };
        let mut calls: &[Call] = &[];
        for (index, message) in request.messages.iter().enumerate() {
            let next = request.messages.get(index + 1);
            match message {
                // Of several messages in a row, a model answers the last. The others are background.
                Message::User(text) if matches!(next, Some(Message::User(_))) => {
                    view.background.push(text);
                    view.texts.push(text.clone());
                }
                Message::User(text) => view.add_asked(text),
                Message::Assistant(reply) => calls = &reply.calls,
                Message::Results(results) => {
                    for (call, result) in calls.iter().zip(results) {
                        view.add_result(call, result);
                    }
                }
            }
        }
        view
    }

    fn add_asked(&mut self, text: &'a str) {
        self.asked.push(text);
        self.texts.push(text.into());
        self.first_new_text = self.texts.len();
        self.called.clear();
        self.failure = None;
    }

    fn add_result(&mut self, call: &'a Call, result: &'a ToolResult) {
        if call.name == "load_skill" {
            self.loaded_skills
                .extend(call.readable_arguments()["name"].as_str());
            self.instructions.push(&result.text);
            return;
        }
        self.called.push(&call.name);
        if result.is_error {
            self.failure = Some(&result.text);
        }
        let structured: Value = serde_json::from_str(&result.text).unwrap_or_default();
        let text = structured["conclusion"].as_str().unwrap_or(&result.text);
        self.texts.push(text.into());
    }

    fn line_with(&self, part: &str) -> Option<&str> {
        line_with(part, &self.texts)
    }

    fn new_line_with(&self, part: &str) -> Option<&str> {
        line_with(part, &self.texts[self.first_new_text..])
    }

    fn is_offered(&self, tool: &str) -> bool {
        self.request
            .tools
            .iter()
            .any(|offered| offered.name == tool)
    }

    /// Whether it was told to answer with a structured result.
    fn is_typed(&self) -> bool {
        self.request.system.contains("\"conclusion\"")
    }

    /// A skill about the topic that the prompt lists, and that is not loaded yet.
    fn unloaded_skill(&self, topic: &str) -> Option<&str> {
        let lines = self.request.system.lines();
        let (skill, _) = lines
            .skip_while(|line| !line.contains("load_skill"))
            .filter_map(|line| line.strip_prefix("- ")?.split_once(": "))
            .find(|(skill, about)| about.contains(topic) && !self.loaded_skills.contains(skill))?;
        Some(skill)
    }
}

fn line_with<'t>(part: &str, texts: &'t [String]) -> Option<&'t str> {
    let texts = texts.iter().filter(|text| text.contains(part));
    texts
        .flat_map(|text| text.lines())
        .find(|line| line.contains(part))
}

fn calling(tool: &str, arguments: Value, view: &View) -> Reply {
    let call = Call {
        id: format!("call_{}", view.request.messages.len()),
        name: tool.into(),
        arguments: Ok(arguments),
    };
    Reply {
        calls: vec![call],
        ..Reply::default()
    }
}

impl StandIn {
    pub fn new(script: &str) -> Result<Self> {
        Ok(StandIn::following(Arc::new(Script::parse(script)?)))
    }

    fn following(script: Arc<Script>) -> Self {
        StandIn {
            script,
            cache: Mutex::default(),
        }
    }

    fn cache(&self) -> MutexGuard<'_, PrefixCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reply(&self, view: &View) -> Reply {
        let mut findings = Vec::new();
        let mut lines = Vec::new();
        let mut has_given_up = false;
        for job in self.jobs(view) {
            for tool in &job.tools {
                let wanted = self.wanted_line(&self.script.tools[tool], view);
                if let Some(line) = view.line_with(&wanted) {
                    findings.push(line);
                    lines.extend(view.new_line_with(&wanted).map(String::from));
                    continue;
                }
                if let Some(condition) = job.only_if.get(tool)
                    && view.line_with(condition).is_none()
                {
                    continue;
                }
                let next = if view.is_offered(tool) {
                    self.use_tool(tool, view)
                } else {
                    self.pass_on(tool, &findings, view)
                };
                match next {
                    Move::Call { tool, arguments } => return calling(&tool, arguments, view),
                    Move::Say(text) => lines.extend(text.lines().map(String::from)),
                    Move::GiveUp => has_given_up = true,
                }
                break;
            }
        }
        let is_way_back = |tool: &&ToolDefinition| tool.name.starts_with("transfer_back");
        if has_given_up
            && lines.is_empty()
            && let Some(back) = view.request.tools.iter().find(is_way_back)
        {
            let arguments = json!({"summary": "The request is not mine."});
            return calling(&back.name, arguments, view);
        }
        Reply {
            text: self.answer(lines, view),
            ..Reply::default()
        }
    }

    fn answer(&self, mut lines: Vec<String>, view: &View) -> String {
        let mut seen = foldhash::HashSet::default();
        lines.retain(|line| seen.insert(line.clone()));
        let text = if lines.is_empty() {
            self.script.otherwise.clone()
        } else {
            lines.join("\n")
        };
        if !view.is_typed() {
            return text;
        }
        let result = json!({
            "conclusion": text,
            "evidence": [],
            "actions_taken": [],
            "confidence": "high",
            "caveats": [],
        });
        result.to_string()
    }

    fn jobs(&self, view: &View) -> Vec<&Job> {
        // A message that starts no job answers a question about the one before.
        for message in view.asked.iter().rev() {
            let request = message.split(FINDINGS_HEADING).next().unwrap_or(message);
            let jobs = self.script.jobs_in(request);
            if !jobs.is_empty() {
                return jobs;
            }
        }
        if !view.is_typed() {
            return Vec::new();
        }
        // Typed inputs ask for nothing in words, so it does the first job that it has the tools for.
        let is_own = |job: &&Job| job.tools.iter().all(|tool| view.is_offered(tool));
        Vec::from_iter(self.script.jobs.iter().find(is_own))
    }

    /// What a line must hold to be the tool's result for this request.
    fn wanted_line(&self, usage: &ToolUse, view: &View) -> String {
        let mut wanted = usage.gives.clone();
        for name in &usage.needs {
            let value = self.script.fact(name, &view.texts).unwrap_or("?");
            wanted = wanted.replace(&format!("{{{name}}}"), value);
        }
        wanted
    }

    /// Calls a tool of its own, once it has loaded the skill for it and no rule forbids it.
    fn use_tool(&self, tool: &str, view: &View) -> Move {
        let usage = &self.script.tools[tool];
        if let Some(skill) = view.unloaded_skill(&usage.topic) {
            return Move::Call {
                tool: "load_skill".into(),
                arguments: json!({"name": skill}),
            };
        }
        if let Some(rule) = &usage.rule
            && view
                .instructions
                .iter()
                .any(|text| text.contains(&rule.told))
            && view.line_with(&rule.seen).is_some()
        {
            return Move::Say(format!("Sorry: {}", rule.say));
        }
        if view.called.contains(&tool) {
            let reason = view.failure.unwrap_or("that gave no answer.");
            return Move::Say(format!("Sorry: {reason}"));
        }
        self.call_with_facts(tool, &usage.needs, view)
    }

    /// Asks the specialist whose description has the topic of a tool that it lacks.
    fn pass_on(&self, tool: &str, findings: &[&str], view: &View) -> Move {
        let topic = &self.script.tools[tool].topic;
        let is_route = |route: &&ToolDefinition| {
            !self.script.tools.contains_key(&route.name) && route.description.contains(topic)
        };
        let Some(route) = view.request.tools.iter().find(is_route) else {
            return Move::GiveUp;
        };
        if view.called.contains(&route.name.as_str()) {
            return Move::Say(view.texts.last().cloned().unwrap_or_default());
        }
        if let Some(inputs) = route.parameters["properties"].as_object()
            && !inputs.contains_key("request")
        {
            return self.call_with_facts(&route.name, inputs.keys(), view);
        }
        let request = view.asked.join(" ");
        let background = view.background.join("\n");
        let findings = findings.join("\n");
        let brief = format!("{request}{FINDINGS_HEADING}{background}\n{findings}");
        Move::Call {
            tool: route.name.clone(),
            arguments: json!({"request": brief.trim_end()}),
        }
    }

    /// Calls a tool with facts as its arguments, or asks for the first one that is missing.
    fn call_with_facts<'n>(
        &self,
        tool: &str,
        names: impl IntoIterator<Item = &'n String>,
        view: &View,
    ) -> Move {
        let mut arguments = Map::new();
        for name in names {
            let Some(value) = self.script.fact(name, &view.texts) else {
                return Move::Say(match self.script.facts.get(name) {
                    Some(fact) => fact.ask.clone(),
                    None => format!("What is the {name}?"),
                });
            };
            arguments.insert(name.clone(), json!(value));
        }
        Move::Call {
            tool: tool.into(),
            arguments: arguments.into(),
        }
    }
}

impl Model for StandIn {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut reply = self.reply(&View::of(request));
        let text = request.as_text();
        let input_tokens = rough_tokens(&text);
        let output_tokens = reply.rough_tokens();
        reply.input_tokens = Some(input_tokens);
        reply.output_tokens = Some(output_tokens);
        if let Some(caching) = &self.script.cache {
            let mut cache = self.cache();
            reply.cached_tokens = Some(cache.read(&text, caching));
            cache.add(text);
        }
        if let Some(speed) = &self.script.speed {
            let uncached_tokens = input_tokens - reply.cached_tokens.unwrap_or(0);
            reply.simulated_time = speed.time_for(uncached_tokens, output_tokens);
        }
        Ok(reply)
    }

    fn simulates_time(&self) -> bool {
        self.script.speed.is_some()
    }

    /// With one cache for all, its counts would depend on which conversation came first.
    fn for_conversation(&self) -> Option<Arc<dyn Model>> {
        Some(Arc::new(StandIn::following(Arc::clone(&self.script))))
    }

    fn warm_cache(&self, tools: &[ToolDefinition], system: &str) {
        if self.script.cache.is_some() {
            self.cache().add(opening(tools, system));
        }
    }
}
