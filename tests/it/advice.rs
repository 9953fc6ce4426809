//! The forecast decides what the worklist holds, and in what order.

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::spans::{Kind, Recorder, desk};
use crate::support::{Scratch, assert_has, column, named};

const PRICES: &str = "[prices.m]\ninput = 3\noutput = 15\n";

/// Conversations of one turn each, on a priced model. `each` records what the router does in the one with this number.
fn priced(conversations: usize, each: impl Fn(&mut Recorder, usize)) -> Scratch {
    let mut recorder = Recorder::default();
    for number in 0..conversations {
        recorder.routed(&format!("s{number}"), |desk| each(desk, number));
    }
    for span in &mut recorder.spans {
        if span.kind == Kind::Model {
            span.set("gen_ai.request.model", "m");
        }
    }
    let scratch = Scratch::with("traces", otlp(&recorder.spans));
    scratch.write("onefold.toml", PRICES);
    scratch
}

/// A specialist whose prompt and tools take about `carries` tokens.
fn carrying(desk: &mut Recorder, name: &str, carries: u64) {
    desk.delegate(name, |run| {
        run.model(carries, 20);
        run.tool(&format!("{name}_tool"), json!({}), json!({}));
        run.model(carries + 50, 30);
    });
}

/// `busy` pays to fold. `manual` is rare, and would weigh on every conversation.
fn busy_and_rare(manual_carries: u64) -> Scratch {
    priced(60, |desk, number| match number % 20 {
        0 => carrying(desk, "manual", manual_carries),
        1..8 => carrying(desk, "another", 50),
        _ => carrying(desk, "busy", 50),
    })
}

fn changes(audit: &Value) -> Value {
    column(&audit["worklist"], "change")
}

fn notes(audit: &Value) -> String {
    column(&audit["worklist"], "notes").to_string()
}

#[test]
fn a_fold_that_loses_is_a_keep_unless_the_user_asks_for_it() {
    let scratch = busy_and_rare(4_000);
    let audit = scratch.json("audit traces");
    assert_eq!(changes(&audit), json!(["fold:busy", "fold:another"]));
    let manual = named(&audit["agents"], "manual");
    assert_eq!(manual["verdict"], "keep");
    assert_has(
        &manual["evidence"][0].to_string(),
        &["folding it would raise the bill by"],
    );

    let overruled = "[agents.manual]\nverdict = 'fold'\nreason = 'one owner'\n";
    scratch.write("onefold.toml", format!("{PRICES}{overruled}"));
    let audit = scratch.json("audit traces");
    assert_eq!(audit["worklist"][0]["how"], "inline");
    assert_eq!(audit["worklist"][2]["change"], "fold:manual");
    assert_eq!(audit["worklist"][2]["how"], "skill");
    assert_has(
        &notes(&audit),
        &["gains nothing", "onefold.toml asks for it"],
    );
}

#[test]
fn without_prices_only_a_clear_loss_keeps_an_agent() {
    let mut verdicts = Vec::new();
    for carries in [40, 60, 80, 100, 120, 150, 200, 1_000] {
        let scratch = busy_and_rare(carries);
        let verdict =
            || named(&scratch.json("audit traces")["agents"], "manual")["verdict"].clone();
        let with_prices = verdict();
        scratch.write("onefold.toml", "");
        verdicts.push(json!([with_prices, verdict()]));
    }
    assert!(verdicts.contains(&json!(["keep", "fold"])), "{verdicts:?}");
    assert!(!verdicts.contains(&json!(["fold", "keep"])), "{verdicts:?}");
    assert_eq!(verdicts.last(), Some(&json!(["keep", "keep"])));
}

#[test]
fn a_kept_agent_shows_what_its_fold_would_save() {
    let scratch = busy_and_rare(200);
    scratch.write(
        "onefold.toml",
        format!("{PRICES}[agents.busy]\ntalks_to_user = true"),
    );
    let audit = scratch.json("audit traces");
    let evidence = named(&audit["agents"], "busy")["evidence"][1].to_string();
    assert_has(&evidence, &["folding it would cut the bill by"]);
}

#[test]
fn the_items_add_up_to_the_forecast_of_them_all() {
    for seed in 0..4 {
        let scratch = Scratch::with("traces", otlp(&desk(seed, 40, 0)));
        let audit = scratch.json("audit traces");
        let whole = scratch.json("forecast traces");
        let items = audit["worklist"].as_array().unwrap();
        assert_eq!(
            column(&whole["changes"], "how"),
            column(&audit["worklist"], "how")
        );
        for figure in ["model_calls", "bill_share", "time_share"] {
            let sum: f64 = items
                .iter()
                .map(|item| item["shift"][figure].as_f64().unwrap())
                .sum();
            let expected = whole["shift"][figure].as_f64().unwrap();
            assert!((sum - expected).abs() < 1e-9, "{figure}: {sum} {expected}");
        }
    }
}

#[test]
fn many_small_losses_do_not_add_up_to_a_large_one() {
    let scratch = priced(600, |desk, number| {
        carrying(desk, &format!("team{}", number % 200), 60)
    });
    let audit = scratch.json("audit traces");
    let shift = &scratch.json("forecast traces")["shift"];
    let loss = shift["bill_share"].as_f64().unwrap() + shift["time_share"].as_f64().unwrap();
    assert!(loss < 0.025, "{shift}");
    assert!(
        column(&audit["agents"], "verdict")
            .to_string()
            .contains("keep")
    );
}

#[test]
fn a_pair_is_folded_at_once_only_where_that_pays() {
    let pair = |carries| {
        let scratch = priced(60, |desk, number| {
            if number % 5 == 0 {
                carrying(desk, "a", carries);
                desk.model(550, 40);
                carrying(desk, "b", carries);
            }
        });
        scratch.json("audit traces")
    };
    assert_eq!(changes(&pair(50)), json!(["fold:a+b"]));
    let heavy = pair(4_000);
    assert_eq!(changes(&heavy), json!(["merge:a+b"]));
    assert_eq!(heavy["worklist"][0]["stays_merged"], true);
}

#[test]
fn a_fold_warns_of_serial_work_many_tools_and_a_full_context() {
    let scratch = priced(60, |desk, _| {
        let start = desk.clock;
        desk.delegate("wide", |run| {
            run.model(200, 20);
            for tool in 0..25 {
                run.tool(&format!("t{tool}"), json!({}), json!({}));
            }
            run.model(110_000, 30);
        });
        let end = desk.clock;
        desk.clock = start + 1;
        desk.light("beside");
        desk.clock = end;
    });
    scratch.write(
        "onefold.toml",
        "[agents.wide]\nverdict = 'fold'\nreason = 'one owner'",
    );
    assert_has(
        &notes(&scratch.json("audit traces")),
        &[
            "in sequence, in 100% of conversations",
            "has 26 tools",
            "128,000 at most",
        ],
    );
    let calm = busy_and_rare(4_000).json("audit traces");
    assert_eq!(notes(&calm), "[[],[]]");
}

#[test]
fn a_message_that_a_handoff_passes_on_is_not_taken_for_a_prompt() {
    let file = crate::support::fixture("traces/openai-agents-triage-native.jsonl.gz");
    let forecast =
        Scratch::new().json(&format!("forecast {file} --change fold:complaints_contact"));
    assert!(
        forecast["shift"]["bill_share"].as_f64().unwrap() < 0.0,
        "{forecast}"
    );
}
