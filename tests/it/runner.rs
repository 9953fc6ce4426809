//! Nothing is lost, nothing is left running, and nothing runs unasked.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::app::{config, has_ended, plain_tasks, project, script, wait_until};
use crate::support::{Output, Scratch, assert_has, column};

#[track_caller]
fn assert_each_run_once(scratch: &Scratch, count: usize) {
    let rows = scratch.rows("baseline/results.jsonl");
    let runs: BTreeSet<_> = rows
        .iter()
        .map(|row| format!("{} {}", row["prompt_id"], row["rep"]))
        .collect();
    assert_eq!([rows.len(), runs.len()], [count, count]);
}

#[test]
fn nothing_runs_without_the_sandbox_line_or_without_a_yes() {
    let scratch = project("touch ran; reply fine", plain_tasks(2));
    assert_has(
        &scratch.refused("run baseline --reps 3"),
        &["6 conversations", "--yes"],
    );
    scratch.write("onefold.toml", config("").replace("true", "false"));
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["sandboxed = true"],
    );
    assert_has(
        &scratch.refused("run baselin --yes"),
        &["Did you mean `baseline`"],
    );
    assert!(!scratch.path("ran").exists());
}

#[test]
fn errors_are_kept_apart_with_their_log_and_writes_and_run_again() {
    let turn = r#"[ -e .mended ] || case $line in
        *t1*) write A-1; echo boom >&2; exit 7 ;;
        *t2*) sleep 600 & echo $! > .pid; wait ;;
        *t3*) echo '{"type":"tool_call","name":"refund","args":NaN}' ;;
        *t4*) reply one ;;
    esac; model router; reply fine"#;
    let scratch = project(turn, plain_tasks(5));
    assert_has(
        &scratch.run("run baseline --yes --timeout 2").expect(3).out,
        &["1 of 1 run passed, and 4 errored"],
    );
    let mut errors = scratch.rows("baseline/errors.jsonl");
    errors.sort_by_key(|error| error["prompt_id"].to_string());
    assert_eq!(
        column(&json!(errors), "class"),
        json!(["crash", "timeout", "protocol", "protocol"])
    );
    assert_eq!(
        json!([errors[0]["log"], errors[0]["actions"]]),
        json!(["boom", [{"name": "refund", "args": {"order": "A-1"}}]])
    );
    wait_until("the app's child ends", || has_ended(&scratch.path(".pid")));
    scratch.write(".mended", "");
    scratch.ok("run baseline --yes");
    assert_each_run_once(&scratch, 5);
    assert_eq!(scratch.rows("baseline/errors.jsonl").len(), 4);
}

#[test]
fn a_broken_set_up_stops_early_and_its_errors_do_not_count_once_it_is_mended() {
    let scratch = project("echo no module >&2; exit 1", plain_tasks(20));
    let output = scratch.run("run baseline --yes --jobs 1").expect(3);
    assert_has(
        &(output.err + &output.out),
        &["first 3 conversations", "no module"],
    );
    scratch.write("app.sh", script("reply fine"));
    scratch.ok("run baseline --yes --reps 2");
    assert_eq!(scratch.rows("baseline/errors.jsonl").len(), 3);
    assert_eq!(
        scratch.json("compare baseline baseline")["verdict"],
        "holds"
    );
}

