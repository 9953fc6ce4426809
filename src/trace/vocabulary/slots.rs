//! Sorts a span's attributes into the facts that they stand for, whatever their vocabulary.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::slot::{SLOTS, Slot};
use super::{genai, langchain, langfuse, openinference, vercel};
use crate::trace::source::value::node::{Field, Node, Value};

#[derive(Clone, Copy)]
enum Entry {
    /// Of two keys for one slot, the lower rank wins.
    Fills(Slot, u8),
    /// The start of longer keys, which some exports turn into a nested object.
    Namespace,
}

static KEYS: LazyLock<HashMap<&str, Entry>> = LazyLock::new(|| {
    let tables = [
        genai::KEYS,
        openinference::KEYS,
        langchain::KEYS,
        vercel::KEYS,
        langfuse::KEYS,
    ]
    .into_iter()
    .flatten();
    let keys = tables.flat_map(|(slot, keys)| keys.iter().map(move |key| (*key, *slot)));
    let mut entries = HashMap::default();
    for (rank, (key, slot)) in keys.enumerate() {
        entries.insert(key, Entry::Fills(slot, rank as u8));
        for (dot, _) in key.match_indices('.') {
            entries.entry(&key[..dot]).or_insert(Entry::Namespace);
        }
    }
    entries
});

/// The attributes of one span, by slot.
pub struct Slots<'a> {
    values: [Option<&'a Node<'a>>; SLOTS],
    ranks: [u8; SLOTS],
}

impl<'a> Slots<'a> {
    pub fn of(attributes: &'a [Field<'a>]) -> Self {
        let mut slots = Slots {
            values: [None; SLOTS],
            ranks: [u8::MAX; SLOTS],
        };
        for (key, value) in attributes {
            slots.add(key, value);
        }
        slots
    }

    fn add(&mut self, key: &str, value: &'a Node<'a>) {
        match KEYS.get(key) {
            Some(Entry::Fills(slot, rank))
                if *rank < self.ranks[*slot as usize] && !value.is_null() =>
            {
                (self.values[*slot as usize], self.ranks[*slot as usize]) = (Some(value), *rank);
            }
            Some(Entry::Fills(..)) => {}
            Some(Entry::Namespace) => {
                let mut joined = format!("{key}.");
                for (inner, value) in value.fields() {
                    joined.truncate(key.len() + 1);
                    joined.push_str(inner);
                    self.add(&joined, value);
                }
            }
            None => {
                if let Some(inner) = langchain::metadata_key(key) {
                    self.add(&format!("metadata.{inner}"), value);
                }
            }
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
