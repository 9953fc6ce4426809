use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::*;
use crate::observed::facts::facts_of;
use crate::rehearsal::samples::{call, conversation, rebuilt, turn};
use crate::stats::mean;

fn refund(changes: Value) -> Turn {
    let mut arguments = json!({
        "amount": 80,
        "reason": "it came broken",
        "address": "12 Elm Street, Leeds",
        "pickup": "next Tuesday at 10",
    });
    for (name, value) in changes.as_object().unwrap() {
        arguments[name] = value.clone();
    }
    let steps = vec![call("refund_order", arguments, "refund R-2291")];
    turn("Sadly it came broken.", steps, "Your refund is R-2291.")
}

fn graded(played: &Turn) -> Graded {
    let all = [conversation("Help.", vec![refund(json!({}))])];
    grade(
        &all[0],
        0,
        &facts_of(&all[0], 0),
        played,
        Matcher(rebuilt(&all).system.declaration()),
    )
}

#[test]
fn free_text_is_ignored_and_an_amount_is_not() {
    let reworded = graded(&refund(
        json!({"reason": "Damaged on arrival", "amount": 80.0}),
    ));
    assert_eq!(reworded.agreement(), 1.0);
    for wrong in [
        json!({"amount": 8}),
        json!({"address": "14 Oak Road, York"}),
        json!({"pickup": "next Friday at 11"}),
    ] {
        assert!(!graded(&refund(wrong.clone())).actions, "{wrong}");
    }
}

#[test]
fn words_before_a_run_that_broke_off_are_no_reply() {
    let mut played = refund(json!({}));
    played.runs[0].failed = true;
    assert!(!graded(&played).actions);
}

#[test]
fn a_reply_with_no_values_needs_the_lookup_that_it_rested_on() {
    let lookup = call("get_rule", json!({"topic": "fees"}), "Fees are waived.");
    let recorded = turn("Any fees?", vec![lookup], "There are none.");
    let all = [conversation("Help.", vec![recorded.clone()])];
    let system = rebuilt(&all).system;
    let facts = |played: &Turn| {
        grade(
            &all[0],
            0,
            &facts_of(&all[0], 0),
            played,
            Matcher(system.declaration()),
        )
        .facts
    };
    assert_eq!(facts(&recorded), Some(1.0));
    assert_eq!(facts(&turn("Any fees?", vec![], "Perhaps.")), Some(0.0));
}

/// A trial of tau-bench, with a turn for each of the user's messages.
fn turns_of(trial: &Value) -> Vec<Turn> {
    let mut turns = Vec::new();
    let mut user = "";
    let mut steps = Vec::new();
    let mut asked = &Value::Null;
    for message in trial["traj"].as_array().unwrap() {
        let text = message["content"].as_str().unwrap_or_default();
        match message["role"].as_str().unwrap() {
            "user" => user = text,
            "tool" => {
                let arguments = serde_json::from_str(asked["arguments"].as_str().unwrap()).unwrap();
                steps.push(call(asked["name"].as_str().unwrap(), arguments, text));
            }
            "assistant" if message["tool_calls"].is_array() => {
                asked = &message["tool_calls"][0]["function"]
            }
            "assistant" => turns.push(turn(user, std::mem::take(&mut steps), text)),
            _ => {}
        }
    }
    turns.push(turn(user, steps, "Goodbye."));
    turns
}

#[test]
#[ignore = "it reads a real model's trials from beside the project"]
fn trials_of_a_real_model_that_both_passed_agree() {
    let Ok(file) = File::open("../shared/real/airline-trajectories.json.gz") else {
        return;
    };
    let trials: Vec<Value> = serde_json::from_reader(BufReader::new(GzDecoder::new(file))).unwrap();
    let all = Vec::from_iter(
        trials
            .iter()
            .map(|trial| conversation("Help.", turns_of(trial))),
    );
    let system = rebuilt(&all).system;
    let matcher = Matcher(system.declaration());
    let writes = |turn: &Turn| {
        let steps = own_calls(turn).map(|(_, step)| step);
        let made = steps.filter(|step| matcher.writes(&step.name) && !has_failed(step));
        Vec::from_iter(made.map(|step| matcher.key(&step.name, step.arguments.reveal())))
    };
    // Handing over to a person changes no data, so the benchmark's reward ignores it.
    let changes = |recording: &Recording| {
        let keys = recording.turns.iter().flat_map(writes);
        BTreeSet::from_iter(keys.filter(|key| !key.starts_with("transfer_to_human")))
    };
    let mut figures = BTreeMap::<&str, Vec<f64>>::new();
    let mut note = |name, figure: Option<f64>| figures.entry(name).or_default().extend(figure);
    for (one, recorded) in trials
        .iter()
        .zip(&all)
        .filter(|(one, _)| one["reward"] == 1.0)
    {
        let is_sibling =
            |other: &Value| other["task_id"] == one["task_id"] && other["trial"] != one["trial"];
        for (other, played) in trials
            .iter()
            .zip(&all)
            .filter(|(other, _)| is_sibling(other))
        {
            let same = Some(f64::from(changes(recorded) == changes(played)));
            if other["reward"] != 1.0 {
                note("same writes, one failed", same);
                continue;
            }
            note("same writes, both passed", same);
            for (index, own) in recorded.turns.iter().enumerate() {
                let calls = |turn: &Turn| {
                    let steps = own_calls(turn).filter(|(_, step)| step.name != "think");
                    BTreeSet::from_iter(
                        steps.map(|(_, step)| matcher.key(&step.name, step.arguments.reveal())),
                    )
                };
                let twin = played.turns.iter().find(|turn| calls(turn) == calls(own));
                if let Some(twin) = twin.filter(|_| !calls(own).is_empty()) {
                    let facts = share_told(&facts_of(recorded, index), reply_of(twin));
                    note("facts told after the same calls", facts);
                    note("turns with facts", Some(f64::from(facts.is_some())));
                }
            }
        }
    }
    let share = |name: &str| mean(figures[name].iter().copied()).unwrap();
    for (name, values) in &figures {
        println!("{name}: {:.3} of {}", share(name), values.len());
    }
    for (name, tool) in &system.declaration().tools {
        println!(
            "{name}: writes {:?}, free text {:?}",
            tool.writes, tool.free_text
        );
    }
    assert!(share("same writes, both passed") > 0.95);
    assert!(share("same writes, one failed") < 0.1);
    assert!(share("facts told after the same calls") > 0.5);
}
