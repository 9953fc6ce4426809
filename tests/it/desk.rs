//! The example desk: changes that apply themselves, chat and the demo.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Scratch, assert_has, column, fixture};

fn desk() -> Scratch {
    Scratch::copy_of("bike-desk")
}

fn edit(scratch: &Scratch, file: &str, old: &str, new: &str) {
    assert_has(&scratch.read(file), &[old]);
    scratch.write(file, scratch.read(file).replace(old, new));
}

#[test]
fn the_demo_catches_the_faulty_change_and_ends_on_the_finished_system() {
    let scratch = Scratch::new();
    let report = scratch.ok("demo here");
    assert_has(
        &report,
        &[
            "| fold:membership | worse | revert | 40/42 |",
            "| all kept changes | | | 42/42 |",
            "say nothing about real models",
        ],
    );
    assert_eq!(report.matches("| holds | keep |").count(), 4);
    assert_has(
        &scratch.read("here/single-loop/PLAN.md"),
        &["nothing is left on the worklist", "puts rides before docks"],
    );
    let files = |path: std::path::PathBuf| {
        onefold::agent::system::System::load(&path)
            .unwrap()
            .files()
            .unwrap()
    };
    assert_eq!(
        files(scratch.path("here/single-loop/variants/v5/system.toml")),
        files(fixture("bike-desk/finished/system.toml").into())
    );
    assert!(
        !scratch
            .path("here/single-loop/variants/v5/data.json")
            .exists()
    );
    assert_has(&scratch.refused("demo here"), &["not empty"]);
}

#[test]
fn its_own_runs_audit_as_its_shipped_traces_do() {
    let scratch = desk();
    edit(&scratch, "onefold.toml", "tasks.jsonl", "traffic.jsonl");
    scratch.ok("run baseline --reps 5");
    let [own, shipped] =
        ["audit single-loop/runs/baseline/spans", "audit"].map(|command| scratch.json(command));
    assert_eq!(
        column(&own["agents"], "verdict"),
        json!(["main", "merge", "merge", "fold", "fold", "as-tool", "keep"])
    );
    let tokens: u64 = scratch
        .rows("baseline/results.jsonl")
        .iter()
        .map(|row| row["in_tokens"].as_u64().unwrap())
        .sum();
    assert_eq!(
        [&own["input_tokens"], &shipped["input_tokens"]],
        [tokens; 2]
    );
}

#[test]
fn a_change_is_written_as_the_next_variant_and_the_same_command_resumes() {
    let scratch = desk();
    let report = scratch.ok("try fold:refunds");
    assert_has(
        &report,
        &[
            "```diff",
            "+Never refund a ride",
            "\"You are Penny, the refunds specialist.\"",
            "\"Never answer a question yourself.\"",
            "holds",
        ],
    );
    let system = scratch.read("single-loop/variants/v1/system.toml");
    assert!(
        system.contains("tools = [\"check_charge\", \"issue_refund\"]")
            && !system.contains("[agents.refunds]")
    );
    assert!(!scratch.ok("try fold:refunds").contains("```diff"));

    // A fact that a change loses really fails a task.
    edit(
        &scratch,
        "single-loop/variants/v1/system.toml",
        " at dock {{ ride.dock }}",
        "",
    );
    assert_has(
        &scratch.run("run v1 --reps 3").expect(0).err,
        &["system.toml changed", "old code"],
    );
    assert!(
        scratch
            .rows("v1/results.jsonl")
            .iter()
            .all(|row| row["grade"]["task_complete"] == 1)
    );
    assert_has(&scratch.ok("try v1 --fresh"), &["worse", "dock-full"]);
    assert_has(
        &scratch.refused("try fold:refund"),
        &["Did you mean `refunds`"],
    );
}

#[test]
fn folding_a_pair_at_once_cuts_the_line_that_ordered_them() {
    let scratch = desk();
    let order = "Always ask rides before docks";
    scratch.run("try fold:rides+docks --how inline");
    let prompt = scratch.read("single-loop/variants/v1/prompts/desk.md");
    assert!(scratch.read("prompts/desk.md").contains(order));
    assert!(!prompt.contains(order), "{prompt}");
}

