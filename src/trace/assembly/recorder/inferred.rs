//! Adds the inferred spans to those that were read, with the content that the messages hold for them.

use foldhash::HashMap;
use serde_json::Value;

use super::steps::WholeSpan;
use crate::recording::{Message, Private, Speaker, ToolCall};
use crate::trace::assembly::inference::{Patch, tool_span_id};
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::SpanRecord;
use crate::trace::vocabulary::Content;

/// The tool calls and results in the messages of one trace.
#[derive(Default)]
struct Messages<'a> {
    /// By the id of the span that stands for the call.
    calls: HashMap<u64, &'a ToolCall>,
    /// By the id of the call, each with the start of the model call that read it. An app may use an id again.
    results: HashMap<&'a str, Vec<(i64, &'a Message)>>,
}

/// Puts `spans` where the patch has them, adds its spans for their traces, and sorts them all.
pub fn add_inferred(spans: &mut Vec<WholeSpan>, patch: &Patch, names: &Names) {
    for span in spans.iter_mut() {
        patch.apply(&mut span.record);
    }
    spans.sort_by_key(|span| span.record);
    let mut added = Vec::new();
    for trace in spans.chunk_by(|a, b| a.record.trace == b.record.trace) {
        let records = patch.added_to(trace[0].record.trace);
        if records.is_empty() {
            continue;
        }
        let messages = Messages::of(trace);
        added.extend(records.iter().map(|record| WholeSpan {
            record: *record,
            content: messages.content_of(record, names),
        }));
    }
    spans.append(&mut added);
    spans.sort_by_key(|span| span.record);
}

impl<'a> Messages<'a> {
    fn of(trace: &'a [WholeSpan]) -> Self {
        let mut messages = Messages::default();
        for WholeSpan { record, content } in trace {
            let calls = content.reply.iter().flat_map(|reply| &reply.calls);
            for (index, call) in calls.enumerate() {
                messages.calls.insert(tool_span_id(record.id, index), call);
            }
            let latest = content.history.iter().rev();
            for message in latest.take_while(|message| message.speaker != Speaker::Assistant) {
                if message.speaker == Speaker::Tool {
                    let results = messages.results.entry(&message.answers).or_default();
                    results.push((record.start, message));
                }
            }
        }
        messages
    }

    fn content_of(&self, span: &SpanRecord, names: &Names) -> Content {
        let Some(call) = self.calls.get(&span.id) else {
            return Content {
                tool: names.text(span.name).into(),
                ..Content::default()
            };
        };
        let results = self.results.get(call.id.as_str()).into_iter().flatten();
        let result = results
            .filter(|(read_at, _)| *read_at >= span.start)
            .min_by_key(|(read_at, _)| *read_at);
        Content {
            tool: call.name.clone(),
            call_id: call.id.clone(),
            arguments: call.arguments.clone(),
            result: result
                .map(|(_, message)| value_of(&message.text))
                .unwrap_or_default(),
            ..Content::default()
        }
    }
}

fn value_of(text: &Private<String>) -> Private<Value> {
    text.map(|text| match serde_json::from_str(text) {
        Ok(structure @ (Value::Object(_) | Value::Array(_))) => structure,
        _ => text.as_str().into(),
    })
}
