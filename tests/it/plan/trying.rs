//! The course of `try`: gaps, the order of runs, and reruns.

use serde_json::json;

use super::{FOLD, TOPICS, check_in, shop};
use crate::support::{assert_has, lines};

#[test]
fn a_gap_refuses_a_change_until_it_is_accepted_and_a_kept_fold_blocks_nothing() {
    let second =
        "[variants.v2]\nCOMMAND\nchange = 'as-tool:logs'\nenv = { GONE = 'returns', X = '1' }\n";
    let scratch = shop(&["parcel", "device"], &format!("{FOLD}{second}"));
    assert_has(
        &scratch.run("try v1 --yes").expect(1).out,
        &["returns (20 conversations)", "--accept-gap"],
    );
    assert!(scratch.rows("v1/results.jsonl").is_empty());
    scratch.ok("try v1 --yes --accept-gap --why rare");
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["No task covers returns", "(\"rare\")"],
    );
    scratch.ok("decide v1 keep");
    assert_has(&scratch.ok("try v2 --yes"), &["against v1: holds"]);
    scratch.write(
        "onefold.toml",
        scratch
            .read("onefold.toml")
            .replace("as-tool:logs", "as-tool:log"),
    );
    assert_has(&scratch.refused("try v2 --yes"), &["Did you mean `logs`"]);
}

#[test]
fn the_estimate_of_a_trial_does_not_rest_on_its_few_first_runs() {
    let scratch = shop(&TOPICS, FOLD);
    scratch.ok("run baseline --reps 2 --yes");
    scratch.ok("try v1 --yes --margin 0.4");
    // One refund ran first. The baseline took 3, 3, 2, 2 and 2 calls for the other five runs.
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["| Model calls | 12 | 11 |"],
    );
}

#[test]
fn both_sides_interleave_and_a_rise_and_moved_routes_are_flagged() {
    let extra = "EXTRA = 'audit legal risk style', GONE";
    let scratch = shop(&TOPICS, &FOLD.replace("GONE", extra));
    scratch.write(
        "tasks.jsonl",
        scratch
            .read("tasks.jsonl")
            .replace(r#""id":"refund""#, r#""id":"refund","tags":["returns"]"#),
    );
    let output = scratch.run("try v1 --yes --jobs 1 --margin 0.4").expect(0);
    let sides: Vec<_> = output
        .err
        .lines()
        .filter(|line| line.contains(" rep "))
        .map(|line| &line[..1])
        .collect();
    // The first run looks for the agent that should be gone.
    assert_eq!(sides.concat(), "vbvbbvvbbvvb");
    assert_has(
        output.out.lines().nth(2).unwrap(),
        &["Token use rose by 157%"],
    );
    assert_has(&output.out, &["should not touch: device and parcel"]);
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["a drop of 40 points across these tasks unlikely"],
    );
}

#[test]
fn reruns_stay_within_the_allowance_and_a_fix_is_scored_afresh() {
    let scratch = shop(
        &TOPICS,
        &FOLD.replace("GONE", "ORDER = '', BROKEN = 'refund', GONE"),
    );
    for _ in 0..2 {
        assert_has(
            &scratch.ok("try v1 --yes --max-reruns 4"),
            &["unclear", "allowance of 4"],
        );
        assert_eq!(scratch.rows("v1/results.jsonl").len(), 8);
    }
    assert_has(
        &scratch.run("try v1 --ci --summary pr.md").expect(1).out,
        &["v1 (fold:returns) against baseline: worse"],
    );
    assert_has(&scratch.read("pr.md"), &["| Passed | 6/6 | 4/6 |"]);
    check_in(&scratch, "decide v1 fix", &["mend fold:returns"]);
    scratch.write(
        "onefold.toml",
        scratch
            .read("onefold.toml")
            .replace("BROKEN = 'refund', ", ""),
    );
    assert_has(&scratch.ok("try v1 --ci"), &["holds"]);
    assert_eq!(scratch.rows("v1.old-1/results.jsonl").len(), 9);
}

#[test]
fn a_variant_that_cannot_run_fails_a_pull_request() {
    let scratch = shop(&TOPICS, "[variants.v1]\ncommand = ['false']\n");
    scratch.ok("run baseline --reps 2 --yes");
    assert_has(&scratch.run("try v1 --ci").expect(1).out, &["incomplete"]);
}

#[test]
fn a_new_task_closes_a_gap_only_if_it_reaches_the_chain() {
    let scratch = shop(&["parcel", "device"], FOLD);
    scratch.run("try v1 --yes").expect(1);
    let add = |task| scratch.write("tasks.jsonl", scratch.read("tasks.jsonl") + &lines([task]));
    add(
        json!({"id": "claim", "agents": ["returns"], "turns": ["hello"], "checks": {"answer_includes": "fine"}}),
    );
    scratch.run("try v1 --yes").expect(1);
    add(json!({"id": "real", "turns": ["refund"], "checks": {"answer_includes": "fine"}}));
    assert_has(&scratch.ok("try v1 --yes"), &["holds"]);
}

#[test]
fn a_probe_is_no_baseline_and_an_edited_app_becomes_the_next_variant() {
    let scratch = shop(&TOPICS, "");
    scratch.commit_all();
    scratch.ok("agree verdicts");
    check_in(
        &scratch,
        "run baseline --only refund --yes",
        &["the baseline has tasks to run"],
    );
    assert_has(
        &scratch.refused("try fold:returns --yes"),
        &["there is no edit to try"],
    );
    scratch.write(
        "app.sh",
        format!("GONE=returns\n{}", scratch.read("app.sh")),
    );
    check_in(
        &scratch,
        "try fold:returns --yes",
        &[
            "v1 (fold:returns) against baseline: holds",
            "2.3 to 2 model calls",
        ],
    );
    check_in(&scratch, "decide v1 revert", &["Undo the edit of v1"]);
}

#[test]
fn the_traces_are_audited_again_only_when_an_input_changes() {
    let scratch = shop(&TOPICS, "");
    let audited_at = || {
        scratch.ok("plan");
        let cache = scratch.path("single-loop/cache/audit.json");
        cache.metadata().unwrap().modified().unwrap()
    };
    let first = audited_at();
    assert_eq!(audited_at(), first);
    let config = scratch.read("onefold.toml");
    scratch.write(
        "onefold.toml",
        format!("monthly_conversations = 7000\n{config}"),
    );
    assert_ne!(audited_at(), first);
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["7,000 conversations"],
    );
}
