//! `compare` and `estimate`, on results as any runner may write them.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, column, lines};

/// A task for each word, and a run for each of its digits. `edit` gets each row with its task's number.
pub fn rows(grades: &str, edit: impl Fn(usize, &mut Value)) -> String {
    let runs = grades
        .split(' ')
        .enumerate()
        .flat_map(|(task, runs)| runs.chars().enumerate().map(move |run| (task, run)));
    lines(runs.map(|(task, (rep, grade))| {
        let mut row = json!({
            "prompt_id": format!("t{task}"), "rep": rep, "grade": {"done": grade.to_digit(10)}, "model": "m",
            "latency_s": 2, "in_tokens": 1000 * (task + 1), "out_tokens": 100, "model_calls": 3, "actions": [],
        });
        edit(task, &mut row);
        row
    }))
}

fn sides(before: String, after: String) -> Scratch {
    let scratch = Scratch::with("r/a/results.jsonl", before);
    scratch.write("r/b/results.jsonl", after);
    scratch
}

fn graded(before: &str, after: &str) -> Scratch {
    sides(rows(before, |_, _| {}), rows(after, |_, _| {}))
}

fn verdict(scratch: &Scratch, flags: &str) -> (String, i32) {
    let output = scratch.run(&format!("compare r a b --json --fail-if-worse {flags}"));
    (
        output.json()["verdict"].as_str().unwrap().into(),
        output.code,
    )
}

#[test]
fn each_verdict_has_its_exit_status() {
    let cases = [
        ("11 11 11", "11 11 11", "holds", 0),
        ("11 11 11", "10 11 11", "unclear", 1),
        ("11 00 11", "10 11 11", "unclear", 0),
        ("11111 11 11", "00000 11 11", "worse", 1),
        ("11 11 11", "11 11", "incomplete", 1),
        ("00 00 00", "00 00 00", "unclear", 0),
    ];
    for (before, after, expected, code) in cases {
        assert_eq!(
            verdict(&graded(before, after), ""),
            (expected.into(), code),
            "{before} then {after}"
        );
    }
}

#[test]
fn the_score_weighs_tasks_equally_and_names_what_moved() {
    let scratch = graded("1111 0 11", "1000 1 11");
    let comparison = scratch.json("compare r a b --junit out.xml");
    assert_eq!(
        [
            &comparison["after"]["score"],
            &comparison["before"]["passed"]
        ],
        [&json!(0.75), &json!(6)]
    );
    assert_eq!(
        [&comparison["worse_tasks"], &comparison["better_tasks"]],
        [&json!(["t0"]), &json!(["t1"])]
    );
    assert_has(
        &scratch.read("out.xml"),
        &["tests=\"4\"", "4/4 before, 1/4 after"],
    );
}

#[test]
fn pooled_reruns_settle_the_verdict_and_leave_the_means_alone() {
    let scratch = graded(
        &["11"; 17].join(" "),
        &format!("10 {}", ["11"; 16].join(" ")),
    );
    assert_eq!(scratch.json("compare r a b")["rerun"], json!(["t0"]));
    ["a2", "b2"].into_iter().for_each(|name| {
        scratch.write(&format!("r/{name}/results.jsonl"), rows("1111", |_, _| {}))
    });
    let pooled = scratch.json("compare r a b --also a2:b2");
    assert_eq!(
        json!([
            pooled["verdict"],
            pooled["after"]["passed"],
            pooled["after"]["runs"]
        ]),
        json!(["holds", 33, 34])
    );
    assert_has(
        &scratch.refused("compare r a b --also a2:b2 --also a2:b2"),
        &["twice"],
    );
}

#[test]
fn a_new_write_in_one_failed_run_of_five_rules_out_holds() {
    let refund = |task: usize, row: &mut Value| {
        if task == 0 && row["rep"] == 4 {
            row["actions"] = json!([{"name": "refund", "args": {"order": "7"}}]);
        }
    };
    let [before, after] =
        ["01111", "11110"].map(|first| format!("{first} {}", ["11111"; 9].join(" ")));
    assert_eq!(verdict(&graded(&before, &after), "").0, "holds");
    let report = sides(rows(&before, |_, _| {}), rows(&after, refund)).ok("compare r a b");
    assert_has(
        &report,
        &[
            "b against a: unclear",
            "never made before: refund in t0",
            "| t0 | refund(order=\"7\") | 0/5 | 1/5 |",
        ],
    );
}

#[test]
fn a_changed_argument_is_shown_and_reworded_text_is_not() {
    let writes = |street: &'static str| {
        rows("11", move |_, row| {
            let note = format!("said on {street} in run {}", row["rep"]);
            row["actions"] = json!([{"name": "move", "args": {"to": street}}, {"name": "log", "args": {"note": note}}]);
        })
    };
    let comparison = sides(writes("1 Elm St"), writes("9 Oak St")).json("compare r a b");
    assert_eq!(
        column(&comparison["writes"], "write"),
        json!(["move(to=\"1 Elm St\")", "move(to=\"9 Oak St\")"])
    );
}

