//! Formats that have a shape of their own, and the ways in which exports are packed, linked and cut.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::containers::{iso, otlp, otlp_request, protobuf};
use crate::support::spans::{Kind, Span, desk};
use crate::support::{Output, Scratch, assert_has, column, fixture, lines, named, python};

fn audit_of(content: impl AsRef<[u8]>) -> Value {
    Scratch::with("traces", content).json("audit traces")
}

pub fn sample(name: &str) -> Vec<Value> {
    let file = std::fs::File::open(fixture(&format!("containers/{name}.jsonl.gz"))).unwrap();
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
    let rows = text.lines().map(|line| serde_json::from_str(line).unwrap());
    rows.collect()
}

/// Each agent's runs, model calls, input tokens and output tokens.
fn counts(audit: &Value) -> Value {
    let keys = [
        "invocations",
        "model_calls",
        "input_tokens",
        "output_tokens",
    ];
    let agents = audit["agents"].as_array().unwrap().iter();
    agents
        .map(|agent| {
            let own = Value::from_iter(keys.map(|key| agent[key].clone()));
            (agent["name"].as_str().unwrap(), own)
        })
        .collect()
}

fn gateway_counts() -> Value {
    json!({
        "main": [17, 36, 17566, 624],
        "find_book": [5, 11, 3004, 205],
        "reserve_book": [5, 10, 2541, 153],
        "hours_info": [6, 12, 2189, 130],
        "archive": [4, 8, 89795, 70],
        "membership_advisor": [8, 14, 6381, 212],
    })
}

#[test]
fn a_gateways_log_gives_its_agents_in_any_order_of_rows() {
    let mut rows = sample("litellm");
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    let audit = audit_of(lines(rows));
    assert_eq!(counts(&audit), gateway_counts());
    assert_eq!(audit["conversations"], 16);
}

#[test]
fn a_gateways_spend_logs_read_the_same_and_embeddings_are_left_out() {
    let mut rows = Vec::new();
    for row in sample("litellm") {
        let spent = json!({
            "request_id": row["id"], "call_type": row["call_type"], "session_id": row["trace_id"],
            "startTime": row["startTime"], "endTime": row["endTime"], "model": row["model"],
            "prompt_tokens": row["prompt_tokens"], "completion_tokens": row["completion_tokens"],
            "messages": {}, "response": row["response"],
            "proxy_server_request": {"messages": row["messages"], "tools": row["model_parameters"]["tools"]},
        });
        let mut embedding = spent.clone();
        embedding["request_id"] = row["litellm_call_id"].clone();
        embedding["call_type"] = "aembedding".into();
        rows.extend([spent, embedding]);
    }
    let audit = audit_of(lines(rows));
    assert_eq!(counts(&audit), gateway_counts());
    assert_eq!(audit["input_tokens"], 121_476);
}

#[test]
fn mastra_counts_each_inference_once_from_storage_or_an_exporter() {
    let stored = sample("mastra");
    let exported = stored[0]["spans"].as_array().unwrap().iter().map(|span| {
        json!({"type": "span_ended", "exportedSpan": {
            "id": span["spanId"], "traceId": span["traceId"], "parentSpanId": span["parentSpanId"],
            "type": span["spanType"], "entityName": span["entityName"], "attributes": span["attributes"],
            "startTime": span["startedAt"], "endTime": span["endedAt"], "metadata": span["metadata"],
        }})
    });
    let expected = json!({
        "Clinic Reception": [1, 3, 5394, 42],
        "Patient Lookup": [1, 2, 468, 16],
        "Vaccine Scheduler": [1, 2, 463, 16],
    });
    assert_eq!(counts(&audit_of(lines(exported))), expected);
    let scratch = Scratch::with("traces", lines(stored));
    assert_eq!(counts(&scratch.json("audit traces")), expected);
    assert_has(
        &scratch.ok("show conv-0000 traces"),
        &[
            r#"findPatient {"petName":"Biscuit"}"#,
            "returns: Found it: the id is PET-20313.",
        ],
    );
}

#[test]
fn mastras_replies_are_read_from_otlp_too() {
    let scratch = Scratch::with("traces", lines(sample("mastra-otlp")));
    assert_eq!(
        counts(&scratch.json("audit traces")),
        counts(&audit_of(lines(sample("mastra"))))
    );
    let recording = scratch.json("show conv-0000 traces");
    let stored = Scratch::with("traces", lines(sample("mastra"))).json("show conv-0000 traces");
    assert!(stored["turns"][0]["reply"]["value"].is_string());
    assert_eq!(recording["turns"][0]["reply"], stored["turns"][0]["reply"]);
    assert_has(
        &scratch.ok("show conv-0000 traces"),
        &["returns: Found it: the id is PET-20313."],
    );
}

