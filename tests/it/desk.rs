//! The example desk: changes that apply themselves, chat and the demo.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use onefold::demo::Demo;
use onefold::eval::{ErrorRow, Row};
use onefold::runner::{Observer, Options, Progress, Quote};
use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, column, desk_traffic, fixture};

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
            "Keep accounts:** Folding it would raise the bill",
            "The rehearsal caught it",
            "4 of 4 changes",
            "say nothing about real models",
        ],
    );
    assert!(!report.contains("unknown"), "{report}");
    let plan = scratch.read("here/single-loop/PLAN.md");
    assert_has(
        &plan,
        &["nothing is left on the worklist", "puts rides before docks"],
    );
    assert_eq!(plan.matches(" | Rehearsed | Measured |").count(), 4);

    // The forecast, the rehearsal and the trial get there by different roads, and must agree.
    let total = report
        .lines()
        .skip_while(|row| !row.contains("| all together |"));
    let rows = Vec::from_iter(total.take(2));
    assert_eq!(rows.len(), 2);
    for row in rows {
        let cells = row.rsplit('|').skip(1).take(3);
        let number = |cell: &str| cell.replace([' ', '$', ','], "").parse::<f64>().unwrap();
        let figures = Vec::from_iter(cells.map(number));
        let is_near = |figure: &f64| (figure / figures[0] - 1.0).abs() < 0.25;
        assert!(figures[0] < 0.0 && figures.iter().all(is_near), "{row}");
    }

    let files = |path: std::path::PathBuf| {
        onefold::agent::system::System::load(&path)
            .unwrap()
            .files()
            .unwrap()
    };
    assert_eq!(
        files(scratch.path("here/single-loop/variants/v4/system.toml")),
        files(fixture("bike-desk/finished/system.toml").into())
    );
    assert!(
        !scratch
            .path("here/single-loop/variants/v4/data.json")
            .exists()
    );
    assert_has(&scratch.refused("demo here"), &["not empty"]);
}

struct Quiet;

impl Observer for Quiet {
    fn note(&self, _: &str) {}
    fn confirm(&self, _: &Quote) -> anyhow::Result<()> {
        Ok(())
    }
    fn began(&self, _: usize) {}
    fn ended(&self, _: &str, _: Result<&Row, &ErrorRow>, _: &Progress) {}
    fn over(&self) {}
}

#[test]
fn the_demo_keeps_the_planted_fault_where_no_verdict_objects_to_it() {
    let scratch = desk();
    // This model keeps the rule without being told it.
    edit(&scratch, "stand-in.toml", "has an unpaid balance", "");
    let demo = Demo {
        folder: &scratch.path(""),
        options: &Options {
            jobs: None,
            timeout: Duration::from_secs(300),
            max_tokens: None,
            arguments: Vec::new(),
        },
        observer: &Quiet,
    };
    let story = demo.run().unwrap().ok().unwrap();
    assert_eq!(story.plan.kept, ["v1", "v2", "v3", "v4"]);
    let prompt = scratch.read("single-loop/variants/v4/prompts/desk.md");
    assert!(prompt.contains("## For membership") && !prompt.contains(story.lost_rule));
}

#[test]
fn a_row_has_the_simulated_time_and_a_slot_ends_what_conversations_share() {
    let first_row = |scratch: &Scratch| {
        scratch.ok("run baseline --only plan");
        scratch.rows("baseline/results.jsonl").remove(0)
    };
    let plain = first_row(&desk());
    let slotted = desk();
    edit(
        &slotted,
        "system.toml",
        "[model]",
        "[slots]\nrider = ''\n[model]",
    );
    edit(
        &slotted,
        "prompts/desk.md",
        "Specialists:",
        "{{rider}}\nSpecialists:",
    );
    let slotted = first_row(&slotted);

    let figure = |row: &Value, key: &str| row[key].as_f64().unwrap();
    let expected = 0.6 * figure(&plain, "model_calls")
        + (figure(&plain, "in_tokens") - figure(&plain, "cached_tokens")) / 10_000.0
        + figure(&plain, "out_tokens") / 60.0;
    assert!(
        (figure(&plain, "latency_s") - expected).abs() < 0.05,
        "{plain}"
    );
    assert!(figure(&plain, "cached_tokens") > figure(&slotted, "cached_tokens") + 1_024.0);
}

/// Tokens, caching and time must all come out the same, in whatever order the conversations ran.
#[test]
fn its_shipped_traces_are_its_own_runs() {
    let path = fixture("bike-desk/traces.jsonl.zst");
    let recorded = desk_traffic::record();
    if std::env::var_os("ONEFOLD_RECORD_DESK").is_some() {
        std::fs::write(&path, zstd::encode_all(recorded.as_bytes(), 15).unwrap()).unwrap();
    }
    let shipped = zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap();
    assert!(
        shipped == recorded.as_bytes(),
        "the desk's traces are out of date, and docs/systems.md says how to record them again"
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
