//! What is graded and counted of the replies that real servers send.

use serde_json::{Value, json};

use super::{STUBS, bank, edit, first_row, run};
use crate::support::model_server::ModelServer;
use crate::support::{Scratch, assert_has};

/// Runs a task of two turns, each of which gets this reply.
fn ran_on(api: &str, reply: Value) -> Scratch {
    let server = ModelServer::start(json!([]), vec![(200, "", reply); 2]);
    let scratch = bank(&server, api, STUBS);
    run(&scratch, "").expect(0);
    assert_eq!(server.take_requests().len(), 2);
    scratch
}

fn chat(content: &str, finish_reason: &str) -> Value {
    let message = json!({"role": "assistant", "content": content});
    json!({"choices": [{"message": message, "finish_reason": finish_reason}]})
}

fn message(phase: &str, text: &str) -> Value {
    json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]})
}

#[test]
fn thinking_is_not_graded_as_the_answer() {
    let text = "<think>Was it paid?</think>\nNo.";
    let blocks = json!([{"type": "text", "text": text}]);
    let output = [
        message("commentary", "Is it paid?"),
        message("final_answer", text),
    ];
    for (api, reply) in [
        ("openai", chat(text, "stop")),
        (
            "anthropic",
            json!({"content": blocks, "stop_reason": "end_turn"}),
        ),
        (
            "openai-responses",
            json!({"output": output, "status": "completed"}),
        ),
    ] {
        let row = first_row(&ran_on(api, reply));
        assert_eq!(row["answer"], "No.\nNo.");
        assert_eq!(row["grade"]["task_complete"], 0);
    }
}

#[test]
fn a_reply_that_thinking_used_up_names_the_limit_even_when_regraded() {
    let details = json!({"reason": "max_output_tokens"});
    for (api, reply) in [
        ("openai", chat("<think>Well", "length")),
        (
            "anthropic",
            json!({"content": [], "stop_reason": "max_tokens"}),
        ),
        (
            "openai-responses",
            json!({"output": [], "status": "incomplete", "incomplete_details": details}),
        ),
    ] {
        let scratch = ran_on(api, reply);
        let names_it = || assert_has(&first_row(&scratch).to_string(), &["raise `reply_tokens`"]);
        names_it();
        run(&scratch, "--regrade").expect(0);
        names_it();
    }
}

#[test]
fn a_call_that_the_server_threw_away_is_a_failed_task_and_is_not_run() {
    let gemini = json!({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"});
    let gateway = json!({
        "finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL",
        "message": {"content": ""}, "error": {"code": 502},
    });
    let call = json!({"type": "tool_use", "id": "toolu_0", "name": "pay", "input": {"amount": 1}});
    for (api, reply) in [
        ("openai", json!({"choices": [gemini]})),
        ("openai", json!({"choices": [gateway]})),
        (
            "anthropic",
            json!({"content": [call], "stop_reason": "schema_enforcement_failed"}),
        ),
    ] {
        let scratch = ran_on(api, reply);
        let row = first_row(&scratch);
        assert_eq!(row["grade"]["task_complete"], 0);
        assert_eq!(row["actions"], json!([]));
        let log = scratch.read("single-loop/runs/baseline/logs/t_rep0.log");
        assert_has(&log, &["a tool call or a reply that is not valid"]);
    }
}

#[test]
fn thinking_that_only_the_total_shows_and_cache_writes_are_counted() {
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    let mut of_chat = chat("paid", "stop");
    of_chat["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 1_005, "prompt_tokens_details": details});
    let usage = json!({"input_tokens": 100, "output_tokens": 905, "input_tokens_details": details});
    let of_responses =
        json!({"status": "completed", "output": [message("final_answer", "paid")], "usage": usage});
    for (api, reply) in [("openai", of_chat), ("openai-responses", of_responses)] {
        let row = first_row(&ran_on(api, reply));
        let keys = [
            "in_tokens",
            "cached_tokens",
            "cache_write_tokens",
            "out_tokens",
        ];
        assert_eq!(
            json!(keys.map(|key| &row[key])),
            json!([200, 120, 60, 1_810])
        );
    }
}

#[test]
fn a_conversation_goes_on_after_a_call_that_was_its_answer() {
    for api in ["anthropic", "openai", "openai-responses"] {
        let server = ModelServer::start(json!([["pay", {"amount": 30}]]), Vec::new());
        let scratch = bank(&server, api, STUBS);
        edit(&scratch, "writes = true", "answers = true");
        run(&scratch, "").expect(0);
        assert_eq!(
            first_row(&scratch)["answer"],
            "{\"amount\":30}\n{\"amount\":30}"
        );
    }
}
