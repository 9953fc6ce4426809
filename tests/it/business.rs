//! The business case in the audit, the forecast, the plan and the page, and the prices that it rests on.

use serde_json::{Value, json};

use crate::support::claude::{Thread, says, spawns};
use crate::support::{Scratch, assert_has, lines, named};

const PRICES: &str = "\n[prices.stand-in]\ninput = 3\noutput = 15\n";

/// The example desk without its prices and its volume.
fn desk() -> Scratch {
    let scratch = Scratch::copy_of("bike-desk");
    let mut config: toml::Table = scratch.read("onefold.toml").parse().unwrap();
    config.remove("prices");
    config.remove("monthly_conversations");
    scratch.write("onefold.toml", config.to_string());
    scratch
}

/// `top` goes before the tables of onefold.toml, and `bottom` after them.
fn configure(scratch: &Scratch, top: &str, bottom: &str) {
    let config = scratch.read("onefold.toml");
    scratch.write("onefold.toml", format!("{top}\n{config}{bottom}"));
}

fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is no number"))
}

fn assert_close(value: &Value, expected: f64) {
    assert!(
        (number(value) - expected).abs() < 1e-9,
        "{value} is not {expected}"
    );
}

fn sentence<'a>(report: &'a Value, key: &str) -> &'a str {
    report["business"]["summary"][key].as_str().unwrap()
}

#[test]
fn today_is_the_traced_tokens_at_their_prices_and_the_agents_share_it() {
    let audit = desk().json("audit --price-in 3 --price-out 15");
    let total =
        (number(&audit["input_tokens"]) * 3.0 + number(&audit["output_tokens"]) * 15.0) / 1e6;
    assert_close(&audit["business"]["today"]["dollars"], total / 80.0);
    for agent in audit["agents"].as_array().unwrap() {
        let own =
            (number(&agent["input_tokens"]) * 3.0 + number(&agent["output_tokens"]) * 15.0) / 1e6;
        assert_close(&agent["bill_share"], own / total);
        assert_close(&agent["dollars"], own / 80.0);
    }
}

#[test]
fn the_audit_the_plan_the_page_and_the_forecast_make_the_same_case() {
    let scratch = desk();
    configure(&scratch, "monthly_conversations = 100000", PRICES);
    let audit = scratch.json("audit");
    assert_has(sentence(&audit, "today"), &["It costs $0.0", " a month."]);
    assert_has(
        sentence(&audit, "volume"),
        &["100,000 conversations, as onefold.toml says"],
    );
    scratch.ok("plan --html plan.html");
    let said = ["today", "passing", "saving", "bill", "volume"].map(|key| sentence(&audit, key));
    for text in [
        scratch.ok("audit"),
        scratch.read("single-loop/PLAN.md"),
        scratch.read("plan.html"),
    ] {
        assert_has(&text, &said);
        assert_has(&text, &["leave it as it is"]);
        assert!(text.find(said[0]) < text.find("Strongest evidence"));
    }
    let conclusion = ["change", "saving", "bill"].map(|key| sentence(&audit, key));
    assert_has(scratch.ok("forecast").lines().nth(2).unwrap(), &conclusion);
}

#[test]
fn without_prices_the_bill_is_in_percent_and_the_lines_for_dollars_work() {
    let scratch = desk();
    let report = scratch.ok("forecast --change fold:refunds");
    assert_has(
        &report,
        &["The bill would", "output at 5 times the price of input"],
    );
    assert!(!report.contains('$'), "{report}");
    let table = report
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("toml");
    configure(&scratch, "", &table.replace("...", "1"));
    assert!(number(&scratch.json("forecast")["today"]["dollars"]) > 0.0);
}

#[test]
fn a_teammate_without_the_traces_sees_the_agreed_case_and_new_prices_reach_the_plan() {
    let scratch = desk();
    scratch.ok("agree verdicts");
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["unknown until prices are set"],
    );
    configure(&scratch, "monthly_conversations = 100000", PRICES);
    let audit = scratch.json("audit");
    let said = ["today", "saving", "bill"].map(|key| sentence(&audit, key));
    // With no discount for cached input, folds lose, so the case needs a new agreement.
    scratch.ok("plan");
    assert_has(
        &scratch.read("single-loop/PLAN.md"),
        &["refunds was fold, and is now keep"],
    );
    scratch.ok("agree verdicts");
    assert_has(&scratch.read("single-loop/PLAN.md"), &said);

    std::fs::remove_file(scratch.path("traces.jsonl.zst")).unwrap();
    std::fs::remove_file(scratch.path("single-loop/PLAN.md")).unwrap();
    std::fs::remove_dir_all(scratch.path("single-loop/cache")).unwrap();
    scratch.ok("plan");
    assert_has(&scratch.read("single-loop/PLAN.md"), &said);
}

