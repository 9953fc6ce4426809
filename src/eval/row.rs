//! The rows of `results.jsonl` and `errors.jsonl`. What is absent from a row is unknown.

mod blame;
mod demand;
mod pass_mark;
mod usage_by_name;

use std::collections::BTreeMap;
use std::fmt;

pub use demand::Demand;
pub use pass_mark::PassMark;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use usage_by_name::UsageByName;

use super::lenient;
use crate::files;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, expecting = "an object with prompt_id and grade")]
pub struct Row {
    #[serde(deserialize_with = "lenient::text")]
    pub prompt_id: Option<String>,
    #[serde(deserialize_with = "lenient::text", skip_serializing)]
    pub id: Option<String>,
    #[serde(deserialize_with = "lenient::text", skip_serializing)]
    pub case_id: Option<String>,
    #[serde(deserialize_with = "lenient::count")]
    pub rep: Option<u64>,
    #[serde(deserialize_with = "lenient::texts")]
    pub tags: Vec<String>,
    pub status: Option<String>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub grade: Map<String, Value>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub checks: Vec<CheckResult>,
    pub prompt: Value,
    /// Every reply, joined by newlines.
    pub answer: Value,
    #[serde(deserialize_with = "lenient::amount")]
    pub latency_s: Option<f64>,
    #[serde(deserialize_with = "lenient::count")]
    pub in_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub out_tokens: Option<u64>,
    /// The part of `in_tokens` that was read from a cache.
    #[serde(deserialize_with = "lenient::count")]
    pub cached_tokens: Option<u64>,
    /// The part of `in_tokens` that was written to a cache.
    #[serde(
        deserialize_with = "lenient::count",
        skip_serializing_if = "Option::is_none"
    )]
    pub cache_write_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub model_calls: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub tool_calls: Option<u64>,
    pub by_agent: Option<UsageByName>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub by_model: UsageByName,
    /// The agents in the order that they worked. The keys of `by_agent` have no order.
    pub route: Option<Vec<String>>,
    /// The writes, in order.
    pub actions: Option<Vec<Action>>,
    pub model: Option<String>,
    /// It was run because its task was in doubt, so it stays out of the headline means.
    pub rerun: bool,
    pub task_fingerprint: Option<TaskPrint>,
    pub variant_fingerprint: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskPrint {
    /// The fingerprint of what the app is given.
    pub input: String,
    pub checks: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckResult {
    #[serde(alias = "name")]
    pub check: String,
    pub ok: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(deserialize_with = "lenient::count")]
    pub calls: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: Option<u64>,
    #[serde(
        deserialize_with = "lenient::count",
        skip_serializing_if = "Option::is_none"
    )]
    pub cached_tokens: Option<u64>,
    #[serde(
        deserialize_with = "lenient::count",
        skip_serializing_if = "Option::is_none"
    )]
    pub cache_write_tokens: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Action {
    pub name: String,
    pub args: Value,
}

impl TryFrom<Value> for Action {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(name) => Ok(Action {
                name,
                args: Value::Null,
            }),
            Value::Object(mut fields) => match fields.remove("name") {
                Some(Value::String(name)) => Ok(Action {
                    name,
                    args: fields.remove("args").unwrap_or_default(),
                }),
                _ => Err("an action needs a `name`"),
            },
            _ => Err("an action is a tool's name, or {\"name\": ..., \"args\": {...}}"),
        }
    }
}

impl Action {
    /// The named arguments.
    pub fn arguments(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.args.as_object().into_iter().flatten()
    }

    /// The call without its free text, which a model words anew in every run.
    pub fn signature(&self) -> String {
        let fixed: BTreeMap<_, _> = self
            .arguments()
            .filter(|(_, value)| !is_prose(value))
            .collect();
        let call = Action {
            name: self.name.clone(),
            args: serde_json::json!(fixed),
        };
        call.to_string()
    }
}

/// Whether a value is a phrase, and not one word or id.
pub fn is_prose(value: &Value) -> bool {
    let text = value.to_string();
    text.chars()
        .any(|c| c.is_whitespace() || is_unspaced_script(c))
}

/// Thai to Khmer, and Chinese and Japanese, whose sentences have no spaces.
pub(super) fn is_unspaced_script(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3000}'..='\u{9fff}')
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let arguments: Vec<_> = match &self.args {
            Value::Object(fields) => fields
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect(),
            Value::Null => Vec::new(),
            other => vec![other.to_string()],
        };
        write!(out, "{}({})", self.name, arguments.join(", "))
    }
}

impl Row {
    pub fn task(&self) -> &str {
        self.prompt_id.as_deref().unwrap_or_default()
    }

    pub fn repeat(&self) -> u64 {
        self.rep.unwrap_or_default()
    }

