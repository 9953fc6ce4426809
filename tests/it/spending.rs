//! Cost, time, calls and tokens: their noise, their weight in the traffic, and prices that come later.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, fixture, lines};

const PRICES: &str = "[prices.large]\ninput = 10\noutput = 0\n";

/// Twelve tasks at two repeats. The first four reach `billing`, and the others `search`.
fn write_results(scratch: &Scratch, variant: &str, mut input_of: impl FnMut(usize) -> u64) {
    let mut rows = Vec::new();
    for task in 0..12 {
        let agent = if task < 4 { "billing" } else { "search" };
        for rep in 0..2 {
            let input = input_of(task);
            rows.push(json!({
                "prompt_id": format!("t{task}"), "rep": rep, "grade": {"pass": 1},
                "model": "large", "route": ["desk", agent], "model_calls": 3,
                "in_tokens": input, "out_tokens": 10, "latency_s": input as f64 / 1000.0,
            }));
        }
    }
    let path = format!("single-loop/runs/{variant}/results.jsonl");
    scratch.write(&path, lines(rows));
}

/// A hundred conversations in two days: 60 reach `billing`, 20 `search`, and 20 an agent that no task does.
fn traces() -> String {
    lines((0..100).map(|number| {
        let agent = match number {
            0..60 => "billing",
            60..80 => "search",
            _ => "legal",
        };
        let day = if number == 99 { 3 } else { 1 };
        let ts = format!("2026-03-0{day}T00:00:00Z");
        json!({"trace_id": format!("c{number}"), "agent": agent, "ts": ts})
    }))
}

/// The change doubles the input of `billing`, and halves that of `search`.
fn project(config: &str) -> Scratch {
    let scratch = Scratch::with("onefold.toml", config);
    scratch.write("traces.jsonl", traces());
    write_results(&scratch, "baseline", |_| 1_000);
    write_results(&scratch, "v1", |task| if task < 4 { 2_000 } else { 500 });
    scratch
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    let off = value.as_f64().map(|value| (value / expected - 1.0).abs());
    assert!(off.is_some_and(|off| off < 1e-6), "{value}, not {expected}");
}

#[test]
fn a_rise_inside_its_interval_is_no_clear_change_and_no_alert() {
    let scratch = project(PRICES);
    write_results(&scratch, "v1", |task| [1_700, 500][task % 2]);
    let check_in = scratch.ok("plan");
    assert_has(
        &check_in,
        &["0.01 to 0.011 dollars, no clear change (-30% to +50%)"],
    );
    assert!(!check_in.contains("rose by"), "{check_in}");

    write_results(&scratch, "v1", |task| [1_090, 1_110][task % 2]);
    assert_has(
        &scratch.ok("plan"),
        &["Cost rose by 10%", "Latency rose by 10%"],
    );
}

#[test]
fn chains_weigh_their_share_of_traffic_and_give_the_bill_for_a_month() {
    let scratch = project(PRICES);
    let spending = |flags: &str| {
        let comparison = scratch.json(&format!("compare baseline v1 {flags}"));
        comparison["spending"].clone()
    };
    assert_eq!(spending("")["traffic"], Value::Null);
    assert_eq!(spending("")["per_run"]["cost"]["is_clear"], false);

    let traffic = &spending("--traces traces.jsonl")["traffic"];
    assert_near(&traffic["share"], 0.8);
    assert_near(&traffic["per_conversation"]["in_tokens"]["after"], 1_625.0);
    assert_near(&traffic["monthly_conversations"], 1_500.0);
    assert_near(&traffic["monthly_cost"]["before"], 12.0);
    assert_near(&traffic["monthly_cost"]["after"], 19.5);

    let config = format!("traces = ['traces.jsonl']\nmonthly_conversations = 10000\n{PRICES}");
    scratch.write("onefold.toml", config);
    assert_near(&spending("")["traffic"]["monthly_cost"]["after"], 130.0);

    std::fs::remove_file(scratch.path("traces.jsonl")).unwrap();
    assert_eq!(spending("")["traffic"], Value::Null);
    scratch.refused("compare baseline v1 --traces traces.jsonl");
}

#[test]
fn a_price_that_comes_after_the_runs_are_gone_reaches_the_plan() {
    let scratch = project("");
    write_results(&scratch, "v1", |_| 2_000);
    assert_has(
        &scratch.ok("plan"),
        &[
            "A run of the eval went from 1 to 2 seconds",
            "[prices.\"large\"]",
            "input = ...",
        ],
    );
    scratch.ok("decide v1 keep");
    std::fs::remove_dir_all(scratch.path("single-loop/runs")).unwrap();
    for (price, dollars) in [(10, "0.01 to 0.02 dollars"), (30, "0.03 to 0.06 dollars")] {
        scratch.write("onefold.toml", PRICES.replace("10", &price.to_string()));
        scratch.ok("plan --html plan.html");
        let alert = format!("Cost rose by 100%, from {dollars}");
        let summary = format!("A run of the eval went from {dollars}");
        for file in ["single-loop/PLAN.md", "plan.html"] {
            let text = scratch.read(file);
            assert_has(&text, &[&alert, &summary]);
            assert_eq!(text.matches("rose by").count(), 2, "{text}");
            assert!(!text.contains("[prices."), "{text}");
        }
    }
}

#[test]
fn a_record_of_version_1_is_priced_from_its_means() {
    let record = std::fs::read(fixture("stored/decisions-1.jsonl")).unwrap();
    let scratch = Scratch::with("single-loop/decisions.jsonl", record);
    scratch.write("onefold.toml", PRICES.replace("large", "m1"));
    let side = &scratch.json("plan")["changes"][0]["trial"]["comparison"]["after"];
    assert_near(&side["cost"], side["in_tokens"].as_f64().unwrap() / 1e5);
    assert_has(&scratch.read("single-loop/PLAN.md"), &["noise unknown"]);
}

#[test]
fn cache_writes_are_charged_at_their_own_price() {
    let scratch = Scratch::with("onefold.toml", format!("{PRICES}cache_write = 20\n"));
    let usage = json!({"input_tokens": 1000, "cache_write_tokens": 400, "output_tokens": 0});
    let row =
        json!({"prompt_id": "t", "rep": 0, "grade": {"pass": 1}, "by_model": {"large": usage}});
    scratch.write("single-loop/runs/baseline/results.jsonl", lines([row]));
    let comparison = scratch.json("compare baseline baseline");
    assert_near(&comparison["after"]["cost"], 0.014);
}
