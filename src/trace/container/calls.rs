//! The calls table: one row per call of a specialist.

use super::{Outcome, Sink, time_of};
use crate::trace::ReadOptions;
use crate::trace::source::time::MILLISECOND;
use crate::trace::source::value::node::{Field, Node, Value};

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

/// The names of the trace, agent and time columns.
pub struct Keys<'a> {
    required: [&'a str; 3],
    are_default: bool,
}

impl<'a> Keys<'a> {
    pub fn of(options: &'a ReadOptions) -> Self {
        let given = [&options.trace_key, &options.agent_key, &options.ts_key];
        let required =
            std::array::from_fn(|column| given[column].as_deref().unwrap_or(COLUMNS[column]));
        Keys {
            required,
            are_default: given.iter().all(|key| key.is_none()),
        }
    }

    /// An index into `COLUMNS`.
    #[inline(always)]
    pub fn column_of(&self, name: &str) -> Option<usize> {
        let exact = COLUMNS
            .iter()
            .position(|column| *column == name)
            .filter(|_| self.are_default);
        exact.or_else(|| self.in_any_case(name))
    }

    fn in_any_case(&self, name: &str) -> Option<usize> {
        self.required
            .iter()
            .chain(&COLUMNS[3..])
            .position(|column| column.eq_ignore_ascii_case(name))
    }
}

pub fn recognises(row: Node, keys: &Keys) -> bool {
    keys.required.iter().all(|key| row.has(key))
}

/// For a record that no container recognises.
pub fn explain_keys(row: Node, keys: &Keys) -> String {
    let shown = row
        .fields()
        .iter()
        .take(20)
        .map(|(key, _)| key.chars().take(40).collect::<String>());
    let flags = keys
        .required
        .into_iter()
        .zip(["--trace-key", "--agent-key", "--ts-key"]);
    let missing: Vec<_> = flags
        .filter(|(key, _)| !row.has(key))
        .map(|(key, flag)| format!("`{key}` ({flag})"))
        .collect();
    format!(
        "it is in no trace format that onefold reads. Its keys are: {}. If it is one call of an agent, name the key that stands for {}",
        shown.collect::<Vec<_>>().join(", "),
        missing.join(" and ")
    )
}

pub fn read(row: Node, keys: &Keys, sink: &mut impl Sink) -> Outcome {
    let mut values = [Value::Null; COLUMNS.len()];
    for (name, cell) in row.fields() {
        keys.column_of(name)
            .into_iter()
            .for_each(|column| values[column] = cell.value);
    }
    read_columns(row, &values, keys, sink)
}

#[inline(always)]
pub fn read_columns<'a>(
    row: Node<'a>,
    values: &[Value<'a>; COLUMNS.len()],
    keys: &Keys,
    sink: &mut impl Sink,
) -> Outcome {
    let [trace_key, agent_key, ts_key] = keys.required;
    let [
        trace,
        agent,
        ts,
        caller,
        duration,
        input,
        output,
        conversation,
        session,
        thread,
    ] = values;
    let [trace, agent, ts, caller] = [
        row.with(*trace),
        row.with(*agent),
        row.with(*ts),
        row.with(*caller),
    ];
    let [duration, input, output] = [row.with(*duration), row.with(*input), row.with(*output)];
    let start = time_of(ts, ts_key)?.ok_or_else(|| empty(ts_key))?;
    let duration = amount(duration, "duration_ms", |value| {
        value.number().filter(|ms| (0.0..1e12).contains(ms))
    })?;
    sink.call(&Call {
        trace: required(trace, trace_key)?,
        agent: required(agent, agent_key)?,
        caller: Some(caller.text().trim_ascii())
            .filter(|caller| !is_person(caller))
            .unwrap_or_default(),
        conversation: row
            .with(*conversation)
            .or(row.with(*session))
            .or(row.with(*thread))
            .text(),
        start,
        ts,
        end: duration.map(|ms| start.saturating_add((ms * MILLISECOND as f64 + 0.5) as i64)),
        input: amount(input, "input_tokens", tokens)?,
        output: amount(output, "output_tokens", tokens)?,
        row: row.fields(),
    })
}

#[cold]
fn empty(key: &str) -> String {
    format!("`{key}` is empty, or is not text or a number. Every call needs one")
}

#[inline]
fn required<'a>(value: Node<'a>, key: &str) -> Result<&'a str, String> {
    Some(value.text().trim_ascii())
        .filter(|text| !text.is_empty())
        .ok_or_else(|| empty(key))
}

/// "1.061" is a thousand and more where a point groups digits, and no count anywhere else.
#[inline]
fn tokens(value: Node) -> Option<u32> {
    let is_grouped = || {
        value
            .text()
            .trim_ascii()
            .split_once('.')
            .is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3)
    };
    value
        .count()
        .filter(|_| matches!(value.value, Value::Int(_)) || !is_grouped())
}

fn is_person(caller: &str) -> bool {
    ["user", "human", "customer", "none"]
        .iter()
        .any(|person| caller.eq_ignore_ascii_case(person))
}

#[inline]
fn amount<'a, T>(
    value: Node<'a>,
    key: &str,
    read: impl Fn(Node<'a>) -> Option<T>,
) -> Result<Option<T>, String> {
    match read(value) {
        None if !value.is_null()
            && !matches!(value.text(), "NaN" | "nan" | "NA" | "null" | "NULL") =>
        {
            Err(format!(
                "`{key}` is not a number from zero up. Write it with no thousands separator (a decimal point is fine), or leave it empty"
            ))
        }
        amount => Ok(amount),
    }
}
