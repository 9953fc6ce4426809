//! Containers: the envelopes that tools put spans in. Each yields plain spans and knows nothing of agents.

mod call_line;
mod calls;
mod claude_code;
pub mod definitions;
mod flat;
mod jaeger;
mod langfuse;
mod langsmith;
mod mlflow;
mod openai_agents;
mod otlp;
mod otlp_protobuf;
pub mod span;

use std::path::Path;
use std::sync::OnceLock;

use bumpalo::Bump;
pub use calls::Call;
use serde::{Deserialize, Serialize};

use crate::trace::ReadOptions;
use crate::trace::container::span::Span;
use crate::trace::source::Record;
use crate::trace::source::value::node::{Node, Value};

/// Why a record cannot be read.
pub type Outcome = Result<(), String>;

pub trait Sink {
    fn span(&mut self, span: &Span) -> Outcome;
    fn call(&mut self, call: &Call) -> Outcome;
    /// A folder that a Claude Code session worked in.
    fn project(&mut self, folder: &str);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Otlp,
    Jaeger,
    Mlflow,
    Langfuse,
    Langsmith,
    OpenaiAgents,
    ClaudeCode,
    Phoenix,
    FlatSpans,
    Calls,
}

impl Format {
    /// In the order that their signs are tested.
    const ALL: [Format; 10] = [
        Self::Otlp,
        Self::Jaeger,
        Self::Mlflow,
        Self::Langfuse,
        Self::Langsmith,
        Self::OpenaiAgents,
        Self::ClaudeCode,
        Self::Phoenix,
        Self::FlatSpans,
        Self::Calls,
    ];

    /// Whether records are messages, whose parts are merged into spans by id.
    pub fn is_message_log(self) -> bool {
        self == Self::ClaudeCode
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Otlp => "OTLP",
            Self::Jaeger => "Jaeger",
            Self::Mlflow => "MLflow",
            Self::Langfuse => "Langfuse",
            Self::Langsmith => "LangSmith",
            Self::OpenaiAgents => "OpenAI Agents SDK",
            Self::ClaudeCode => "Claude Code",
            Self::Phoenix => "Phoenix",
            Self::FlatSpans => "flat spans",
            Self::Calls => "calls",
        }
    }

    #[inline]
    fn recognises(self, row: Node, keys: &calls::Keys) -> bool {
        match self {
            Self::Otlp => otlp::recognises(row),
            Self::Jaeger => jaeger::recognises(row),
            Self::Mlflow => mlflow::recognises(row),
            Self::Langfuse => langfuse::recognises(row),
            Self::Langsmith => langsmith::recognises(row),
            Self::OpenaiAgents => openai_agents::recognises(row),
            Self::ClaudeCode => claude_code::recognises(row),
            Self::Phoenix => flat::recognises_phoenix(row),
            Self::FlatSpans => flat::recognises(row),
            Self::Calls => calls::recognises(row, keys),
        }
    }
}

/// What containers know of the file that they read.
pub struct File<'a> {
    path: &'a Path,
    options: &'a ReadOptions,
    keys: calls::Keys<'a>,
    sidecar: OnceLock<Option<claude_code::Sidecar>>,
}

impl<'a> File<'a> {
    pub fn new(path: &'a Path, options: &'a ReadOptions) -> Self {
        File {
            path,
            options,
            keys: calls::Keys::of(options),
            sidecar: OnceLock::new(),
        }
    }

    /// Says whether the line was a plain call. Any other is left to `read`, which also explains its faults.
    #[inline]
    pub fn read_call(&self, arena: &Bump, line: &str, sink: &mut impl Sink) -> bool {
        let needs_whole_row =
            self.options.conversation_key.is_some() || !self.options.filters.is_empty();
        let row = Node::new(arena, Value::Null);
        !needs_whole_row
            && call_line::columns(line, &self.keys)
                .is_some_and(|values| calls::read_columns(row, &values, &self.keys, sink).is_ok())
    }

    /// `format` is that of the file's records so far, and is set by the first one that is recognised.
    pub fn read(
        &self,
        record: Record,
        position: u64,
        format: &mut Option<Format>,
        sink: &mut impl Sink,
    ) -> Outcome {
        match record {
            Record::Row(row) => self.read_row(row, position, 0, format, sink),
            Record::Protobuf(arena, resource) => {
                *format = Some(Format::Otlp);
                otlp_protobuf::read(arena, resource, sink)
            }
        }
    }

