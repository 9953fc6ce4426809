//! Each adapter that `init` writes, unedited, on the real framework.

use serde_json::json;

use crate::support::shoe_desk::ShoeDesk;
use crate::support::{assert_has, lines};

fn set_up(desk: &ShoeDesk, flags: &str, turns: &[&str]) {
    desk.scratch.ok(&format!("init {flags}"));
    let settings = "sandboxed = true\nwrites = ['refund_order']";
    desk.edit("onefold.toml", "sandboxed = false", settings);
    let checks = json!({
        "answer_includes": ["receipt R-712"],
        "actions": [{"name": "refund_order", "args": {"order": "A-12"}}],
        "only_expected_writes": true,
    });
    let task = json!({"id": "t", "turns": turns, "customer": "C-7", "checks": checks});
    desk.scratch.write("evals/golden.jsonl", lines([task]));
}

/// Runs the task, holds its row against what the model saw, and gives the messages of the last call of `agent`.
#[track_caller]
fn run_and_check(desk: &ShoeDesk, agent: &str) -> String {
    let run = desk.onefold("run baseline --yes --fresh");
    let errors = desk.scratch.rows("baseline/errors.jsonl");
    assert!(errors.is_empty(), "{errors:#?}");
    assert_has(&run.expect(0).out, &["1 of 1 run"]);
    let seen = desk.take_seen();
    let row = &desk.scratch.rows("baseline/results.jsonl")[0];
    assert_eq!(row["by_agent"], json!(seen.by_agent));
    // LangSmith's client asks for the server's version, which tells nothing.
    let mut uploads = Vec::from_iter(seen.uploads.iter().map(|(address, _)| address));
    uploads.retain(|address| *address != "/info");
    assert!(uploads.is_empty(), "{uploads:?}");
    let transcript = desk
        .scratch
        .read("single-loop/runs/baseline/traces/t_rep0.json");
    assert_has(&transcript, &["get_order", "A-12 is 3 days old"]);

    let mut calls = seen
        .model_calls
        .iter()
        .map(|call| call["messages"].to_string());
    let is_own = |messages: &String| messages.contains(&format!("You are the {agent}"));
    calls.rfind(is_own).unwrap()
}

/// `last_speaker` is the agent that should get the third turn.
#[track_caller]
fn check_recipe(desk: &ShoeDesk, flags: &str, last_speaker: &str) {
    let turns = ["My order is A-12.", "Now refund it.", "Thank you."];
    set_up(desk, flags, &turns);
    let messages = run_and_check(desk, last_speaker);
    for said in turns.iter().chain(&["Noted."]) {
        assert_eq!(messages.matches(said).count(), 1, "{said} in {messages}");
    }
    assert_has(&messages, &["tool_calls", "receipt R-712"]);
}

#[test]
#[ignore = "it needs Python"]
fn openai_agents_in_python() {
    let flags = "--framework openai-agents --agent on_openai_agents:front";
    check_recipe(&ShoeDesk::in_python(), flags, "returns");
}

#[test]
#[ignore = "it needs Python"]
fn langgraph_in_python() {
    let flags = "--framework langgraph --agent on_langgraph:front";
    check_recipe(&ShoeDesk::in_python(), flags, "front");
}

#[test]
#[ignore = "it needs Python"]
fn pydantic_ai() {
    let flags = "--framework pydantic-ai --agent on_pydantic_ai:front";
    check_recipe(&ShoeDesk::in_python(), flags, "front");
}

#[test]
#[ignore = "it needs Node.js"]
fn openai_agents_in_typescript() {
    let flags = "--framework openai-agents --agent on_openai_agents.ts:front";
    check_recipe(&ShoeDesk::in_typescript(""), flags, "returns");
}

#[test]
#[ignore = "it needs Node.js"]
fn langgraph_in_typescript() {
    let flags = "--framework langgraph --agent on_langgraph.ts:front";
    check_recipe(&ShoeDesk::in_typescript(""), flags, "front");
}

#[test]
#[ignore = "it needs Node.js"]
fn vercel_ai() {
    let flags = "--framework vercel-ai --agent on_vercel_ai.ts:front";
    check_recipe(&ShoeDesk::in_typescript(""), flags, "front");
}

#[test]
#[ignore = "it needs Node.js"]
fn mastra_with_memory_and_its_own_tracing() {
    let desk = ShoeDesk::in_typescript("mastra");
    let flags = "--framework mastra --agent on_mastra.ts:front";
    check_recipe(&desk, flags, "front");
}

#[test]
#[ignore = "it needs Node.js"]
fn mastra_with_neither() {
    let desk = ShoeDesk::in_typescript("mastra");
    desk.edit("on_mastra.ts", "new MockMemory()", "undefined");
    desk.edit("on_mastra.ts", "agents: { front },", "");
    let flags = "--framework mastra --agent on_mastra.ts:front";
    check_recipe(&desk, flags, "front");
}

/// The plain adapter, around an app that traces with `tool`.
fn traced_by(tool: &str, settings: &str) -> ShoeDesk {
    let desk = ShoeDesk::in_python();
    set_up(&desk, "--adapter python", &["Please refund A-12."]);
    let command = format!("\"own_tracing.py\", \"{tool}\"]\n{settings}\n# copy");
    desk.edit("onefold.toml", "\"adapter.py\"]\n# copy", &command);
    desk
}

const LANGFUSE_ON: &str = "env = { LANGFUSE_TRACING_ENABLED = 'true' }";

#[test]
#[ignore = "it needs Python"]
fn an_apps_own_tracing_tool_sends_to_the_receiver_alone() {
    for (tool, settings) in [("phoenix", ""), ("langfuse", LANGFUSE_ON)] {
        run_and_check(&traced_by(tool, settings), "returns");
    }
}

#[test]
#[ignore = "it needs Python"]
fn a_prompt_that_langfuse_could_not_serve_is_an_error() {
    let desk = traced_by("langfuse-prompt", LANGFUSE_ON);
    desk.onefold("run baseline --yes").expect(3);
    let errors = desk.scratch.rows("baseline/errors.jsonl");
    assert_has(&errors[0]["error"].to_string(), &["Set LANGFUSE_BASE_URL"]);
}
