//! Spans that arrive from a running app, read by the code that reads exports.

use anyhow::{Result, bail};

use crate::trace::ReadOptions;
use crate::trace::assembly::collect::{Collector, Shared};
use crate::trace::assembly::record::{NO_NAME, Name, SpanRecord, hash_id};
use crate::trace::assembly::run::RunRecord;
use crate::trace::assembly::{Names, Tree, Walk, runs_of};
use crate::trace::container::span::{Span, flag};
use crate::trace::container::{Call, File, Outcome, Sink};
use crate::trace::read::{Faults, PieceReader};
use crate::trace::sample::ToolUse;
use crate::trace::source::{Layout, Piece, Place};
use crate::trace::vocabulary::{Content, Role};

pub struct LiveReader(Shared);

pub struct LiveSpan {
    /// In hexadecimal.
    pub trace: String,
    record: SpanRecord,
    content: Option<Box<Content>>,
}

impl LiveSpan {
    pub fn start(&self) -> i64 {
        self.record.start
    }
}

/// What the spans of one conversation show. Work outside every agent has no agent's name.
#[derive(Default)]
pub struct Replay {
    /// In the order of their start.
    pub runs: Vec<LiveRun>,
    pub tools: Vec<(Option<String>, ToolUse)>,
}

pub struct LiveRun {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub counts: RunRecord,
}

struct Keeper<'a>(Collector<'a>, Vec<LiveSpan>);

impl Sink for Keeper<'_> {
    fn span(&mut self, span: &Span) -> Outcome {
        let (record, _) = self.0.record_of(span)?;
        let content = (record.role == Role::Tool).then(|| Box::new(Content::of(span, record.role)));
        self.1.push(LiveSpan {
            trace: span.trace.to_ascii_lowercase(),
            record,
            content,
        });
        Ok(())
    }

    fn call(&mut self, _: &Call) -> Outcome {
        Err("it is no OTLP request".into())
    }

    fn project(&mut self, _: &str) {}
}

impl Default for LiveReader {
    fn default() -> Self {
        LiveReader(Shared::new(&ReadOptions::default()))
    }
}

impl LiveReader {
    /// Reads the body of one OTLP request.
    pub fn read(&self, bytes: Vec<u8>, is_json: bool) -> Result<Vec<LiveSpan>> {
        let file = File::new("".as_ref(), &self.0.options);
        let sink = Keeper(Collector::new(&self.0), Vec::new());
        let mut reader = PieceReader {
            file: &file,
            format: None,
            sink,
            wants_content: true,
            faults: Faults::default(),
        };
        let piece = Piece {
            place: Place {
                length: bytes.len(),
                is_last: true,
                ..Place::default()
            },
            bytes,
        };
        piece.parse(
            &if is_json {
                Layout::Document
            } else {
                Layout::Protobuf { framed: false }
            },
            &mut reader,
        )?;
        match reader.faults.first {
            Some(fault) => bail!(fault.cause),
            None => Ok(reader.sink.1),
        }
    }

    /// Whether every span's parent is there, or is the span `outer`. A parent is sent last, so its children are there too.
    pub fn is_whole(spans: &[LiveSpan], outer: &str) -> bool {
        let known: foldhash::HashSet<_> = spans
            .iter()
            .map(|span| span.record.id)
            .chain([0, hash_id(outer)])
            .collect();
        spans.iter().all(|span| known.contains(&span.record.parent))
    }

    pub fn replay(&self, mut spans: Vec<LiveSpan>) -> Replay {
        let (names, mut replay) = (Names::new(self.0.span_names.names()), Replay::default());
        let text = |name: Name| (name != NO_NAME).then(|| names.text[name as usize].clone());
        spans.sort_by_key(|span| span.record);
        for trace in spans.chunk_by(|a, b| a.record.trace == b.record.trace) {
            let tree = Tree::of(
                &trace.iter().map(|span| span.record).collect::<Vec<_>>(),
                &names,
            );
            let walk = Walk::of(&tree, &names);
            let (runs, gaps) = runs_of(&tree, &walk);
            let named = |counts: RunRecord| LiveRun {
                agent: text(counts.agent),
                model: counts.model.and_then(text),
                counts,
            };
            replay.runs.extend(runs.into_iter().map(named));
            if let Some((first, _)) = tree
                .spans
                .iter()
                .zip(&walk.places)
                .find(|(_, place)| place.is_model_call && place.owner.is_none())
            {
                let known = |tokens: u64| Some(tokens).filter(|tokens| *tokens > 0);
                let counts = RunRecord {
                    start: first.start,
                    model_calls: gaps.unowned_calls as u32,
                    input_tokens: known(gaps.unowned_input),
                    output_tokens: known(gaps.unowned_output),
                    ..RunRecord::default()
                };
                replay.runs.push(LiveRun {
                    agent: None,
                    model: text(first.model),
                    counts,
                });
            }
            let content_of = |index: usize| {
                let id = tree.spans[index].id;
                trace
                    .get(trace.partition_point(|span| span.record.id < id))?
                    .content
                    .as_deref()
            };
            for (index, (span, place)) in tree.spans.iter().zip(&walk.places).enumerate() {
                let Some(content) = content_of(index) else {
                    continue;
                };
                // Two instrumentations may each record the same call.
                if place
                    .called_by
                    .and_then(content_of)
                    .is_none_or(|outer| outer.tool != content.tool)
                {
                    let (start, failed) = (span.start, span.is(flag::FAILED));
                    let tool = ToolUse {
                        start,
                        failed,
                        reaches_agent: place.holds_agent,
                        content: content.clone(),
                    };
                    replay.tools.push((
                        place.owner.and_then(|owner| text(walk.places[owner].name)),
                        tool,
                    ));
                }
            }
        }
        replay.runs.sort_by_key(|run| run.counts.start);
        replay.tools.sort_by_key(|(_, tool)| tool.start);
        replay
    }
}
