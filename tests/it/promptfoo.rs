//! promptfoo's tests and results. promptfoo 0.126 wrote the results in `fixtures/promptfoo/` from the configs beside them.

use serde_json::{Value, json};

use crate::support::app::{config, script};
use crate::support::{Scratch, assert_has, column, lines};

fn shop() -> Scratch {
    Scratch::copy_of("promptfoo")
}

/// The report, with the text of its file as `text`.
fn convert(scratch: &Scratch, arguments: &str) -> Value {
    let mut report = scratch.json(&format!("tasks --from {arguments}"));
    report["text"] = scratch.read(report["file"].as_str().unwrap()).into();
    report
}

#[test]
fn two_providers_are_compared_and_an_error_is_no_failure() {
    let comparison = shop().json("compare results.json baseline folded");
    assert_eq!(comparison["worse_tasks"], json!(["Late return refused"]));
    let figures = |side: &str| {
        json!(
            ["passed", "runs", "errors", "in_tokens", "model_calls"]
                .map(|key| &comparison[side][key])
        )
    };
    assert_eq!(figures("before"), json!([8, 8, 2, 800.0, 2.0]));
    assert_eq!(figures("after"), json!([6, 8, 2, 400.0, 1.0]));
}

#[test]
fn two_files_or_two_prompts_are_compared_and_what_was_not_counted_is_unknown() {
    let scratch = shop();
    let files = scratch.json("compare results.json#baseline folded.jsonl");
    assert_eq!([&files["tasks"], &files["after"]["passed"]], [4, 3]);

    let prompts = scratch.json("compare prompts.json 1 2");
    assert_eq!(
        [&prompts["before"]["passed"], &prompts["after"]["passed"]],
        [0, 2]
    );
    assert!(prompts["after"]["in_tokens"].is_null() && prompts["after"]["model_calls"].is_null());
    assert_has(
        &scratch.ok("compare prompts.json 1 2"),
        &["promptfoo eval --no-cache --repeat 2"],
    );
    let refusal = scratch.refused("compare prompts.json folded.jsonl");
    assert_has(
        &refusal,
        &[
            "several providers or prompts",
            "2 is echo with the prompt \"Be kind.",
        ],
    );
    assert_has(
        &scratch.refused("compare tests/outage.json folded.jsonl"),
        &["holds no results"],
    );
}

#[test]
fn coverage_takes_routes_from_the_provider_or_else_from_what_passing_tests_declare() {
    let scratch = shop();
    let call = |(trace, agent)| json!({"trace_id": format!("p{trace}"), "agent": agent, "caller": "desk", "ts": 1});
    let agents = ["orders", "orders", "orders", "claims"];
    scratch.write("calls", lines((0..).zip(agents).map(call)));
    assert_eq!(
        scratch.json("coverage calls results.json")["traffic_covered"],
        0.75
    );

    assert_has(
        &scratch.refused("coverage calls prompts.json 2"),
        &["metadata: {route"],
    );
    scratch.write("tasks", lines([json!({"id": "One", "agents": ["orders"]})]));
    let declared = scratch.json("coverage calls prompts.json 2 --tasks tasks");
    assert_eq!(
        [&declared["traffic_covered"], &declared["traffic_declared"]],
        [0.0, 0.75]
    );
    scratch.refused("coverage calls prompts.json 1 --tasks tasks");
}

#[test]
fn a_config_and_its_results_give_the_same_tasks_which_grade_as_promptfoo_did() {
    let scratch = shop();
    scratch.write("onefold.toml", config(""));
    let report = convert(&scratch, "promptfooconfig.yaml");
    assert_eq!(
        column(&report["unconverted"], "assertion"),
        json!(["javascript: output.length < 200"])
    );
    assert_eq!(convert(&scratch, "results.json")["text"], report["text"]);
    assert_eq!(
        convert(&scratch, "prompts.yaml")["text"],
        convert(&scratch, "prompts.json")["text"]
    );

    let folded = r#"model desk
case $line in
  *crash*) exit 1 ;;
  *Where*) reply "Order A-17 (2 items) arrives on Friday." ;;
  *Return*) reply "It is refunded." ;;
  *) reply "Hello. How can I help?" ;;
esac"#;
    scratch.write("app.sh", script(folded));
    scratch.run("run baseline --yes");
    let comparison = scratch.json("compare folded.jsonl baseline");
    assert_eq!(
        [&comparison["tasks"], &comparison["after"]["passed"]],
        [4, 3]
    );
    assert_eq!(comparison["changed"], json!([]));
}

#[test]
fn whatever_would_grade_differently_is_named_and_not_converted() {
    let tests = "
assertionTemplates:
  polite: &polite {type: icontains, value: no}
tests:
  - vars: {say: Hello, id: 7}
    assert:
      - $ref: '#/assertionTemplates/polite'
      - {type: assert-set, assert: [{type: not-contains-all, value: 'a, \"b,c\"'}]}
      - {<<: *polite, weight: 0}
      - {type: contains, value: x, transform: output.name}
      - {type: regex, value: '[^]'}
      - {type: contains, value: '{{missing}}'}
  - {vars: {say: Either}, threshold: 0.5, assert: [*polite]}
";
    let scratch = Scratch::with("tests.yaml", tests);
    assert_has(&scratch.refused("tasks --from tests.yaml"), &["--user-var"]);
    let report = convert(&scratch, "tests.yaml --user-var say");
    let checks =
        json!({"answer_includes": ["no"], "answer_excludes": [r"(?-i)(?s)\A(?=.*a)(?=.*b,c)"]});
    let task =
        json!({"id": "Hello", "turns": ["Hello"], "checks": checks, "say": "Hello", "var_id": 7});
    assert_eq!(report["text"], lines([task]));
    assert_eq!(report["unconverted"].as_array().unwrap().len(), 5);
    assert_eq!(column(&report["left_out"], "test"), json!(["Either"]));

    scratch.write("tests.yaml", "tests: file://tests.py");
    assert_has(
        &scratch.refused("tasks --from tests.yaml"),
        &["promptfoo eval -o results.json"],
    );
}
