//! What never holds: a change that was not made, code that was not scored, and harm in a pull request.

use serde_json::json;

use super::{FOLD, TOPICS, shop};
use crate::support::app::{config, plain_tasks, project, script, task};
use crate::support::{Scratch, assert_has, lines};

const V1: &str = "[variants.v1]\ncommand = ['sh', 'app.sh']\nenv = { V1 = '1' }\n";

/// A committed app with a scored baseline, whose ten tasks all reach `billing`.
fn scored_app() -> Scratch {
    let scratch = project("model desk; model billing; reply fine $$", plain_tasks(10));
    scratch.commit_all();
    scratch.ok("run baseline --reps 2 --yes");
    scratch
}

#[test]
fn a_fold_whose_agent_still_runs_is_stopped_early_and_cannot_be_kept() {
    let scratch = scored_app();
    scratch.write("app.sh", script("model billing; reply fine $$"));
    assert_has(
        &scratch.run("try fold:billing --yes").expect(1).out,
        &["fold:billing was not made: v1 still runs billing."],
    );
    assert_eq!(scratch.rows("v1/results.jsonl").len(), 2);
    assert_has(&scratch.refused("decide v1 keep --why x"), &["not made"]);
    scratch.run("try v1 --ci --summary /dev/null").expect(1);

    scratch.write("app.sh", script("model desk; reply fine $$"));
    assert_has(
        &scratch.ok("try fold:billing --yes"),
        &["v1 (fold:billing) against baseline: holds"],
    );
    scratch.ok("decide v1 keep");
}

#[test]
fn finished_results_are_judged_by_their_routes_and_aliases() {
    for (change, route, verdict, words) in [
        (
            "fold:a",
            json!(["desk", "a-2"]),
            "incomplete",
            "still runs a.",
        ),
        (
            "merge:a+b",
            json!(["a-2", "b"]),
            "incomplete",
            "still runs a and b apart",
        ),
        ("merge:a+b", json!(["a", "a-2"]), "holds", "keep it"),
        ("as-tool:a", json!(["a", "b"]), "holds", "keep it"),
        (
            "fold:a",
            json!(null),
            "holds",
            "Whether fold:a was made is unknown",
        ),
    ] {
        let settings = format!("[agents.a]\naliases = ['a-*']\n[variants.v1]\nchange = '{change}'");
        let scratch = Scratch::with("onefold.toml", settings);
        for (variant, route) in [("baseline", json!(["a", "b"])), ("v1", route)] {
            let row = |rep| json!({"id": "t", "rep": rep, "grade": {"ok": 1}, "route": route});
            let path = format!("single-loop/runs/{variant}/results.jsonl");
            scratch.write(&path, lines((0..24).map(row)));
        }
        scratch.ok("plan");
        let heading = format!("Against baseline: {verdict}");
        assert_has(&scratch.read("single-loop/PLAN.md"), &[&heading, words]);
        let status = if verdict == "holds" { 0 } else { 2 };
        scratch.run("decide v1 keep --why x").expect(status);
    }
}

#[test]
fn any_change_to_an_app_with_no_edit_is_refused() {
    let scratch = shop(&TOPICS, "[variants.v1]\nCOMMAND\nchange = 'as-tool:logs'\n");
    assert_has(
        &scratch.refused("try v1 --yes"),
        &["was not made", "same code"],
    );
    assert!(scratch.rows("baseline/results.jsonl").is_empty());
}

#[test]
fn an_edit_after_the_trial_needs_a_new_trial_or_a_reason() {
    let scratch = scored_app();
    scratch.write("app.sh", script("model desk; reply fine $$"));
    scratch.ok("try fold:billing --yes");
    scratch.write("app.sh", script("model desk; reply sorry $$"));
    for command in ["try fold:billing --yes", "decide v1 keep"] {
        assert_has(
            &scratch.refused(command),
            &["app.sh changed", "try v1 --fresh"],
        );
    }
    assert_has(
        &scratch.ok("plan"),
        &["Edited since: app.sh", "score it again"],
    );
    scratch.ok("decide v1 keep --why harmless");
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["edited after this trial", "harmless"],
    );
}

