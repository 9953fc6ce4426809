//! A row is of the code that it claims, and keeping that code leaves nothing in the user's repository.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use crate::support::app::{config, plain_tasks, project, script};
use crate::support::{Output, Scratch, assert_has, lines};

const RUN_FILE: &str = "single-loop/runs/baseline/run.json";

fn answers(scratch: &Scratch) -> Vec<Value> {
    let rows = scratch.rows("baseline/results.jsonl");
    rows.iter().map(|row| row["answer"].clone()).collect()
}

/// A turn that does something once, in the conversation of the task `t1`.
fn once(outside: &Scratch, action: &str) -> String {
    let mark = outside.path("done");
    let mark = mark.display();
    format!("case $line in *t1*) [ -e {mark} ] || {{ touch {mark}; {action}; }};; esac")
}

#[test]
fn reruns_use_the_old_files_of_nested_repositories_and_files_that_git_skips() {
    let scratch = project("reply $(cat */word skipped assumed)", plain_tasks(1));
    let files = ["module/word", "nested/word", "skipped", "assumed"];
    for file in files {
        scratch.write(file, "old\n");
    }
    for command in ["init -q", "add -A", "commit -qm all"] {
        scratch.git(&format!("-C module {command}"));
    }
    scratch.git("init -q");
    scratch.git("submodule add -q ./module module");
    scratch.git("add app.sh skipped assumed");
    scratch.git("commit -qm all");
    scratch.git("-C nested init -q");
    scratch.git("update-index --skip-worktree skipped");
    scratch.git("update-index --assume-unchanged assumed");
    scratch.ok("run baseline --yes");

    for (file, reps) in files.into_iter().zip(2..) {
        scratch.write(file, "new\n");
        scratch.git("gc -q --prune=now");
        let output = scratch.run(&format!("run baseline --yes --reps {reps}"));
        assert_has(&output.expect(0).err, &[&format!("{file} changed")]);
        scratch.write(file, "old\n");
    }
    assert_eq!(answers(&scratch), ["old old old old"; 5]);

    scratch.write("module/word", "new\n");
    scratch.write("onefold.toml", config("git = 'HEAD'"));
    scratch.ok("run baseline --yes --fresh");
    assert_eq!(answers(&scratch), ["old old old"]);
}

#[test]
fn a_run_that_meets_an_edit_goes_on_with_the_old_code() {
    for file in ["prompts/system.txt", "data/limits.json", "persona"] {
        let outside = Scratch::new();
        let edit = once(&outside, &format!("echo new > {file}"));
        let scratch = project(&format!("{edit}; reply $(cat {file})"), plain_tasks(3));
        scratch.write(file, "old\n");
        scratch.commit_all();
        let output = scratch.run("run baseline --yes -j1").expect(0);
        assert_has(
            &output.err,
            &[&format!("{file} changed while baseline ran")],
        );
        assert_eq!(answers(&scratch), ["old"; 3]);
    }
}

#[test]
fn outside_git_an_edit_stops_the_run_and_undoing_it_resumes() {
    let outside = Scratch::new();
    let edit = once(&outside, "echo new > persona.txt");
    let scratch = project(&format!("{edit}; reply $(cat persona.txt)"), plain_tasks(3));
    scratch.write("persona.txt", "old\n");
    scratch.run("run baseline --yes -j1").expect(3);
    assert_has(&scratch.refused("run baseline --yes"), &["persona.txt"]);
    assert_eq!(answers(&scratch), ["old"]);
    scratch.write("persona.txt", "old\n");
    scratch.ok("run baseline --yes");
    assert_eq!(answers(&scratch), ["old"; 3]);
}

#[test]
fn after_a_kill_state_does_not_block_and_an_edit_is_not_mixed_in() {
    for is_in_git in [false, true] {
        let outside = Scratch::new();
        let pid = outside.path("pid");
        let edit = if is_in_git { "echo new > word.md" } else { ":" };
        let kill = format!(
            "{edit}; echo 1 > data/late.json; until [ -s {0} ]; do sleep 0.01; done; kill -9 $(cat {0})",
            pid.display()
        );
        let kill = once(&outside, &kill);
        let turn = format!("echo $$ > data/state.json; {kill}; reply $(cat word.md)");
        let scratch = project(&turn, plain_tasks(3));
        scratch.write("data/state.json", "0");
        scratch.write("word.md", "old\n");
        if is_in_git {
            scratch.commit_all();
        }
        let mut run = scratch.command("run baseline --yes -j1").spawn().unwrap();
        outside.write("pid", run.id().to_string());
        assert_eq!(run.wait().unwrap().code(), None);
        scratch.ok("run baseline --yes");
        assert_eq!(answers(&scratch), ["old"; 3]);
    }
}

