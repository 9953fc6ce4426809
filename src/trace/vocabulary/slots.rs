//! Sorts a span's attributes into the facts that they stand for, whatever their vocabulary.

use super::frameworks::langchain;
use super::index::{Keys, Rank, Vocabularies};
use crate::config::{Slot, SpanKind};
use crate::trace::container::span::Span;
use crate::trace::source::value::node::{Field, Node, Value};

/// The attributes of one span, by slot.
pub struct Slots<'a> {
    values: [Option<&'a Node<'a>>; Slot::COUNT],
    ranks: [Rank; Slot::COUNT],
    /// The number of the first rule that the span matches.
    rule: Option<usize>,
    /// What that rule says the span is.
    pub ruled_kind: Option<SpanKind>,
    pub needs_model_call: bool,
}

impl<'a> Slots<'a> {
    /// `attributes` are the span's own, or a form of them.
    pub fn of(span: &Span<'a>, attributes: &'a [Field<'a>], vocabularies: &Vocabularies) -> Self {
        let mut slots = Slots {
            values: [None; Slot::COUNT],
            ranks: [Rank::MAX; Slot::COUNT],
            rule: vocabularies.rule_for_name(span.name),
            ruled_kind: None,
            needs_model_call: false,
        };
        for (key, value) in attributes {
            slots.add(vocabularies.keys(), key, value);
        }
        let Some(rule) = slots.rule.map(|number| vocabularies.rule(number)) else {
            return slots;
        };
        slots.ruled_kind = Some(rule.kind);
        slots.needs_model_call = rule.needs_model_call;
        if !rule.keys.is_empty() {
            for (key, value) in attributes {
                slots.add(&rule.keys, key, value);
            }
            for event in span.events {
                slots.add_under(&rule.keys, event.name, event.attributes);
            }
        }
        slots
    }

    fn add(&mut self, keys: &Keys, key: &str, value: &'a Node<'a>) {
        let Some(entry) = keys.get(key) else {
            if let Some(inner) = langchain::metadata_key(key) {
                self.add(keys, &format!("metadata.{inner}"), value);
            }
            return;
        };
        if value.is_null() {
            return;
        }
        for &(slot, rank) in &entry.fills {
            if rank < self.ranks[slot as usize] {
                self.values[slot as usize] = Some(value);
                self.ranks[slot as usize] = rank;
            }
        }
        if let Some(test) = entry.tests.iter().find(|test| test.passes(value.name()))
            && self.rule.is_none_or(|rule| test.rule < rule)
        {
            self.rule = Some(test.rule);
        }
        if entry.is_namespace {
            self.add_under(keys, key, value.fields());
        }
    }

    fn add_under(&mut self, keys: &Keys, namespace: &str, fields: &'a [Field<'a>]) {
        let mut joined = format!("{namespace}.");
        for (inner, value) in fields {
            joined.truncate(namespace.len() + 1);
            joined.push_str(inner);
            self.add(keys, &joined, value);
        }
    }

    pub fn get(&self, slot: Slot) -> Option<Node<'a>> {
        self.values[slot as usize].copied()
    }

    /// Empty when the span does not say.
    pub fn name(&self, slot: Slot) -> &'a str {
        self.get(slot).map_or("", Node::name)
    }

    pub fn count(&self, slot: Slot) -> Option<u32> {
        self.get(slot).and_then(Node::count)
    }

    /// The text of one of a tool's arguments. Empty if it has none of that name.
    pub fn argument(&self, name: &str) -> &'a str {
        self.arguments().map_or("", |all| all.get(name).text())
    }

    /// A tool's arguments, from under the `kwargs` that some frameworks put around them. Where some are positional, the
    /// wrapper stays, since the named ones are then not all.
    pub fn arguments(&self) -> Option<Node<'a>> {
        let arguments = self.get(Slot::Arguments)?.open();
        let named = arguments.get("kwargs").open();
        let is_wrapper = matches!(named.value, Value::Map(fields) if !fields.is_empty() || arguments.has("args"));
        if is_wrapper && arguments.get("args").items().is_empty() {
            Some(named)
        } else {
            Some(arguments)
        }
    }
}
