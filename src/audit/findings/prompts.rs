//! Findings in the text of prompts. They cite a line, and quote it only from a file that the user named.

use std::collections::{BTreeMap, BTreeSet};

use super::kind::Kind;
use crate::audit::profile::{Profile, Profiles, Prompt};
use crate::audit::report::{AgentReport, Finding};
use crate::audit::wording::{Line, Name, is_write};
use crate::change::Verdict;
use crate::config::Config;
use crate::words::{count, list, one_line, shortened};

/// One agent's prompt, ready to be searched.
struct Reader<'a> {
    agent: &'a AgentReport,
    profile: &'a Profile,
    prompt: &'a Prompt,
    paragraphs: Vec<Paragraph<'a>>,
}

/// A paragraph of a prompt, put on one line.
struct Paragraph<'a> {
    /// The number of its first line.
    number: usize,
    text: &'a str,
    line: Line<'a>,
}

/// The findings in every agent's prompt, agent by agent.
pub fn in_prompts(agents: &[AgentReport], profiles: &Profiles, config: &Config) -> Vec<Finding> {
    let specialists: Vec<_> = agents
        .iter()
        .filter(|agent| !agent.is_entry)
        .map(|agent| Name::new(&agent.name))
        .collect();
    let leaving: BTreeSet<&str> = agents
        .iter()
        .filter(|agent| matches!(agent.verdict, Verdict::Fold | Verdict::Merge))
        .map(|agent| agent.name.as_str())
        .collect();
    let mut findings = Vec::new();
    for agent in agents {
        let Some(profile) = profiles.get(&agent.name) else {
            continue;
        };
        let prompt = profile.prompt();
        let mut texts = prompt.paragraphs();
        for (_, text) in &mut texts {
            *text = one_line(text);
        }
        let paragraphs = texts.iter().map(|(number, text)| Paragraph {
            number: *number,
            text,
            line: Line::new(text),
        });
        let reader = Reader {
            agent,
            profile,
            prompt,
            paragraphs: paragraphs.collect(),
        };
        findings.extend(reader.opposite_orders(&specialists));
        findings.extend(reader.unenforced_bans(config));
        findings.extend(reader.rules_about_others(&specialists, &leaving));
        findings.extend(reader.persona());
    }
    findings
}

impl Reader<'_> {
    /// A finding about this agent and `others`, at a line of this prompt.
    fn finding(&self, kind: Kind, others: &[&str], message: String, line: usize) -> Finding {
        let mut agents = vec![self.agent.name.as_str()];
        agents.extend(others);
        kind.finding(&agents, message, self.prompt.place(line))
    }

    /// The end of a sentence about a paragraph: a quote, or a full stop where the text may be a customer's.
    fn quote(&self, paragraph: &Paragraph, most: usize) -> String {
        if self.profile.named_prompt.is_some() {
            format!(": \"{}\"", shortened(paragraph.text, most))
        } else {
            ".".into()
        }
    }

    fn first_where(&self, holds: impl Fn(&Line) -> bool) -> Option<&Paragraph<'_>> {
        self.paragraphs.iter().find(|found| holds(&found.line))
    }

    fn opposite_orders(&self, specialists: &[Name]) -> Vec<Finding> {
        let mut first_said = BTreeMap::new();
        for Paragraph { number, line, .. } in &self.paragraphs {
            if line.has("before after then first once prior followed") {
                for order in line.orders(specialists) {
                    first_said.entry(order).or_insert(*number);
                }
            }
        }
        let mut findings = Vec::new();
        for (&[a, b], &number) in &first_said {
            // Each conflict is met from both sides, and is reported from the earlier.
            if let Some(&other) = first_said.get(&[b, a])
                && (number, a) < (other, b)
            {
                let message = format!(
                    "The prompt of {} puts {a} before {b} on line {number}, \
                     and {b} before {a} on line {other}. Keep one order.",
                    self.agent.name
                );
                findings.push(self.finding(Kind::OppositeOrders, &[a, b], message, number));
            }
        }
        findings
    }

    fn unenforced_bans(&self, config: &Config) -> Vec<Finding> {
        let offered = self.profile.tools.iter();
        let tools: BTreeSet<&String> = offered.chain(&self.agent.tools).collect();
        let mut findings = Vec::new();
        for tool in tools {
            if is_write(tool, config)
                && !self.profile.refusing_tools.contains(tool)
                && let Some(ban) = self.first_where(|line| line.forbids(tool))
            {
                let message = format!(
                    "The prompt of {} limits when {tool} may be called, and the tool was never seen to refuse{} \
                     Enforce the rule in the tool, as a model can miss it after a fold.",
                    self.agent.name,
                    self.quote(ban, 140)
                );
                findings.push(self.finding(Kind::UnenforcedRule, &[], message, ban.number));
            }
        }
        findings
    }

    /// `leaving` are the agents that fold or merge.
    fn rules_about_others(
        &self,
        specialists: &[Name],
        leaving: &BTreeSet<&str>,
    ) -> Option<Finding> {
        let name = self.agent.name.as_str();
        let mut numbers = Vec::new();
        let mut others = BTreeSet::new();
        for Paragraph { number, line, .. } in &self.paragraphs {
            // A router's list of its specialists is no rule.
            if self.agent.is_entry && !line.is_rule() {
                continue;
            }
            for mention in line.mentions(specialists) {
                let one_leaves = leaving.contains(mention.agent) || leaving.contains(name);
                if mention.is_sure && mention.agent != name && one_leaves {
                    numbers.push(*number);
                    others.insert(mention.agent);
                }
            }
        }
        numbers.dedup();
        let first = *numbers.first()?;
        let others = Vec::from_iter(others);
        let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
        let message = format!(
            "The prompt of {name} has {} about {} ({} {}), which a fold or a merge makes needless.",
            count(numbers.len() as u64, "rule"),
            list(&others, 5),
            if numbers.len() == 1 { "line" } else { "lines" },
            list(&numbers, 8)
        );
        Some(self.finding(Kind::RulesAboutAgents, &others, message, first))
    }

    fn persona(&self) -> Option<Finding> {
        let speaks_to_user = matches!(self.agent.verdict, Verdict::Main | Verdict::Keep);
        if speaks_to_user {
            return None;
        }
        let persona = self.first_where(|line| line.is_persona())?;
        let message = format!(
            "{} has a persona or a greeting of its own{} Drop it, so that the user hears one voice.",
            self.agent.name,
            self.quote(persona, 100)
        );
        Some(self.finding(Kind::Persona, &[], message, persona.number))
    }
}
