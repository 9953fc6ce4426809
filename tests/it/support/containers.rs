//! Writes the same spans as each tracing tool would export them.

use base64::prelude::*;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1 as proto;
use polars_core::prelude::{DataFrame, IntoColumn, NamedFrom, Series};
use polars_io::prelude::{CsvWriter, ParquetWriter, SerWriter};
use prost::Message;
use serde_json::{Map, Value, json};

use super::spans::{Kind, Span};

pub type Writer = fn(&[Span]) -> Vec<u8>;

pub const ALL: [(&str, Writer); 15] = [
    ("OTLP lines", otlp),
    ("OTLP, one pretty document", |spans| {
        serde_json::to_vec_pretty(&otlp_request(spans)).unwrap()
    }),
    ("OTLP protobuf", protobuf),
    ("Jaeger", jaeger),
    ("Langfuse lines", |spans| lines(spans.iter().map(langfuse))),
    ("Langfuse, one array", |spans| {
        serde_json::to_vec(&spans.iter().map(langfuse).collect::<Vec<_>>()).unwrap()
    }),
    ("Langfuse CSV", |spans| {
        csv(spans.iter().map(langfuse).collect())
    }),
    ("LangSmith", |spans| lines(spans.iter().map(langsmith))),
    ("MLflow", mlflow),
    ("OpenAI Agents SDK", |spans| {
        lines(spans.iter().flat_map(openai_agents))
    }),
    ("Phoenix JSONL", |spans| lines(spans.iter().map(phoenix))),
    ("Phoenix CSV", |spans| {
        csv(spans.iter().map(phoenix).collect())
    }),
    ("Phoenix Parquet", |spans| {
        parquet(spans.iter().map(phoenix).collect())
    }),
    ("console exporter", |spans| {
        spans
            .iter()
            .flat_map(|span| format!("{:#}\n", console(span)).into_bytes())
            .collect()
    }),
    ("ClickHouse", |spans| lines(spans.iter().map(clickhouse))),
];

fn lines(rows: impl Iterator<Item = Value>) -> Vec<u8> {
    rows.flat_map(|row| format!("{row}\n").into_bytes())
        .collect()
}

fn nanoseconds(milliseconds: u64) -> u64 {
    (1_788_220_800_000 + milliseconds) * 1_000_000
}

pub fn iso(milliseconds: u64) -> String {
    jiff::Timestamp::from_nanosecond(nanoseconds(milliseconds).into())
        .unwrap()
        .to_string()
}

fn text(value: &Value) -> Value {
    if value.is_null() || value.is_string() {
        value.clone()
    } else {
        value.to_string().into()
    }
}

impl Span {
    fn trace_id(&self) -> String {
        format!("{:032x}", self.trace)
    }

    fn span_id(&self) -> String {
        format!("{:016x}", self.id)
    }

    fn parent_id(&self) -> Option<String> {
        (self.parent != 0).then(|| format!("{:016x}", self.parent))
    }