#[test]
fn the_agents_sdk_for_javascript_has_its_usage_in_the_response() {
    assert_eq!(
        counts(&audit_of(lines(sample("openai-agents-js")))),
        json!({
            "Farm Office": [1, 3, 1527, 35],
            "Block Finder": [1, 2, 342, 17],
            "Irrigation Planner": [1, 2, 338, 16],
        })
    );
}

/// The events of one request, in which a supervisor asks `Harbour`, which asks `Tides`.
pub fn bedrock_request(request: u64) -> Vec<Value> {
    let run = |depth: usize| format!("{request:08}-0000-4000-8000-{depth:012}");
    let mut events = Vec::new();
    let mut add = |depth: usize, step: u8, kind: &str, mut body: Value| {
        body["traceId"] = format!("{}-{step}", run(depth)).into();
        let mut event = json!({
            "agentId": format!("AGENT{depth}"),
            "sessionId": if depth == 0 { "visit".into() } else { run(1) },
            "callerChain": vec![json!({"agentAliasArn": "arn"}); depth + 1],
            "eventTime": iso(request * 60_000 + events.len() as u64 * 100),
            "trace": {"orchestrationTrace": {kind: body}},
        });
        if depth > 0 {
            event["collaboratorName"] = "Harbour".into();
        }
        events.push(json!({"trace": event}));
    };
    let asked = json!({"foundationModel": "small"});
    let replied = json!({"metadata": {"usage": {"inputTokens": 100, "outputTokens": 10}}});
    for depth in 0..3 {
        add(depth, 0, "modelInvocationInput", asked.clone());
        add(depth, 0, "modelInvocationOutput", replied.clone());
    }
    for port in ["Hull", "Leith"] {
        let call = json!({"function": "get_tide", "parameters": [{"name": "port", "value": port}]});
        let body = json!({"invocationType": "ACTION_GROUP", "actionGroupInvocationInput": call});
        add(2, 0, "invocationInput", body);
    }
    for (depth, name) in [(1, "Tides"), (0, "Harbour")] {
        let answer =
            json!({"agentCollaboratorName": name, "metadata": {"clientRequestId": run(depth + 1)}});
        let body = json!({"agentCollaboratorInvocationOutput": answer});
        add(depth, 0, "observation", body);
        add(depth, 1, "modelInvocationInput", asked.clone());
        add(depth, 1, "modelInvocationOutput", replied.clone());
    }
    events.push(json!({"chunk": {"bytes": "SGk="}}));
    events
}

#[test]
fn bedrocks_events_join_into_nested_runs_and_turns() {
    let mut events = [bedrock_request(1), bedrock_request(2)].concat();
    fastrand::Rng::with_seed(1).shuffle(&mut events[1..]);
    let scratch = Scratch::with("traces", lines(events));
    assert_eq!(
        counts(&scratch.json("audit traces")),
        json!({"AGENT0": [2, 4, 400, 40], "Harbour": [2, 4, 400, 40], "Tides": [2, 2, 200, 20]})
    );
    assert_has(
        &scratch.ok("show visit traces"),
        &[
            "2 turns",
            "Harbour, called by AGENT0",
            "Tides, called by Harbour",
            r#"get_tide {"port":"Hull"}"#,
            r#"get_tide {"port":"Leith"}"#,
        ],
    );
}

