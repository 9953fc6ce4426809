//! What the stand-in can do: the facts that it spots, the tools that it knows, and its jobs.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

/// The stand-in's script.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// What it says when no job fits.
    pub otherwise: String,
    pub facts: BTreeMap<String, Fact>,
    #[serde(rename = "steps")]
    pub tools: BTreeMap<String, ToolUse>,
    pub jobs: Vec<Job>,
    /// Without it, nothing is cached.
    pub cache: Option<Caching>,
    /// Without it, time is real.
    pub speed: Option<Speed>,
    /// Each pattern of the facts and the jobs, by its source.
    #[serde(skip)]
    patterns: BTreeMap<String, Regex>,
}

/// How much of a request's start can be read from the cache.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caching {
    pub least_tokens: u64,
    /// Only whole blocks of this size are read.
    pub block_tokens: NonZero<u16>,
}

/// How long a call would take.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Speed {
    milliseconds_a_call: u16,
    /// Cached input takes no time.
    input_tokens_a_second: NonZero<u32>,
    output_tokens_a_second: NonZero<u32>,
}

impl Speed {
    pub fn time_for(&self, uncached_tokens: u64, output_tokens: u64) -> Duration {
        Duration::from_millis(self.milliseconds_a_call.into())
            + Duration::from_secs(uncached_tokens) / self.input_tokens_a_second.get()
            + Duration::from_secs(output_tokens) / self.output_tokens_a_second.get()
    }
}

/// A value that it spots in a text, and asks for if it is missing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    pattern: String,
    pub ask: String,
}

/// How it uses one tool.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolUse {
    /// A word in the description of the specialist or the skill that the tool belongs to.
    pub topic: String,
    /// The facts that are the tool's arguments.
    #[serde(default)]
    pub needs: Vec<String>,
    /// What the line of a result that matters holds, with `{fact}` filled in.
    pub gives: String,
    pub rule: Option<Rule>,
}

/// A reason to hold back. It counts only if a prompt or a skill `told` it, and the case was `seen`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub told: String,
    pub seen: String,
    pub say: String,
}

/// A kind of request, and the tools that answer it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    when: String,
    unless: Option<String>,
    #[serde(rename = "steps")]
    pub tools: Vec<String>,
    /// For a tool, what a result must have said before it is called.
    #[serde(default)]
    pub only_if: BTreeMap<String, String>,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self> {
        let mut script: Script = toml::from_str(text)?;
        let mut sources: Vec<_> = script.facts.values().map(|fact| &fact.pattern).collect();
        for job in &script.jobs {
            if let Some(unknown) = job
                .tools
                .iter()
                .find(|tool| !script.tools.contains_key(*tool))
            {
                bail!("a job names `{unknown}`, which is not under [steps]");
            }
            sources.extend(&job.unless);
            sources.push(&job.when);
        }
        for source in sources {
            let pattern = RegexBuilder::new(source)
                .case_insensitive(true)
                .unicode(false)
                .build()
                .with_context(|| format!("/{source}/"))?;
            script.patterns.insert(source.clone(), pattern);
        }
        Ok(script)
    }

    /// The jobs that a request asks for.
    pub fn jobs_in(&self, request: &str) -> Vec<&Job> {
        let is_said = |source: &String| self.patterns[source].is_match(request);
        let fits = |job: &&Job| is_said(&job.when) && !job.unless.as_ref().is_some_and(is_said);
        self.jobs.iter().filter(fits).collect()
    }

    /// The latest value of a fact in the texts.
    pub fn fact<'t>(&self, name: &str, texts: &'t [String]) -> Option<&'t str> {
        let pattern = &self.patterns[&self.facts.get(name)?.pattern];
        let found = texts
            .iter()
            .rev()
            .find_map(|text| pattern.find_iter(text).last())?;
        Some(found.as_str())
    }
}