    /// The word for this span's kind, among those for a chain, an agent, a model call and a tool.
    fn kind_among<'a>(&self, words: [&'a str; 4]) -> &'a str {
        words[self.kind as usize]
    }

    fn only(&self, kind: Kind, value: &str) -> Value {
        json!((self.kind == kind).then_some(value))
    }

    fn attributes(&self, keys: [&str; 9], kinds: [&str; 4]) -> Map<String, Value> {
        let values = [
            self.kind_among(kinds).into(),
            self.only(Kind::Agent, &self.name),
            self.only(Kind::Tool, &self.name),
            self.only(Kind::Model, "model-a"),
            json!(self.session),
            json!(self.tokens.map(|tokens| tokens[0])),
            json!(self.tokens.map(|tokens| tokens[1])),
            text(&self.input),
            text(&self.output),
        ];
        let mut attributes: Map<_, _> = keys.map(String::from).into_iter().zip(values).collect();
        attributes.extend(self.extra.clone());
        attributes.retain(|_, value| !value.is_null() && value != "");
        attributes
    }

    fn genai(&self) -> Map<String, Value> {
        let [input, output] = match self.kind {
            Kind::Model => ["gen_ai.input.messages", "gen_ai.output.messages"],
            _ => ["gen_ai.tool.call.arguments", "gen_ai.tool.call.result"],
        };
        let keys = [
            "gen_ai.operation.name",
            "gen_ai.agent.name",
            "gen_ai.tool.name",
            "gen_ai.request.model",
            "gen_ai.conversation.id",
            "gen_ai.usage.input_tokens",
            "gen_ai.usage.output_tokens",
            input,
            output,
        ];
        self.attributes(keys, ["", "invoke_agent", "chat", "execute_tool"])
    }

    fn openinference(&self) -> Map<String, Value> {
        let keys = [
            "openinference.span.kind",
            "agent.name",
            "tool.name",
            "llm.model_name",
            "session.id",
            "llm.token_count.prompt",
            "llm.token_count.completion",
            "input.value",
            "output.value",
        ];
        self.attributes(keys, ["CHAIN", "AGENT", "LLM", "TOOL"])
    }

    fn usage(&self) -> Value {
        json!(
            self.tokens
                .map(|[input, output]| json!({"input_tokens": input, "output_tokens": output}))
        )
    }

    fn status(&self) -> &str {
        if self.error.is_some() { "ERROR" } else { "OK" }
    }
}

pub fn otlp_request(spans: &[Span]) -> Value {
    let pair = |(key, value): (String, Value)| match value {
        Value::Number(number) => json!({"key": key, "value": {"intValue": number.to_string()}}),
        other => json!({"key": key, "value": {"stringValue": text(&other)}}),
    };
    let span = |span: &Span| {
        json!({
            "traceId": span.trace_id(), "spanId": span.span_id(),
            "parentSpanId": span.parent_id().unwrap_or_default(),
            "name": span.name, "kind": 1,
            "startTimeUnixNano": nanoseconds(span.start).to_string(),
            "endTimeUnixNano": nanoseconds(span.end).to_string(),
            "attributes": span.genai().into_iter().map(pair).collect::<Value>(),
            "status": span.error.as_ref().map_or(json!({}), |message| json!({"code": 2, "message": message})),
        })
    };
    json!({"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": spans.iter().map(span).collect::<Value>()}]}]})
}

pub fn otlp(spans: &[Span]) -> Vec<u8> {
    lines(spans.chunks(50).map(otlp_request))
}

pub fn protobuf(spans: &[Span]) -> Vec<u8> {
    let pair = |(key, value): (String, Value)| {
        let text = || any_value::Value::StringValue(value.as_str().unwrap().into());
        let value = Some(value.as_i64().map_or_else(text, any_value::Value::IntValue));
        KeyValue {
            key,
            value: Some(AnyValue { value }),
            ..KeyValue::default()
        }
    };
    let span = |span: &Span| proto::Span {
        trace_id: u128::from(span.trace).to_be_bytes().into(),
        span_id: span.id.to_be_bytes().into(),
        parent_span_id: if span.parent == 0 {
            Vec::new()
        } else {
            span.parent.to_be_bytes().into()
        },
        name: span.name.clone(),
        start_time_unix_nano: nanoseconds(span.start),
        end_time_unix_nano: nanoseconds(span.end),
        attributes: span.genai().into_iter().map(pair).collect(),
        status: span
            .error
            .clone()
            .map(|message| proto::Status { code: 2, message }),
        ..proto::Span::default()
    };
    let resource = |spans: &[Span]| proto::ResourceSpans {
        resource: Some(Default::default()),
        scope_spans: vec![proto::ScopeSpans {
            spans: spans.iter().map(span).collect(),
            ..Default::default()
        }],
        ..Default::default()
    };
    proto::TracesData {
        resource_spans: spans.chunks(50).map(resource).collect(),
    }
    .encode_to_vec()
}

