//! What the user can say about how to read their traces.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::trace::source::time;
use crate::trace::source::value::node::{Field, Node};
use crate::trace::vocabulary::Vocabularies;

/// How to read traces, and which of them to keep.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Column names in a calls file, where they differ from `trace_id`, `agent` and `ts`.
    pub trace_key: Option<String>,
    /// On spans, it is the attribute that names an agent.
    pub agent_key: Option<String>,
    pub ts_key: Option<String>,
    /// The attribute or column that joins traces into conversations.
    pub conversation_key: Option<String>,
    pub entry: Vec<String>,
    /// Pairs of a pattern, which may end in `*`, and the name to count its agents under.
    pub aliases: Vec<(String, String)>,
    pub exclude: Vec<String>,
    /// Nanoseconds since 1970. A trace is kept when it starts in `since..until`.
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// A trace is kept when, for every key, one of its spans has one of the values.
    pub filters: BTreeMap<String, Vec<String>>,
    pub skip_bad_lines: bool,
    pub vocabularies: Vocabularies,
}

/// The name that `name` is counted under.
pub fn alias_of<'a>(aliases: &'a [(String, String)], name: &'a str) -> &'a str {
    let matches = |pattern: &str| {
        pattern
            .strip_suffix('*')
            .map_or(pattern == name, |start| name.starts_with(start))
    };
    aliases
        .iter()
        .find(|(pattern, _)| matches(pattern))
        .map_or(name, |(_, alias)| alias)
}

/// Reads a moment as a person gives it, for whom 20260901 is a date.
pub fn parse_moment(text: &str) -> Result<i64, String> {
    let time = match jiff::civil::Date::strptime("%Y%m%d", text) {
        Ok(date) if text.len() == 8 => time::parse(&date.to_string()),
        _ => time::parse(text),
    };
    time.ok_or_else(|| "write it as 2026-09-01, 2026-09-01T09:00:00Z or a Unix time".into())
}

/// Reads the moment under `key` in onefold.toml, which may be text, a date or a number.
fn configured_moment(key: &str, value: &Option<toml::Value>) -> anyhow::Result<Option<i64>> {
    let text = match value {
        None => return Ok(None),
        Some(toml::Value::String(text)) => text.clone(),
        Some(toml::Value::Datetime(moment)) => moment.to_string(),
        Some(other) => other.to_string(),
    };
    match parse_moment(&text) {
        Ok(moment) => Ok(Some(moment)),
        Err(advice) => anyhow::bail!("`{key}` in onefold.toml is no time: {advice}"),
    }
}

impl ReadOptions {
    /// The options that onefold.toml sets.
    pub fn of(config: &Config) -> anyhow::Result<Self> {
        Ok(ReadOptions {
            trace_key: config.trace_key.clone(),
            agent_key: config.agent_key.clone(),
            ts_key: config.ts_key.clone(),
            conversation_key: config.conversation_key.clone(),
            entry: config.entry.iter().cloned().collect(),
            aliases: config.aliases().collect(),
            exclude: config.exclude.clone(),
            since: configured_moment("since", &config.since)?,
            until: configured_moment("until", &config.until)?,
            filters: config
                .filters
                .iter()
                .map(|(key, value)| (key.clone(), vec![value.clone()]))
                .collect(),
            skip_bad_lines: config.skip_bad_lines,
            vocabularies: Vocabularies::with(&config.vocabularies),
        })
    }

    pub(super) fn alias<'a>(&'a self, name: &'a str) -> &'a str {
        alias_of(&self.aliases, name)
    }

    /// Whether a trace with this start is kept.
    pub(super) fn in_window(&self, start: i64) -> bool {
        self.since.is_none_or(|since| start >= since)
            && self.until.is_none_or(|until| (0..until).contains(&start))
    }

    /// The value of the user's conversation key among these fields.
    pub(super) fn conversation_in<'a>(&self, places: &[&'a [Field<'a>]]) -> Option<&'a str> {
        first_value(places, self.conversation_key.as_deref()?)
    }

    /// The value of the user's agent key among these fields.
    #[inline]
    pub(super) fn agent_in<'a>(&self, places: &[&'a [Field<'a>]]) -> Option<&'a str> {
        first_value(places, self.agent_key.as_deref()?)
    }

    /// One bit for each `--where` key that these fields satisfy.
    #[inline]
    pub(super) fn filters_met(&self, places: &[&[Field]]) -> u16 {
        if self.filters.is_empty() {
            0
        } else {
            self.search_for_filters(places)
        }
    }

    fn search_for_filters(&self, places: &[&[Field]]) -> u16 {
        let mut met = 0;
        for (bit, (key, wanted)) in self.filters.iter().enumerate() {
            let is_wanted = |value: &Node| wanted.iter().any(|wanted| wanted == value.name());
            for fields in places {
                values_of(fields, key, 0, &mut |value| {
                    if is_wanted(&value) || value.items().iter().any(is_wanted) {
                        met |= 1 << bit;
                    }
                });
            }
        }
        met
    }

    /// The bits of a trace that meets every filter.
    pub(super) fn all_filters(&self) -> u16 {
        ((1u32 << self.filters.len()) - 1) as u16
    }

    /// Whether a flag may read any field of a row, so that none can be skipped.
    #[inline]
    pub(super) fn searches_whole_rows(&self) -> bool {
        self.conversation_key.is_some() || !self.filters.is_empty()
    }

    /// Whether a flag reads this column.
    pub(super) fn names_column(&self, column: &str) -> bool {
        let keys = [
            &self.trace_key,
            &self.agent_key,
            &self.ts_key,
            &self.conversation_key,
        ]
        .into_iter()
        .flatten();
        keys.chain(self.filters.keys())
            .any(|key| names_key(column, key) || strip_parent(key, column).is_some())
    }
}

fn first_value<'a>(places: &[&'a [Field<'a>]], key: &str) -> Option<&'a str> {
    let mut found = None;
    for fields in places {
        values_of(fields, key, 0, &mut |value| {
            if found.is_none() && !value.name().is_empty() {
                found = Some(value.name());
            }
        });
    }
    found
}

/// Calls `each` with every value of `key`: here, under a dotted key's parent, or in metadata.
fn values_of<'a>(fields: &'a [Field<'a>], key: &str, depth: usize, each: &mut dyn FnMut(Node<'a>)) {
    for (name, value) in fields {
        if names_key(name, key) {
            each(*value);
        } else if depth < 3 {
            if let Some(inner) = strip_parent(key, name) {
                values_of(value.fields(), inner, depth + 1, each);
            } else if name.ends_with("metadata") || *name == "resourceAttributes" {
                values_of(value.fields(), key, depth + 1, each);
            }
        }
    }
}

fn strip_parent<'a>(key: &'a str, parent: &str) -> Option<&'a str> {
    key.strip_prefix(parent)?.strip_prefix('.')
}

/// Whether `key` names this field. `environment` names `deployment.environment` and
/// `deployment.environment.name` too.
fn names_key(name: &str, key: &str) -> bool {
    let ends_in_key = |name: &str| {
        name.eq_ignore_ascii_case(key)
            || name
                .strip_suffix(key)
                .is_some_and(|before| before.ends_with('.'))
    };
    ends_in_key(name) || name.strip_suffix(".name").is_some_and(ends_in_key)
}
