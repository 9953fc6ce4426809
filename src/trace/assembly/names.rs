//! The names that spans gave, and which of them are one agent.

use foldhash::{HashMap, HashSet};

use crate::trace::assembly::record::Name;
use crate::trace::assembly::run::RunRecord;
use crate::trace::vocabulary::{is_generic, spelling_key};

const UNNAMED: &str = "unnamed agent";

pub struct Names {
    pub text: Vec<String>,
    /// Equal for two spellings of one name.
    group: Vec<u32>,
    generic: Vec<bool>,
    /// The groups of the graph nodes that call a model in some run.
    agent_nodes: HashSet<u32>,
}

impl Names {
    pub fn new(text: Vec<String>) -> Self {
        let mut groups = HashMap::default();
        // An id that differs with each request would otherwise make a new agent of each.
        let key = |name: &String| {
            if is_generic(name) && name.len() == 36 {
                String::new()
            } else {
                spelling_key(name)
            }
        };
        let group = text
            .iter()
            .enumerate()
            .map(|(index, name)| *groups.entry(key(name)).or_insert(index as u32))
            .collect();
        Names {
            generic: text.iter().map(|name| is_generic(name)).collect(),
            group,
            text,
            agent_nodes: HashSet::default(),
        }
    }

    pub fn set_agent_nodes(&mut self, nodes: HashSet<Name>) {
        self.agent_nodes = nodes
            .into_iter()
            .map(|name| self.group[name as usize])
            .collect();
    }

    pub fn is_agent_node(&self, name: Name) -> bool {
        self.agent_nodes.contains(&self.group[name as usize])
    }

    pub fn same(&self, a: Name, b: Name) -> bool {
        self.group[a as usize] == self.group[b as usize]
    }

    pub fn is_generic(&self, name: Name) -> bool {
        self.generic[name as usize]
    }

    /// For each name, the spelling that most of its agent's runs have. `None` where no such agent ran.
    pub fn usual_spellings(&self, runs: &[RunRecord]) -> Vec<Option<&str>> {
        let mut counts = vec![0u64; self.text.len()];
        runs.iter().for_each(|run| counts[run.agent as usize] += 1);
        let mut usual: Vec<Option<(u64, &str)>> = vec![None; self.text.len()];
        for (name, count) in counts
            .into_iter()
            .enumerate()
            .filter(|(_, count)| *count > 0)
        {
            let group = self.group[name] as usize;
            usual[group] = usual[group].max(Some((
                count,
                if group == 0 {
                    UNNAMED
                } else {
                    &self.text[name]
                },
            )));
        }
        self.group
            .iter()
            .map(|group| usual[*group as usize].map(|(_, name)| name))
            .collect()
    }
}
