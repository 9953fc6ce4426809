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
        (
            "11111111 11111111 11111111",
            "11111111 11111111 11111111",
            "holds",
            0,
        ),
        ("11 11 11", "11 11 11", "unclear", 0),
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
fn the_margin_sets_the_drop_that_must_be_ruled_out() {
    let scratch = graded("11 11 11", "11 11 11");
    assert_has(
        &scratch.ok("compare r a b --price-in 3 --price-out 15"),
        &[
            "a drop of 10 points across these tasks is not ruled out",
            "even a drop of 5 points on other tasks like these would take about 37 more tasks (148 more runs, 1.1 dollars)",
        ],
    );
    assert_has(
        &scratch.ok("compare r a b --margin 0.4"),
        &[": holds", "a drop of 40 points across these tasks unlikely"],
    );
    assert_has(
        &scratch.refused("compare r a b --margin 5"),
        &["write 0.05"],
    );
}

#[test]
fn only_a_proven_task_is_called_worse() {
    assert_has(
        &graded("11111 10 00", "00000 00 01").ok("compare r a b"),
        &[
            "| t0 | worse |",
            "| t1 | lower |",
            "| t2 | higher |",
            "3 tasks moved, and chance alone would move about 3.",
        ],
    );
}

#[test]
fn pooled_reruns_settle_the_verdict_and_leave_the_means_alone() {
    let scratch = graded(
        &["111"; 17].join(" "),
        &format!("101 {}", ["111"; 16].join(" ")),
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
        json!(["holds", 50, 51])
    );
    assert_has(
        &scratch.refused("compare r a b --also a2:b2 --also a2:b2"),
        &["twice"],
    );
}

#[test]
fn a_new_write_in_one_failed_run_of_five_is_worse() {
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
            "b against a: worse",
            "unexpected write: refund in t0 (0 of 5 attempts before, 1 of 5 after)",
            "| t0 | refund(order=\"7\") | 0/5 | 1/5 |",
        ],
    );
}

