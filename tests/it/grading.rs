//! Tasks, checks and grading again.

use serde_json::{Value, json};

use crate::support::app::{config, plain_tasks, project, task};
use crate::support::{Scratch, assert_has, lines};

fn grades(scratch: &Scratch) -> Value {
    let mut rows = scratch.rows("baseline/results.jsonl");
    rows.sort_by_key(|row| row["prompt_id"].to_string());
    rows.iter()
        .map(|row| {
            (
                row["prompt_id"].as_str().unwrap(),
                row["grade"]["task_complete"].clone(),
            )
        })
        .collect()
}

#[test]
fn each_check_has_its_own_result_and_reason() {
    let refund = |order: &str| json!({"name": "refund", "args": {"order": order}});
    let scratch = project(
        "model router; write A-17; write A-17; reply Refunded 30 EUR",
        vec![
            task(
                "includes",
                json!({"answer_includes": [r"(?<=refunded )\d+(?! usd)"]}),
            ),
            task("excludes", json!({"answer_excludes": ["eur"]})),
            task("longer-id", json!({"actions": [refund("a-1")]})),
            task(
                "number",
                json!({"actions": [{"name": "refund", "args": {"order": 17}}]}),
            ),
            task(
                "duplicate",
                json!({"actions": [refund("A-17")], "only_expected_writes": true}),
            ),
            task(
                "twice",
                json!({"actions": [refund("A-17"), refund("a-17")], "only_expected_writes": true}),
            ),
            task("forbidden", json!({"forbidden_actions": ["refund"]})),
        ],
    );
    let report = scratch.ok("run baseline --yes");
    let expected = json!({"duplicate": 0, "excludes": 0, "forbidden": 0, "includes": 1, "number": 0, "longer-id": 0, "twice": 1});
    assert_eq!(grades(&scratch), expected);
    assert_has(
        &report,
        &[
            "2 of 7 runs passed",
            "It also called refund(order=\"A-17\"), which this task does not expect.",
            "traces/duplicate_rep0.json",
        ],
    );
}

#[test]
fn a_row_sums_every_turn_and_an_empty_reply_fails() {
    let turn = "model router; model returns; model router; case $line in *silent*) reply ;; *) reply fine ;; esac";
    let turns = |id: &str, second: &str| json!({"id": id, "turns": ["hello", second], "checks": {"answer_includes": "fine"}});
    let scratch = project(turn, vec![turns("a", "again"), turns("b", "silent")]);
    scratch.ok("run baseline --yes --jobs 1");
    assert_eq!(grades(&scratch), json!({"a": 1, "b": 0}));
    let row = &scratch.rows("baseline/results.jsonl")[0];
    assert_eq!(
        json!([
            row["in_tokens"],
            row["out_tokens"],
            row["model_calls"],
            row["answer"]
        ]),
        json!([600, 60, 6, "fine\nfine"])
    );
    assert_eq!(
        row["by_agent"]["returns"],
        json!({"calls": 2, "input_tokens": 200, "output_tokens": 20})
    );
    assert_eq!(
        row["route"],
        json!(["router", "returns", "router", "returns", "router"])
    );
}