#[test]
fn a_bedrock_result_goes_to_its_call_unless_another_was_waiting_too() {
    let call = |port: &str| {
        let call = json!({"function": "get_tide", "parameters": [{"name": "port", "value": port}]});
        let body = json!({"invocationType": "ACTION_GROUP", "actionGroupInvocationInput": call});
        ("invocationInput", body)
    };
    let result = |text: &str| {
        (
            "observation",
            json!({"actionGroupInvocationOutput": {"text": text}}),
        )
    };
    let step = [
        ("modelInvocationInput", json!({"foundationModel": "small"})),
        call("Hull"),
        result("low"),
        call("Leith"),
        call("Oban"),
        result("high"),
        result("rising"),
        call("Wick"),
        result("low"),
    ];
    let mut events = Vec::from_iter((0..).zip(step).map(|(second, (kind, mut body))| {
        body["traceId"] = "00000001-0000-4000-8000-000000000000-0".into();
        json!({"agentId": "A", "sessionId": "visit", "eventTime": iso(second * 1000),
               "trace": {"orchestrationTrace": {kind: body}}})
    }));
    fastrand::Rng::with_seed(1).shuffle(&mut events);
    let recording = Scratch::with("traces", lines(events)).json("show visit traces");
    let steps = &recording["turns"][0]["runs"][0]["steps"]
        .as_array()
        .unwrap()[1..];
    let pairs = steps.iter().map(|step| &step["tool"]).map(|step| {
        [
            &step["arguments"]["value"]["port"],
            &step["result"]["value"],
        ]
    });
    assert_eq!(
        json!(Vec::from_iter(pairs)),
        json!([
            ["Hull", "low"],
            ["Leith", null],
            ["Oban", null],
            ["Wick", "low"]
        ])
    );
}

#[test]
fn bedrocks_events_that_cannot_be_joined_are_refused() {
    let events = lines(bedrock_request(1)).replace("clientRequestId", "other");
    let message = Scratch::with("traces", events).refused("audit traces");
    assert_has(&message, &["line 9", "clientRequestId", "current AWS SDK"]);
}

/// A row of LangSmith's `runs.query()`.
fn queried_run(span: &Span, all: &[Span]) -> Value {
    let mut ancestors = Vec::new();
    let mut parent = span.parent;
    while let Some(above) = all.iter().find(|other| other.id == parent) {
        ancestors.insert(0, above.id.to_string());
        parent = above.parent;
    }
    let kind = match span.kind {
        Kind::Model => "LLM",
        Kind::Tool => "TOOL",
        Kind::Agent | Kind::Chain => "CHAIN",
    };
    let [input, output] = span.tokens.unwrap_or_default();
    json!({
        "id": span.id.to_string(), "trace_id": span.trace.to_string(), "parent_run_ids": ancestors,
        "name": span.name, "run_type": kind, "thread_id": span.session,
        "start_time": iso(span.start), "end_time": iso(span.end),
        "metadata": {"lc_agent_name": (span.kind == Kind::Agent).then_some(&span.name)},
        "prompt_tokens": input, "completion_tokens": output,
    })
}

#[test]
fn langsmiths_queried_rows_and_pages_are_read_and_a_missing_page_is_named() {
    let spans = desk(1, 6, 0);
    let expected = audit_of(otlp(&spans));
    let runs: Vec<_> = spans.iter().map(|span| queried_run(span, &spans)).collect();
    let rows = audit_of(lines(runs.clone()));
    assert_eq!(counts(&rows), counts(&expected));
    assert_eq!(rows["conversations"], 6);

    let (first, last) = runs.split_at(runs.len() / 2);
    let first = json!({"items": first, "next_cursor": "more"});
    let scratch = Scratch::with("pages/b.json", first.to_string());
    assert_has(
        &scratch.json("audit pages")["warnings"].to_string(),
        &["token for another page", "every page of runs.query()"],
    );
    scratch.write("pages/a.json", json!({"items": last}).to_string());
    let pages = scratch.json("audit pages");
    assert_eq!(counts(&pages), counts(&expected));
    assert!(!pages["warnings"].to_string().contains("another page"));
}

#[test]
fn a_page_token_shows_that_mlflows_search_was_cut() {
    let span = json!({"span_id": "1", "name": "desk", "attributes": {"mlflow.spanType": "AGENT"}});
    let traces = json!([{"info": {"trace_id": "t"}, "data": {"spans": [span]}}]);
    let warnings = |token: Value| {
        let page = json!({"traces": traces, "next_page_token": token});
        audit_of(page.to_string())["warnings"].to_string()
    };
    assert_has(
        &warnings("more".into()),
        &["it was cut", "--output jsonl --all-pages"],
    );
    assert!(!warnings(Value::Null).contains("it was cut"));
}

/// What the Collector writes with `compression: zstd`.
pub fn zstd_frames(requests: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    let mut file = Vec::new();
    for request in requests {
        let frame = zstd::encode_all(&request[..], 1).unwrap();
        file.extend((frame.len() as u32).to_be_bytes());
        file.extend(frame);
    }
    file
}

