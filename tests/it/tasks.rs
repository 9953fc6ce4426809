//! Tasks from recorded conversations, from the command to a run.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, column, fixture, lines};

#[test]
fn the_desks_own_conversations_pass_cover_it_and_stay_out_of_git() {
    let scratch = Scratch::copy_of("bike-desk");
    scratch.write("tasks.jsonl", lines([json!({"id": "t01", "draft": true})]));
    let report = scratch.json("tasks");
    assert_eq!(report["file"], "single-loop/tasks/recorded.jsonl");
    let never_traced = ["reissue_invoice", "change_seats", "set_travel_policy"];
    assert_eq!(report["unchecked_writes"], json!(never_traced));
    assert_eq!(report["session_keys"], json!(["rider"]));

    scratch.ok("run baseline --yes");
    let rows = Value::from(scratch.rows("baseline/results.jsonl"));
    assert_eq!(
        column(&rows, "grade"),
        json!(vec![json!({"task_complete": 1}); 20])
    );
    assert_eq!(scratch.json("coverage")["traffic_covered"], 1.0);
    scratch.commit_all();
    assert!(!scratch.git("ls-files").contains("recorded"));
}

#[test]
fn no_file_is_overwritten_and_a_project_keeps_the_tasks_that_it_has() {
    let scratch = Scratch::with("single-loop/tasks/recorded.jsonl", "mine");
    let command = format!(
        "tasks {} --count 2",
        fixture("traces/pydantic-ai-otlp.jsonl.gz")
    );
    let next = "pydantic-ai-otlp.jsonl.gz --tasks single-loop/tasks/recorded-2.jsonl`";
    assert_has(
        &scratch.ok(&command),
        &["Wrote 2 tasks", "may itself be wrong", next],
    );

    let settings = "tasks = 'single-loop/tasks/recorded.jsonl' # ours\n";
    scratch.write("onefold.toml", settings);
    assert_has(
        &scratch.ok(&command),
        &["still names the tasks that you had"],
    );
    assert_eq!(scratch.read("onefold.toml"), settings);
    assert_eq!(scratch.read("single-loop/tasks/recorded.jsonl"), "mine");
}

#[test]
fn traces_without_content_are_refused_and_nothing_is_written() {
    let scratch = Scratch::new();
    let traces = fixture("traces/openai-agents-native.jsonl.gz");
    assert_has(
        &scratch.refused(&format!("tasks {traces}")),
        &["again with content"],
    );
    assert!(!scratch.path("single-loop").exists());
}