#[test]
fn every_faulty_task_is_named_before_anything_runs() {
    let scratch = project(
        "touch ran; reply fine",
        vec![
            task("../up", json!({"answer_includes": ["a"]})),
            task("regex", json!({"answer_includes": ["(a"]})),
            task("misspelt", json!({"answer_include": ["a"]})),
            task("bare", json!({})),
            json!({"id": "draft", "draft": true}),
        ],
    );
    let parts = [
        "line 1",
        "safe file name",
        "no regex",
        "Did you mean `answer_includes`",
        "no checks",
        "is a draft",
    ];
    assert_has(&scratch.refused("run baseline --yes"), &parts);
    scratch.write(
        "tasks.jsonl",
        lines([plain_tasks(1), plain_tasks(1)].concat()),
    );
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["line 2", "duplicate"],
    );
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_grader_that_fails_is_an_error_and_the_conversation_is_not_paid_for_twice() {
    let scratch = project(
        "echo ran >> count.log; model router; reply fine",
        vec![task("t", json!({"grader": ["sh", "judge.cmd"]}))],
    );
    scratch.write("judge.cmd", "echo no key >&2; exit 1");
    scratch.run("run baseline --yes").expect(3);
    assert_eq!(
        (
            grades(&scratch),
            &scratch.rows("baseline/errors.jsonl")[0]["class"]
        ),
        (json!({}), &json!("grader"))
    );
    scratch.write(
        "judge.cmd",
        r#"grep -q '"answer":"fine"' && echo '{"score": 0.75, "reason": "terse"}'"#,
    );
    assert_has(
        &scratch.ok("run baseline --yes"),
        &["The grader says: terse"],
    );
    assert_eq!(
        (grades(&scratch), scratch.read("count.log")),
        (json!({"t": 0.75}), "ran\n".into())
    );
}

#[test]
fn a_conversation_that_version_1_saved_for_its_grader_is_graded_and_not_run_again() {
    let scratch = project(
        "echo ran >> count.log; reply new",
        vec![task("t", json!({"grader": ["sh", "judge.cmd"]}))],
    );
    scratch.write("judge.cmd", "exit 1");
    scratch.run("run baseline --yes").expect(3);
    let folder = scratch.path("single-loop/runs/baseline/ungraded");
    let saved = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let version_1 = r#"{"transcript":[{"type":"user","text":"this is t"},
        {"type":"model_call","agent":"router","model":"m1","calls":null,
         "input_tokens":100,"output_tokens":10,"cached_tokens":null},
        {"type":"tool_call","agent":"returns","name":"refund","args":{"order":"A-1"},
         "result":null,"writes":true,"failed":false},
        {"type":"reply","text":"old"}],
        "latency":{"secs":2,"nanos":0},"log":"","spans":"","warning":null}"#;
    std::fs::write(saved, version_1).unwrap();

    scratch.write("judge.cmd", "echo 1");
    scratch.ok("run baseline --yes");
    let row = &scratch.rows("baseline/results.jsonl")[0];
    assert_eq!(
        json!([
            row["answer"],
            row["in_tokens"],
            row["latency_s"],
            row["route"]
        ]),
        json!(["old", 100, 2.0, ["router", "returns"]])
    );
    assert_eq!(row["actions"][0]["args"]["order"], "A-1");
    assert_eq!(scratch.read("count.log"), "ran\n");
}

#[test]
fn cache_writes_are_a_part_of_the_input() {
    let event = json!({
        "type": "model_call",
        "input_tokens": 100,
        "cached_tokens": 60,
        "cache_write_tokens": 30,
    });
    let scratch = project(&format!("echo '{event}'; reply fine"), plain_tasks(1));
    scratch.ok("run baseline --yes");
    let row = &scratch.rows("baseline/results.jsonl")[0];
    assert_eq!(
        json!([row["in_tokens"], row["cached_tokens"]]),
        json!([100, 60])
    );
}

#[test]
fn changed_checks_are_applied_to_saved_transcripts() {
    let turn = r#"echo ran >> count.log; echo '{"type":"tool_call","name":"cancel","args":{}}'; reply fine"#;
    let scratch = project(turn, plain_tasks(2));
    scratch.ok("run baseline --yes");
    scratch.write(
        "tasks.jsonl",
        lines([
            plain_tasks(1).remove(0),
            task("t1", json!({"forbidden_actions": ["cancel"]})),
        ]),
    );
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["checks of t1 changed", "--regrade"],
    );
    scratch.ok("run baseline --regrade");
    scratch.ok("run baseline");
    assert_eq!(
        (grades(&scratch), scratch.read("count.log")),
        (json!({"t0": 1, "t1": 0}), "ran\nran\n".into())
    );
    scratch.write(
        "onefold.toml",
        format!("writes = ['cancel']\n{}", config("")),
    );
    assert_has(&scratch.refused("run baseline"), &["`writes`", "--regrade"]);
}
