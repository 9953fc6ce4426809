//! Nothing that a run said reaches git or a pull request.

use serde_json::json;

use crate::support::app::{config, project, task};
use crate::support::{Scratch, assert_has, fixture, lines};

/// It puts `$SECRET` in a log, a key, a value, a result, an error and a reply.
const APP: &str = r#"SECRET=$(echo MARK)ER
model desk
echo "log of $SECRET" >&2
[ -z "$V1" ] || echo '{"type":"tool_call","name":"refund","args":{"order":"'$SECRET'","'$SECRET'":1},"result":"'$SECRET'","writes":true}'
case $V1$ONEFOLD_TASK$ONEFOLD_REP in
  1crash1) exit 1 ;;
  *error1) echo '{"type":"error","message":"'$SECRET'"}'; exit 1 ;;
esac
reply fine $SECRET $V1 $$"#;

#[track_caller]
fn assert_git_gets_no_marker(scratch: &Scratch) {
    scratch.commit_all();
    let files = scratch.git("ls-files");
    assert_has(&files, &["decisions.jsonl", "PLAN.md"]);
    for file in files.lines() {
        let text = scratch.read(file);
        assert!(!text.contains("MARKER"), "{file}:\n{text}");
    }
}

#[test]
fn nothing_that_an_app_or_a_grader_said_is_committed() {
    let checks = json!({
        "answer_excludes": ["M.* 1 "],
        "actions": [{"name": "refund", "args": {"order": "7"}}],
        "only_expected_writes": true,
        "grader": ["sh", "grader.sh"],
    });
    let tasks = ["plain", "crash", "error"].map(|id| task(id, checks.clone()));
    let scratch = project(APP, tasks.into());
    let grader = r#"cat >/dev/null; echo '{"score":0,"reason":"MARK''ER"}'"#;
    scratch.write("grader.sh", grader);
    let v1 = "[variants.v1]\ncommand = ['sh', 'app.sh']\nenv = { V1 = '1' }";
    scratch.write("onefold.toml", config(v1));
    scratch.run("run baseline --reps 2 --yes");
    scratch.ok("agree baseline");
    scratch.run("try v1 --yes --max-reruns 0");
    scratch.run("try v1 --ci --max-reruns 0 --summary pr.md");
    scratch.ok("decide v1 revert");
    assert_has(
        &json!(scratch.rows("v1/results.jsonl")).to_string(),
        &["MARKER"],
    );
    assert_has(&scratch.read("pr.md"), &["refund(order, …)"]);
    assert_git_gets_no_marker(&scratch);
}

#[test]
fn nor_is_what_another_runner_wrote_or_where_it_wrote_it() {
    let elsewhere = Scratch::new();
    for (variant, grade) in [("baseline", 1), ("v1", 0)] {
        let row = |rep| {
            json!({
                "id": "t", "rep": rep, "grade": {"ok": grade}, "tags": ["MARKER"],
                "prompt": "MARKER", "answer": "MARKER",
                "checks": [{"name": "greets MARKER", "ok": grade == 1, "reason": "MARKER"}],
                "actions": [{"name": "refund", "args": {"MARKER": grade}}],
            })
        };
        let unscored = json!({"id": "t", "rep": 2, "status": "MARKER"});
        let rows = lines([row(0), row(1), unscored]) + "{\"id\": \"MARKER";
        elsewhere.write(&format!("MARKER/{variant}/results.jsonl"), rows);
    }
    let settings = format!("runs = {:?}", elsewhere.path("MARKER"));
    let scratch = Scratch::with("onefold.toml", settings);
    scratch.write(".gitignore", "onefold.toml");
    scratch.ok("agree baseline");
    scratch.ok("decide v1 revert");
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["refund(…)", "could not be read"],
    );
    assert_git_gets_no_marker(&scratch);
}

#[test]
fn a_personal_trace_id_that_version_1_stored_is_cited_by_a_reference() {
    let record = std::fs::read_to_string(fixture("stored/decisions-1.jsonl")).unwrap();
    let record = record.replace(&"0".repeat(30), "jane@example.com-");
    let scratch = Scratch::with("single-loop/decisions.jsonl", &record);
    scratch.write("onefold.toml", "");
    let json = scratch.json("plan").to_string();
    let plan = scratch.read("single-loop/PLAN.md");
    assert!(!json.contains("jane"), "{json}");
    assert!(!plan.contains("jane"), "{plan}");
    assert_eq!(scratch.read("single-loop/decisions.jsonl"), record);

    let call = |id| json!({"trace_id": id, "agent": "orders", "ts": 1});
    let ids = ["07", "0e", "3c"].map(|end| format!("jane@example.com-{end}"));
    scratch.write("calls.jsonl", lines(ids.map(call)));
    let (_, cited) = plan.split_once("Traces to look at: ").unwrap();
    let reference = cited.split([',', '\n']).next().unwrap();
    assert_has(reference, &["ref-"]);
    let shown = scratch.ok(&format!("show {reference} calls.jsonl"));
    assert_has(&shown, &["orders"]);
}