fn by_trace(spans: &[Span]) -> impl Iterator<Item = &[Span]> {
    spans.chunk_by(|a, b| a.trace == b.trace)
}

fn jaeger(spans: &[Span]) -> Vec<u8> {
    let span = |span: &Span| {
        let tags = span
            .genai()
            .into_iter()
            .chain([("otel.status_code".into(), span.status().into())]);
        let parent = |id| json!({"refType": "CHILD_OF", "traceID": span.trace_id(), "spanID": id});
        json!({
            "traceID": span.trace_id(), "spanID": span.span_id(), "operationName": span.name,
            "references": span.parent_id().map(parent).into_iter().collect::<Value>(),
            "startTime": nanoseconds(span.start) / 1_000,
            "duration": (span.end - span.start) * 1_000,
            "tags": tags.map(|(key, value)| json!({"key": key, "value": value})).collect::<Value>(),
        })
    };
    let trace = |own: &[Span]| json!({"traceID": own[0].trace_id(), "spans": own.iter().map(span).collect::<Value>()});
    serde_json::to_vec(&json!({"data": by_trace(spans).map(trace).collect::<Value>()})).unwrap()
}

pub fn langfuse(span: &Span) -> Value {
    json!({
        "id": span.span_id(), "traceId": span.trace_id(), "parentObservationId": span.parent_id(),
        "type": span.kind_among(["SPAN", "AGENT", "GENERATION", "TOOL"]), "name": span.name,
        "startTime": iso(span.start), "endTime": iso(span.end), "sessionId": span.session,
        "level": if span.error.is_some() { "ERROR" } else { "DEFAULT" },
        "model": span.only(Kind::Model, "model-a"),
        "usageDetails": span.tokens.map(|[input, output]| json!({"input": input, "output": output})),
        "input": text(&span.input), "output": text(&span.output),
    })
}

pub fn langsmith(span: &Span) -> Value {
    let mut metadata = json!({
        "thread_id": span.session, "lc_agent_name": span.only(Kind::Agent, &span.name),
        "ls_model_name": span.only(Kind::Model, "model-a"), "usage_metadata": span.usage(),
    });
    metadata.as_object_mut().unwrap().extend(span.extra.clone());
    json!({
        "id": span.span_id(), "trace_id": span.trace_id(), "parent_run_id": span.parent_id(),
        "name": span.name,
        "run_type": span.kind_among(["chain", "chain", "llm", "tool"]), "session_id": "the-project",
        "start_time": iso(span.start).trim_end_matches('Z'),
        "end_time": iso(span.end).trim_end_matches('Z'),
        "inputs": span.input, "outputs": span.output, "error": span.error,
        "extra": {"metadata": metadata},
    })
}

fn mlflow(spans: &[Span]) -> Vec<u8> {
    let span = |span: &Span| {
        let attributes = [
            (
                "mlflow.spanType",
                span.kind_among(["CHAIN", "AGENT", "CHAT_MODEL", "TOOL"])
                    .into(),
            ),
            ("mlflow.llm.model", span.only(Kind::Model, "model-a")),
            ("mlflow.chat.tokenUsage", span.usage()),
            ("mlflow.spanInputs", span.input.clone()),
            ("mlflow.spanOutputs", span.output.clone()),
        ];
        let attributes = attributes.into_iter().filter(|(_, value)| !value.is_null());
        json!({
            "span_id": BASE64_STANDARD.encode(span.id.to_be_bytes()), "name": span.name,
            "parent_span_id": (span.parent != 0).then(|| BASE64_STANDARD.encode(span.parent.to_be_bytes())),
            "start_time_unix_nano": nanoseconds(span.start),
            "end_time_unix_nano": nanoseconds(span.end),
            "status": {"code": format!("STATUS_CODE_{}", span.status())},
            "attributes": attributes.map(|(key, value)| (key, value.to_string())).collect::<Value>(),
        })
    };
    lines(by_trace(spans).map(|own| {
        let session = own.iter().find_map(|span| span.session.clone());
        json!({
            "info": {"trace_id": format!("tr-{}", own[0].trace_id()), "trace_metadata": {"mlflow.trace.session": session}},
            "data": {"spans": own.iter().map(span).collect::<Value>()},
        })
    }))
}

