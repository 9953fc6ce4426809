//! Prices from the costs that traces record.

use serde_json::{Value, json};

use crate::containers::sample;
use crate::support::{Scratch, assert_has, lines};

const SOURCE: &str = "comes from the costs that the traces record";

fn dollars(audit: &Value) -> f64 {
    let each = audit["business"]["today"]["dollars"].as_f64().unwrap();
    each * audit["conversations"].as_f64().unwrap()
}

#[test]
fn the_bill_is_the_recorded_one_and_the_report_says_so() {
    let calls = sample("litellm");
    let costs = calls
        .iter()
        .map(|call| call["response_cost"].as_f64().unwrap());
    let recorded: f64 = costs.sum();
    let scratch = Scratch::with("traces", lines(calls));
    assert!((dollars(&scratch.json("audit traces")) - recorded).abs() < 1e-9);
    let rates = "$0.15 for a million tokens of input";
    assert_has(&scratch.ok("audit traces"), &[SOURCE, rates]);
    assert_has(&scratch.ok("forecast traces"), &[SOURCE, rates]);
}

#[test]
fn the_users_own_prices_outrank_recorded_costs() {
    let calls = sample("litellm");
    let model = calls[0]["model"].as_str().unwrap();
    let outputs = calls
        .iter()
        .map(|call| call["completion_tokens"].as_f64().unwrap());
    let output: f64 = outputs.sum();
    let scratch = Scratch::with("traces", lines(calls.clone()));
    let list = json!({model: {"input_cost_per_token": 0, "output_cost_per_token": 2}});
    scratch.write("list.json", list.to_string());
    let listed = scratch.json("audit traces --prices list.json");
    assert!((dollars(&listed) - 2.0 * output).abs() < 1e-6);
    scratch.write(
        "onefold.toml",
        format!("[prices.'{model}']\ninput = 0\noutput = 1e6"),
    );
    let configured = scratch.json("audit traces");
    assert!((dollars(&configured) - output).abs() < 1e-6);
    assert!(!json!([listed, configured]).to_string().contains(SOURCE));
}

#[test]
fn costs_that_no_one_price_explains_give_none() {
    let mut calls = sample("litellm");
    calls[0]["response_cost"] = 0.5.into();
    let model = calls[0]["model"].clone();
    let business = &Scratch::with("traces", lines(calls)).json("audit traces")["business"];
    assert_eq!(business["today"]["dollars"], Value::Null);
    assert_eq!(business["unpriced_models"], json!([model]));
}
