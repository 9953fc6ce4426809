//! An agent's prompt, from a file or from its traced runs.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::varying::Versions;
use crate::audit::sampled::{Sampled, SampledRun};
use crate::config::Config;
use crate::frontmatter::Frontmatter;
use crate::pattern::pattern;

/// Google ADK appends text of its own to a prompt, from this sentence on.
const ADK_ADDITION: &str = "You are an agent. Your internal name is";

/// A system prompt, as numbered lines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    /// The file or the trace that it came from.
    pub source: String,
    /// The lines, each with its number.
    pub lines: Vec<(usize, String)>,
    /// The lines that other conversations had, and the cited trace lacks.
    pub further_lines: Vec<String>,
    /// Whether it had the OpenAI Agents SDK's preamble on handoffs, whose lines are left blank.
    pub had_preamble: bool,
    /// The numbers of the lines that the caller's prompt had too, with the same values, in every sampled run.
    pub lines_of_caller: BTreeSet<usize>,
}

impl Prompt {
    /// The prompt in a file's text, without its YAML header.
    pub fn of(source: String, text: &str) -> Self {
        let body_lines = match Frontmatter::parse(text) {
            Some(file) => file.body.lines().count(),
            None => text.lines().count(),
        };
        let header_lines = text.trim_end().lines().count().saturating_sub(body_lines);
        let numbered = (1..).zip(text.lines().map(String::from));
        Prompt {
            source,
            lines: numbered.skip(header_lines).collect(),
            ..Prompt::default()
        }
    }

    pub fn read(path: &Path, config: &Config) -> Result<Self> {
        let text = crate::files::read_text(path).context("a `prompt` in onefold.toml")?;
        let source = config.relative(path).display().to_string();
        Ok(Prompt::of(source, &text))
    }

    /// Every line of these runs' prompts, with placeholders for what varies, and without what a framework adds.
    pub(super) fn traced(runs: &[SampledRun], sampled: &Sampled) -> Self {
        let mut cited = None;
        let mut lines_of_caller: Option<BTreeSet<usize>> = None;
        let mut versions = Versions::default();
        for run in runs {
            let Some(text) = run.system_prompts().next() else {
                continue;
            };
            cited.get_or_insert(run.record.trace);
            let of_caller = HashSet::from_iter(sampled.callers_prompts(run.record));
            let own_text = without_appended(text, &of_caller);
            let shared = shared_lines(own_text, &of_caller);
            lines_of_caller = Some(match lines_of_caller {
                Some(so_far) => &so_far & &shared,
                None => shared,
            });
            versions.add(own_text, run.record.conversation);
        }
        let Some(trace) = cited else {
            return Prompt::default();
        };
        let blend = versions.blend();
        let mut prompt = Prompt {
            source: format!("the prompt in trace {}", sampled.cite(trace)),
            lines: (1..).zip(blend.lines).collect(),
            further_lines: blend.further_lines,
            had_preamble: false,
            lines_of_caller: lines_of_caller.unwrap_or_default(),
        };
        prompt.blank_out_preamble();
        prompt
    }

    /// The lines keep their numbers, so that a citation still fits the trace.
    fn blank_out_preamble(&mut self) {
        let preamble = pattern!(
            r"^\s*You are part of a multi-agent system called the Agents SDK, .*? these transfers in your conversation with the user\."
        );
        for index in 0..self.lines.len() {
            let (before, rest) = self.lines.split_at_mut(index);
            let (_, line) = &mut rest[0];
            let Some(end) = preamble.find(line).map(|found| found.end()) else {
                continue;
            };
            line.replace_range(..end, "");
            if let Some((_, heading)) = before.last_mut()
                && heading.trim() == "# System context"
            {
                heading.clear();
            }
            self.had_preamble = true;
        }
    }

    /// Its lines as one text.
    pub fn text(&self) -> String {
        self.lines
            .iter()
            .map(|(_, line)| format!("{line}\n"))
            .collect()
    }

    /// The prompt in a definition that the traces led to. A path outside the project may name a person.
    pub(super) fn defined(agent: &str, path: &Path, config: &Config) -> Result<Self> {
        let mut prompt = Prompt::read(path, config)?;
        if Path::new(&prompt.source).is_absolute() || prompt.source.starts_with("..") {
            prompt.source = format!("the definition of {agent}");
        }
        Ok(prompt)
    }

    /// Its lines, with a sentence that was wrapped joined up again. Each has the number of its first line.
    pub fn paragraphs(&self) -> Vec<(usize, String)> {
        let wrapped = self.lines.chunk_by(|(number, line), (next_number, next)| {
            number + 1 == *next_number && runs_on(line, next)
        });
        let mut paragraphs = Vec::new();
        for lines in wrapped {
            let (number, _) = lines[0];
            let texts: Vec<&str> = lines.iter().map(|(_, text)| text.as_str()).collect();
            paragraphs.push((number, texts.join("\n")));
        }
        paragraphs
    }

    /// Where a line stands, for a report to cite.
    pub fn place(&self, line: usize) -> String {
        format!("{}, line {line}", self.source)
    }
}

/// A prompt without what a framework appends to it: Google ADK's own text, or as Mastra does, the caller's prompt.
fn without_appended<'a>(text: &'a str, of_caller: &HashSet<&str>) -> &'a str {
    let text = text.split_once(ADK_ADDITION).map_or(text, |(own, _)| own);
    let before = |inherited: &&str| text.strip_suffix(*inherited)?.strip_suffix('\n');
    let own_texts = of_caller.iter().filter_map(before);
    own_texts.min_by_key(|own| own.len()).unwrap_or(text)
}

/// The numbers of the lines of `text` that one of `others` has.
fn shared_lines(text: &str, others: &HashSet<&str>) -> BTreeSet<usize> {
    let theirs = HashSet::from_iter(others.iter().flat_map(|other| other.lines()));
    let numbered = (1..).zip(text.lines());
    let shared = numbered.filter(|(_, line)| theirs.contains(line));
    shared.map(|(number, _)| number).collect()
}

/// Whether the sentence that `line` ends in goes on in `next`.
fn runs_on(line: &str, next: &str) -> bool {
    let leaves_open = |c: char| c.is_alphanumeric() || c == ',' || c == '`';
    let continues = |c: char| c.is_lowercase() || c.is_ascii_digit() || c == '`';
    let is_heading = line.starts_with('#');
    let starts_entry = pattern!(r"^\s*(?:\S+:|\d+[.)]\s)").is_match(next);
    !is_heading
        && !starts_entry
        && line.trim_end().ends_with(leaves_open)
        && next.trim_start().starts_with(continues)
}