pub fn openai_agents(span: &Span) -> Vec<Value> {
    let own = json!({
        "object": "trace.span", "id": span.span_id(), "trace_id": span.trace_id(),
        "parent_id": span.parent_id(),
        "started_at": iso(span.start), "ended_at": iso(span.end),
        "error": span.error.as_ref().map(|message| json!({"message": message})),
        "span_data": {
            "type": span.kind_among(["custom", "agent", "generation", "function"]),
            "name": span.name,
            "model": span.only(Kind::Model, "model-a"), "usage": span.usage(),
            "input": text(&span.input), "output": text(&span.output),
        },
    });
    let trace = span
        .session
        .as_ref()
        .map(|group| json!({"object": "trace", "id": span.trace_id(), "group_id": group}));
    trace.into_iter().chain([own]).collect()
}

pub fn phoenix(span: &Span) -> Value {
    let mut row = json!({
        "name": span.name, "span_kind": span.kind_among(["CHAIN", "AGENT", "LLM", "TOOL"]),
        "parent_id": span.parent_id(),
        "start_time": iso(span.start), "end_time": iso(span.end), "status_code": span.status(),
        "context.span_id": span.span_id(), "context.trace_id": span.trace_id(),
    });
    let attributes = span
        .openinference()
        .into_iter()
        .map(|(key, value)| (format!("attributes.{key}"), value));
    row.as_object_mut().unwrap().extend(attributes);
    row
}

fn console(span: &Span) -> Value {
    json!({
        "name": span.name, "parent_id": span.parent_id().map(|id| format!("0x{id}")),
        "context": {"trace_id": format!("0x{}", span.trace_id()), "span_id": format!("0x{}", span.span_id())},
        "start_time": iso(span.start), "end_time": iso(span.end),
        "status": {"status_code": span.status()}, "attributes": span.genai(),
    })
}

fn clickhouse(span: &Span) -> Value {
    let as_text = |(key, value): (String, Value)| (key, text(&value));
    json!({
        "Timestamp": iso(span.start).replace('T', " ").trim_end_matches('Z'),
        "TraceId": span.trace_id(),
        "SpanId": span.span_id(), "ParentSpanId": span.parent_id().unwrap_or_default(),
        "SpanName": span.name,
        "Duration": (span.end - span.start) * 1_000_000,
        "StatusCode": if span.error.is_some() { "Error" } else { "Unset" },
        "SpanAttributes": span.genai().into_iter().map(as_text).collect::<Value>(),
    })
}

fn table(rows: Vec<Value>) -> DataFrame {
    let names: std::collections::BTreeSet<_> = rows
        .iter()
        .flat_map(|row| row.as_object().unwrap().keys())
        .collect();
    let column = |name: &String| {
        let cells = rows.iter().map(|row| &row[name]);
        if cells.clone().any(Value::is_number) {
            let numbers: Vec<_> = cells.map(Value::as_f64).collect();
            return Series::new(name.into(), numbers).into_column();
        }
        let texts: Vec<_> = cells
            .map(|cell| text(cell).as_str().map(String::from))
            .collect();
        Series::new(name.into(), texts).into_column()
    };
    DataFrame::new(rows.len(), names.into_iter().map(column).collect()).unwrap()
}

pub fn csv(rows: Vec<Value>) -> Vec<u8> {
    let mut bytes = Vec::new();
    CsvWriter::new(&mut bytes).finish(&mut table(rows)).unwrap();
    bytes
}

pub fn parquet(rows: Vec<Value>) -> Vec<u8> {
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes)
        .finish(&mut table(rows))
        .unwrap();
    bytes
}