#[test]
fn a_pull_request_is_compared_with_its_base_as_it_is_now() {
    let broken = "case $line in *t1*) reply sorry ;; *) reply fine ;; esac";
    let scratch = project(broken, plain_tasks(3));
    scratch.write("onefold.toml", config(&format!("git = 'HEAD^1'\n{V1}")));
    scratch.commit_all();
    let commit = |turn: &str| {
        scratch.write("app.sh", script(turn));
        scratch.commit_all();
    };
    commit(&format!(":; {broken}"));
    scratch.ok("try v1 --ci");
    commit("reply fine");
    commit(broken);
    assert_has(&scratch.run("try v1 --ci").expect(1).out, &["worse", "t1"]);
}

#[test]
fn a_refused_try_leaves_the_project_as_it_was() {
    let leaves_alone = |scratch: &Scratch, command: &str, status: i32| {
        scratch.ok("plan");
        scratch.commit_all();
        scratch.run(command).expect(status);
        assert_eq!(scratch.git("status --porcelain"), "", "{command}");
    };
    for (command, status) in [
        ("try fold:retrns --yes", 2),
        ("try fold:returns --yes", 1),
        ("try fold:returns --accept-gap", 2),
    ] {
        let scratch = shop(&["parcel", "device"], "");
        scratch.ok("run baseline --reps 2 --yes");
        scratch.write(
            "app.sh",
            format!("GONE=returns\n{}", scratch.read("app.sh")),
        );
        leaves_alone(&scratch, command, status);
    }

    let without_traces = scored_app();
    without_traces.write("app.sh", script("model desk; reply fine"));
    leaves_alone(&without_traces, "try fold:biling --yes", 2);

    let unsandboxed = shop(&TOPICS, FOLD);
    let settings = unsandboxed.read("onefold.toml");
    unsandboxed.write("onefold.toml", settings.replace("sandboxed = true", ""));
    leaves_alone(&unsandboxed, "try v1 --yes --accept-gap", 2);

    let desk = Scratch::copy_of("bike-desk");
    desk.write(
        "tasks.jsonl",
        desk.read("tasks.jsonl").lines().next().unwrap(),
    );
    leaves_alone(&desk, "try fold:membership", 1);
}

#[test]
fn a_pull_request_that_stops_early_after_harm_fails_with_a_summary() {
    let checks = json!({"forbidden_actions": ["refund"]});
    let tasks = (0..6).map(|number| task(&format!("t{number}"), checks.clone()));
    let scratch = project(
        "model desk; [ -z \"$V1\" ] || write 7; reply fine $$",
        tasks.collect(),
    );
    scratch.write("onefold.toml", config(V1));
    scratch.ok("run baseline --reps 2 --yes");
    scratch
        .run("try v1 --ci --jobs 1 --max-tokens 400 --summary pr.md")
        .expect(1);
    assert_has(&scratch.read("pr.md"), &["stopped early"]);
}

#[test]
fn a_pull_request_that_breaks_down_after_every_task_has_passed_once_fails() {
    let turn = "[ \"$V1$ONEFOLD_REP\" != 11 ] || exit 1; reply fine $$";
    let scratch = project(turn, plain_tasks(13));
    scratch.write("onefold.toml", config(V1));
    scratch.run("try v1 --ci --jobs 1").expect(1);
}

#[test]
fn where_lower_is_better_a_rise_is_worse() {
    let scratch = Scratch::with("onefold.toml", "lower_is_better = true");
    for (variant, grade) in [("baseline", 0), ("v1", 1)] {
        let row = |rep| json!({"id": "t", "rep": rep, "grade": {"faults": grade}});
        let path = format!("single-loop/runs/{variant}/results.jsonl");
        scratch.write(&path, lines((0..10).map(row)));
    }
    let plan = scratch.json("plan");
    let trial = &plan["changes"][0]["trial"];
    assert_eq!(trial["comparison"]["verdict"], "worse");
    assert_eq!(trial["grid"][0][1], json!(["++++++++++", "----------"]));
    assert_eq!(plan["evals"]["never_pass"], json!([]));
}