#[test]
fn a_run_that_is_interrupted_or_killed_resumes_and_leaves_no_process() {
    for (signal, code) in [("INT", Some(130)), ("KILL", None)] {
        let turn = "[ -e .go ] || case $line in *t3*) sleep 600 & echo $! > .new; mv .new .pid; wait ;; esac
            reply fine";
        let scratch = project(turn, plain_tasks(6));
        let mut run = scratch
            .command("run baseline --yes --jobs 1")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("t3 starts", || scratch.path(".pid").exists());
        assert_has(
            &scratch.refused("run baseline --yes"),
            &["another onefold is running baseline"],
        );
        Output::of(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", run.id())]))
            .expect(0);
        assert_eq!(run.wait().unwrap().code(), code);
        wait_until("the app's child ends", || has_ended(&scratch.path(".pid")));
        assert_each_run_once(&scratch, 3);
        scratch.write(".go", "");
        scratch.ok("run baseline --yes");
        assert_each_run_once(&scratch, 6);
        assert!(scratch.rows("baseline/errors.jsonl").is_empty());
    }
}

#[test]
fn a_run_that_is_killed_leaves_no_worktree() {
    let scratch = Scratch::new();
    let seen = scratch.path("folder");
    let turn = format!("pwd > new; mv new {}; sleep 600", seen.display());
    let project = project(&turn, plain_tasks(1));
    project.write("onefold.toml", config("git = 'main'"));
    project.commit_all();
    let mut command = project.command("run baseline --yes");
    let mut run = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until("the app starts", || seen.exists());
    assert_eq!(project.git("worktree list").lines().count(), 1);
    let folder = std::path::PathBuf::from(scratch.read("folder").trim());
    assert!(folder.join("app.sh").exists());

    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the worktree is gone", || !folder.exists());
}

#[test]
fn a_full_disk_stops_the_run_and_it_resumes() {
    let scratch = project("model router; reply fine", plain_tasks(3));
    let limited = format!(
        "trap '' XFSZ; ulimit -f 8; exec {} run baseline --yes --reps 9",
        env!("CARGO_BIN_EXE_onefold")
    );
    let output = Output::of(
        Command::new("sh")
            .args(["-c", &limited])
            .current_dir(scratch.path("")),
    )
    .expect(3);
    assert_has(&output.err, &["cannot write", "resumes"]);
    scratch.ok("run baseline --yes --reps 9");
    assert_each_run_once(&scratch, 27);
}

#[test]
fn an_app_that_floods_its_output_is_still_heard() {
    let turn = r#"head -c 30000000 /dev/zero; echo; yes '{"level":1}' | head -n 20000; yes | head -c 300000 >&2; reply fine"#;
    let scratch = project(turn, plain_tasks(1));
    assert_has(&scratch.ok("run baseline --yes"), &["1 of 1"]);
    assert!(
        scratch
            .path("single-loop/runs/baseline/logs/t0_rep0.log")
            .metadata()
            .unwrap()
            .len()
            <= 64 << 10
    );
}

#[test]
fn a_token_limit_stops_resumably_and_the_estimate_stands_beside_the_use() {
    let scratch = project("model router; reply fine", plain_tasks(5));
    assert_has(
        &scratch
            .run("run baseline --yes --jobs 1 --max-tokens 200")
            .expect(3)
            .err,
        &["--max-tokens 200"],
    );
    assert_each_run_once(&scratch, 2);
    let output = scratch.run("run baseline --yes").expect(0);
    assert_has(&output.err, &["3 conversations", "| Input tokens | 300 |"]);
    assert_has(&output.out, &["| Input tokens | 300 | 300 to 300 | 300 |"]);
}

#[test]
fn set_up_and_teardown_surround_each_conversation_and_the_context_reaches_the_app() {
    let task = json!({"id": "t", "customer": "C-7", "turns": ["hi"], "checks": {"answer_includes": ["fine"]}});
    let scratch = project("echo $start >> steps.log; reply fine", vec![task]);
    let step =
        |name: &str| format!("{name} = ['sh', '-c', 'echo {name} $ONEFOLD_REP >> steps.log']\n");
    scratch.write("onefold.toml", config(&(step("setup") + &step("teardown"))));
    scratch.ok("run baseline --yes --reps 2");
    let log = scratch.read("steps.log");
    let steps: Vec<_> = log
        .lines()
        .map(|line| {
            if line.contains(r#""context":{"customer":"C-7"}"#) {
                "app"
            } else {
                line
            }
        })
        .collect();
    assert_eq!(
        steps,
        [
            "setup 0",
            "app",
            "teardown 0",
            "setup 1",
            "app",
            "teardown 1"
        ]
    );
}

#[test]
fn init_writes_a_config_that_loads_and_never_overwrites() {
    let scratch = Scratch::new();
    scratch.ok("init --adapter node --skill --traces it's/");
    assert_has(&scratch.refused("run baseline --yes"), &["is a draft"]);
    assert_has(
        &scratch.read(".claude/skills/onefold/SKILL.md"),
        &["name: onefold"],
    );
    scratch.write("adapter.mjs", "mine");
    assert_has(
        &scratch.run("init --adapter node").expect(0).err,
        &["Kept your adapter.mjs"],
    );
    assert_eq!(scratch.read("adapter.mjs"), "mine");
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_that_the_app_starts_is_stopped_too() {
    let scratch = project(
        "setsid sh -c 'echo $$ > .new; mv .new .pid; exec sleep 600' &
        until [ -e .pid ]; do sleep 0.01; done; reply fine",
        plain_tasks(1),
    );
    scratch.ok("run baseline --yes");
    wait_until("the daemon ends", || has_ended(&scratch.path(".pid")));
}

#[test]
fn a_rate_limit_is_not_called_a_broken_set_up() {
    let scratch = project("echo 'Error code: 429' >&2; exit 1", plain_tasks(6));
    let output = scratch.run("run baseline --yes --jobs 1").expect(3);
    assert_has(&output.err, &["the first 3", "lower --jobs"]);
    assert!(!output.err.contains("set-up is broken"), "{}", output.err);
}
