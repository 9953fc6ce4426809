//! One of promptfoo's tests, and the id that it has both as a task and in results.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::eval::lenient;
use crate::files::fingerprint;
use crate::pattern::pattern;
use crate::words::one_line;

/// In bytes. It leaves room for a fingerprint in a file's name.
const LONGEST_TITLE: usize = 80;

/// A test, with `defaultTest` merged in and one value for each variable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, expecting = "a test, with `vars` and `assert`")]
pub struct Test {
    #[serde(deserialize_with = "lenient::text")]
    pub description: Option<String>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub vars: Map<String, Value>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub assert: Vec<Value>,
    pub metadata: Value,
    pub options: Value,
    pub threshold: Value,
}

impl Test {
    /// The test that an entry of results ran.
    pub fn of_entry(entry: &Value) -> serde_json::Result<Self> {
        match entry.get("testCase") {
            Some(test) => Test::deserialize(test),
            None => Test::deserialize(json!({"vars": entry["vars"]})),
        }
    }

    /// The names under one key of its metadata.
    pub fn listed(&self, key: &str) -> Vec<String> {
        lenient::texts(&self.metadata[key]).unwrap_or_default()
    }

    /// Its description, or else its longest variable, as far as a file's name can hold it.
    fn title(&self) -> String {
        // promptfoo numbers the rows of a CSV file, and a number would pair other tests once a row is added.
        let is_own =
            |text: &&str| !text.trim().is_empty() && !pattern!(r"^Row #\d+$").is_match(text);
        let texts = self.vars.values().filter_map(Value::as_str);
        let longest = texts.max_by_key(|text| (text.len(), *text));
        let description = self.description.as_deref().filter(is_own);
        let text = description
            .or(longest)
            .unwrap_or_default()
            .replace(['\'', '’'], "");
        let text =
            one_line(&text.replace(|c: char| !c.is_alphanumeric() && !"_-+.".contains(c), " "));
        match text[..text.floor_char_boundary(LONGEST_TITLE)].trim_matches([' ', '.', '-']) {
            "" => "test".into(),
            title => title.into(),
        }
    }
}

/// An id for each test. Equal tests get the same one, and their order changes none.
pub fn task_ids(tests: &[Test]) -> Vec<String> {
    let mut ids = Vec::from_iter(tests.iter().map(Test::title));
    tell_apart(&mut ids, tests.iter().map(|test| json!(test.vars)));
    tell_apart(
        &mut ids,
        tests
            .iter()
            .map(|test| json!([test.description, test.assert])),
    );
    ids
}

/// Where tests share an id and differ in `traits`, adds the fingerprint of those.
fn tell_apart(ids: &mut [String], traits: impl Iterator<Item = Value>) {
    let prints = Vec::from_iter(traits.map(|mut value| {
        value.sort_all_objects();
        fingerprint(value.to_string())
    }));
    let mut by_id = HashMap::<String, BTreeSet<&str>>::default();
    for (id, print) in ids.iter().zip(&prints) {
        by_id.entry(id.to_lowercase()).or_default().insert(print);
    }
    for (id, print) in ids.iter_mut().zip(&prints) {
        if by_id[&id.to_lowercase()].len() > 1 {
            *id = format!("{id} {}", &print[..8]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::is_safe_name;

    #[test]
    fn ids_are_safe_tell_tests_apart_and_do_not_depend_on_the_order() {
        let mut random = fastrand::Rng::with_seed(7);
        let long = "退".repeat(90);
        let words = ["", "a/b", "A b", "../x", "-", "?", &long];
        let mut tests = Vec::new();
        for description in words {
            for question in words {
                let test = json!({"description": description, "vars": {"q": question}});
                tests.push(Test::deserialize(test).unwrap());
            }
        }
        let by_test = |tests: &[Test]| {
            let keys = tests.iter().map(|test| json!(test).to_string());
            BTreeSet::from_iter(keys.zip(task_ids(tests)))
        };
        let first = by_test(&tests);
        let ids = BTreeSet::from_iter(first.iter().map(|(_, id)| id.to_lowercase()));
        assert_eq!(ids.len(), tests.len());
        assert!(ids.iter().all(|id| is_safe_name(&id.replace(' ', "_"))));
        random.shuffle(&mut tests);
        assert_eq!(by_test(&tests), first);
    }
}
