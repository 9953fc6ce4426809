//! Findings in the text of prompts.

use std::collections::{BTreeMap, BTreeSet};

use super::finding;
use crate::audit::profile::Profile;
use crate::audit::wording::{Line, Name, sounds_like_a_write};
use crate::audit::{AgentReport, Audit, Finding};
use crate::change::Verdict;
use crate::config::Config;
use crate::words::{count, list, one_line, shortened};

struct Reader<'a> {
    agent: &'a AgentReport,
    profile: &'a Profile,
    /// Each with its number and its text.
    lines: Vec<(usize, &'a str, Line<'a>)>,
}

pub fn find(audit: &Audit, config: &Config) -> Vec<Finding> {
    let specialists: Vec<_> = audit
        .agents
        .iter()
        .filter(|agent| !agent.is_entry)
        .map(|agent| Name::new(&agent.name))
        .collect();
    let goes = |name: &str| {
        audit
            .agent(name)
            .is_some_and(|agent| matches!(agent.verdict, Verdict::Fold | Verdict::Merge))
    };
    let mut findings = Vec::new();
    for (agent, profile) in audit
        .agents
        .iter()
        .filter_map(|agent| Some((agent, audit.profiles.get(&agent.name)?)))
    {
        let paragraphs: Vec<_> = profile
            .prompt
            .paragraphs()
            .into_iter()
            .map(|(number, text)| (number, one_line(&text)))
            .collect();
        let lines = paragraphs
            .iter()
            .map(|(number, text)| (*number, text.trim(), Line::new(text)))
            .collect();
        let reader = Reader {
            agent,
            profile,
            lines,
        };
        findings.extend(reader.opposite_orders(&specialists));
        findings.extend(reader.unenforced_bans(config));
        findings.extend(reader.rules_about_others(&specialists, goes));
        findings.extend(reader.persona());
    }
    findings
}

impl Reader<'_> {
    fn found(&self, kind: &str, others: &[&str], message: String, line: usize) -> Finding {
        finding(
            kind,
            &[&[&*self.agent.name], others].concat(),
            message,
            self.profile.prompt.place(line),
            true,
        )
    }

    fn opposite_orders(&self, specialists: &[Name]) -> Vec<Finding> {
        let mut first_said = BTreeMap::new();
        for (number, _, line) in self
            .lines
            .iter()
            .filter(|(.., line)| line.has("before after then first once prior followed"))
        {
            line.orders(specialists)
                .into_iter()
                .for_each(|order| _ = first_said.entry(order).or_insert(*number));
        }
        let conflict = |(&[a, b], &number): (&[&str; 2], &usize)| {
            let other = *first_said
                .get(&[b, a])
                .filter(|other| (number, a) < (**other, b))?;
            let message = format!(
                "The prompt of {} puts {a} before {b} on line {number}, and {b} before {a} on line {other}. Keep one order.",
                self.agent.name
            );
            Some(self.found("opposite-orders", &[a, b], message, number))
        };
        first_said.iter().filter_map(conflict).collect()
    }

    fn unenforced_bans(&self, config: &Config) -> Vec<Finding> {
        let is_write = |tool: &&String| {
            config
                .writes
                .as_ref()
                .map_or_else(|| sounds_like_a_write(tool), |writes| writes.contains(tool))
        };
        let tools: BTreeSet<_> = self
            .profile
            .tools
            .iter()
            .map(|tool| &tool.name)
            .chain(&self.agent.tools)
            .filter(is_write)
            .collect();
        let ban = |tool: &String| {
            let (number, text, _) = self.lines.iter().find(|(.., line)| line.forbids(tool))?;
            let message = format!(
                "Only the prompt of {} is seen to limit {tool}: \"{}\" Make the tool refuse, as a skill can go unread.",
                self.agent.name,
                shortened(text, 140)
            );
            Some(self.found("unenforced-rule", &[], message, *number))
        };
        tools
            .into_iter()
            .filter(|tool| !self.profile.refusing_tools.contains(*tool))
            .filter_map(ban)
            .collect()
    }

    fn rules_about_others(
        &self,
        specialists: &[Name],
        goes: impl Fn(&str) -> bool,
    ) -> Option<Finding> {
        let (mut numbers, mut others) = (Vec::new(), BTreeSet::new());
        // A router's list of its specialists is no rule.
        for (number, _, line) in self
            .lines
            .iter()
            .filter(|(.., line)| !self.agent.is_entry || line.is_rule())
        {
            let named = line
                .mentions(specialists)
                .into_iter()
                .filter(|mention| mention.is_sure && mention.agent != self.agent.name);
            let leaving: Vec<_> = named
                .map(|mention| mention.agent)
                .filter(|other| goes(other) || goes(&self.agent.name))
                .collect();
            numbers.extend((!leaving.is_empty()).then_some(*number));
            others.extend(leaving);
        }
        let others = Vec::from_iter(others);
        let lines = list(&numbers.iter().map(usize::to_string).collect::<Vec<_>>(), 8);
        let message = format!(
            "The prompt of {} has {} about {} ({} {lines}), which a fold or a merge makes needless.",
            self.agent.name,
            count(numbers.len() as u64, "rule"),
            list(&others, 5),
            if numbers.len() == 1 { "line" } else { "lines" }
        );
        Some(self.found("rules-about-agents", &others, message, *numbers.first()?))
    }

    fn persona(&self) -> Option<Finding> {
        let speaks_to_user = matches!(self.agent.verdict, Verdict::Main | Verdict::Keep);
        let (number, text, _) = self
            .lines
            .iter()
            .find(|(.., line)| !speaks_to_user && line.is_persona())?;
        let message = format!(
            "{} has a persona or a greeting of its own: \"{}\" One loop has one voice, so drop it.",
            self.agent.name,
            shortened(text, 100)
        );
        Some(self.found("persona", &[], message, *number))
    }
}
