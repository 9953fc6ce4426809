//! The calls table: one row per call of a specialist.

use super::{Outcome, Sink, time_in};
use crate::trace::ReadOptions;
use crate::trace::node::{Field, Node};
use crate::trace::time::MILLISECOND;

pub const COLUMNS: [&str; 10] = [
    "trace_id",
    "agent",
    "ts",
    "caller",
    "duration_ms",
    "input_tokens",
    "output_tokens",
    "conversation_id",
    "session_id",
    "thread_id",
];

pub struct Call<'a> {
    pub trace: &'a str,
    pub agent: &'a str,
    pub caller: &'a str,
    pub conversation: &'a str,
    pub start: i64,
    /// As it was written.
    pub ts: Node<'a>,
    pub end: Option<i64>,
    pub input: Option<u32>,
    pub output: Option<u32>,
    pub row: &'a [Field<'a>],
}

fn keys(options: &ReadOptions) -> [&str; 3] {
    let mut keys = [COLUMNS[0], COLUMNS[1], COLUMNS[2]];
    for (key, given) in keys.iter_mut().zip([&options.trace_key, &options.agent_key, &options.ts_key]) {
        *key = given.as_deref().unwrap_or(key);
    }
    keys
}

#[inline]
pub fn recognises(row: Node, options: &ReadOptions) -> bool {
    keys(options).iter().all(|key| row.has(key))
}

/// For a record that no container recognises.
pub fn explain_keys(row: Node, options: &ReadOptions) -> String {
    let shown = row.fields().iter().take(20).map(|(key, _)| key.chars().take(40).collect::<String>());
    let flags = keys(options).into_iter().zip(["--trace-key", "--agent-key", "--ts-key"]);
    let missing: Vec<_> =
        flags.filter(|(key, _)| !row.has(key)).map(|(key, flag)| format!("`{key}` ({flag})")).collect();
    format!(
        "it is in no trace format that onefold reads. Its keys are: {}. If it is one call of an agent, name the key that stands for {}",
        shown.collect::<Vec<_>>().join(", "),
        missing.join(" and ")
    )
}

#[inline]
pub fn read(row: Node, options: &ReadOptions, sink: &mut impl Sink) -> Outcome {
    let [trace_key, agent_key, ts_key] = keys(options);
    let empty = |key: &str| format!("`{key}` is empty, or is not text or a number. Every call needs one");
    let required =
        |key| Some(row.get(key).text().trim_ascii()).filter(|text| !text.is_empty()).ok_or_else(|| empty(key));
    let start = time_in(row, &[ts_key])?.ok_or_else(|| empty(ts_key))?;
    let duration = amount(row, "duration_ms", |value| value.number().filter(|ms| (0.0..1e12).contains(ms)))?;
    sink.call(&Call {
        trace: required(trace_key)?,
        agent: required(agent_key)?,
        caller: Some(row.get("caller").text().trim_ascii()).filter(|caller| !is_person(caller)).unwrap_or_default(),
        conversation: row.any(&["conversation_id", "session_id", "thread_id"]).text(),
        start,
        ts: row.get(ts_key),
        end: duration.map(|ms| start.saturating_add((ms * MILLISECOND as f64 + 0.5) as i64)),
        input: amount(row, "input_tokens", Node::count)?,
        output: amount(row, "output_tokens", Node::count)?,
        row: row.fields(),
    })
}

fn is_person(caller: &str) -> bool {
    ["user", "human", "customer", "none"].iter().any(|person| caller.eq_ignore_ascii_case(person))
}

#[inline]
fn amount<'a, T>(row: Node<'a>, key: &str, read: impl Fn(Node<'a>) -> Option<T>) -> Result<Option<T>, String> {
    let value = row.get(key);
    match read(value) {
        None if !value.is_null() && !matches!(value.text(), "NaN" | "nan" | "NA" | "null" | "NULL") => Err(format!(
            "`{key}` is not a number from zero up. Write it with a decimal point and no thousands separator, or leave it empty"
        )),
        amount => Ok(amount),
    }
}
