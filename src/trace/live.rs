//! Spans that arrive from a running app, read by the code that reads exports.

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};

use super::assembly::collect::{Collector, Printing, Shared};
use super::assembly::record::hash_id;
use super::assembly::recorder::{self, Material, WholeSpan, WholeTrace};
use super::assembly::{LiveConversation, assemble_live};
use super::container::span::Span;
use super::container::{CallRow, ReadResult, Sink, TraceFile};
use super::options::ReadOptions;
use super::read::{Faults, PieceReader};
use super::source::{Extent, Layout, Piece};
use super::vocabulary::{ContentReader, Vocabularies};
use crate::config::Config;
use crate::recording::Recording;

/// Reads the OTLP requests of one run of an app.
pub struct LiveReader(Shared);

/// One span of a running app.
pub struct LiveSpan {
    /// In hexadecimal.
    pub trace: String,
    span: WholeSpan,
}

impl LiveSpan {
    pub fn start(&self) -> i64 {
        self.span.record.start
    }
}

/// The sink for one request, which keeps every span whole.
struct Keeper<'a> {
    collector: Collector<'a>,
    contents: ContentReader,
    spans: Vec<LiveSpan>,
}

impl Sink for Keeper<'_> {
    fn span(&mut self, span: &Span) -> ReadResult {
        let (record, _) = self.collector.record_of(span)?;
        let content = self.contents.read(span, record.role);
        self.spans.push(LiveSpan {
            trace: span.trace.to_ascii_lowercase(),
            span: WholeSpan { record, content },
        });
        Ok(())
    }

    fn call(&mut self, _: &CallRow) -> ReadResult {
        Err("it is no OTLP request".into())
    }

    fn project(&mut self, _: &str) {}
}

impl LiveReader {
    /// It knows spans by the user's vocabularies too. Filters are for exports, and do not apply.
    pub fn new(config: &Config) -> Self {
        LiveReader(Shared::new(&ReadOptions {
            agent_key: config.agent_key.clone(),
            vocabularies: Vocabularies::with(&config.vocabularies),
            ..ReadOptions::default()
        }))
    }

    /// Reads the body of one OTLP request.
    pub fn read(&self, bytes: Vec<u8>, is_json: bool) -> Result<Vec<LiveSpan>> {
        let file = TraceFile::new("".as_ref(), &self.0.options);
        let mut reader = PieceReader {
            file: &file,
            format: None,
            sink: Keeper {
                collector: Collector::new(&self.0, Printing::Never),
                contents: ContentReader::default(),
                spans: Vec::new(),
            },
            wants_content: true,
            faults: Faults::default(),
        };
        let extent = Extent {
            length: bytes.len(),
            is_last: true,
            ..Extent::default()
        };
        let layout = if is_json {
            Layout::Document
        } else {
            Layout::Protobuf { framed: false }
        };
        Piece { extent, bytes }.parse(&layout, &mut reader)?;
        match reader.faults.first {
            Some(fault) => bail!(fault.cause),
            None => Ok(reader.sink.spans),
        }
    }

    /// Whether every span's parent is there, or is the span `outer`. A parent is sent last, so its children are there too.
    pub fn is_whole(spans: &[LiveSpan], outer: &str) -> bool {
        let records = || spans.iter().map(|live| &live.span.record);
        let mut known: HashSet<_> = records().map(|record| record.id).collect();
        known.extend([0, hash_id(outer)]);
        records().all(|record| known.contains(&record.parent))
    }

    /// The recording of one conversation, with a turn for each of `turn_starts`, in nanoseconds since 1970.
    pub fn recording(&self, spans: Vec<LiveSpan>, turn_starts: &[i64]) -> Recording {
        if turn_starts.is_empty() {
            return Recording::default();
        }
        let turn_at = |start: i64| turn_starts[1..].partition_point(|begin| *begin <= start);
        let mut ids = HashMap::default();
        let mut whole = Vec::new();
        for live in spans {
            ids.insert(live.span.record.trace, live.trace);
            whole.push(live.span);
        }
        let LiveConversation {
            spans,
            mut runs,
            names,
        } = assemble_live(whole, &self.0);
        // The runner knows when the user spoke, which spans can only suggest.
        runs.sort_by_key(|run| run.start);
        for run in &mut runs {
            run.turn = turn_at(run.start) as u32;
        }
        let by_trace = spans.chunk_by(|a, b| a.record.trace == b.record.trace);
        let traces = by_trace.map(|spans| WholeTrace {
            id: &ids[&spans[0].record.trace],
            spans,
            hash: spans[0].record.trace,
        });
        recorder::record(&Material {
            id: "",
            traces: traces.collect(),
            runs: &runs,
            turns: turn_starts.len(),
            names: &names,
            agent_name: &|agent| names.given(agent),
            turn_at: &|_, start| turn_at(start),
        })
    }
}
