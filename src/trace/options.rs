//! What the user can say about how to read their traces.

use std::collections::BTreeMap;

use crate::config::Config;
use crate::trace::source::value::node::{Field, Node};

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Column names in a calls file, where they differ from `trace_id`, `agent` and `ts`.
    pub trace_key: Option<String>,
    pub agent_key: Option<String>,
    pub ts_key: Option<String>,
    /// The attribute or column that joins traces into conversations.
    pub conversation_key: Option<String>,
    pub entry: Vec<String>,
    /// `(pattern, name)`. A pattern may end in `*`.
    pub aliases: Vec<(String, String)>,
    pub exclude: Vec<String>,
    /// Nanoseconds since 1970. A trace is kept when it starts in `since..until`.
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// A trace is kept when, for every key, one of its spans has one of the values.
    pub filters: BTreeMap<String, Vec<String>>,
    pub skip_bad_lines: bool,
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

/// A moment as a person gives it, for whom 20260901 is a date.
pub fn parse_moment(text: &str) -> Result<i64, String> {
    let date = jiff::civil::Date::strptime("%Y%m%d", text)
        .ok()
        .filter(|_| text.len() == 8)
        .map(|date| date.to_string());
    crate::trace::source::time::parse(date.as_deref().unwrap_or(text))
        .ok_or_else(|| "write it as 2026-09-01, 2026-09-01T09:00:00Z or a Unix time".into())
}

impl ReadOptions {
    pub fn of(config: &Config) -> anyhow::Result<Self> {
        let moment = |key: &str, value: &Option<toml::Value>| {
            let text = value.as_ref().map(|value| {
                value
                    .as_str()
                    .map(String::from)
                    .or(value.as_datetime().map(ToString::to_string))
                    .unwrap_or(value.to_string())
            });
            text.map(|text| {
                parse_moment(&text).map_err(|advice| {
                    anyhow::anyhow!("`{key}` in onefold.toml is no time: {advice}")
                })
            })
            .transpose()
        };
        Ok(ReadOptions {
            trace_key: config.trace_key.clone(),
            agent_key: config.agent_key.clone(),
            ts_key: config.ts_key.clone(),
            conversation_key: config.conversation_key.clone(),
            entry: config.entry.iter().cloned().collect(),
            aliases: config.aliases().collect(),
            exclude: config.exclude.clone(),
            since: moment("since", &config.since)?,
            until: moment("until", &config.until)?,
            filters: config
                .filters
                .iter()
                .map(|(key, value)| (key.clone(), vec![value.clone()]))
                .collect(),
            skip_bad_lines: config.skip_bad_lines,
        })
    }

    pub(super) fn alias<'a>(&'a self, name: &'a str) -> &'a str {
        alias_of(&self.aliases, name)
    }

    pub(super) fn in_window(&self, start: i64) -> bool {
        self.since.is_none_or(|since| start >= since)
            && self.until.is_none_or(|until| (0..until).contains(&start))
    }

    /// The value of the user's conversation key among these fields.
    pub(super) fn conversation_in<'a>(&self, places: &[&'a [Field<'a>]]) -> Option<&'a str> {
        let mut found = None;
        let key = self.conversation_key.as_deref()?;
        for fields in places {
            values_of(fields, key, 0, &mut |value| {
                found = found.or(Some(value.name()).filter(|id| !id.is_empty()))
            });
        }
        found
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
                    met |=
                        u16::from(is_wanted(&value) || value.items().iter().any(is_wanted)) << bit;
                });
            }
        }
        met
    }

    pub(super) fn all_filters(&self) -> u16 {
        ((1u32 << self.filters.len()) - 1) as u16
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

fn values_of<'a>(fields: &'a [Field<'a>], key: &str, depth: usize, each: &mut dyn FnMut(Node<'a>)) {
    for (name, value) in fields {
        if names_key(name, key) {
            each(*value);
        } else if depth < 3 {
            let holds_settings = name.ends_with("metadata") || *name == "resourceAttributes";
            if let Some(inner) = strip_parent(key, name).or(holds_settings.then_some(key)) {
                values_of(value.fields(), inner, depth + 1, each);
            }
        }
    }
}

fn strip_parent<'a>(key: &'a str, parent: &str) -> Option<&'a str> {
    key.strip_prefix(parent)?.strip_prefix('.')
}

/// `environment` names `deployment.environment` and `deployment.environment.name` too.
fn names_key(name: &str, key: &str) -> bool {
    let ends_in_key = |name: &str| {
        name.eq_ignore_ascii_case(key)
            || name
                .strip_suffix(key)
                .is_some_and(|before| before.ends_with('.'))
    };
    ends_in_key(name) || name.strip_suffix(".name").is_some_and(ends_in_key)
}
