//! `onefold show`, and the recordings behind it.

use serde_json::Value;

use crate::support::{Scratch, assert_has, fixture};

const FRAMEWORKS: [&str; 3] = [
    "pydantic-ai-otlp",
    "google-adk-otlp",
    "openai-agents-native",
];

fn export(stem: &str) -> String {
    fixture(&format!("traces/{stem}.jsonl.gz"))
}

/// A trace that the audit cites for an agent that is called as a tool.
fn cited_trace(scratch: &Scratch, export: &str) -> String {
    let audit = scratch.json(&format!("audit {export}"));
    let mut agents = audit["agents"].as_array().unwrap().iter();
    let called = agents.find(|agent| agent["verdict"] == "fold").unwrap();
    called["example_traces"][0].as_str().unwrap().into()
}

#[test]
fn a_cited_trace_is_shown_from_its_id_its_start_or_its_conversation() {
    let scratch = Scratch::new();
    for export in FRAMEWORKS.map(export) {
        let trace = cited_trace(&scratch, &export);
        let tree = scratch.ok(&format!("show {trace} {export}"));
        assert_has(
            &tree,
            &[
                &trace,
                "Turn 1",
                "├─ delegation ",
                ", called by ",
                "tokens in",
            ],
        );

        let start = trace[..14].to_uppercase();
        assert_eq!(scratch.ok(&format!("show {start} {export}")), tree);
        let heading = tree.strip_prefix("Conversation ").unwrap();
        let (conversation, _) = heading.split_once(": ").unwrap();
        assert_eq!(scratch.ok(&format!("show {conversation} {export}")), tree);
    }
}

#[test]
fn messages_are_whole_and_stored_once_and_tool_steps_name_their_calls() {
    let scratch = Scratch::new();
    let export = export("pydantic-ai-otlp");
    let trace = cited_trace(&scratch, &export);
    let json = scratch.ok(&format!("show {trace} {export} --json"));
    let recording: onefold::recording::Recording = serde_json::from_str(&json).unwrap();

    let sent: usize = recording
        .model_steps()
        .map(|(_, step)| step.content.history.len() + 1)
        .sum();
    assert!(recording.messages.iter().count() < sent + recording.model_steps().count());
    assert!(recording.tool_steps().count() > 1);
    for (_, step) in recording.tool_steps() {
        let mut calls = recording.messages.iter().flat_map(|message| &message.calls);
        let call = calls.find(|call| call.id == step.call_id).unwrap();
        assert_eq!((&call.name, &call.arguments), (&step.name, &step.arguments));
        assert!(
            recording
                .messages
                .iter()
                .any(|message| message.answers == call.id)
        );
    }
}

#[test]
fn a_calls_file_is_shown_and_an_unclear_id_is_refused() {
    let scratch = Scratch::new();
    scratch.write(
        "calls.csv",
        "trace_id,agent,ts,input_tokens\nt-1,rides,1,1200\nt-12,\u{1b}[2Jdocks,2,\nt-13,docks,3,\n",
    );
    let exact = scratch.ok("show t-1 calls.csv");
    assert_has(
        &exact,
        &[
            "Conversation t-1: 1 turn, 1 agent run.",
            "1,200 tokens in, unknown out",
        ],
    );
    assert!(!scratch.ok("show t-12 calls.csv").contains('\u{1b}'));
    assert_has(
        &scratch.refused("show t- calls.csv"),
        &["3 conversations: t-1, t-12 and t-13"],
    );
    assert_has(
        &scratch.refused("show u calls.csv"),
        &["no trace or conversation", "`u`"],
    );
}

#[test]
fn a_value_past_the_limit_is_marked_as_cut() {
    let scratch = Scratch::new();
    let span = |id: &str, parent: &str, attributes: Value| {
        serde_json::json!({"trace_id": "t", "span_id": id, "parent_id": parent, "name": id,
                           "start_time": 1, "end_time": 2, "attributes": attributes})
    };
    let agent = span(
        "desk",
        "",
        serde_json::json!({"span_kind": "agent", "agent.name": "desk"}),
    );
    let values = serde_json::json!({"span_kind": "tool", "input.value": "{\"order\": \"A-",
                                    "output.value": "long ".repeat(100_000)});
    scratch.write(
        "spans.jsonl",
        format!("{agent}\n{}\n", span("find", "desk", values)),
    );
    let tree = scratch.ok("show t spans.jsonl");
    assert_eq!(tree.matches("[cut short]").count(), 2, "{tree}");
}