#[test]
fn where_nothing_is_worth_changing_both_reports_say_so() {
    let scratch = Scratch::new();
    let call =
        |trace| json!({"trace_id": trace, "ts": 1_700_000_000, "agent": "tides", "caller": "desk"});
    scratch.write("calls.jsonl", lines(["a", "b"].map(call)));
    scratch.write("onefold.toml", "[agents.tides]\nexternal = true\n");
    for command in ["audit calls.jsonl", "forecast calls.jsonl"] {
        let report = scratch.ok(command);
        assert_has(
            &report,
            &["Nothing is worth changing", "The traces do not show"],
        );
        assert!(!report.contains('$'), "{report}");
    }
}

#[test]
fn a_litellm_list_prices_the_models_that_the_config_leaves_out() {
    let scratch = desk();
    let list = json!({
        "sample_spec": {"input_cost_per_token": "prose"},
        "painter": {"output_cost_per_image": 0.04},
        "stand-in": {"input_cost_per_token": 6e-6, "output_cost_per_token": 3e-5, "mode": "chat"},
    });
    scratch.write("list.json", list.to_string());
    let today = |command: &str| scratch.json(command)["business"]["today"]["dollars"].clone();
    let flat = number(&today("audit --price-in 3 --price-out 15"));
    assert_close(&today("audit --prices list.json"), 2.0 * flat);
    assert_close(&today("forecast --prices list.json"), 2.0 * flat);
    configure(&scratch, "", PRICES);
    assert_close(&today("audit --prices list.json"), flat);
}

#[test]
fn a_bad_list_of_prices_is_refused_with_its_place_and_the_way_out() {
    let scratch = desk();
    for (list, complaint) in [
        ("{\"a\": ", "line 1"),
        ("{\"a\": {\"input\": 3}}", "input_cost_per_token"),
        ("{\"a\": {\"input_cost_per_token\": -1}}", "model a"),
    ] {
        scratch.write("list.json", list);
        assert_has(
            &scratch.refused("audit --prices list.json"),
            &["list.json", complaint],
        );
    }
}

#[test]
fn a_subagent_has_its_cost_by_cache_its_start_and_its_unused_tools() {
    let main = Thread {
        session: "s",
        agent: "",
    };
    let child = Thread {
        agent: "c1",
        ..main
    };
    let reads = json!({"type": "tool_use", "id": "r", "name": "Read", "input": {}});
    let mut first = child.reply(3, "c-1", [100, 10], reads);
    first["message"]["usage"]["cache_creation_input_tokens"] = 4_000.into();
    let mut second = child.reply(5, "c-2", [200, 30], says("fine"));
    second["message"]["usage"]["cache_read_input_tokens"] = 4_000.into();
    let scratch = Scratch::new();
    scratch.write(
        "traces/s.jsonl",
        lines([
            main.user(0, "review this"),
            main.reply(1, "m-1", [500, 20], spawns("Agent", "call", "reviewer")),
            main.result(6, "call", "fine", json!({"agentId": "c1"})),
            main.reply(7, "m-2", [600, 20], says("done")),
        ]),
    );
    scratch.write(
        "traces/s/subagents/agent-c1.jsonl",
        lines([
            child.user(2, "brief call"),
            first,
            child.result(4, "r", "text", json!({})),
            second,
        ]),
    );
    scratch.write(
        ".claude/agents/reviewer.md",
        "---\nname: reviewer\ntools: Read, Bash, Write\n---\nReview the code.\n",
    );
    let prices = "[prices.model-a]\ninput = 1\noutput = 10\ncached = 0.1\ncache_write = 2\n";
    scratch.write("onefold.toml", prices);

    let audit = scratch.json("audit traces");
    let reviewer = named(&audit["subagents"], "reviewer");
    let cost = &reviewer["models"][0];
    assert_eq!(cost["cache_write_tokens"], 4_000);
    assert_close(&cost["dollars"], (300.0 + 8_000.0 + 400.0 + 400.0) / 1e6);
    assert_close(&reviewer["start_dollars"], (100.0 + 8_000.0) / 1e6);
    assert_has(
        &scratch.ok("audit traces"),
        &[
            "Each start of reviewer takes 4,100 tokens, or $0.0081",
            "granted Bash and Write",
        ],
    );
}
