//! What a change is forecast to save, and that each fold is made the way that was forecast.

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::spans::{Kind, Recorder, Span, desk};
use crate::support::{Scratch, assert_has, lines};

const CONVERSATIONS: usize = 60;
const COUNTS: [&str; 3] = ["model_calls", "input_tokens", "output_tokens"];

fn traced(conversation: impl Fn(&mut Recorder, &str)) -> Vec<Span> {
    let mut recorder = Recorder::default();
    for number in 0..CONVERSATIONS {
        conversation(&mut recorder, &format!("session-{number}"));
    }
    recorder.spans
}

/// In each conversation the desk asks `faq`, in four calls.
fn delegations() -> Vec<Span> {
    traced(|recorder, session| _ = recorder.routed(session, |desk| desk.light("faq")))
}

fn forecast(spans: &[Span], flags: &str) -> Value {
    Scratch::with("traces", otlp(spans)).json(&format!("forecast traces {flags}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn calls_saved(spans: &[Span], flags: &str) -> f64 {
    let forecast = forecast(spans, flags);
    let saved =
        number(&forecast["today"]["model_calls"]) - number(&forecast["after"]["model_calls"]);
    (saved * 1e6).round() / 1e6
}

#[test]
fn with_no_change_it_gives_the_traced_figures_back() {
    let scratch = Scratch::with("traces", otlp(&delegations()));
    scratch.write(
        "onefold.toml",
        "[agents.faq]\nverdict = 'keep'\nreason = 'ours'",
    );
    let forecast = scratch.json("forecast traces --price-in 2 --price-out 10");
    assert_eq!(forecast["changes"], json!([]));
    let today = &forecast["today"];
    for same in [
        &forecast["after"],
        &forecast["range"]["low"],
        &forecast["range"]["high"],
    ] {
        assert_eq!(same, today);
    }
    for (key, traced) in [
        ("model_calls", 4.0),
        ("input_tokens", 1_550.0),
        ("output_tokens", 150.0),
        ("seconds", 0.87),
        ("dollars", 0.0046),
    ] {
        assert!(
            (number(&today[key]) - traced).abs() < 1e-9,
            "{key}: {today}"
        );
    }
}

#[test]
fn a_fold_saves_two_calls_of_a_delegation_and_one_of_a_handoff_and_a_skill_costs_one() {
    let handoffs = traced(|recorder, session| {
        recorder.turn(session).span(Kind::Chain, "turn", |turn| {
            turn.agent("desk", |desk| {
                desk.model(500, 40);
                desk.tool("transfer_to_faq", json!({}), json!({}));
            });
            turn.agent("faq", |faq| {
                faq.model(300, 20);
                faq.tool("search", json!({}), json!({}));
                faq.model(350, 30);
            });
        });
    });
    for (spans, inline) in [(delegations(), 2.0), (handoffs, 1.0)] {
        let saved = |how| calls_saved(&spans, &format!("--change fold:faq --how {how}"));
        assert_eq!([saved("inline"), saved("skill")], [inline, inline - 1.0]);
    }
}

#[test]
fn agents_that_were_merged_before_their_fold_share_one_skill() {
    let spans = traced(|recorder, session| {
        recorder.routed(session, |desk| {
            desk.light("finder");
            desk.model(550, 40);
            desk.light("booker");
        });
    });
    let fold = "--change fold:finder+booker --how skill";
    assert_eq!(calls_saved(&spans, fold), 2.0);
    assert_eq!(
        calls_saved(&spans, &format!("--change merge:finder+booker {fold}")),
        3.0
    );
}

#[test]
fn unknown_tokens_and_an_unknown_clock_stay_null() {
    let mut spans = delegations();
    spans.iter_mut().for_each(|span| span.tokens = None);
    let uncounted = forecast(
        &spans,
        "--change fold:faq --how inline --price-in 2 --price-out 10",
    );
    assert_eq!(number(&uncounted["after"]["model_calls"]).round(), 2.0);
    assert_has(&uncounted["assumptions"].to_string(), &["no token counts"]);

    let call = |trace: usize| json!({"trace_id": trace.to_string(), "ts": 1, "agent": "faq", "caller": "desk"});
    let untimed = Scratch::with("calls.jsonl", lines((0..CONVERSATIONS).map(call)))
        .json("forecast calls.jsonl --change fold:faq --how inline");
    assert_eq!(number(&untimed["shift"]["model_calls"]).round(), -2.0);
    assert_has(&untimed["assumptions"].to_string(), &["no times"]);

    for place in ["/today", "/after", "/range/low", "/range/high"] {
        for key in ["input_tokens", "cached_tokens", "output_tokens", "dollars"] {
            assert_eq!(
                uncounted.pointer(place).unwrap().get(key),
                Some(&Value::Null)
            );
        }
        assert_eq!(
            untimed.pointer(place).unwrap().get("seconds"),
            Some(&Value::Null)
        );
    }
}

#[test]
fn a_bad_change_names_the_way_out() {
    let scratch = Scratch::with("traces", otlp(&delegations()));
    for (change, way_out) in [
        ("faq", "Write fold:A"),
        ("fold:faqs", "Did you mean `faq`"),
        ("fold:desk", "Name a specialist"),
        ("merge:faq", "two agents or more"),
    ] {
        let refusal = scratch.refused(&format!("forecast traces --change {change}"));
        assert_has(&refusal, &[way_out]);
    }
}

#[test]
fn order_does_not_matter_a_merge_adds_no_calls_and_the_range_holds_the_forecast() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut spans = desk(seed, 30, 0);
        let mut agents = ["finder", "booker", "faq", "reader", "scout"];
        random.shuffle(&mut agents);
        let merge = format!("--change merge:{}", agents[..random.usize(2..5)].join("+"));
        assert!(calls_saved(&spans, &merge) >= 0.0, "seed {seed}");

        let changes = format!("{merge} --change fold:{}", agents[random.usize(..5)]);
        let ordered = forecast(&spans, &changes);
        for key in COUNTS.into_iter().chain(["seconds"]) {
            let range = &ordered["range"];
            let figures = [&range["low"], &ordered["after"], &range["high"]];
            assert!(
                figures.map(|own| number(&own[key])).is_sorted(),
                "seed {seed}: {key}"
            );
        }
        random.shuffle(&mut spans);
        assert_eq!(forecast(&spans, &changes), ordered, "seed {seed}");
    }
}

