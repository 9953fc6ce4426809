//! What each agent or each model used in one run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use super::Usage;

/// A map in the order of its names. A `BTreeMap` would take over a kilobyte of each row for one or two entries.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "BTreeMap<String, Usage>")]
pub struct UsageByName(Box<[(String, Usage)]>);

impl UsageByName {
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Usage)> {
        self.0.iter().map(|(name, usage)| (name, usage))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(name, _)| name)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<BTreeMap<String, Usage>> for UsageByName {
    fn from(map: BTreeMap<String, Usage>) -> Self {
        // `collect` would make room for four.
        let mut entries = Vec::with_capacity(map.len());
        entries.extend(map);
        UsageByName(entries.into())
    }
}

impl Serialize for UsageByName {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        writer.collect_map(self.iter())
    }
}
