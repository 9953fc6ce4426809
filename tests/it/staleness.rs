//! Results of different code or tasks are never mixed.

use serde_json::json;

use crate::support::app::{config, plain_tasks, project, script};
use crate::support::{assert_has, column, lines};

#[test]
fn more_repeats_run_on_the_code_that_was_scored() {
    let scratch = project("reply $(cat word.txt secret.env prepared)", plain_tasks(1));
    scratch.write(".gitignore", "*.env\nprepared\n");
    scratch.write(
        "onefold.toml",
        format!(
            "traces = ['export.jsonl']\n{}",
            config("env = { KEY = 'canary-key' }")
        ),
    );
    scratch.commit_all();
    for (name, text) in [
        ("word.txt", "fine\n"),
        ("secret.env", "env\n"),
        ("prepared", "ready"),
        ("export.jsonl", "{}"),
    ] {
        scratch.write(name, text);
    }
    let state = || {
        [
            scratch.git("status --porcelain"),
            scratch.git("for-each-ref") + &scratch.git("count-objects"),
            scratch.git("worktree list"),
            scratch.git("ls-files -s"),
        ]
    };
    let before = state();
    scratch.ok("run baseline --yes");
    assert_eq!(state(), before);
    let run: serde_json::Value =
        serde_json::from_str(&scratch.read("single-loop/runs/baseline/run.json")).unwrap();
    let snapshot = run["scored_on"]["code"]["snapshot"].as_str().unwrap();
    let store = "--git-dir=single-loop/runs/.onefold/snapshots";
    assert_eq!(
        scratch.git(&format!("{store} ls-tree -r --name-only {snapshot}")),
        ".gitignore\napp.sh\nword.txt\n"
    );

    scratch.write("word.txt", "edited\n");
    let more = "env = { KEY = 'canary-key' }\ncopy = ['secret.env']\nprepare = ['sh', '-c', 'echo ready > prepared']";
    scratch.write(
        "onefold.toml",
        format!("traces = ['export.jsonl']\n{}", config(more)),
    );
    assert_has(
        &scratch.run("run baseline --yes --reps 2").expect(0).err,
        &["word.txt changed", "old code"],
    );
    assert_eq!(
        column(&json!(scratch.rows("baseline/results.jsonl")), "answer"),
        json!(["fine env ready", "fine env ready"])
    );
    assert_eq!(scratch.git("worktree list"), before[2]);
    let record = scratch.read("single-loop/runs/baseline/run.json");
    assert_has(
        &record,
        &[
            scratch.git("rev-parse HEAD").trim(),
            "\"word.txt\"",
            "--reps",
        ],
    );
    assert!(!record.contains("canary-key"));
}

#[test]
fn an_app_that_loads_the_edited_tree_from_a_worktree_is_caught() {
    let scratch = project("reply fine", plain_tasks(1));
    scratch.commit_all();
    scratch.ok("run baseline --yes");
    scratch.write("app.sh", script("reply edited"));
    let output = crate::support::Output::of(
        scratch
            .command("run baseline --yes --reps 5")
            .env("SOURCE", scratch.path("app.sh")),
    );
    assert_has(&output.expect(3).err, &["editable install"]);
    assert_eq!(scratch.rows("baseline/results.jsonl").len(), 1);
}

#[test]
fn a_variant_can_be_a_commit() {
    let scratch = project("reply fine", plain_tasks(1));
    scratch.write("onefold.toml", config("git = 'main'"));
    scratch.commit_all();
    scratch.write("app.sh", script("reply edited"));
    assert_has(&scratch.ok("run baseline --yes"), &["1 of 1"]);
    scratch.commit_all();
    assert_has(&scratch.ok("run baseline --yes --reps 2"), &["2 of 2"]);
}