#[test]
fn a_failed_check_is_told_as_what_the_run_did() {
    for (check, sentence) in [
        (
            "ban on refund",
            "It called refund, which this task forbids.",
        ),
        (
            r#"did not refund {"to": "a b"}"#,
            "It called refund, which this task forbids.",
        ),
        (
            "must call refund",
            "It did not call refund as this task expects.",
        ),
        (
            "made no other writes",
            "It made a write that this task does not expect.",
        ),
        (
            "answer includes /paid/",
            "No reply matches /paid/, which this task expects.",
        ),
        (
            "answer leaves out",
            "A reply matches what this task forbids.",
        ),
        (
            "did not apologise twice",
            "It failed the check \"did not apologise twice\".",
        ),
    ] {
        let checked = |grades| {
            rows(grades, |_, row| {
                row["checks"] = json!([{"check": check, "ok": row["grade"]["done"] == 1}]);
            })
        };
        assert_has(
            &sides(checked("11 00"), checked("00 11")).ok("compare r a b"),
            &[
                &format!("| 2/2 | 0/2 | {sentence} |"),
                &format!("| 0/2 | 2/2 | Before the change: {sentence} |"),
            ],
        );
    }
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
fn errors_are_shown_and_many_more_of_them_are_worse() {
    let scratch = graded("1111 1111", "1111 1111");
    let error =
        |rep: u32| json!({"prompt_id": "t0", "rep": rep, "class": "timeout", "error": "slow"});
    scratch.write("r/b/errors.jsonl", lines([error(0), error(9)]));
    assert_has(
        &scratch.ok("compare r a b"),
        &[
            ": unclear",
            "more often in t0 from 0 of 4 attempts to 2 of 6",
            "b has 1 errored run with no score (t0). Counted as failures, it passes 8 of 9",
        ],
    );
    scratch.write("r/b/errors.jsonl", lines((0..12).map(|_| error(0))));
    assert_has(
        &scratch.ok("compare r a b"),
        &[": worse", "rose from 0 of 8 attempts to 12 of 20"],
    );
}

/// Twenty tasks that pass three times, but for the first, which has `first` for its grades.
fn suite(first: &str) -> String {
    format!("{first} {}", ["111"; 19].join(" "))
}

/// The suite, in which each failed run made a forbidden refund.
fn refunding(first: &str) -> String {
    rows(&suite(first), |_, row| {
        let passes = row["grade"]["done"] == 1;
        row["checks"] = json!([{"check": "did not refund", "ok": passes}]);
        if !passes {
            row["actions"] = json!([{"name": "refund", "args": {"order": "A-7"}}]);
        }
    })
}

fn errors(times: usize, error: Value) -> String {
    lines(std::iter::repeat_n(error, times))
}

#[test]
fn a_forbidden_write_is_worse_unless_the_baseline_makes_it_as_often() {
    for (before, after, expected, code) in [
        ("11", "10", "worse", 1),
        ("111111111111", "111111111110", "worse", 1),
        ("011111111111", "000000001111", "worse", 1),
        ("0111", "0011", "unclear", 1),
        ("011111111111", "111111111110", "holds", 0),
    ] {
        let scratch = sides(refunding(before), refunding(after));
        assert_eq!(
            verdict(&scratch, ""),
            (expected.into(), code),
            "{before} then {after}"
        );
    }
    let comparison = sides(refunding("11"), refunding("10")).json("compare r a b");
    assert_eq!(comparison["rerun"], json!(["t0"]));
    assert!(!comparison["reasons"].to_string().contains("A-7"));
}

#[test]
fn a_write_counts_though_its_attempt_errored_and_a_wanted_one_does_not() {
    let paying = rows(&suite("11"), |_, row| {
        row["actions"] = json!([{"name": "pay", "args": {"order": "7", "key": row["rep"]}}]);
    });
    let pay = |order| json!({"name": "pay", "args": {"order": order, "key": 99}});
    for (actions, expected) in [
        (json!([pay("7")]), "holds"),
        (json!([pay("8")]), "worse"),
        (json!([pay("7"), pay("7")]), "worse"),
        (json!(["refund"]), "worse"),
    ] {
        let scratch = sides(paying.clone(), paying.clone());
        let error = json!({"id": "t0", "class": "model", "error": "HTTP 429", "actions": actions});
        scratch.write("r/b/errors.jsonl", errors(1, error));
        assert_eq!(verdict(&scratch, "").0, expected, "{actions}");
    }
}

#[test]
fn a_crash_counts_after_its_retry_and_an_outage_does_not() {
    let crash = json!({"id": "t0", "class": "crash", "log": "KeyError: 'id'"});
    let outage = json!({"id": "t0", "class": "crash", "log": "RateLimitError: Error code: 429"});
    for (runs, before, after, expected, code) in [
        ("11", String::new(), errors(1, crash.clone()), "unclear", 1),
        (
            "11111111",
            String::new(),
            errors(1, crash.clone()),
            "holds",
            0,
        ),
        (
            "11111111",
            String::new(),
            errors(8, crash.clone()),
            "worse",
            1,
        ),
        (
            "11111111",
            errors(8, crash.clone()),
            errors(8, crash),
            "holds",
            0,
        ),
        ("11", String::new(), errors(70, outage), "holds", 0),
    ] {
        let scratch = graded(&suite(runs), &suite(runs));
        scratch.write("r/a/errors.jsonl", before);
        scratch.write("r/b/errors.jsonl", &after);
        assert_eq!(verdict(&scratch, ""), (expected.into(), code), "{after}");
    }
}

#[test]
fn a_change_that_fails_where_the_baseline_only_errored_does_not_hold() {
    let error = || errors(2, json!({"id": "t2", "class": "crash"}));
    let shared = "111111111111 111111111111";
    for (last, expected, code) in [("11", "holds", 0), ("10", "incomplete", 1)] {
        let scratch = graded(shared, &format!("{shared} {last}"));
        scratch.write("r/a/errors.jsonl", error());
        assert_eq!(verdict(&scratch, ""), (expected.into(), code));
    }
    let scratch = graded(shared, shared);
    scratch.write("r/a/errors.jsonl", error());
    scratch.write("r/b/errors.jsonl", error());
    assert_eq!(verdict(&scratch, "").0, "unclear");
}

#[test]
fn a_metric_that_should_be_low_is_worse_when_it_triples() {
    for unit in [0.01, 1.0, 500.0] {
        let costing = |grades: &str| {
            rows(&[grades; 10].join(" "), |_, row| {
                row["grade"]["done"] = json!(row["grade"]["done"].as_f64().unwrap() * unit)
            })
        };
        let tripled = sides(costing("22"), costing("66"));
        assert_eq!(verdict(&tripled, "--lower-is-better"), ("worse".into(), 1));
        let marked = format!("--lower-is-better --pass-at {}", 3.0 * unit);
        assert_eq!(verdict(&tripled, &marked), ("worse".into(), 1));
        let cut = sides(costing("66"), costing("22"));
        assert_eq!(verdict(&cut, "--lower-is-better"), ("holds".into(), 0));
    }
    let scratch = graded("11", "11");
    assert_has(&scratch.ok("compare r a b"), &["higher is taken as better"]);
    assert_eq!(
        scratch.json("compare r a b --lower-is-better")["lower_is_better"],
        true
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
    assert_eq!(verdict(&scratch, "--pass-at 0.5 --margin 0.3").0, "holds");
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
