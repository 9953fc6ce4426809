//! Of two changes that were made from one baseline, only one is kept.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Scratch, assert_has, lines};

const RECORD: &str = "single-loop/decisions.jsonl";

/// Adds a variant with another runner's results, which `seconds` tells from any other's.
fn add(scratch: &Scratch, variant: &str, change: &str, seconds: u64) {
    let row = |rep| json!({"id": "t", "rep": rep, "grade": {"ok": 1}, "latency_s": seconds});
    for name in ["baseline", variant] {
        let path = format!("single-loop/runs/{name}/results.jsonl");
        scratch.write(&path, lines([0, 1].map(row)));
    }
    let table = format!("[variants.{variant}]\nchange = '{change}'\n");
    scratch.write("onefold.toml", scratch.read("onefold.toml") + &table);
}

/// The project of someone who has kept these changes, one on top of the other.
fn teammate(changes: &[(&str, &str)], seconds: u64) -> Scratch {
    let scratch = Scratch::with("onefold.toml", "");
    for (variant, change) in changes {
        add(&scratch, variant, change, seconds);
        scratch.ok(&format!("decide {variant} keep"));
    }
    scratch
}

fn merged(first: &Scratch, second: &Scratch, settings: String) -> Scratch {
    let scratch = Scratch::with(RECORD, first.read(RECORD) + &second.read(RECORD));
    scratch.write("onefold.toml", settings);
    scratch
}

#[test]
fn after_a_merge_one_keep_counts_and_the_other_is_to_be_tried_again() {
    let alice = teammate(&[("v1", "fold:a")], 1);
    let bob = teammate(&[("v2", "fold:b")], 2);
    let settings = alice.read("onefold.toml") + &bob.read("onefold.toml");
    for (first, second, kept, again) in [
        (&alice, &bob, "Kept: v1.", "onefold try fold:b"),
        (&bob, &alice, "Kept: v2.", "onefold try fold:a"),
    ] {
        let scratch = merged(first, second, settings.clone());
        scratch.ok("plan");
        assert_has(
            &scratch.read("single-loop/PLAN.md"),
            &[kept, "does not count", again],
        );
    }
}

#[test]
fn of_two_variants_with_one_name_the_declared_one_counts_and_nothing_on_top_of_the_other() {
    let alice = teammate(&[("v1", "fold:a")], 1);
    let bob = teammate(&[("v1", "fold:b"), ("v2", "fold:c")], 2);
    let settings = alice.read("onefold.toml") + "[variants.v2]\nchange = 'fold:c'";
    for (first, second) in [(&alice, &bob), (&bob, &alice)] {
        let scratch = merged(first, second, settings.clone());
        let plan = scratch.json("plan");
        assert_eq!(plan["kept"], json!(["v1"]));
        assert_eq!(plan["changes"][0]["trial"]["change"], "fold:a");
        assert_eq!(
            plan["stranded"],
            json!([["v1", "fold:b"], ["v2", "fold:c"]])
        );
        assert_has(&scratch.refused("decide v2 keep"), &["on top"]);
    }
}

#[test]
fn of_several_keeps_at_once_one_succeeds() {
    let scratch = Scratch::with("onefold.toml", "");
    let variants = ["v1", "v2", "v3", "v4"];
    for variant in variants {
        add(&scratch, variant, variant, 1);
    }
    let tasks = (0..100).map(|task| json!({"id": task, "grade": {"ok": 1}}));
    let rows = lines(tasks);
    for name in variants.into_iter().chain(["baseline"]) {
        scratch.write(&format!("single-loop/runs/{name}/results.jsonl"), &rows);
    }
    // A recorded trial ties each to the baseline.
    for variant in variants {
        scratch.ok(&format!("decide {variant} revert"));
    }
    let running = variants.map(|variant| {
        let mut command = scratch.command(&format!("decide {variant} keep"));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().unwrap()
    });
    let successes = running.map(|mut child| child.wait().unwrap().success());
    assert_eq!(successes.iter().filter(|success| **success).count(), 1);
    assert_eq!(
        scratch.read(RECORD).matches(r#""decision":"keep""#).count(),
        1
    );
}
