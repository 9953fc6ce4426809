//! Spans that instrumentations misplace or repeat are put together as the work really went.

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::spans::{Kind, Recorder, Span};
use crate::support::{Scratch, assert_has, named};

fn saved(spans: &[Span]) -> Scratch {
    Scratch::with("traces/a.json", otlp(spans))
}

fn audit(scratch: &Scratch) -> Value {
    scratch.json("audit traces")
}

/// An agent's runs, model calls and input tokens.
fn counts(report: &Value, agent: &str) -> Value {
    let agent = named(&report["agents"], agent);
    json!([
        agent["invocations"],
        agent["model_calls"],
        agent["input_tokens"]
    ])
}

/// For each turn of the first trace's conversation, each run's agent and number of steps.
fn recorded(scratch: &Scratch) -> Value {
    let recording = scratch.json(&format!("show {:032x} traces", 1));
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let run = |run: &Value| json!([run["agent"], list(&run["steps"]).len()]);
    let turn = |turn: &Value| Value::from_iter(list(&turn["runs"]).iter().map(run));
    list(&recording["turns"]).iter().map(turn).collect()
}

fn one_request() -> Vec<Span> {
    let mut recorder = Recorder::default();
    recorder
        .turn("s")
        .span(Kind::Chain, "POST /chat", |request| {
            request.agent("desk", |desk| {
                desk.model(500, 40);
                desk.light("rides");
            });
        });
    recorder.spans
}

/// Adds a span within the time of each model call, with the same tokens.
fn with_second_calls(mut spans: Vec<Span>, change: impl Fn(&mut Span)) -> Vec<Span> {
    for mut call in spans
        .clone()
        .into_iter()
        .filter(|span| span.kind == Kind::Model)
    {
        call.id += 1_000;
        call.start += 2;
        call.end -= 2;
        change(&mut call);
        spans.push(call);
    }
    spans
}

#[test]
fn a_call_that_two_instrumentations_record_counts_once() {
    for keeps_tokens in [true, false] {
        let scratch = saved(&with_second_calls(one_request(), |call| {
            call.name = "ChatCompletion".into();
            call.parent = 1;
            call.tokens = call.tokens.filter(|_| keeps_tokens);
        }));
        let report = audit(&scratch);
        assert_eq!(report["input_tokens"], 950);
        assert_eq!(counts(&report, "rides"), json!([1, 2, 450]));
        assert_eq!(recorded(&scratch), json!([[["desk", 2], ["rides", 3]]]));
    }
}

#[test]
fn parallel_calls_that_look_alike_all_count() {
    let report = audit(&saved(&with_second_calls(one_request(), |_| {})));
    assert_eq!(counts(&report, "rides"), json!([1, 4, 900]));
}

#[test]
fn calls_beside_an_empty_agent_are_its_own() {
    let mut recorder = Recorder::default();
    recorder
        .turn("s")
        .span(Kind::Chain, "executor", |executor| {
            let agent = executor.agent("rides", |rides| {
                rides.model(100, 10);
                rides.tool("find_ride", json!({}), json!({}));
                rides.model(150, 15);
            });
            agent.tokens = Some([250, 25]);
        });
    for span in &mut recorder.spans[2..] {
        span.parent = 1;
    }
    let scratch = saved(&recorder.spans);
    let report = audit(&scratch);
    assert_eq!(report["input_tokens"], 250);
    assert_eq!(counts(&report, "rides"), json!([1, 2, 250]));
    assert_eq!(recorded(&scratch), json!([[["rides", 3]]]));
}

#[test]
fn turns_inside_the_first_are_turns_of_the_conversation_that_they_name() {
    let mut recorder = Recorder::default();
    recorder.routed("s", |_| {});
    recorder.routed("s", |desk| desk.light("rides")).parent = 1;
    recorder.routed("other", |desk| desk.light("docks")).parent = 1;
    for span in &mut recorder.spans {
        span.trace = 1;
    }
    let report = audit(&saved(&recorder.spans));
    assert_eq!(report["conversations"], 2);
    assert_eq!(counts(&report, "desk"), json!([3, 6, 3_300]));

    for span in &mut recorder.spans {
        span.session = Some("s".into());
    }
    let turns = json!([
        [["desk", 2]],
        [["desk", 3], ["rides", 3]],
        [["desk", 3], ["docks", 3]]
    ]);
    assert_eq!(recorded(&saved(&recorder.spans)), turns);
}

