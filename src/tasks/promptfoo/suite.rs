//! Gathers promptfoo's tests from a config and the files that it names, from a tests file, or from results.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::spreadsheet;
use crate::eval::promptfoo::{Test, entries_in};
use crate::{files, yaml};

const LET_PROMPTFOO_READ_IT: &str =
    "Run `promptfoo eval -o results.json`, and give that file to --from";
/// Files that name each other deeper than this do so in a circle.
const DEEPEST: usize = 8;
/// The most tests that one test's lists of values may make.
const MOST_COMBINATIONS: usize = 10_000;

pub struct Suite {
    pub tests: Vec<Test>,
    /// The template of the message, if there is just one and it is plain text.
    pub prompt: Option<String>,
    /// The folder that the file's paths start from.
    pub folder: PathBuf,
    config: Value,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        let documents = documents_in(path)?;
        let first = documents.first().cloned().unwrap_or_default();
        let entries = entries_in(&documents);
        let config = match entries {
            Some(_) => first["config"].clone(),
            None => first,
        };
        let mut suite = Suite {
            tests: Vec::new(),
            prompt: only_prompt(&config["prompts"]),
            folder: path.parent().unwrap_or(Path::new("")).into(),
            config,
        };
        let tests = match entries {
            Some(entries) => entries
                .into_iter()
                .map(|entry| Ok(Test::of_entry(entry)?))
                .collect(),
            None => suite.written_tests(documents),
        };
        suite.tests = tests.with_context(|| path.display().to_string())?;
        Ok(suite)
    }

    /// The assertion that a `$ref` into the config stands for, or else the assertion itself.
    pub fn referred_to<'a>(&'a self, assertion: &'a Value) -> &'a Value {
        let pointer = assertion["$ref"]
            .as_str()
            .and_then(|own| own.strip_prefix('#'));
        pointer
            .and_then(|own| self.config.pointer(own))
            .unwrap_or(assertion)
    }

    fn written_tests(&self, documents: Vec<Value>) -> Result<Vec<Test>> {
        if !self.config["scenarios"].is_null() {
            bail!("its `scenarios` are not read. {LET_PROMPTFOO_READ_IT}");
        }
        let is_config = ["tests", "prompts", "providers", "targets"]
            .iter()
            .any(|key| self.config.get(key).is_some());
        let listed = if is_config {
            self.config["tests"].clone()
        } else {
            documents.into()
        };
        let default = self
            .gather(&self.config["defaultTest"], 0)
            .context("`defaultTest`")?
            .pop();
        let default = default.unwrap_or_default();
        let mut tests = Vec::new();
        for test in self.gather(&listed, 0)? {
            tests.extend(combinations(with_defaults(test, &default))?);
        }
        Ok(tests)
    }

    /// The tests in a value, which is a test, a path, or a list of either.
    fn gather(&self, value: &Value, depth: usize) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for (number, item) in (1..).zip(items) {
                    let own = self.gather(item, depth);
                    let is_test = item.is_object();
                    tests.extend(if is_test {
                        own.with_context(|| format!("test {number}"))?
                    } else {
                        own?
                    });
                }
            }
            Value::String(_) if depth > DEEPEST => bail!("its files name each other in a circle"),
            Value::String(reference) => {
                for path in self.files_at(reference)? {
                    let own = self.gather(&documents_in(&path)?.into(), depth + 1);
                    tests.extend(own.with_context(|| path.display().to_string())?);
                }
            }
            _ if value.get("path").or(value.get("$ref")).is_some() => {
                bail!("it comes from a generator or a `$ref`. {LET_PROMPTFOO_READ_IT}")
            }
            _ => {
                let mut test = value.clone();
                if let Some(reference) = value["vars"].as_str() {
                    let path = self.folder.join(reference.trim_start_matches("file://"));
                    test["vars"] = documents_in(&path)?.pop().unwrap_or_default();
                }
                tests.push(Test::deserialize(test)?);
            }
        }
        Ok(tests)
    }

    fn files_at(&self, reference: &str) -> Result<Vec<PathBuf>> {
        let relative = reference.trim_start_matches("file://");
        if relative.contains("://") {
            bail!("onefold fetches no tests, as from {reference}. {LET_PROMPTFOO_READ_IT}");
        }
        let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        let pattern = Path::new(&folder).join(relative);
        let paths = glob::glob(&pattern.to_string_lossy())?.collect::<Result<Vec<_>, _>>()?;
        if paths.is_empty() {
            bail!(
                "no file matches {reference}. Correct the path. If it is right: {LET_PROMPTFOO_READ_IT}"
            );
        }
        Ok(paths)
    }
}

/// The values in a file: one for most formats, and one for each line or row otherwise.
fn documents_in(path: &Path) -> Result<Vec<Value>> {
    let text = files::read_text(path)?;
    let documents = match path.extension().and_then(|own| own.to_str()) {
        Some("yaml" | "yml") => yaml::parse(&text).map(|one| vec![one]).map_err(Into::into),
        Some("json" | "jsonl") => {
            let values = serde_json::Deserializer::from_str(&text).into_iter();
            values.map(|value| Ok(value?)).collect()
        }
        Some("csv") => spreadsheet::tests_in(&text),
        _ => bail!(
            "{} is not YAML, JSON or CSV. {LET_PROMPTFOO_READ_IT}",
            path.display()
        ),
    };
    documents.with_context(|| format!("cannot read {}", path.display()))
}

fn only_prompt(prompts: &Value) -> Option<String> {
    let prompt = match prompts.as_array().map(Vec::as_slice) {
        Some([only]) => only,
        Some(_) => return None,
        None => prompts,
    };
    let text = prompt.as_str().or(prompt["raw"].as_str())?;
    // A list is a chat with roles, and text without a variable is mostly a path.
    let is_message = text.contains("{{") && !text.trim_start().starts_with(['[', '-']);
    is_message.then(|| text.into())
}

fn with_defaults(mut test: Test, default: &Test) -> Test {
    let merged = |base: &Value, own: &Value| {
        let fields = [base, own]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten();
        Value::Object(Map::from_iter(
            fields.map(|(key, value)| (key.clone(), value.clone())),
        ))
    };
    test.options = merged(&default.options, &test.options);
    test.metadata = merged(&default.metadata, &test.metadata);
    test.vars = default.vars.clone().into_iter().chain(test.vars).collect();
    if test.options["disableDefaultAsserts"] != true {
        test.assert.splice(..0, default.assert.iter().cloned());
    }
    if test.threshold.is_null() {
        test.threshold = default.threshold.clone();
    }
    test
}

/// A variable that is a list of texts makes a test for each.
fn combinations(test: Test) -> Result<Vec<Test>> {
    let mut tests = vec![test.clone()];
    if test.options["disableVarExpansion"] == true {
        return Ok(tests);
    }
    for (name, value) in &test.vars {
        let Some(values) = value.as_array().filter(|_| value[0].is_string()) else {
            continue;
        };
        if tests.len() * values.len() > MOST_COMBINATIONS {
            bail!(
                "the lists in one test's variables make over {MOST_COMBINATIONS} tests. Shorten `{name}`"
            );
        }
        for partial in std::mem::take(&mut tests) {
            for value in values {
                let mut test = partial.clone();
                test.vars[name] = value.clone();
                tests.push(test);
            }
        }
    }
    Ok(tests)
}