#[test]
fn errors_are_shown_and_many_more_of_them_rule_out_holds() {
    let scratch = graded("1111 1111", "1111 1111");
    let error =
        |rep: u32| json!({"prompt_id": "t0", "rep": rep, "class": "timeout", "error": "slow"});
    scratch.write("r/b/errors.jsonl", lines([error(0), error(9)]));
    assert_has(
        &scratch.ok("compare r a b"),
        &[
            ": holds",
            "b has 1 errored run with no score (t0). Counted as failures, it passes 8 of 9",
        ],
    );
    scratch.write("r/b/errors.jsonl", lines((0..12).map(|_| error(0))));
    assert_has(
        &scratch.ok("compare r a b"),
        &[": unclear", "rose from 0 of 8 attempts to 12 of 20"],
    );
}

#[test]
fn identical_replies_are_one_sample() {
    let answered = |grades| {
        rows(grades, |_, row| {
            row["answer"] = row["grade"].to_string().into()
        })
    };
    let comparison = sides(answered("11 11 11"), answered("00 11 11")).json("compare r a b");
    assert_eq!(
        [&comparison["verdict"], &comparison["rerun"]],
        [&json!("worse"), &json!([])]
    );
}

#[test]
fn fractional_grades_are_compared_as_they_are_or_made_pass_or_fail() {
    let tenths = |grades| {
        rows(grades, |_, row| {
            row["grade"]["done"] = json!(row["grade"]["done"].as_f64().unwrap() / 10.0)
        })
    };
    let scratch = sides(tenths("999999 89 87"), tenths("666666 98 78"));
    assert_eq!(verdict(&scratch, "").0, "unclear");
    assert_eq!(verdict(&scratch, "--pass-at 0.7").0, "worse");
    assert_eq!(verdict(&scratch, "--pass-at 0.5").0, "holds");
}

#[test]
fn cached_input_is_priced_apart_and_what_differs_is_said_at_the_top() {
    let cached = rows("11", |_, row| {
        (row["cached_tokens"], row["model"]) = (json!(600), json!("fake"))
    });
    let scratch = sides(rows("11", |_, _| {}), cached);
    scratch.write(
        "onefold.toml",
        "prices.m = {input = 2, output = 10}\nprices.fake = {input = 2, output = 10, cached = 1}",
    );
    let comparison = scratch.json("compare r a b");
    assert_eq!(
        [&comparison["before"]["cost"], &comparison["after"]["cost"]],
        [0.003, 0.0024]
    );
    assert_has(
        &comparison["warnings"].to_string(),
        &["stand-in", "different models (m, then fake)"],
    );
}

#[test]
fn a_task_that_dominates_the_latency_is_named() {
    let slow = rows("1 1 1 1", |task, row| {
        row["latency_s"] = json!(if task == 2 { 90 } else { 2 })
    });
    let after = &sides(rows("1 1 1 1", |_, _| {}), slow).json("compare r a b")["after"];
    assert_eq!(
        json!([
            after["latency_s"],
            after["median_latency_s"],
            after["slowest_task"]
        ]),
        json!([24.0, 2.0, "t2"])
    );
}

#[test]
fn a_bad_row_names_its_line_and_a_torn_one_is_skipped() {
    let good = rows("11", |_, _| {});
    let bad = [
        (
            r#"{"id": 7, "grade": {"done": NaN}}"#,
            "not a finite number",
        ),
        (
            r#"{"id": 7, "grade": {"done": "high"}}"#,
            "not a finite number",
        ),
        (r#"{"grade": {"done": 1}}"#, "names no task"),
        (
            r#"{"id": "t0", "rep": 1, "grade": {"done": 0}}"#,
            "already has another result, on line 2",
        ),
    ];
    for (row, cause) in bad {
        assert_has(
            &sides(good.clone(), format!("{good}{row}\n")).refused("compare r a b"),
            &["b/results.jsonl, line 3", cause],
        );
    }
    assert_has(
        &sides(good.clone(), format!("\u{feff}{good}{{\"id\": \"t")).ok("compare r a b"),
        &["torn last row", "2/2 | 2/2"],
    );
}

#[test]
fn an_estimate_is_a_sum_from_a_full_run_and_a_range_from_a_probe() {
    let scratch = graded("11 1 111", "1 1");
    let figure = |flags: &str, index: usize| {
        let figure = &scratch.json(&format!("estimate r a {flags}"))["figures"][index];
        json!([
            figure["low"],
            figure["likely"],
            figure["high"],
            figure["actual"]
        ])
    };
    assert_eq!(
        figure("--reps 3 --actual b", 0),
        json!([18000.0, 18000.0, 18000.0, 3000.0])
    );
    assert_eq!(
        figure("--tasks 21 --reps 3 --heavy 2", 0),
        json!([63000.0, 75000.0, 190000.0, null])
    );
    assert_eq!(
        figure("--only t0 --price-in 3 --price-out 15", 4)[1],
        0.0045
    );
    assert_has(
        &scratch.refused("estimate r a --only t9"),
        &["no scored run of t9"],
    );
}
