//! Joins the vocabularies into one index, in which an attribute takes one lookup.

use std::fmt;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::config::{Slot, SlotKeys, SpanKind, SpanRule, Vocabulary};

/// Lines of onefold.toml for the user to fill in.
pub const VOCABULARY_TEMPLATE: &str = include_str!("tables/template.toml");

/// The most trusted come first.
const BUILT_IN: [&str; 9] = [
    include_str!("tables/genai.toml"),
    include_str!("tables/openinference.toml"),
    include_str!("tables/langchain.toml"),
    include_str!("tables/vercel.toml"),
    include_str!("tables/langfuse.toml"),
    include_str!("tables/llamaindex.toml"),
    include_str!("tables/mastra.toml"),
    include_str!("tables/monocle.toml"),
    include_str!("tables/agntcy.toml"),
];

/// Of two keys for one slot, the lower rank wins.
pub type Rank = u16;

pub type Keys = HashMap<String, Entry>;

/// What one attribute is read for.
#[derive(Debug, Default)]
pub struct Entry {
    pub fills: SmallVec<(Slot, Rank), 2>,
    pub tests: Vec<Test>,
    /// It is the start of longer keys, which some exports turn into a nested object.
    pub is_namespace: bool,
}

/// One of the values that bring a span under a rule.
#[derive(Debug)]
pub struct Test {
    pub rule: usize,
    text: String,
    has_any_start: bool,
    has_any_end: bool,
}

impl Test {
    fn new(rule: usize, pattern: &str) -> Self {
        Test {
            rule,
            text: pattern.trim_matches('*').into(),
            has_any_start: pattern.starts_with('*'),
            has_any_end: pattern.ends_with('*'),
        }
    }

    pub fn passes(&self, value: &str) -> bool {
        match (self.has_any_start, self.has_any_end) {
            (false, false) => value == self.text,
            (false, true) => value.starts_with(&self.text),
            (true, false) => value.ends_with(&self.text),
            (true, true) => !value.is_empty() && value.contains(&self.text),
        }
    }
}

/// What a span that passes a test is, and the keys that are read on it alone.
#[derive(Debug)]
pub struct Rule {
    pub kind: SpanKind,
    pub needs_model_call: bool,
    pub keys: Keys,
}

#[derive(Debug, Default)]
struct Index {
    keys: Keys,
    name_tests: Vec<Test>,
    rules: Vec<Rule>,
    next_rank: Rank,
}

impl Index {
    fn add(&mut self, vocabulary: &Vocabulary) {
        for rule in &vocabulary.spans {
            self.add_rule(rule);
        }
        add_keys(&mut self.keys, &vocabulary.attributes, &mut self.next_rank);
    }

    fn add_rule(&mut self, rule: &SpanRule) {
        let number = self.rules.len();
        let tests = match &rule.key {
            Some(key) => &mut entry(&mut self.keys, key).tests,
            None => &mut self.name_tests,
        };
        tests.extend(rule.values.iter().map(|value| Test::new(number, value)));
        let mut keys = Keys::default();
        add_keys(&mut keys, &rule.attributes, &mut self.next_rank);
        self.rules.push(Rule {
            kind: rule.is,
            needs_model_call: rule.needs_model_call,
            keys,
        });
    }
}

fn add_keys(keys: &mut Keys, attributes: &SlotKeys, next_rank: &mut Rank) {
    for (slot, names) in attributes {
        for name in names {
            entry(keys, name).fills.push((*slot, *next_rank));
            *next_rank = next_rank.saturating_add(1);
        }
    }
}

/// The entry of a key, after marking each start of it as a namespace.
fn entry<'a>(keys: &'a mut Keys, key: &str) -> &'a mut Entry {
    for (dot, _) in key.match_indices('.') {
        keys.entry(key[..dot].into()).or_default().is_namespace = true;
    }
    keys.entry(key.into()).or_default()
}

/// The built-in vocabularies, and any of the user's.
#[derive(Clone)]
pub struct Vocabularies(Arc<Index>);

/// The index is left out, as its order differs from run to run and the options' text is fingerprinted.
impl fmt::Debug for Vocabularies {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Vocabularies")
    }
}

impl Default for Vocabularies {
    fn default() -> Self {
        static BUILT_IN_ONLY: LazyLock<Vocabularies> = LazyLock::new(|| Vocabularies::with(&[]));
        BUILT_IN_ONLY.clone()
    }
}

impl Vocabularies {
    /// The user's `own` outrank the built-in ones.
    pub fn with(own: &[Vocabulary]) -> Self {
        let built_in =
            BUILT_IN.map(|table| toml::from_str(table).expect("a built-in table is valid"));
        let mut index = Index::default();
        for vocabulary in own.iter().chain(&built_in) {
            index.add(vocabulary);
        }
        Vocabularies(Arc::new(index))
    }

    pub(super) fn keys(&self) -> &Keys {
        &self.0.keys
    }

    pub(super) fn rule(&self, number: usize) -> &Rule {
        &self.0.rules[number]
    }

    /// The number of the first rule that a span's name brings it under.
    pub(super) fn rule_for_name(&self, name: &str) -> Option<usize> {
        let test = self.0.name_tests.iter().find(|test| test.passes(name))?;
        Some(test.rule)
    }
}