    pub fn is_scored(&self) -> bool {
        self.status
            .as_deref()
            .is_none_or(|status| status.trim().eq_ignore_ascii_case("ok"))
    }

    /// The grade called `metric`, or else the first grade.
    pub fn score(&self, metric: Option<&str>) -> Option<f64> {
        metric
            .map_or(self.grade.values().next(), |metric| self.grade.get(metric))
            .and_then(lenient::finite)
    }

    /// Whether the run passed, by its first grade.
    pub fn meets(&self, mark: PassMark) -> bool {
        self.score(None).is_some_and(|grade| mark.is_met_by(grade))
    }

    /// Whether a run that onefold has just graded passed. Its own grades go from 0 to 1.
    pub fn passes(&self, pass_at: Option<f64>) -> bool {
        self.meets(PassMark::new(pass_at, []))
    }

    pub fn failed_checks(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks.iter().filter(|check| check.ok == Some(false))
    }

    /// The row cut down to what a summary and an estimate need.
    pub fn without_text(self) -> Row {
        let checks = self.failed_checks().cloned().collect();
        let by_model = if self.by_model.len() > 1 {
            self.by_model
        } else {
            UsageByName::default()
        };
        Row {
            checks,
            prompt: Value::Null,
            answer: Value::Null,
            tags: Vec::new(),
            by_model,
            by_agent: None,
            route: None,
            actions: None,
            task_fingerprint: None,
            ..self
        }
    }

    /// The row in less memory, with all that a comparison and coverage need.
    ///
    /// They ask of a prompt or an answer only whether it equals another, so its fingerprint stands in for it.
    pub(super) fn slim(mut self) -> Row {
        for text in [&mut self.prompt, &mut self.answer] {
            if !text.is_null() {
                text.sort_all_objects();
                *text = files::fingerprint(text.to_string()).into();
            }
        }
        for check in &mut self.checks {
            if check.ok == Some(true) {
                check.reason = None;
            }
        }
        self.checks.shrink_to_fit();
        let mut grade = Map::with_capacity(self.grade.len());
        for (metric, score) in self.grade {
            grade.insert(metric, score);
        }
        Row { grade, ..self }
    }

    pub fn writes(&self) -> &[Action] {
        self.actions.as_deref().unwrap_or_default()
    }

    /// The agents that worked, each once and by name. `None` when the row does not say.
    pub fn agents(&self) -> Option<Vec<&str>> {
        let counted = self
            .by_agent
            .iter()
            .flat_map(UsageByName::iter)
            .filter(|(_, usage)| usage.calls != Some(0))
            .map(|(name, _)| name);
        let mut agents: Vec<_> = counted
            .chain(self.route.iter().flatten())
            .map(String::as_str)
            .collect();
        agents.sort_unstable();
        agents.dedup();
        (self.by_agent.is_some() || self.route.is_some()).then_some(agents)
    }
}

/// One attempt that ended without a grade.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object with prompt_id and error")]
pub struct ErrorRow {
    #[serde(alias = "case_id", alias = "id", deserialize_with = "lenient::text")]
    pub prompt_id: Option<String>,
    #[serde(deserialize_with = "lenient::count")]
    pub rep: Option<u64>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub class: String,
    pub error: Value,
    /// The end of the app's log.
    #[serde(deserialize_with = "lenient::or_default")]
    pub log: String,
    /// The writes made before it ended.
    #[serde(deserialize_with = "lenient::or_default")]
    pub actions: Vec<Action>,
    #[serde(deserialize_with = "lenient::count")]
    pub in_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient::count")]
    pub out_tokens: Option<u64>,
    pub variant_fingerprint: Option<String>,
}

impl ErrorRow {
    pub fn task(&self) -> &str {
        self.prompt_id.as_deref().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Row;

    fn slim(answer: Value) -> Row {
        let checks = json!([{"check": "polite", "ok": false, "reason": "It was curt."}]);
        let row = json!({"grade": {"z": 1, "a": 0}, "answer": answer, "checks": checks});
        serde_json::from_value::<Row>(row).unwrap().slim()
    }

    #[test]
    fn a_slim_row_keeps_its_grades_its_failures_and_whether_answers_are_the_same() {
        let row = slim(json!("word ".repeat(1_000)));
        assert!(row.answer.to_string().len() < 20 && row.prompt.is_null());
        assert_eq!(row.score(None), Some(1.0));
        assert_eq!(row.checks[0].reason.as_deref(), Some("It was curt."));
        assert_eq!(slim(json!({"a": 1, "b": 2})), slim(json!({"b": 2, "a": 1})));
        assert_ne!(slim(json!("yes")), slim(json!("no")));
    }
}