#[test]
fn what_changed_is_named_and_fresh_deletes_nothing() {
    let scratch = project("echo x >> state.txt; reply fine", plain_tasks(2));
    scratch.write("state.txt", "");
    scratch.ok("run baseline --yes");
    scratch.write("tasks.jsonl", lines(plain_tasks(3)));
    assert_has(&scratch.ok("run baseline --yes"), &["3 of 3"]);

    scratch.write(
        "tasks.jsonl",
        lines(plain_tasks(3)).replace("this is t1", "other words"),
    );
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["turns or the context of t1"],
    );
    scratch.write("tasks.jsonl", lines(plain_tasks(3)));
    scratch.write("onefold.toml", config("env = { MODEL = 'other' }"));
    assert_has(&scratch.refused("run baseline --yes"), &["env.MODEL"]);
    scratch.write("onefold.toml", config(""));
    scratch.write("app.sh", script("reply edited"));
    assert_has(
        &scratch.refused("run baseline --yes --reps 2"),
        &["app.sh changed", "cannot be had"],
    );

    scratch.refused("run baseline --fresh");
    assert_eq!(scratch.rows("baseline/results.jsonl").len(), 3);
    assert_has(&scratch.ok("run baseline --fresh --yes"), &["0 of 3"]);
    assert_eq!(scratch.rows("baseline.old-1/results.jsonl").len(), 3);
}

#[test]
fn a_new_file_and_an_edited_grader_are_never_mixed_in() {
    let scratch = project("reply fine $(cat word.txt)", plain_tasks(1));
    scratch.write(
        "tasks.jsonl",
        lines([json!({"id": "t", "turns": ["hi"], "checks": {"grader": ["sh", "judge.sh"]}})]),
    );
    scratch.write("judge.sh", "echo 1");
    scratch.commit_all();
    scratch.ok("run baseline --yes");
    scratch.write("word.txt", "new");
    scratch.ok("run baseline --yes --reps 2");
    assert_eq!(
        column(&json!(scratch.rows("baseline/results.jsonl")), "answer"),
        json!(["fine", "fine"])
    );
    scratch.write("judge.sh", "echo 0");
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["checks of t changed", "--regrade"],
    );
}

#[test]
fn a_project_that_version_1_stored_resumes_with_its_rows_and_its_notes() {
    let scratch = crate::support::Scratch::copy_of("stored/project-1");
    assert_has(
        &scratch.run("run baseline --yes --reps 2").expect(0).err,
        &["1 conversation"],
    );
    let rows = scratch.rows("baseline/results.jsonl");
    assert_eq!(
        (rows.len(), &rows[0]["variant_fingerprint"]),
        (2, &rows[1]["variant_fingerprint"])
    );
    assert_eq!(scratch.run("plan").expect(0).err, "");
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["It passes 2 of 2", "A note of our own."],
    );
}

#[test]
fn an_unedited_app_is_the_same_as_its_pinned_commit() {
    let scratch = project("model billing; reply fine $$", plain_tasks(1));
    scratch.write("onefold.toml", config("git = 'HEAD'"));
    scratch.write("module/word", "old");
    for command in ["init -q", "add -A", "commit -qm all"] {
        scratch.git(&format!("-C module {command}"));
    }
    scratch.git("init -q -b main");
    scratch.git("submodule add -q ./module module");
    scratch.write(".gitattributes", "*.txt text eol=crlf\n");
    scratch.write("windows.txt", "a\r\n");
    scratch.write("unix.txt", "a\n");
    scratch.commit_all();
    scratch.write(".env", "KEY=1");
    let refusal = scratch.refused("try as-tool:billing --yes");
    assert_has(&refusal, &["was not made", "same code", "`git add` them"]);

    let settings = scratch.read("onefold.toml");
    let own = "[variants.v1]\ncommand = ['sh', 'app.sh']\nchange = 'a shorter prompt'\n";
    scratch.write("onefold.toml", settings + own);
    assert_has(&scratch.refused("try v1 --yes"), &["same code"]);
    scratch.write("module/word", "new");
    assert_has(&scratch.ok("try v1 --yes"), &["holds"]);
}

#[test]
fn the_apps_own_state_is_no_change_from_its_pinned_commit() {
    let turn = "echo row >> a.db; model billing; reply fine $$";
    let scratch = project(turn, plain_tasks(12));
    scratch.write("onefold.toml", config("git = 'HEAD'"));
    scratch.write("a.db", "");
    scratch.commit_all();
    scratch.write("a.db", "row\n");
    for command in ["try as-tool:billing --yes", "try v1 --ci", "decide v1 keep"] {
        assert_has(&scratch.refused(command), &["was not made", "same code"]);
    }
    let trial = &scratch.json("plan")["changes"][0]["trial"];
    assert_eq!(trial["comparison"]["verdict"], "incomplete");
}
