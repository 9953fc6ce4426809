//! Agents that no span names are found from their model calls.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::spans::run_with;
use crate::support::containers::otlp;
use crate::support::plain::{App, Routing, Truth, World, assert_names_no_customer};
use crate::support::{Scratch, assert_has, column, named};

const CONVERSATIONS: usize = 40;

fn scratch_of(world: World) -> Scratch {
    Scratch::with("in", otlp(world.play(CONVERSATIONS).spans()))
}

fn found_in(audit: &Value) -> BTreeMap<String, Truth> {
    let mut found = BTreeMap::new();
    for agent in audit["agents"].as_array().unwrap() {
        let truth = Truth {
            runs: agent["invocations"].as_u64().unwrap(),
            model_calls: agent["model_calls"].as_u64().unwrap(),
            input_tokens: agent["input_tokens"].as_u64().unwrap(),
        };
        found.insert(agent["name"].as_str().unwrap().to_owned(), truth);
    }
    found
}

#[track_caller]
fn assert_is_read_rightly(world: World) {
    let app = world.play(CONVERSATIONS);
    let audit = Scratch::with("in", otlp(app.spans())).json("audit in");
    assert_eq!(found_in(&audit), app.truth, "{world:?}");
    assert_eq!(audit["conversations"], CONVERSATIONS, "{world:?}");
    assert_eq!(audit["entry_agents"], json!(["main"]), "{world:?}");
}

#[test]
fn every_mix_of_habits_gives_the_true_agents_and_counts() {
    let routings = [Routing::OwnTool, Routing::AgentArgument, Routing::Word];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        assert_is_read_rightly(World {
            seed,
            routing: routings[seed as usize % routings.len()],
            is_rewritten: random.bool(),
            specialists_share_tools: random.bool(),
            has_profiles: random.bool(),
            hides_offered_tools: random.bool(),
            hides_sessions: random.bool(),
        });
    }
}

#[test]
fn a_prompt_written_anew_during_the_week_is_one_agent() {
    assert_is_read_rightly(World {
        is_rewritten: true,
        ..World::default()
    });
}

#[test]
fn two_prompts_with_the_same_tools_behind_one_tool_are_two_agents() {
    assert_is_read_rightly(World {
        routing: Routing::Word,
        specialists_share_tools: true,
        ..World::default()
    });
}

#[test]
fn delegations_handoffs_copies_and_later_turns_are_told_apart() {
    let audit = scratch_of(World::default()).json("audit in");
    let shape = |name| {
        let agent = named(&audit["agents"], name);
        ["tool_runs", "handoff_runs", "parallel", "invocations"]
            .map(|key| agent[key].as_u64().unwrap())
    };
    assert_eq!(shape("billing"), [16, 0, 0, 16]);
    assert_eq!(shape("rooms"), [24, 0, 8, 24]);
    assert_eq!(shape("spa"), [0, 8, 0, 16]);
}

#[test]
fn the_order_of_the_spans_does_not_matter() {
    let world = World {
        routing: Routing::Word,
        hides_sessions: true,
        ..World::default()
    };
    let mut spans = world.play(CONVERSATIONS).recorder.spans;
    let in_order = Scratch::with("in", otlp(&spans)).json("audit in");
    fastrand::Rng::with_seed(1).shuffle(&mut spans);
    assert_eq!(Scratch::with("in", otlp(&spans)).json("audit in"), in_order);
}

#[test]
fn no_customer_becomes_the_name_of_an_agent() {
    let scratch = scratch_of(World {
        routing: Routing::Code,
        ..World::default()
    });
    let audit = scratch.json("audit in --html page.html");
    assert_eq!(
        audit["inferred"]["agents"],
        json!(["dispatch", "dispatch_2", "main", "spa"])
    );
    scratch.write("onefold.toml", "traces = ['in']");
    scratch.ok("plan");
    assert_names_no_customer(&scratch.read("page.html"));
    assert_names_no_customer(&scratch.read("single-loop/PLAN.md"));
}

#[test]
fn every_report_says_that_the_agents_were_inferred() {
    let scratch = scratch_of(World::default());
    let said = [
        "No span names billing, main, rooms and spa",
        "[agents.your_name]",
    ];
    assert_has(&scratch.ok("audit in --html page.html"), &said);
    assert_has(&scratch.read("page.html"), &said);
    scratch.write("onefold.toml", "traces = ['in']");
    scratch.ok("plan");
    assert_has(&scratch.read("single-loop/PLAN.md"), &said[..1]);
}

#[test]
fn the_lines_that_the_report_shows_rename_and_join_agents() {
    for routing in [Routing::OwnTool, Routing::AgentArgument, Routing::Word] {
        let scratch = scratch_of(World {
            routing,
            ..World::default()
        });
        let audit = scratch.json("audit in");
        let lines = audit["inferred"]["config"].as_str().unwrap();
        scratch.write("onefold.toml", lines);
        let renamed = scratch.json("audit in");
        assert_eq!(
            renamed["inferred"]["agents"],
            json!(["main", "rooms", "spa", "your_name"])
        );

        scratch.write(
            "onefold.toml",
            "[agents.desk]\naliases = ['main']\n[agents.rooms]\naliases = ['billing']",
        );
        let joined = scratch.json("audit in");
        assert_eq!(
            joined["inferred"]["agents"],
            json!(["desk", "rooms", "spa"])
        );
        assert_eq!(joined["entry_agents"], json!(["desk"]));
        assert_eq!(named(&joined["agents"], "rooms")["invocations"], 40);
        assert_has(
            joined["inferred"]["config"].as_str().unwrap(),
            &["[\"spa\"]"],
        );
    }
}

#[test]
fn a_plain_loop_is_found_beside_named_agents_and_a_lone_check_stays_unowned() {
    let mut app = World::default().play(CONVERSATIONS);
    for number in 0..10 {
        let recorder = &mut app.recorder;
        recorder.routed(&format!("named-{number}"), |desk| desk.light("faq"));
        let check = recorder.model(10, 1);
        check.input = json!([{"role": "system", "content": "Is it abuse?"}, {"role": "user", "content": "Hi"}]);
        check.output = json!([{"role": "assistant", "content": "No."}]);
    }
    let audit = Scratch::with("in", otlp(app.spans())).json("audit in");
    assert_eq!(
        audit["inferred"]["agents"],
        json!(["billing", "main", "rooms", "spa"])
    );
    assert_eq!(
        column(&audit["agents"], "name").as_array().unwrap().len(),
        6
    );
    assert_eq!(audit["unowned"]["model_calls"], 10);
    assert_eq!(audit["unowned"]["tokens"], 110);
}

#[test]
fn the_runner_grades_an_app_that_sends_only_model_calls() {
    for routing in [Routing::OwnTool, Routing::AgentArgument] {
        let mut app = App::new(World {
            routing,
            ..World::default()
        });
        app.converse(&[&["returns"]]);
        let row = run_with(Some((otlp(app.spans()), "application/json", "identity")));
        assert_eq!(row["grade"]["task_complete"], 1, "{row}");
        assert_eq!(row["route"], json!(["main", "returns"]));
        assert_eq!(
            row["by_agent"]["returns"]["input_tokens"],
            app.truth["returns"].input_tokens
        );
    }
}