/// A stub of `rides`, and a run of it in another trace that begins `delay` after the stub does.
fn stub_and_run(delay: u64) -> Scratch {
    let mut recorder = Recorder::default();
    let mut called_at = 0;
    recorder.routed("s", |desk| {
        desk.delegate("rides", |stub| {
            called_at = stub.clock;
            stub.clock += 500;
        });
    });
    recorder.turn("remote").clock = called_at + delay;
    recorder.agent("rides", |rides| _ = rides.model(120, 12));
    saved(&recorder.spans)
}

#[test]
fn a_remote_agent_and_its_stub_are_one_run() {
    let scratch = stub_and_run(20);
    let report = audit(&scratch);
    assert_eq!(report["conversations"], 1);
    assert_eq!(counts(&report, "rides"), json!([1, 1, 120]));
    assert_eq!(recorded(&scratch), json!([[["desk", 3], ["rides", 1]]]));

    assert_eq!(audit(&stub_and_run(5_000))["conversations"], 2);
}

#[test]
fn a_guardrails_trip_is_no_failure() {
    let failed = |error: &str| {
        let mut recorder = Recorder::default();
        recorder.routed("s", |_| {}).error = Some(error.into());
        let recording = saved(&recorder.spans).json("show s traces");
        recording["turns"][0]["runs"][0]["failed"] == true
    };
    assert!(!failed("Guardrail tripwire triggered"));
    assert!(!failed("InputGuardrailTripwireTriggered: off topic"));
    assert!(failed("The guardrail service timed out"));
}

fn six_conversations() -> Vec<Span> {
    let mut recorder = Recorder::default();
    for session in 0..6 {
        recorder.routed(&format!("s{session}"), |desk| desk.light("rides"));
    }
    recorder.spans
}

fn under_other_ids(mut spans: Vec<Span>, delay: u64) -> Vec<Span> {
    for span in &mut spans {
        span.trace += 1_000;
        span.start += delay;
        span.end += delay;
    }
    spans
}

#[test]
fn traffic_that_two_tools_exported_counts_once() {
    let scratch = saved(&six_conversations());
    let once = audit(&scratch);
    scratch.write(
        "traces/b.json",
        otlp(&under_other_ids(six_conversations(), 3)),
    );
    let twice = audit(&scratch);
    assert_eq!(twice["agents"], once["agents"]);
    assert_has(
        &twice["warnings"].to_string(),
        &["recorded twice", "6 traces"],
    );
}

#[test]
fn like_traffic_at_other_times_or_in_one_file_all_counts() {
    let scratch = saved(&six_conversations());
    scratch.write(
        "traces/b.json",
        otlp(&under_other_ids(six_conversations(), 400)),
    );
    assert_eq!(counts(&audit(&scratch), "rides")[0], 12);

    let at_once = [six_conversations(), under_other_ids(six_conversations(), 3)].concat();
    assert_eq!(counts(&audit(&saved(&at_once)), "rides")[0], 12);
}

#[test]
fn files_that_match_only_here_and_there_both_count() {
    let scratch = saved(&six_conversations());
    let mut others = under_other_ids(six_conversations(), 3);
    let traces = others.chunk_by_mut(|a, b| a.trace == b.trace);
    for span in traces.skip(1).step_by(3).flatten() {
        span.start += 400;
        span.end += 400;
    }
    scratch.write("traces/b.json", otlp(&others));
    assert_eq!(counts(&audit(&scratch), "rides")[0], 12);
}

#[test]
fn like_requests_at_once_in_a_file_each_all_count() {
    let scratch = saved(&one_request());
    scratch.write("traces/b.json", otlp(&under_other_ids(one_request(), 3)));
    scratch.write(
        "traces/c.json",
        otlp(&under_other_ids(under_other_ids(one_request(), 400), 400)),
    );
    let report = audit(&scratch);
    assert!(
        !report["warnings"].to_string().contains("recorded twice"),
        "{report}"
    );
    assert_eq!(report["traces"], 3);
}

#[test]
fn a_call_that_is_recorded_again_in_a_trace_of_its_own_counts_once() {
    let in_own_trace = |name: &str| {
        audit(&saved(&with_second_calls(one_request(), |call| {
            call.name = name.into();
            call.trace = call.id;
            call.parent = 0;
        })))
    };
    let report = in_own_trace("ChatCompletion");
    assert_eq!(report["input_tokens"], 950);
    assert_has(
        &report["warnings"].to_string(),
        &["recorded twice", "3 traces"],
    );
    assert_eq!(in_own_trace("chat")["input_tokens"], 1_900);
}
