//! The names that spans gave, and which of them are one agent.

use foldhash::{HashMap, HashSet};

use super::record::{NO_NAME, Name, SpanRecord};
use super::run::RunRecord;
use crate::trace::container::span::flag;
use crate::trace::vocabulary::{Role, is_generic, is_random_id, spelling_key};

const UNNAMED: &str = "unnamed agent";

/// Every name that a span gave: of agents, tools and models.
pub struct Names {
    texts: Vec<String>,
    /// For each name, the first name that is another spelling of it.
    group: Vec<Name>,
    generic: Vec<bool>,
    /// The groups of the graph nodes that call a model in some run.
    agent_nodes: HashSet<Name>,
    /// For each name, whether some span that may be an agent's run has it.
    names_agent: Vec<bool>,
}

impl Names {
    pub fn new<'a>(texts: Vec<String>, spans: impl Iterator<Item = &'a SpanRecord>) -> Self {
        let uses = uses_of(&texts, spans);
        let mut generic = Vec::with_capacity(texts.len());
        let mut first_spelled = HashMap::default();
        let mut group = Vec::with_capacity(texts.len());
        for (name, text) in (0..).zip(&texts) {
            // An id that differs with each request would otherwise make a new agent of each.
            let is_no_name = is_random_id(text) || is_model(text, uses[name as usize]);
            generic.push(is_no_name || is_generic(text));
            let key = if is_no_name {
                String::new()
            } else {
                spelling_key(text)
            };
            group.push(*first_spelled.entry(key).or_insert(name));
        }
        Names {
            generic,
            names_agent: names_of_agents(&texts, &uses),
            group,
            texts,
            agent_nodes: HashSet::default(),
        }
    }

    pub fn all(&self) -> &[String] {
        &self.texts
    }

    pub fn text(&self, name: Name) -> &str {
        &self.texts[name as usize]
    }

    /// The text of a name, unless the span gave none.
    pub fn given(&self, name: Name) -> Option<String> {
        (name != NO_NAME).then(|| self.text(name).to_owned())
    }

    pub fn set_agent_nodes(&mut self, nodes: HashSet<Name>) {
        self.agent_nodes = nodes.into_iter().map(|name| self.group_of(name)).collect();
    }

    pub fn is_agent_node(&self, name: Name) -> bool {
        self.agent_nodes.contains(&self.group_of(name))
    }

    pub fn names_agent(&self, name: Name) -> bool {
        self.names_agent[name as usize]
    }

    pub fn same(&self, a: Name, b: Name) -> bool {
        self.group_of(a) == self.group_of(b)
    }

    pub fn is_generic(&self, name: Name) -> bool {
        self.generic[name as usize]
    }

    /// Whether a span gave no name, or only a random id or a model's name.
    pub fn is_nameless(&self, name: Name) -> bool {
        self.group_of(name) == NO_NAME
    }

    fn group_of(&self, name: Name) -> Name {
        self.group[name as usize]
    }

    /// For each name, the spelling that most of its agent's runs have. `None` where no such agent ran.
    pub fn usual_spellings(&self, runs: &[RunRecord]) -> Vec<Option<&str>> {
        let mut counts = vec![0u64; self.texts.len()];
        for run in runs {
            counts[run.agent as usize] += 1;
        }
        let mut usual: Vec<Option<(u64, &str)>> = vec![None; self.texts.len()];
        for (name, count) in (0..).zip(counts).filter(|(_, count)| *count > 0) {
            let group = self.group_of(name);
            let spelling = match group {
                NO_NAME => UNNAMED,
                _ => self.text(name),
            };
            usual[group as usize] = usual[group as usize].max(Some((count, spelling)));
        }
        let spelling_of = |group: &Name| usual[*group as usize].map(|(_, spelling)| spelling);
        self.group.iter().map(spelling_of).collect()
    }
}

/// Gives one spelling to the names of a calls file that differ only in case: the one with small letters first.
pub fn in_one_case(names: &[String]) -> Vec<String> {
    let mut usual = HashMap::<String, &String>::default();
    for name in names {
        let spelling = usual.entry(name.to_lowercase()).or_insert(name);
        *spelling = name.max(*spelling);
    }
    names
        .iter()
        .map(|name| usual[&name.to_lowercase()].clone())
        .collect()
}

/// What spans use a name for.
#[derive(Clone, Copy, Default)]
struct Uses {
    as_agent: bool,
    as_model: bool,
}

fn uses_of<'a>(texts: &[String], spans: impl Iterator<Item = &'a SpanRecord>) -> Vec<Uses> {
    let mut uses = vec![Uses::default(); texts.len()];
    for span in spans {
        uses[span.model as usize].as_model = true;
        uses[span.name as usize].as_agent |= span.is(flag::ONE_STEP)
            || matches!(
                span.role,
                Role::Agent | Role::Unnamed | Role::Node | Role::Chain | Role::Delegation
            );
    }
    uses
}

/// A deployment may be named after its agent, as `billing` or `tier2` are. A vendor's model has a word and a version.
fn is_model(text: &str, uses: Uses) -> bool {
    let has_version = text.contains(|letter: char| letter.is_ascii_digit());
    uses.as_model && has_version && text.contains(['-', '.', ':', '/'])
}

/// For each of `texts`, whether it is an agent's name, with or without a last word "agent".
fn names_of_agents(texts: &[String], uses: &[Uses]) -> Vec<bool> {
    let stem = |text: &String| spelling_key(text).trim_end_matches("_agent").to_owned();
    let given = texts
        .iter()
        .zip(uses)
        .skip(1)
        .filter(|(_, uses)| uses.as_agent);
    let agents: HashSet<_> = given.map(|(text, _)| stem(text)).collect();
    texts
        .iter()
        .map(|text| agents.contains(&stem(text)))
        .collect()
}