#[test]
fn the_collectors_zstd_frames_are_read_and_a_torn_one_is_skipped() {
    let spans = desk(2, 6, 0);
    let expected = counts(&audit_of(otlp(&spans)));
    let as_json = |spans: &[Span]| otlp_request(spans).to_string().into_bytes();
    let files = [
        zstd_frames(spans.chunks(5).map(as_json)),
        zstd_frames(spans.chunks(5).map(protobuf)),
    ];
    for file in files {
        assert_eq!(counts(&audit_of(&file)), expected);
        for torn_at in [2, 20] {
            let audit = audit_of([&file, &file[..torn_at]].concat());
            assert_eq!(counts(&audit), expected);
            assert_has(&audit["warnings"].to_string(), &["torn last line"]);
        }
    }
}

fn call(trace: &str, agent: &str) -> String {
    lines([json!({"trace_id": trace, "ts": iso(0), "agent": agent})])
}

#[test]
fn linked_folders_are_read_once_and_loops_end() {
    let scratch = Scratch::with("traces/own/a.jsonl", call("a", "billing"));
    scratch.write("archive/b.jsonl", call("b", "billing"));
    scratch.write("unrelated.jsonl", call("c", "billing"));
    let links = [
        ("archive", "traces/old"),
        ("archive", "traces/old-again"),
        ("traces/own", "traces/own-again"),
        ("traces", "archive/back"),
        ("", "traces/up"),
        ("unmounted", "traces/gone"),
    ];
    for (target, link) in links {
        symlink(scratch.path(target), scratch.path(link)).unwrap();
    }
    let audit = scratch.json("audit traces");
    assert_eq!(named(&audit["agents"], "billing")["invocations"], 2);
    assert_has(&audit["warnings"].to_string(), &["Skipped 1 file"]);
}

#[test]
fn the_only_agent_of_a_calls_file_is_a_specialist() {
    let audit = audit_of(call("a", "billing") + &call("b", "billing"));
    assert_eq!(column(&audit["agents"], "verdict"), json!(["fold"]));
    assert_eq!(audit["nothing_to_judge"], Value::Null);
}

/// A row of the Collector's table. Only roots name the conversation, and other spans have ids of their own.
fn clickhouse_row(span: &Span) -> Value {
    let request = otlp_request(std::slice::from_ref(span));
    let own = &request["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    let mut attributes = json!({});
    for pair in own["attributes"].as_array().unwrap() {
        let value = pair["value"].as_object().unwrap().values().next().unwrap();
        let text = value.as_str().map_or(value.to_string(), String::from);
        attributes[pair["key"].as_str().unwrap()] = text.into();
    }
    if span.parent != 0 {
        attributes["session.id"] = format!("inner-{}", span.id).into();
    }
    json!({
        "Timestamp": iso(span.start), "Duration": (span.end - span.start) * 1_000_000,
        "TraceId": own["traceId"], "SpanId": own["spanId"], "ParentSpanId": own["parentSpanId"],
        "SpanName": own["name"], "SpanAttributes": attributes,
    })
}

#[test]
#[ignore = "needs Python"]
fn the_clickhouse_query_picks_whole_conversations() {
    let spans = desk(3, 80, 0);
    let scratch = Scratch::with("rows.jsonl", lines(spans.iter().map(clickhouse_row)));
    let root = env!("CARGO_MANIFEST_DIR");
    let picked = Output::of(
        Command::new(python())
            .arg(format!("{root}/tests/python/clickhouse_sample.py"))
            .arg(scratch.path("rows.jsonl"))
            .arg(format!("{root}/docs/sample.sql"))
            .args(["2026-09-01 00:00:00", "2026-09-08 00:00:00", "4"])
            .current_dir(scratch.path("")),
    )
    .expect(0)
    .out;
    scratch.write("picked", &picked);
    let input = std::fs::File::open(scratch.path("picked")).unwrap();
    let audit = Output::of(scratch.command("audit - --json").stdin(input)).json();

    let is_picked = |span: &&Span| picked.contains(&json!(span.session).to_string());
    let roots = spans.iter().filter(|span| span.parent == 0);
    let traces: Vec<_> = roots.filter(is_picked).map(|root| root.trace).collect();
    let mut whole = spans.clone();
    whole.retain(|span| traces.contains(&span.trace));
    let expected = audit_of(otlp(&whole));
    assert_eq!(picked.lines().count(), whole.len());
    assert_eq!(counts(&audit), counts(&expected));
    assert_eq!(audit["conversations"], expected["conversations"]);
    assert!((10..=30).contains(&audit["conversations"].as_u64().unwrap()));
}