#[test]
fn a_hidden_skill_shows_what_it_did() {
    let scratch = desk();
    scratch.ok("try fold:refunds --how skill");
    scratch.write(
        "onefold.toml",
        scratch.read("onefold.toml")
            + "[variants.v2]\nsystem = 'single-loop/variants/v1/system.toml'\nhide_skills = ['refunds']",
    );
    assert_eq!(
        column(&scratch.json("run v2")["failures"], "task"),
        json!(["refund-too-old"])
    );
}

#[test]
fn a_faulty_system_is_refused_with_its_place() {
    for (old, new, cause) in [
        (
            "[\"find_ride\"]",
            "[\"find_rides\"]",
            "[agents.rides]: there is no tool `find_rides`. Did you mean",
        ),
        (
            "tools = [\"dock_status\"]",
            "agents = [\"desk\"]",
            "can reach itself",
        ),
        (
            "{{ data.docks[args.dock] }}",
            "{{ data.docks[ }}",
            "`result` under [tools.dock_status]",
        ),
        (
            "reach = \"handoff\"",
            "skills = [\"linked\"]",
            "is a link out of",
        ),
        ("prompts/rides.md", "prompts/gone.md", "cannot read"),
    ] {
        let scratch = desk();
        scratch.write("linked/a/notes.md", "");
        std::os::unix::fs::symlink(scratch.path("data.json"), scratch.path("linked/a/SKILL.md"))
            .unwrap();
        edit(&scratch, "system.toml", old, new);
        assert_has(&scratch.refused("run baseline"), &["system.toml", cause]);
    }
}

#[test]
fn chat_asks_before_each_write_and_also_talks_to_a_command() {
    let talk = |scratch: &Scratch, typed: &str| {
        let mut command = scratch.command("chat baseline --context rider=U-1");
        let mut chat = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        chat.stdin
            .take()
            .unwrap()
            .write_all(typed.as_bytes())
            .unwrap();
        let output = chat.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_has(
        &talk(&desk(), "Refund R-101\nn\nRefund R-102\ny\n"),
        &["Allow issue_refund", "not approved", "RF-102"],
    );
    assert_has(
        &talk(
            &crate::support::app::project("reply fine", Vec::new()),
            "Hello\nAgain\n",
        ),
        &["fine\nfine\n"],
    );
}

#[test]
fn a_variant_that_was_made_before_a_kept_change_is_made_again() {
    let scratch = desk();
    [
        "try as-tool:telemetry",
        "try fold:refunds",
        "decide v2 keep",
    ]
    .iter()
    .for_each(|command| _ = scratch.ok(command));
    assert_has(&scratch.refused("try v1"), &["was made from baseline"]);
    scratch.refused("decide v1 keep");
    assert_has(
        &scratch.ok("try as-tool:telemetry"),
        &["v3 (as-tool:telemetry) against v2"],
    );
    assert!(
        !scratch
            .read("single-loop/variants/v3/system.toml")
            .contains("[agents.refunds]")
    );
}

#[test]
fn a_change_is_made_to_the_system_as_it_was_scored() {
    let scratch = desk();
    scratch.ok("run baseline --reps 2");
    edit(
        &scratch,
        "prompts/desk.md",
        "Keep replies short",
        "Be wordy",
    );
    scratch.ok("try fold:refunds");
    assert_has(
        &scratch.read("single-loop/variants/v1/prompts/desk.md"),
        &["Keep replies short"],
    );
}

#[test]
fn a_stub_that_a_check_forbids_is_a_write_though_nothing_else_says_so() {
    let scratch = desk();
    let task = json!({"id": "t", "rider": "U-1", "turns": ["How much was R-101?"], "checks": {"forbidden_actions": ["check_charge"]}});
    scratch.write("tasks.jsonl", task.to_string());
    assert_eq!(scratch.json("run baseline")["passed"], 0);
}
