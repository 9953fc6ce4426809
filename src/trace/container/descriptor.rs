//! Everything that differs from one format to the next.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::call_keys::Keys;
use super::sink::{ReadResult, Sink};
use crate::trace::source::value::node::Node;

/// Says whether a record, or the header of a table, is in a format.
pub type Recognise = fn(Node, &Keys) -> bool;
/// Hands the spans of one record to the sink.
pub type Read = for<'a> fn(Node<'a>, Origin<'a>, &mut dyn Sink) -> ReadResult;

/// One format: how it is recognised and read, and what to tell those who export it.
pub struct Descriptor {
    /// The name that reports use.
    pub title: &'static str,
    pub recognises: Recognise,
    pub read: Read,
    /// Says what a column of a CSV or Parquet table holds.
    pub column: fn(&str) -> Column,
    pub advice: Advice,
    /// An export with exactly one of these numbers of rows probably stopped at a limit.
    pub row_limits: &'static [u64],
    /// Whether records are messages, whose parts are merged into spans by id.
    pub is_message_log: bool,
    /// Says whether a record that no format recognises is harmless in a file of this format.
    pub ignores: fn(Node) -> bool,
    pub companions: Option<Companions>,
    pub harness: Option<Harness>,
}

impl Descriptor {
    /// A format with nothing special about it.
    pub const fn new(title: &'static str, recognises: Recognise, read: Read) -> Self {
        Descriptor {
            title,
            recognises,
            read,
            column: |_| Column::Structure,
            advice: Advice::OPENTELEMETRY,
            row_limits: ROUND_LIMITS,
            is_message_log: false,
            ignores: |_| false,
            companions: None,
            harness: None,
        }
    }
}

/// The limits that people put on a query.
const ROUND_LIMITS: &[u64] = PAGE_LIMITS.split_at(3).1;
/// The page sizes of tracing tools' APIs, and then the limits that people put on a query.
pub const PAGE_LIMITS: &[u64] = &[
    50, 100, 500, 1_000, 5_000, 10_000, 50_000, 100_000, 1_000_000,
];

/// What a table's column holds, which decides when it is read.
pub enum Column {
    /// Every pass needs it.
    Structure,
    /// It holds messages or schemas, which counting leaves out.
    Content,
    /// Nothing reads it, unless a flag names it.
    Unused,
}

impl Column {
    /// Tells the columns that hold OpenInference's content attributes from the rest.
    pub fn by_attribute(name: &str) -> Self {
        const CONTENT: [&str; 5] = [
            "output",
            "llm.input_messages",
            "llm.output_messages",
            "llm.tools",
            "llm.invocation_parameters",
        ];
        let attribute = name.strip_prefix("attributes.").unwrap_or(name);
        for key in CONTENT {
            if let Some(rest) = attribute.strip_prefix(key)
                && (rest.is_empty() || rest.starts_with('.'))
            {
                return Column::Content;
            }
        }
        Column::Structure
    }
}

/// How to export again, for each thing that an export may lack.
pub struct Advice {
    pub content: &'static str,
    pub conversations: &'static str,
    pub everything: &'static str,
}

impl Advice {
    /// The advice for any tool that stores OpenTelemetry's spans.
    pub const OPENTELEMETRY: Advice = Advice {
        content: "Turn on content capture in the instrumentation: \
                  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only with \
                  OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, or for Anthropic's SDK \
                  ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content.",
        conversations: "Set session.id on the root spans, \
                        or name your attribute with --conversation-key.",
        everything: "Export whole traces, with no row limit.",
    };
}

/// The files that a format keeps beside a trace file.
pub struct Companions {
    /// Gives the folder that holds the rest of a trace file's spans.
    pub folder: fn(&Path) -> PathBuf,
    /// Says whether a file describes a trace file, so that its holding no traces is no news.
    pub is_sidecar: fn(&Path) -> bool,
}

/// A program that runs agents which the user defines in files. It has agents of its own, and gives
/// its own tools to every agent.
pub struct Harness {
    /// The agents that it ships, which the user cannot edit.
    pub built_in_agents: &'static [&'static str],
    /// Lists the folders that may hold definitions. An earlier one outranks a later.
    pub definition_folders: fn(&KnownFolders) -> Vec<PathBuf>,
    /// Reads the definitions in one folder. An earlier one outranks a later.
    pub definitions_in: fn(&Path) -> Vec<Definition>,
}

/// The folders from which the search for definitions starts.
pub struct KnownFolders<'a> {
    /// The folders that the traced sessions worked in.
    pub worked_in: &'a BTreeSet<String>,
    /// The folder that onefold works in.
    pub project: &'a Path,
    /// The folders that hold the trace files, as absolute paths.
    pub of_traces: BTreeSet<PathBuf>,
}

/// An agent as the user's file defines it, with what traces do not hold.
pub struct Definition {
    pub name: String,
    /// The file, which holds the prompt.
    pub path: PathBuf,
    pub tools: Vec<String>,
    pub model: Option<String>,
}

/// Where a record comes from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// A number that orders the records of the file.
    pub position: u64,
    pub keys: &'a Keys<'a>,
    pub sidecar: &'a Sidecar<'a>,
}

/// The JSON file that describes a trace file. It is read once, when a record first needs it.
pub struct Sidecar<'a> {
    trace_file: &'a Path,
    json: OnceLock<Option<serde_json::Value>>,
}

impl<'a> Sidecar<'a> {
    pub fn of(trace_file: &'a Path) -> Self {
        Sidecar {
            trace_file,
            json: OnceLock::new(),
        }
    }

    /// The content of the file that has the trace file's name and this extension.
    pub fn json(&self, extension: &str) -> Option<&serde_json::Value> {
        let read = || {
            let bytes = std::fs::read(self.trace_file.with_extension(extension)).ok()?;
            serde_json::from_slice(&bytes).ok()
        };
        self.json.get_or_init(read).as_ref()
    }
}
