//! promptfoo's entries as rows.

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::columns::Column;
use super::test::{Test, task_ids};
use crate::eval::grade::METRIC;
use crate::eval::results::Results;
use crate::eval::row::{CheckResult, ErrorRow, Row};
use crate::words::count;

/// The `failureReason` of an entry whose provider failed. That of a failed assertion is 1.
const ERROR: u64 = 2;

pub fn results_of(entries: &[&Value], column: &Column) -> Result<Results> {
    let tests = entries.iter().map(|entry| {
        Test::of_entry(entry).with_context(|| format!("test {} cannot be read", entry["testIdx"]))
    });
    let tests = tests.collect::<Result<Vec<_>>>()?;
    // promptfoo counts one request for a provider that does not say, however many calls it made.
    let counts_calls = entries
        .iter()
        .any(|entry| entry["response"]["tokenUsage"]["numRequests"].as_u64() > Some(1));
    let mut repeats = HashMap::<String, u64>::default();
    let mut rows = Vec::new();
    let mut errors = Vec::new();
    let mut cached = 0;
    for ((entry, test), id) in entries.iter().zip(&tests).zip(task_ids(&tests)) {
        if !column.holds(entry) {
            continue;
        }
        let next = repeats.entry(id.clone()).or_default();
        let rep = Some(*next);
        *next += 1;
        if let Some(class) = error_class(entry) {
            errors.push(ErrorRow {
                prompt_id: Some(id),
                rep,
                class: class.into(),
                error: entry["error"].clone(),
                ..ErrorRow::default()
            });
            continue;
        }
        let mut row = Row {
            prompt_id: Some(id),
            rep,
            ..graded_row(entry, test)
        };
        if entry["response"]["cached"] == true {
            cached += 1;
        } else {
            add_spending(&mut row, entry, counts_calls);
        }
        rows.push(row);
    }
    let mut results = Results {
        name: column.name.clone(),
        ..Results::default()
    };
    results.add(rows, errors);
    if cached > 0 {
        results.warnings.push(format!(
            "{} of {} came from promptfoo's cache, and may be of an older version of the app. \
             Run `promptfoo eval --no-cache`.",
            count(cached, "answer"),
            column.name
        ));
    }
    Ok(results)
}

/// The class of an entry that has no grade. A failed assertion has an `error` too.
fn error_class(entry: &Value) -> Option<&'static str> {
    let is_ungraded = entry["success"] == false && entry["gradingResult"].is_null();
    if entry["failureReason"] == ERROR || is_ungraded {
        return Some("provider");
    }
    let failed = Vec::from_iter(assertions(entry).filter(|own| own["pass"] == false));
    let only_graders_failed = failed
        .iter()
        .all(|own| own["metadata"]["graderError"] == true);
    (entry["success"] == false && !failed.is_empty() && only_graders_failed).then_some("grader")
}

fn assertions(entry: &Value) -> impl Iterator<Item = &Value> {
    let results = entry["gradingResult"]["componentResults"].as_array();
    results.into_iter().flatten()
}

fn graded_row(entry: &Value, test: &Test) -> Row {
    let mut grade = Map::from_iter([(METRIC.into(), json!(u8::from(entry["success"] == true)))]);
    let named = entry["namedScores"].as_object().into_iter().flatten();
    let named = named.map(|(name, score)| (name.as_str(), score));
    for (name, score) in [("score", &entry["score"])].into_iter().chain(named) {
        if score.is_number() {
            grade.entry(name).or_insert(score.clone());
        }
    }
    let reported = &entry["response"]["metadata"];
    Row {
        tags: [test.listed("tags"), test.listed("agents")].concat(),
        grade,
        checks: assertions(entry).map(check_of).collect(),
        // The filled prompt may be the very thing that the sides differ in.
        prompt: json!(test.vars),
        answer: entry["response"]["output"].clone(),
        // A provider's metadata may use these keys for something else.
        route: Deserialize::deserialize(&reported["route"]).ok(),
        actions: Deserialize::deserialize(&reported["actions"]).ok(),
        ..Row::default()
    }
}

fn check_of(result: &Value) -> CheckResult {
    let assertion = &result["assertion"];
    let kind = assertion["type"].as_str().unwrap_or("assertion");
    CheckResult {
        check: match &assertion["value"] {
            Value::Null => kind.into(),
            value => format!("{kind} {value}"),
        },
        ok: result["pass"].as_bool(),
        reason: result["reason"].as_str().map(String::from),
    }
}

/// promptfoo writes 0 for a count that the provider left out.
fn add_spending(row: &mut Row, entry: &Value, counts_calls: bool) {
    let known = |count: &Value| count.as_u64().filter(|count| *count > 0);
    let usage = &entry["response"]["tokenUsage"];
    let details = &usage["completionDetails"];
    row.latency_s = entry["latencyMs"].as_f64().map(|millis| millis / 1000.0);
    row.model_calls = known(&usage["numRequests"]).filter(|_| counts_calls);
    row.out_tokens = known(&usage["completion"]);
    row.cached_tokens = known(&details["cacheReadInputTokens"]).or(known(&usage["cached"]));
    row.cache_write_tokens = known(&details["cacheCreationInputTokens"]);
    // A count below its cached part leaves that part out, so the whole is unknown.
    row.in_tokens = known(&usage["prompt"]).filter(|all| Some(*all) >= row.cached_tokens);
}
