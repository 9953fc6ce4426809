//! Verdicts on traffic that a median, a small sample or a chain of pairs would misjudge.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::spans::Recorder;
use crate::support::{Scratch, assert_has, named};

/// `each` records the conversation with this number.
fn system(conversations: usize, mut each: impl FnMut(&mut Recorder, usize)) -> Scratch {
    let mut recorder = Recorder::default();
    for number in 0..conversations {
        each(&mut recorder, number);
    }
    Scratch::with("traces", otlp(&recorder.spans))
}

/// The audit of conversations of one turn.
fn audit_of(conversations: usize, mut each: impl FnMut(&mut Recorder, usize)) -> Value {
    let scratch = system(conversations, |recorder, number| {
        recorder.routed(&format!("s{number}"), |desk| each(desk, number));
    });
    scratch.json("audit traces")
}

/// The verdict of the rules on traffic. Whether a fold then pays is for the tests of the advice.
fn verdict(audit: &Value, name: &str) -> String {
    let agent = named(&audit["agents"], name);
    let mut words = ["verdict", "confidence"].map(|key| agent[key].as_str().unwrap());
    let first_reason = agent["evidence"][0].as_str().unwrap();
    if words[0] == "keep" && first_reason.contains("would raise the bill") {
        words[0] = "fold";
    }
    words.join(" ")
}

fn said(audit: &Value, name: &str, key: &str) -> String {
    named(&audit["agents"], name)[key].to_string()
}

/// `first` finds an id, and `then` takes it if it `travels`.
fn pass_id(desk: &mut Recorder, [first, then]: [&str; 2], number: usize, travels: bool) {
    let id = format!("CUS-{number:05}");
    desk.specialist(first, json!({}), json!({"id": id}), 50);
    let taken = if travels { &id } else { "none" };
    desk.specialist(then, json!({"id": taken}), json!({}), 50);
}

#[test]
fn heavy_runs_count_though_the_median_is_light() {
    let cases = [
        (40, 150_000, "as-tool medium", "150,000 tokens in 40%"),
        (10, 150_000, "as-tool medium", "150,000 tokens in 10%"),
        (30, 15_000, "as-tool medium", "15,000 tokens in 30%"),
        (4, 150_000, "fold medium", "150,000 tokens in 4%"),
        (40, 3_000, "fold high", "light"),
    ];
    for (in_a_hundred, tokens, expected, evidence) in cases {
        let audit = audit_of(100, |desk, number| {
            let reads = if number < in_a_hundred { tokens } else { 300 };
            desk.specialist("search", json!({}), json!({}), reads);
        });
        assert_eq!(verdict(&audit, "search"), expected, "{evidence}");
        assert_has(&said(&audit, "search", "evidence"), &[evidence]);
    }
}

#[test]
fn other_ids_never_flip_a_verdict_that_has_high_confidence() {
    let mut random = fastrand::Rng::with_seed(15);
    for carried_in_ten in [0, 4, 5, 10] {
        let mut seen = BTreeSet::new();
        for _ in 0..3 {
            let ids = random.u32(..);
            let scratch = system(260, |recorder, number| {
                recorder.routed(&format!("{ids}-{number}"), |desk| {
                    if number < 80 {
                        let travels = number % 10 < carried_in_ten;
                        pass_id(desk, ["orders", "returns"], number, travels);
                    } else {
                        desk.light("orders");
                    }
                });
            });
            seen.insert(verdict(&scratch.json("audit traces"), "returns"));
        }
        let has = |start: &str| seen.iter().any(|verdict| verdict.starts_with(start));
        assert!(!(has("fold high") && has("merge")), "{seen:?}");
        assert!(!(has("merge high") && has("fold")), "{seen:?}");
        match carried_in_ten {
            0 => assert_eq!(Vec::from_iter(seen), ["fold high"]),
            10 => assert_eq!(Vec::from_iter(seen), ["merge high"]),
            _ => {}
        }
    }
}

#[test]
fn a_step_that_unrelated_specialists_share_merges_with_none() {
    for specialists in [2, 15] {
        let audit = audit_of(150, |desk, number| {
            let then = format!("desk{}", char::from(b'a' + (number % specialists) as u8));
            pass_id(desk, ["identity", &then], number, true);
        });
        assert_eq!(said(&audit, "identity", "merge_with"), "[]");
        assert_eq!(verdict(&audit, "deska"), "fold high");
        assert_has(&said(&audit, "deska", "evidence"), &["seldom run together"]);
    }
}

#[test]
fn a_shared_step_merges_with_the_specialist_that_has_most_of_its_work() {
    let audit = audit_of(100, |desk, number| {
        let then = if number < 85 { "billing" } else { "legal" };
        pass_id(desk, ["identity", then], number, true);
    });
    assert_eq!(said(&audit, "identity", "merge_with"), r#"["billing"]"#);
    assert_eq!(verdict(&audit, "legal"), "fold high");
}

#[test]
fn pairs_behind_a_shared_step_still_merge() {
    let audit = audit_of(90, |desk, number| {
        let then = ["finder", "billing", "legal"][number % 3];
        pass_id(desk, ["identity", then], number, true);
        if then == "finder" {
            desk.light("booker");
        }
    });
    assert_eq!(said(&audit, "finder", "merge_with"), r#"["booker"]"#);
    assert_eq!(said(&audit, "identity", "merge_with"), "[]");
}

/// Conversations that are handed to `advisor`, which calls each turn's tool, or none for "".
fn handed_over(tools: &[&str]) -> Scratch {
    system(60, |recorder, number| {
        for (turn, tool) in tools.iter().enumerate() {
            recorder.turn(&format!("s{number}"));
            let advise = |run: &mut Recorder| {
                run.model(200, 20);
                if !tool.is_empty() {
                    run.tool(tool, json!({}), json!({}));
                    run.model(250, 20);
                }
            };
            if turn > 0 {
                recorder.agent("advisor", advise);
                continue;
            }
            recorder.agent("desk", |desk| {
                // So long a handoff makes a fold pay.
                desk.model(500, 400);
                desk.tool("transfer_to_advisor", json!({}), json!({}));
                desk.agent("advisor", advise);
            });
        }
    })
}

#[test]
fn asking_once_before_acting_is_no_dialogue() {
    let cases: [(&[&str], &str); 6] = [
        (&["get_plan", "cancel_plan"], "fold high"),
        (&["get_plan", "cancel_plan", ""], "fold high"),
        (&["", "get_plan"], "fold high"),
        (&["get_plan", ""], "fold medium"),
        (&["", "", "cancel_plan"], "keep high"),
        (&["open_incident", "update_incident"], "keep high"),
    ];
    for (tools, expected) in cases {
        let audit = handed_over(tools).json("audit traces");
        assert_eq!(verdict(&audit, "advisor"), expected, "{tools:?}");
    }
}

#[test]
fn a_stored_yes_still_keeps_an_agent_and_is_doubted_where_it_only_confirms() {
    let scratch = handed_over(&["get_plan", "cancel_plan"]);
    scratch.write("onefold.toml", "[agents.advisor]\ntalks_to_user = true");
    let audit = scratch.json("audit traces");
    assert_eq!(verdict(&audit, "advisor"), "keep medium");
    assert_has(&said(&audit, "advisor", "doubts"), &["asks just once"]);
}
