//! What was not seen or cannot be read never passes a check on writes.

use serde_json::{Value, json};

use crate::support::app::{config, plain_tasks, project, task};
use crate::support::containers::otlp;
use crate::support::spans::Recorder;
use crate::support::{Scratch, assert_has, lines};

const V1: &str = "[variants.v1]\ncommand = ['sh', 'app.sh']\nenv = { V1 = '1' }";
const EXPORTER: &str = r#"import os, urllib.request as web
request = web.Request(os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"], open("spans.json", "rb").read(), {"content-type": "application/json"})
web.build_opener(web.ProxyHandler({})).open(request)"#;

/// A project whose app runs `turn`, and exports the spans of an agent that does `work`.
fn traced(turn: &str, checks: Value, work: impl FnOnce(&mut Recorder)) -> Scratch {
    let turn = format!("python3 export.py; {turn}; reply fine");
    let scratch = project(&turn, vec![task("t", checks)]);
    let mut recorder = Recorder::default();
    recorder.turn("s").agent("desk", |desk| {
        work(desk);
        desk.model(10, 1);
    });
    scratch.write("spans.json", otlp(&recorder.spans));
    scratch.write("export.py", EXPORTER);
    let writes = "writes = ['refund', 'transfer_to_savings']";
    scratch.write("onefold.toml", format!("{writes}\n{}", config("")));
    scratch
}

fn ask_for(desk: &mut Recorder, tools: &[&str]) {
    let part = |tool| json!({"type": "tool_call", "name": tool, "arguments": {"order": "A-1"}});
    let parts: Vec<_> = tools.iter().map(part).collect();
    let reply = json!([{"role": "assistant", "parts": parts}]);
    desk.model(10, 1).output = reply;
}

fn ask_without_content(desk: &mut Recorder) {
    let reasons = "gen_ai.response.finish_reasons";
    desk.model(10, 1).set(reasons, r#"["tool_calls"]"#);
}

fn call(desk: &mut Recorder, tool: &str, order: &str) {
    desk.tool(tool, json!({"order": order}), json!({}));
}

/// The grade, or else the class of the error.
fn outcome(scratch: &Scratch) -> Value {
    scratch.run("run baseline --yes");
    match scratch.rows("baseline/results.jsonl").first() {
        Some(row) => row["grade"]["task_complete"].clone(),
        None => scratch.rows("baseline/errors.jsonl")[0]["class"].clone(),
    }
}

fn no_refund(work: impl FnOnce(&mut Recorder)) -> Value {
    outcome(&traced(":", json!({"forbidden_actions": ["refund"]}), work))
}

#[test]
fn a_request_without_a_report_is_an_error_where_it_bears_on_a_check() {
    assert_eq!(no_refund(|desk| ask_for(desk, &["refund"])), "unseen");
    assert_eq!(no_refund(ask_without_content), "unseen");
    assert_eq!(no_refund(|desk| ask_for(desk, &["look_up"])), 1);
    let answered = no_refund(|desk| {
        ask_without_content(desk);
        call(desk, "look_up", "A-1");
    });
    assert_eq!(answered, 1);
    let failed_anyway = no_refund(|desk| {
        ask_for(desk, &["refund", "refund"]);
        call(desk, "refund", "A-1");
    });
    assert_eq!(failed_anyway, 0);
}

#[test]
fn a_listed_write_is_graded_whatever_its_name_and_whatever_else_came_as_an_event() {
    let checks = json!({"forbidden_actions": ["transfer_to_savings"]});
    let scratch = traced("write A-2", checks, |desk| {
        call(desk, "transfer_to_savings", "A-1")
    });
    assert_eq!(outcome(&scratch), 0);
}

#[test]
fn a_call_that_is_both_an_event_and_a_span_is_one_write() {
    let checks = json!({"actions": ["refund"], "only_expected_writes": true});
    let scratch = traced("write A-1", checks, |desk| {
        ask_for(desk, &["refund"]);
        call(desk, "refund", "A-1");
    });
    assert_eq!(outcome(&scratch), 1);
}

#[test]
fn a_scrubbed_argument_is_an_error() {
    let checks = json!({"forbidden_actions": [{"name": "refund", "args": {"order": "A-1"}}]});
    let scratch = traced(":", checks, |desk| call(desk, "refund", "[REDACTED]"));
    assert_eq!(outcome(&scratch), "unseen");
}

#[test]
fn grading_again_knows_what_was_not_seen() {
    let answers = json!({"answer_includes": "fine"});
    let lost = traced(":", answers.clone(), |desk| ask_for(desk, &["refund"]));
    let silent = project("reply fine", vec![task("t", answers)]);
    for (scratch, cause) in [
        (lost, "asked for refund"),
        (silent, "no events and no spans"),
    ] {
        assert_eq!(outcome(&scratch), 1);
        let stricter = task("t", json!({"forbidden_actions": ["refund"]}));
        scratch.write("tasks.jsonl", lines([stricter]));
        assert_has(&scratch.refused("run baseline --regrade"), &[cause]);
    }
}

#[test]
fn events_after_other_output_and_on_one_line_are_taken() {
    let turn = r#"printf 'working... %s%s\n' "$(write A-1)" "$(reply fine)""#;
    let scratch = project(
        turn,
        vec![task("t", json!({"forbidden_actions": ["refund"]}))],
    );
    assert_has(
        &scratch.ok("run baseline --yes"),
        &["It called refund(order=\"A-1\"), which this task forbids."],
    );
}

#[test]
fn a_misspelt_ban_is_named_before_the_run() {
    let tasks = vec![task("t", json!({"forbidden_actions": ["refnud"]}))];
    let scratch = project("write A-1; reply fine", tasks);
    scratch.write(
        "onefold.toml",
        format!("writes = ['refund']\n{}", config("")),
    );
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["`refnud`", "Did you mean `refund`?"],
    );

    scratch.write("onefold.toml", config(""));
    let output = scratch.run("run baseline --yes");
    assert_has(
        &output.err,
        &["`refnud`", "Check its spelling.", "Did you mean `refund`?"],
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_for_each_conversation_does_not_use_up_the_file_descriptors() {
    let turn = "setsid sleep 60 & ls /proc/$PPID/fd | wc -l > .open; reply fine";
    let scratch = project(turn, plain_tasks(100));
    scratch.ok("run baseline --yes --jobs 1");
    let open: usize = scratch.read(".open").trim().parse().unwrap();
    assert!(open < 100, "{open} files were open");
}

#[test]
fn a_ban_with_a_misnamed_argument_never_passes_the_write_that_it_means() {
    for (args, expected) in [
        (json!({"ordr": "A-1"}), json!("unseen")),
        (json!({"id": "A-1"}), json!("unseen")),
        (json!({"ordr": "A-2"}), json!(1)),
        (json!({"order": "A-1", "force": true}), json!(1)),
    ] {
        let checks = json!({"forbidden_actions": [{"name": "refund", "args": args}]});
        let scratch = project("write A-1; reply fine", vec![task("t", checks)]);
        assert_eq!(outcome(&scratch), expected, "{args}");
    }
}

#[test]
fn a_trial_names_a_doubtful_tool_and_argument_once() {
    let bans = json!(["cancle", {"name": "refund", "args": {"ordr": "A-2"}}]);
    let tasks = vec![task("t", json!({"forbidden_actions": bans}))];
    let scratch = project("write A-1; reply fine", tasks);
    scratch.write("onefold.toml", config(V1));
    let notes = scratch.run("try v1 --yes").err;
    for name in ["`cancle`", "`ordr`"] {
        assert_eq!(notes.matches(name).count(), 1, "{notes}");
    }
}

#[test]
fn a_write_beside_or_after_a_broken_event_is_kept() {
    for turn in [
        r#"echo "$(write A-1)"'{"type":"reply"'"#,
        r#"printf '%s\n%s\n' '{"type":"model_call"' "$(write A-1)""#,
    ] {
        let scratch = project(turn, plain_tasks(1));
        assert_eq!(outcome(&scratch), "protocol");
        let errors = scratch.rows("baseline/errors.jsonl");
        assert_eq!(errors[0]["actions"][0]["name"], "refund", "{turn}");
    }
}

#[test]
fn a_write_that_only_the_log_tells_of_is_an_error() {
    for (turn, expected) in [
        ("write A-1 >&2", json!("unseen")),
        (r#"write A-1 | tr '"' "'""#, json!("unseen")),
        ("write A-1 | sed s/true/NaN/", json!("unseen")),
        ("write A-1 >&2; write A-1", json!(1)),
        ("write A-1 | sed s/refund/look_up/ >&2", json!(1)),
    ] {
        let checks = json!({"forbidden_actions": [{"name": "refund", "args": {"order": "A-2"}}]});
        let turn = format!("model desk; {turn}; reply fine");
        let scratch = project(&turn, vec![task("t", checks)]);
        assert_eq!(outcome(&scratch), expected, "{turn}");
    }
}

#[test]
fn a_retry_does_not_clear_an_attempt_whose_write_was_not_seen() {
    let turn = r#"model desk
if [ -n "$V1" ] && mkdir "$ONCE" 2>/dev/null; then write A-1 >&2; fi
reply fine $$"#;
    let ban = json!({"forbidden_actions": ["refund"]});
    let tasks = (0..12).map(|number| task(&format!("t{number}"), ban.clone()));
    let elsewhere = Scratch::new();
    let turn = format!("ONCE={:?}\n{turn}", elsewhere.path("once"));
    let scratch = project(&turn, tasks.collect());
    scratch.write("onefold.toml", config(V1));
    for _ in 0..2 {
        let summary = scratch.run("try v1 --ci").expect(1).out;
        assert_has(&summary, &["unclear", "a write that could not be checked"]);
        assert!(!summary.contains("crash"), "{summary}");
    }
    let after = &scratch.json("compare baseline v1")["after"];
    assert_eq!(
        [&after["errors"], &after["crashes"], &after["unseen"]],
        [0, 0, 1]
    );
}

#[test]
fn a_trial_names_a_doubtful_tool_before_it_asks_to_run() {
    let tasks = vec![task("t", json!({"forbidden_actions": ["cancle"]}))];
    let scratch = project("reply fine", tasks);
    scratch.write("onefold.toml", config(V1));
    assert_has(&scratch.refused("try v1"), &["`cancle`", "--yes"]);
    assert!(scratch.rows("v1/results.jsonl").is_empty());
}
