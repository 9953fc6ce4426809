//! OTLP as protobuf.

use bumpalo::Bump;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, status::StatusCode};

use super::sink::{ReadResult, Sink};
use super::span::{Event, Span};
use crate::trace::source::value::node::{Field, Node, Value};

pub fn read(arena: &Bump, resource: &ResourceSpans, sink: &mut impl Sink) -> ReadResult {
    let about = match &resource.resource {
        Some(about) => fields(arena, &about.attributes),
        None => &[],
    };
    let time = |nanoseconds: u64| i64::try_from(nanoseconds).ok().filter(|time| *time > 0);
    let spans = resource.scope_spans.iter().flat_map(|group| {
        let scope = group.scope.as_ref().map_or("", |scope| &scope.name);
        group.spans.iter().map(move |span| (scope, span))
    });
    for (scope, span) in spans {
        let events = span.events.iter().map(|event| Event {
            name: &event.name,
            attributes: fields(arena, &event.attributes),
        });
        let failure = span
            .status
            .as_ref()
            .filter(|status| status.code() == StatusCode::Error);
        let linked_trace = match &span.links[..] {
            [only] => hex::encode(&only.trace_id),
            _ => String::new(),
        };
        sink.span(&Span {
            trace: &hex::encode(&span.trace_id),
            id: &hex::encode(&span.span_id),
            parent: &hex::encode(&span.parent_span_id),
            name: &span.name,
            scope,
            start: time(span.start_time_unix_nano),
            end: time(span.end_time_unix_nano),
            error: failure.map(|status| &*status.message),
            attributes: fields(arena, &span.attributes),
            events: arena.alloc_slice_fill_iter(events),
            linked_trace: &linked_trace,
            surroundings: [about, &[]],
            lost_attributes: span.dropped_attributes_count > 0,
            ..Span::default()
        })?;
    }
    Ok(())
}

fn fields<'a>(arena: &'a Bump, pairs: &'a [KeyValue]) -> &'a [Field<'a>] {
    arena.alloc_slice_fill_iter(
        pairs
            .iter()
            .map(|pair| (&*pair.key, node(arena, pair.value.as_ref()))),
    )
}

fn node<'a>(arena: &'a Bump, value: Option<&'a AnyValue>) -> Node<'a> {
    use any_value::Value as Typed;
    let value = match value.and_then(|value| value.value.as_ref()) {
        Some(Typed::StringValue(text)) => Value::Text(text),
        Some(Typed::BoolValue(truth)) => Value::Raw(if *truth { "true" } else { "false" }),
        Some(Typed::IntValue(number)) => Value::Int(*number),
        Some(Typed::DoubleValue(number)) => Value::Float(*number),
        Some(Typed::ArrayValue(array)) => Value::List(
            arena.alloc_slice_fill_iter(array.values.iter().map(|item| node(arena, Some(item)))),
        ),
        Some(Typed::KvlistValue(map)) => Value::Map(fields(arena, &map.values)),
        _ => Value::Null,
    };
    Node::new(arena, value)
}
