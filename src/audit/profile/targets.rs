//! The agents and tools that a prompt sends work to, and that do not exist.

use serde::{Deserialize, Serialize};

use super::prompt::Prompt;
use crate::audit::sampled::Sampled;
use crate::audit::wording::{Line, Name, sentences, starts_with_a_verb, words};
use crate::pattern::pattern;
use crate::recording::ToolDefinition;

/// Words before "agent" that describe one, and name none.
const NOT_NAMES: &str = "right relevant correct appropriate best proper other another next previous same \
    first last main parent calling original matching corresponding specialist specialized specialised \
    responsible suitable chosen selected target human live real senior support service available nearest";
/// A name that ends in one of these is of a value, as `search_results` is.
const VALUES: &str =
    "id ids date time result results url code number count type at mode flag field";

/// A name in a prompt that no agent and no tool has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MissingTarget {
    pub name: String,
    pub is_agent: bool,
    /// The first line that sends work to it.
    pub line: usize,
}

/// Everything that a name in a prompt may mean.
pub(super) struct Known<'a> {
    /// The words of each agent's and each tool's name.
    names: Vec<Vec<String>>,
    tools: &'a [ToolDefinition],
    sampled: &'a Sampled<'a>,
}

impl<'a> Known<'a> {
    pub fn new(
        agents: impl Iterator<Item = &'a String>,
        tools: &'a [ToolDefinition],
        sampled: &'a Sampled<'a>,
    ) -> Self {
        let names = agents.chain(tools.iter().map(|tool| &tool.name));
        Known {
            names: names.map(|name| words(name)).collect(),
            tools,
            sampled,
        }
    }

    /// The names that `prompt` sends work to, and that mean nothing. Each is listed once.
    pub fn missing_from(&self, prompt: &Prompt) -> Vec<MissingTarget> {
        let mut missing: Vec<MissingTarget> = Vec::new();
        for (line, paragraph) in prompt.paragraphs() {
            for sentence in sentences(&paragraph) {
                let mut targets = self.missing_identifiers(sentence);
                targets.extend(self.missing_titles(sentence));
                for name in targets {
                    if missing
                        .iter()
                        .all(|known| words(&known.name) != words(name))
                    {
                        missing.push(MissingTarget {
                            name: name.into(),
                            is_agent: ends_in_a_role(name),
                            line,
                        });
                    }
                }
            }
        }
        missing
    }

    /// Names that are written as in code: "use research_agent", "call `getHours`".
    fn missing_identifiers<'s>(&self, sentence: &'s str) -> Vec<&'s str> {
        let order = pattern!(
            r"(?x) (?i:\b(?:use|call|invoke|ask|consult|(?:transfer|delegate|route|hand\s*off)\s+to)\s+(?:the\s+)?)
              `?(?<name>[a-z][a-z0-9]*(?:_[a-z0-9]+|[A-Z][a-z0-9]+)+)\b"
        );
        let mut missing = orders_in(sentence, order);
        missing.retain(|name| {
            let own = words(name);
            let last = own.last().map_or("", String::as_str);
            let is_tool =
                last == "tool" || starts_with_a_verb(name) && !Line::new(last).has(VALUES);
            let short = own.strip_suffix(&["agent".to_owned()]).unwrap_or(&own);
            // A tool may have a prefix, such as its server's name.
            let exists = |known: &Vec<String>| known.ends_with(&own) || known == short;
            (is_tool || ends_in_a_role(name))
                && !self.names.iter().any(exists)
                && !self.is_data(name)
        });
        missing
    }

    /// Names that are written as in prose: "hand off to the Baggage Agent". Any word in common counts as a match.
    fn missing_titles<'s>(&self, sentence: &'s str) -> Vec<&'s str> {
        let order = pattern!(
            r"(?x) (?i:\b(?:transfer|delegate|route|hand|handoff)(?:\s+\w+){0,3}?\s+to\s+the\s+)
              (?<name>(?:(?:\p{Lu}[\w-]*\s+(?:(?:&|and)\s+)?){1,4}|[\w-]+\s+)[Aa]gent)\b"
        );
        let mut missing = orders_in(sentence, order);
        missing.retain(|name| {
            let mut own = Name::new(name).words().to_vec();
            own.retain(|word| word != "and");
            let is_alike = |known: &String| own.iter().any(|word| have_one_stem(word, known));
            !Line::new(name).has(NOT_NAMES) && !self.names.iter().flatten().any(is_alike)
        });
        missing
    }

    /// Whether a tool's definition or result holds the name, which makes it a field or a value.
    fn is_data(&self, name: &str) -> bool {
        let defines = |tool: &ToolDefinition| {
            tool.description.contains(name) || tool.parameters.to_string().contains(name)
        };
        let mut steps = self.sampled.runs().flat_map(|own| own.run.own_tool_steps());
        self.tools.iter().any(defines)
            || steps.any(|step| !step.failed && step.result.reveal().to_string().contains(name))
    }
}

/// The `name` of each match of `order`, unless its clause forbids it.
fn orders_in<'s>(sentence: &'s str, order: &regex::Regex) -> Vec<&'s str> {
    let mut names = Vec::new();
    for found in order.captures_iter(sentence) {
        let before = &sentence[..found.get_match().start()];
        let clause = before.rsplit([',', ';', ':']).next().unwrap_or_default();
        if !Line::new(clause).has("never not don cannot longer") {
            names.extend(found.name("name").map(|name| name.as_str()));
        }
    }
    names
}

fn ends_in_a_role(name: &str) -> bool {
    let last = words(name).pop().unwrap_or_default();
    Line::new(&last).has("agent specialist subagent expert")
}

/// Whether two words are alike as "bill" and "billing" are.
fn have_one_stem(one: &str, other: &str) -> bool {
    let shared = one.chars().zip(other.chars()).take_while(|(a, b)| a == b);
    one == other || shared.count() >= 4
}
