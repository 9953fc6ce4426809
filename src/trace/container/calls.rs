//! The calls table: one row per call of a specialist.

use super::call_keys::{COLUMNS, Keys};
use super::descriptor::{Advice, Column, Descriptor};
use super::fields::time_of;
use super::sink::{CallRow, ReadResult, Sink};
use crate::trace::source::time::MILLISECOND;
use crate::trace::source::value::node::{Node, Value};

pub static FORMAT: Descriptor = Descriptor {
    column,
    advice: Advice {
        content: "A calls file holds none: audit an export from your tracing tool to get it.",
        conversations: "Add a conversation_id to each line, \
                        or name its key with --conversation-key.",
        ..Advice::OPENTELEMETRY
    },
    ..Descriptor::new("calls", recognises, |row, origin, sink| {
        read(row, origin.keys, sink)
    })
};

fn recognises(row: Node, keys: &Keys) -> bool {
    keys.required.iter().all(|key| row.has(key))
}

fn column(name: &str) -> Column {
    if COLUMNS.iter().any(|known| known.eq_ignore_ascii_case(name)) {
        Column::Structure
    } else {
        Column::Unused
    }
}

/// Reads a parsed row. It is generic over the sink, so that the hot path has no indirect call.
pub fn read(row: Node, keys: &Keys, sink: &mut (impl Sink + ?Sized)) -> ReadResult {
    let mut values = [Value::Null; COLUMNS.len()];
    for (name, cell) in row.fields() {
        if let Some(column) = keys.column_of(name) {
            values[column] = cell.value;
        }
    }
    read_columns(row, &values, keys, sink)
}

/// Reads a row whose values are in the order of `COLUMNS`.
#[inline(always)]
pub fn read_columns<'a>(
    row: Node<'a>,
    values: &[Value<'a>; COLUMNS.len()],
    keys: &Keys,
    sink: &mut (impl Sink + ?Sized),
) -> ReadResult {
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
    let cell = |value: &Value<'a>| row.with(*value);
    let start = time_of(cell(ts), ts_key)?.ok_or_else(|| empty(ts_key))?;
    let duration = amount(cell(duration), "duration_ms", nanoseconds)?;
    sink.call(&CallRow {
        trace: required(cell(trace), trace_key)?,
        agent: required(cell(agent), agent_key)?,
        caller: calling_agent(cell(caller)),
        conversation: cell(conversation).or(cell(session)).or(cell(thread)).text(),
        start,
        ts: cell(ts),
        end: duration.map(|duration| start.saturating_add(duration)),
        input: amount(cell(input), "input_tokens", tokens)?,
        output: amount(cell(output), "output_tokens", tokens)?,
        row: row.fields(),
    })
}

#[cold]
fn empty(key: &str) -> String {
    format!("`{key}` is empty, or is not text or a number. Every call needs one")
}

#[inline]
fn required<'a>(value: Node<'a>, key: &str) -> Result<&'a str, String> {
    match value.text().trim_ascii() {
        "" => Err(empty(key)),
        text => Ok(text),
    }
}

/// The caller's name, or nothing where the caller is a person.
#[inline]
fn calling_agent(caller: Node<'_>) -> &str {
    const PEOPLE: [&str; 4] = ["user", "human", "customer", "none"];
    let name = caller.text().trim_ascii();
    let is_person = PEOPLE
        .iter()
        .any(|person| name.eq_ignore_ascii_case(person));
    if is_person { "" } else { name }
}

#[inline]
fn nanoseconds(milliseconds: Node) -> Option<i64> {
    let milliseconds = milliseconds
        .number()
        .filter(|number| (0.0..1e12).contains(number))?;
    Some((milliseconds * MILLISECOND as f64 + 0.5) as i64)
}

#[inline]
fn tokens(value: Node) -> Option<u32> {
    let count = value.count()?;
    if !matches!(value.value, Value::Int(_)) && may_group_digits(value.text()) {
        return None;
    }
    Some(count)
}

/// Whether a number is like "1.061", which is over a thousand where a point groups digits.
#[inline]
fn may_group_digits(number: &str) -> bool {
    let parts = number.trim_ascii().split_once('.');
    parts.is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3)
}

/// Reads a number that may be absent. One that is present must be readable.
#[inline]
fn amount<'a, T>(
    value: Node<'a>,
    key: &str,
    read: impl Fn(Node<'a>) -> Option<T>,
) -> Result<Option<T>, String> {
    if let Some(amount) = read(value) {
        return Ok(Some(amount));
    }
    if value.is_null() || matches!(value.text(), "NaN" | "nan" | "NA" | "null" | "NULL") {
        return Ok(None);
    }
    Err(format!(
        "`{key}` is not a number from zero up. Write it with no thousands separator \
         (a decimal point is fine), or leave it empty"
    ))
}
