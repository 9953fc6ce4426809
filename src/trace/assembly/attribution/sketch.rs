//! Trees for tests, from outlines with one indented span a line: a role, a name, and `+usage` for token counts.

use crate::trace::assembly::attribution::Attribution;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::{Count, Interner, SpanRecord};
use crate::trace::assembly::tree::Tree;
use crate::trace::vocabulary::Role;

pub struct Sketch {
    tree: Tree,
    names: Names,
}

fn role_called(word: &str) -> Role {
    match word {
        "agent" => Role::Agent,
        "unnamed" => Role::Unnamed,
        "node" => Role::Node,
        "guardrail" => Role::Guardrail,
        "tool" => Role::Tool,
        "model" => Role::Model,
        _ => Role::Other,
    }
}

impl Sketch {
    pub fn of(outline: &str) -> Self {
        let interner = Interner::default();
        let mut spans = Vec::new();
        let mut indents = Vec::new();
        for line in outline.lines() {
            let indent = line.len() - line.trim_start().len();
            let parent = indents.iter().rposition(|above| *above < indent);
            let mut span = SpanRecord::about_trace(1);
            span.id = spans.len() as u64 + 1;
            span.parent = parent.map_or(0, |parent| parent as u64 + 1);
            let mut words = line.split_whitespace();
            span.role = role_called(words.next().unwrap());
            for word in words {
                match word {
                    "+usage" => span.input = Count::of(Some(10)),
                    name => span.name = interner.number(name),
                }
            }
            spans.push(span);
            indents.push(indent);
        }
        let names = Names::new(interner.names(), spans.iter());
        let tree = Tree::of(&spans, &names);
        Sketch { tree, names }
    }

    pub fn attribution(&self) -> Attribution {
        Attribution::of(&self.tree, &self.names)
    }

    pub fn agents(&self) -> Vec<&str> {
        let agents = self.attribution().agents.into_iter().flatten();
        agents.map(|agent| self.names.text(agent.name)).collect()
    }
}