/// The mean calls, input and output of a variant's runs.
fn measured(scratch: &Scratch, variant: &str) -> [f64; 3] {
    let rows = scratch.rows(&format!("{variant}/results.jsonl"));
    ["model_calls", "in_tokens", "out_tokens"].map(|key| {
        let sum: f64 = rows.iter().map(|row| number(&row[key])).sum();
        sum / rows.len() as f64
    })
}

#[test]
fn each_way_to_fold_is_a_variant_of_its_own_and_measures_near_its_forecast() {
    let scratch = Scratch::copy_of("bike-desk");
    assert_has(
        &scratch.ok("try fold:refunds"),
        &["v1: fold:refunds, inline"],
    );
    assert_has(
        &scratch.ok("try fold:refunds --how skill"),
        &["v2: fold:refunds, as a skill"],
    );
    assert_has(
        &scratch.ok("try fold:refunds --how inline"),
        &["v1 (fold:refunds"],
    );

    let rule = "Never refund a ride";
    let read = |path: &str| scratch.read(&format!("single-loop/variants/{path}"));
    assert_has(&read("v1/prompts/desk.md"), &["## For refunds", rule]);
    assert!(!read("v1/system.toml").contains("skills"));
    assert_has(&read("v2/skills/refunds/SKILL.md"), &[rule]);
    assert!(!read("v2/prompts/desk.md").contains(rule));

    let files = std::fs::read_dir(scratch.path("single-loop/runs/baseline/spans")).unwrap();
    let spans = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
    scratch.write("spans.jsonl", Vec::from_iter(spans));
    for (variant, how) in [("v1", "inline"), ("v2", "skill")] {
        let forecast = scratch.json(&format!(
            "forecast spans.jsonl --change fold:refunds --how {how}"
        ));
        let figures = measured(&scratch, variant);
        assert!((number(&forecast["after"]["model_calls"]) - figures[0]).abs() < 0.01);
        for (key, figure) in COUNTS.into_iter().zip(figures) {
            let [low, high] = ["low", "high"].map(|end| number(&forecast["range"][end][key]));
            assert!((low..=high).contains(&figure), "{how}, {key}: {figure}");
        }
    }

    assert_has(&scratch.refused("try v1 --how skill"), &["Name the change"]);
    assert_has(
        &scratch.refused("try merge:rides+docks --how skill"),
        &["is for a fold"],
    );
    let config = scratch.read("onefold.toml");
    scratch.write("onefold.toml", config.replace("\"inline\"", "\"skill\""));
    assert_has(&scratch.refused("try v1"), &["how", "--fresh"]);

    // A config from before there was a choice.
    scratch.write("onefold.toml", config.replace("how = \"skill\"\n", ""));
    assert_has(
        &scratch.ok("try fold:refunds --how skill"),
        &["v2 (fold:refunds"],
    );
}

