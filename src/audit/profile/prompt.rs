//! An agent's prompt, from a file or from the lines that all its traced prompts share.

use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::audit::sampled::{Sampled, SampledRun};
use crate::config::Config;
use crate::frontmatter::Frontmatter;
use crate::pattern::pattern;

/// Text must be the same in all conversations, and in this many, to be taken for the app's own.
pub(super) const LEAST_CONVERSATIONS: usize = 3;
/// Google ADK appends text of its own to a prompt, from this sentence on.
const ADK_ADDITION: &str = "You are an agent. Your internal name is";

/// A system prompt, as numbered lines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {
    /// The file or the trace that it came from.
    pub source: String,
    /// The lines, each with its number.
    pub lines: Vec<(usize, String)>,
    /// How many lines were left out, because they may be a customer's.
    pub lines_left_out: usize,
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
            lines_left_out: 0,
        }
    }

    pub fn read(path: &Path, config: &Config) -> Result<Self> {
        let text = crate::files::read_text(path).context("a `prompt` in onefold.toml")?;
        let source = config.relative(path).display().to_string();
        Ok(Prompt::of(source, &text))
    }

    /// The lines that the prompts of all these runs share.
    pub(super) fn traced(runs: &[SampledRun], sampled: &Sampled) -> Self {
        let mut first = None;
        let mut conversations = HashSet::default();
        let mut versions = HashSet::default();
        for run in runs {
            let Some(text) = run.system_prompts().next() else {
                continue;
            };
            let own_text = text.split_once(ADK_ADDITION).map_or(text, |(own, _)| own);
            first.get_or_insert((run.record.trace, own_text));
            conversations.insert(run.record.conversation);
            versions.insert(own_text);
        }
        let Some((trace, text)) = first else {
            return Prompt::default();
        };

        let mut lines = Vec::new();
        if conversations.len() >= LEAST_CONVERSATIONS {
            let versions: Vec<HashSet<&str>> =
                versions.iter().map(|text| text.lines().collect()).collect();
            for (number, line) in (1..).zip(text.lines()) {
                if versions.iter().all(|version| version.contains(line)) {
                    lines.push((number, line.to_owned()));
                }
            }
        }
        Prompt {
            source: format!("the prompt in trace {}", sampled.trace_id(trace)),
            lines_left_out: text.lines().count() - lines.len(),
            lines,
        }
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