    #[inline]
    fn read_row(
        &self,
        row: Node,
        position: u64,
        depth: usize,
        format: &mut Option<Format>,
        sink: &mut impl Sink,
    ) -> Outcome {
        if !matches!(row.value, Value::Map(_)) {
            return Err("it is not a JSON object".into());
        }
        // A row that reads as a call needs no test of its format.
        if *format == Some(Format::Calls) && calls::read(row, &self.keys, sink).is_ok() {
            return Ok(());
        }
        let recognises = |format: &Format| format.recognises(row, &self.keys);
        let Some(found) = format
            .filter(recognises)
            .or_else(|| Format::ALL.into_iter().find(recognises))
        else {
            return self.read_page(row, position, depth, format, sink);
        };
        format.get_or_insert(found);
        match found {
            Format::Otlp => otlp::read(row, sink),
            Format::Jaeger => jaeger::read(row, sink),
            Format::Mlflow => mlflow::read(row, sink),
            Format::Langfuse => langfuse::read(row, sink),
            Format::Langsmith => langsmith::read(row, sink),
            Format::OpenaiAgents => openai_agents::read(row, sink),
            Format::ClaudeCode => claude_code::read(row, position, self, sink),
            Format::Phoenix | Format::FlatSpans => flat::read(row, sink),
            Format::Calls => calls::read(row, &self.keys, sink),
        }
    }

    /// API pages and downloads wrap their records in a list.
    fn read_page(
        &self,
        row: Node,
        position: u64,
        depth: usize,
        format: &mut Option<Format>,
        sink: &mut impl Sink,
    ) -> Outcome {
        let list = row
            .any(&["data", "spans", "runs", "traces", "result"])
            .open();
        match list.value {
            Value::List(rows) if depth < 3 => rows
                .iter()
                .try_for_each(|row| self.read_row(*row, position, depth + 1, format, sink)),
            // Jaeger's v3 API wraps OTLP once.
            Value::Map(_) if otlp::recognises(list) => {
                self.read_row(list, position, depth + 1, format, sink)
            }
            _ if row.fields().is_empty()
                || (*format == Some(Format::ClaudeCode) && row.has("type")) =>
            {
                Ok(())
            }
            _ => Err(calls::explain_keys(row, &self.keys)),
        }
    }

    /// Whether a table's column is read. Counting leaves out the content.
    pub fn needs(&self, header: Node, column: &str, content: bool) -> bool {
        const CONTENT: [&str; 5] = [
            "output",
            "llm.input_messages",
            "llm.output_messages",
            "llm.tools",
            "llm.invocation_parameters",
        ];
        let is_content = || {
            let attribute = column.strip_prefix("attributes.").unwrap_or(column);
            CONTENT.iter().any(|key| {
                attribute
                    .strip_prefix(key)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })
        };
        self.options.names_column(column)
            || match Format::ALL
                .into_iter()
                .find(|format| format.recognises(header, &self.keys))
            {
                Some(Format::Calls) => calls::COLUMNS
                    .iter()
                    .any(|known| known.eq_ignore_ascii_case(column)),
                Some(Format::Phoenix | Format::Langfuse) => content || !is_content(),
                _ => true,
            }
    }
}

/// A time that is absent is unknown. One that is present must be readable.
#[inline]
fn time_of(value: Node, key: &str) -> Result<Option<i64>, String> {
    match value.time() {
        None if !value.is_null() && !matches!(value.text(), "NaT" | "None") => Err(format!(
            "`{key}` is not a time. Write it as ISO 8601 (2026-09-01T09:03:04Z) or as a Unix time"
        )),
        time => Ok(time),
    }
}

/// Protobuf and its JSON write zero for a time that is not set.
#[inline]
fn span_time(row: Node, keys: &[&str]) -> Result<Option<i64>, String> {
    match keys
        .iter()
        .map(|key| (row.get(key), key))
        .find(|(value, _)| !value.is_null())
    {
        Some((value, key)) => Ok(time_of(value, key)?.filter(|time| *time > 0)),
        None => Ok(None),
    }
}

/// The message of a status that is an error, in any of OpenTelemetry's spellings.
fn error_of<'a>(code: Node<'a>, message: Node<'a>) -> Option<&'a str> {
    let is_error = match code.value {
        Value::Null => false,
        _ => matches!(
            code.text(),
            "2" | "ERROR" | "Error" | "error" | "STATUS_CODE_ERROR" | "StatusCode.ERROR"
        ),
    };
    is_error.then(|| message.text())
}
