//! Every token belongs to an agent, or the report says that it does not.

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::spans::{Kind, Recorder};
use crate::support::{Scratch, assert_has, column, named};

/// Sixty conversations whose agents take 1,700 tokens each, and in which `beside` happens outside any agent.
fn desk_with(beside: impl Fn(&mut Recorder)) -> Scratch {
    let mut recorder = Recorder::default();
    for number in 0..60 {
        recorder.routed(&format!("s{number}"), |desk| desk.light("faq"));
        beside(&mut recorder);
    }
    Scratch::with("in", otlp(&recorder.spans))
}

fn requests_with(inside: impl Fn(&mut Recorder)) -> Scratch {
    let mut recorder = Recorder::default();
    for _ in 0..3 {
        recorder
            .turn("")
            .span(Kind::Chain, "POST /chat\u{1b}[2J", &inside);
    }
    Scratch::with("in", otlp(&recorder.spans))
}

#[test]
fn a_twentieth_unowned_is_tolerated() {
    let audit = desk_with(|app| _ = app.model(80, 9)).json("audit in");
    assert_eq!(audit["alerts"], json!([]));
    assert_eq!(named(&audit["agents"], "faq")["confidence"], "high");
    assert_has(
        &audit["warnings"].to_string(),
        &["No agent owns 60 model calls"],
    );
}

#[test]
fn more_is_said_before_the_verdicts_and_none_has_high_confidence() {
    let scratch = desk_with(|app| _ = app.model(80, 10));
    let audit = scratch.json("audit in");
    assert_eq!(
        column(&audit["agents"], "confidence"),
        json!(["medium", "medium"])
    );
    assert_eq!(audit["unowned"]["tokens"], 5400);
    let said = "5% of the tokens, in 60 model calls, belong to no agent";
    for report in [
        scratch.ok("audit in --html page.html"),
        scratch.read("page.html"),
    ] {
        let (before_verdicts, rest) = report.split_once("Verdict").unwrap();
        assert_has(before_verdicts, &[said]);
        assert!(!rest.contains(said), "{rest}");
    }
}

#[test]
fn unowned_calls_without_token_counts_are_not_taken_for_free() {
    let audit = desk_with(|app| _ = app.span(Kind::Model, "chat", |_| {})).json("audit in");
    assert_eq!(
        audit["unowned"],
        json!({"model_calls": 60, "tokens": Value::Null, "share": 0.2})
    );
    assert_eq!(named(&audit["agents"], "faq")["confidence"], "medium");
}

#[test]
fn one_agent_beside_much_unowned_work_is_no_single_agent_system() {
    let scratch = requests_with(|request| {
        request.agent("desk", |desk| _ = desk.model(100, 10));
        request.clock += 5_000;
        request.turn("").model(900, 90);
    });
    let report = scratch.ok("audit in");
    assert_has(&report, &["90% of the tokens", "Only desk was found"]);
}

#[test]
fn model_calls_that_show_no_agent_are_refused_with_what_the_spans_hold() {
    let without_content = requests_with(|request| _ = request.model(100, 10));
    let without_prompts = requests_with(|request| {
        let call = request.model(100, 10);
        call.input = json!([{"role": "user", "content": "Hello"}]);
        call.output = json!([{"role": "assistant", "content": "Hi"}]);
    });
    for scratch in [without_content, without_prompts] {
        let shown = [
            "no agent was found for 3 model calls",
            "3  POST /chat\\u{1b}[2J",
            "3  gen_ai.usage.input_tokens",
            "onefold.toml",
        ];
        assert_has(&scratch.refused("audit in"), &shown);
    }
}

#[test]
fn model_calls_in_an_unknown_vocabulary_are_refused_too() {
    let scratch = requests_with(|request| {
        request
            .span(Kind::Chain, "think", |_| {})
            .set("acme.tokens_in", 100);
    });
    assert_has(
        &scratch.refused("audit in"),
        &["3  think", "3  acme.tokens_in"],
    );
}