#[test]
fn with_no_audit_to_ask_a_fold_is_a_skill_and_two_agents_fold_at_once() {
    let scratch = Scratch::copy_of("bike-desk");
    let config = scratch.read("onefold.toml");
    scratch.write("onefold.toml", config.replace("traces = ", "# "));
    assert_has(&scratch.ok("try fold:refunds"), &["as a skill"]);
    assert_has(&scratch.ok("try fold:rides+docks --how inline"), &["holds"]);
    assert_has(
        &scratch.read("single-loop/variants/v2/prompts/desk.md"),
        &["## For rides", "## For docks"],
    );
}

#[test]
fn the_drafts_of_an_inline_fold_put_the_lines_that_vary_last() {
    let scratch = Scratch::with("traces", otlp(&delegations()));
    scratch.write("desk.md", "Today is {date}.\nBe brief.\n");
    scratch.write("faq.md", "The user's plan is {plan}.\nSearch first.\n");
    scratch.write(
        "onefold.toml",
        "traces = ['traces']\nagents.desk.prompt = 'desk.md'\nagents.faq.prompt = 'faq.md'",
    );
    let report = scratch.ok("scaffold fold:faq --how inline");
    assert!(!report.contains("SKILL.md"));
    let read = |name: &str| {
        let mut paths = report
            .lines()
            .filter_map(|line| line.strip_prefix("Wrote "));
        scratch.read(paths.find(|path| path.ends_with(name)).unwrap())
    };
    assert_eq!(
        read("fold-faq-inline/prompt.md").trim(),
        "Be brief.\n\nWhere your own tools and skills cover a request, do the work and answer it yourself.\n\n\
         ## For faq\n\nSearch first.\n\n## In this conversation\n\nToday is {date}.\n\n\
         ## For faq, in this conversation\n\nThe user's plan is {plan}."
    );
    assert_has(
        &read("CHECKLIST.md"),
        &[
            "onefold try fold:faq --how inline",
            "Replace the prompt of desk",
        ],
    );
}

#[test]
fn in_a_calls_file_the_time_saved_on_a_first_specialist_is_unknown() {
    let mut calls = String::from("trace_id,ts,agent,caller,duration_ms\n");
    for trace in 0..20 {
        let start = 1_790_000_000 + 60 * trace;
        calls += &format!("t{trace},{start},first,desk,1000\n");
        calls += &format!("t{trace},{},second,desk,1000\n", start + 4);
    }
    let scratch = Scratch::with("calls.csv", calls);
    let shift = |agent: &str| {
        let command = format!("forecast calls.csv --change fold:{agent} --how inline");
        scratch.json(&command)["shift"].clone()
    };
    assert_eq!(shift("first")["model_calls"], -2.0);
    assert!(shift("first")["seconds"].is_null());
    assert_eq!(shift("second")["seconds"], -3.0);
}