#[test]
fn in_a_shared_repository_only_what_the_app_can_reach_counts() {
    let outside = Scratch::new();
    let edit = once(&outside, "echo 2 > $(ls ../w*/ui.ts)");
    let turn = format!("{edit}; . ../common/load.sh; reply $word $(cat key.env)");
    let scratch = Scratch::with("agent/app.sh", script(&turn));
    scratch.write("agent/tasks.jsonl", lines(plain_tasks(2)));
    let settings = config("");
    scratch.write(
        "agent/onefold.toml",
        format!("runs = '../single-loop/runs'\n{settings}"),
    );
    scratch.write("agent/.gitignore", "*.env\n");
    scratch.write("agent/key.env", "here");
    scratch.write("web/ui.ts", "1");
    scratch.write("common/load.sh", ". ../deeper/set.sh\n");
    scratch.write("deeper/set.sh", "word=old\n");
    scratch.commit_all();
    let run = |reps: u32| {
        let mut command = scratch.command(&format!("run baseline --yes -j1 --reps {reps}"));
        Output::of(command.current_dir(scratch.path("agent"))).expect(0)
    };
    run(1);
    run(2);
    assert_eq!(scratch.read("web/ui.ts"), "2\n");
    assert_eq!(answers(&scratch), ["old here"; 4]);
    scratch.write("deeper/set.sh", "word=new\n");
    assert_has(&run(3).err, &["deeper/set.sh changed"]);
    assert_eq!(answers(&scratch)[4..], ["old"; 2]);
}

#[test]
fn a_report_is_no_edit_until_someone_edits_it() {
    let scratch = project("reply fine", plain_tasks(1));
    scratch.commit_all();
    scratch.ok("run baseline --yes");
    scratch.ok("plan --html plan.html");
    let output = scratch.run("run baseline --yes --reps 2").expect(0);
    assert!(!output.err.contains("changed"), "{}", output.err);
    scratch.write("plan.html", "our own");
    let output = scratch.run("run baseline --yes --reps 3").expect(0);
    assert_has(&output.err, &["plan.html changed"]);
}

#[test]
fn results_are_hidden_in_a_folder_that_holds_the_users_files_and_those_are_not() {
    for runs in ["results", "."] {
        let scratch = project("reply fine", plain_tasks(1));
        scratch.write("onefold.toml", format!("runs = '{runs}'\n{}", config("")));
        scratch.commit_all();
        scratch.write("results/notes.txt", "ours");
        scratch.ok("run baseline --yes");
        scratch.ok("run baseline --yes --fresh");
        let status = scratch.git("status --porcelain -uall -- . :!single-loop");
        assert_eq!(status, "?? results/notes.txt\n");
        for folder in ["baseline", ".onefold"] {
            let metadata = scratch.path(runs).join(folder).metadata().unwrap();
            assert_eq!(metadata.permissions().mode() & 0o777, 0o700);
        }
    }
}

#[test]
fn a_snapshot_under_the_users_refs_is_moved_and_still_runs() {
    let scratch = project("reply $(cat word)", plain_tasks(1));
    scratch.commit_all();
    scratch.write("word", "old");
    scratch.ok("run baseline --yes");
    // This is how version 0.1.0 kept the code.
    scratch.git("add word");
    let tree = scratch.git("write-tree");
    let commit = scratch.git(&format!("commit-tree -m old {}", tree.trim()));
    scratch.git("reset -q");
    scratch.git(&format!(
        "update-ref refs/onefold/baseline/1 {}",
        commit.trim()
    ));
    let mut run: Value = serde_json::from_str(&scratch.read(RUN_FILE)).unwrap();
    run["scored_on"]["code"] = json!({"tree": {"tree": tree.trim(), "snapshot": commit.trim()}});
    scratch.write(RUN_FILE, run.to_string());
    std::fs::remove_dir_all(scratch.path("single-loop/runs/.onefold")).unwrap();

    scratch.write("word", "new");
    let output = scratch.run("try as-tool:billing --yes").expect(0);
    assert_has(&output.err, &["Moved 1 snapshot", "git gc --prune=now"]);
    assert_eq!(scratch.git("for-each-ref refs/onefold"), "");
    scratch.git("gc -q --prune=now");
    let objects = scratch.git("cat-file --batch-all-objects --batch-check");
    assert!(!objects.contains(tree.trim()));
    scratch.ok("run baseline --yes --reps 3");
    assert_eq!(answers(&scratch), ["old"; 3]);
}

#[test]
fn ctrl_c_during_a_git_call_is_an_interruption() {
    let scratch = project("reply fine", plain_tasks(1));
    scratch.commit_all();
    let path = std::env::var("PATH").unwrap();
    let interrupting = "case \"$*\" in *write-tree*) kill -INT 0;; esac";
    let tools = Scratch::with(
        "git",
        format!("#!/bin/sh\n{interrupting}\nPATH='{path}' exec git \"$@\"\n"),
    );
    std::fs::set_permissions(tools.path("git"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = scratch.command("run baseline --yes");
    command.env("PATH", format!("{}:{path}", tools.path("").display()));
    let output = Output::of(command.process_group(0)).expect(130);
    assert!(!output.err.contains("error"), "{}", output.err);
    scratch.ok("run baseline --yes");
}
