//! Verdicts, their evidence, and the report.

use serde_json::{Value, json};

use crate::support::claude::{Thread, says, spawns};
use crate::support::containers::otlp;
use crate::support::spans::{Recorder, desk};
use crate::support::{Output, Scratch, assert_has, column, fixture, lines, named};

/// `each` records the conversation with this number.
fn system(conversations: usize, mut each: impl FnMut(&mut Recorder, usize)) -> Scratch {
    let mut recorder = Recorder::default();
    (0..conversations).for_each(|number| each(&mut recorder, number));
    Scratch::with("traces", otlp(&recorder.spans))
}

fn routing(conversations: usize, route: impl Fn(usize) -> Vec<&'static str>) -> Scratch {
    system(conversations, |recorder, number| {
        recorder.routed(&format!("s{number}"), |desk| {
            for (index, name) in route(number).into_iter().enumerate() {
                if index > 0 {
                    desk.model(550, 40);
                }
                desk.light(name);
            }
        });
    })
}

fn verdict(audit: &Value, name: &str) -> String {
    let agent = named(&audit["agents"], name);
    format!(
        "{} {}",
        agent["verdict"].as_str().unwrap(),
        agent["confidence"].as_str().unwrap()
    )
}

#[test]
fn framework_exports_equal_their_truth_files() {
    let names = [
        "openai-agents-native",
        "google-adk-otlp",
        "pydantic-ai-otlp",
        "openai-agents-triage-native",
        "pydantic-ai-research-otlp",
    ];
    for name in names {
        let truth: Value = serde_json::from_slice(
            &std::fs::read(fixture(&format!("traces/{name}.truth.json"))).unwrap(),
        )
        .unwrap();
        let audit = Output::of(
            Scratch::new()
                .command("audit --json")
                .arg(fixture(&format!("traces/{name}.jsonl.gz"))),
        )
        .json();
        assert_eq!(
            audit["conversations"],
            truth["conversations"].as_array().unwrap().len(),
            "{name}"
        );
        for (agent, expected) in truth["agents"].as_object().unwrap() {
            let found = named(&audit["agents"], agent);
            assert_eq!(
                found["verdict"],
                expected["planted_verdict"].as_str().unwrap_or("main"),
                "{name}: {agent}"
            );
            for key in [
                "invocations",
                "model_calls",
                "input_tokens",
                "output_tokens",
            ] {
                assert_eq!(found[key], expected[key], "{name}: {agent}.{key}");
            }
        }
    }
}

#[test]
fn the_first_screen_has_verdicts_then_the_worklist_then_questions_and_no_values() {
    let report = Scratch::with("traces", otlp(&desk(1, 80, 0))).ok("audit traces --details");
    let places = [
        "| Agent | Verdict |",
        "## Worklist",
        "## Open questions",
        "## Chains",
    ]
    .map(|part| report.find(part).unwrap());
    assert!(places.is_sorted());
    assert_has(
        &report,
        &[
            "booker needs the room that finder looks up",
            "| 1 | fold:faq, inline |",
            "| merge:finder+booker |",
        ],
    );
    assert!(!report.contains("ROOM-") && !report.contains("Bath"));
}

#[test]
fn a_merge_group_can_have_three_agents() {
    let audit = routing(60, |number| {
        if number % 2 == 0 {
            vec!["a", "b", "c"]
        } else {
            vec!["d"]
        }
    })
    .json("audit traces");
    assert_eq!(
        column(&audit["worklist"], "change"),
        json!(["merge:a+b+c", "fold:d"])
    );
    assert_eq!(
        named(&audit["agents"], "a")["merge_with"],
        json!(["b", "c"])
    );
    assert_eq!(audit["worklist"][0]["estimate"]["model_calls_removed"], 4.0);
}

#[test]
fn an_agent_that_follows_everything_merges_with_nothing() {
    let audit =
        routing(60, |number| vec![["a", "b", "c"][number % 3], "logger"]).json("audit traces");
    assert_eq!(verdict(&audit, "logger"), "fold high");
    assert_eq!(named(&audit["agents"], "a")["merge_with"], json!([]));
    assert_has(
        &named(&audit["agents"], "a")["evidence"].to_string(),
        &["chance explains it"],
    );
}

#[test]
fn work_that_bounces_is_named() {
    let audit = routing(20, |number| {
        if number < 7 {
            vec!["a", "b", "a"]
        } else {
            vec!["c"]
        }
    })
    .json("audit traces");
    assert_eq!(
        audit["bounces"],
        json!([{"agents": ["a", "b"], "conversations": 7}])
    );
}

#[test]
fn a_small_sample_lowers_the_confidence_and_says_so() {
    let audit = routing(4, |_| vec!["a"]).json("audit traces");
    assert_eq!(verdict(&audit, "a"), "fold low");
    assert_has(
        &audit["warnings"].to_string(),
        &["Small sample: 4 conversations"],
    );
}

#[test]
fn thresholds_and_declarations_change_verdicts() {
    let scratch = Scratch::with("traces", otlp(&desk(1, 80, 0)));
    assert_eq!(
        verdict(&scratch.json("audit traces"), "reader"),
        "as-tool medium"
    );
    // It is then light enough to fold, but what it read would stay in the history and be paid for again.
    let audit = scratch.json("audit traces --heavy-tokens 90000");
    assert_eq!(verdict(&audit, "reader"), "keep high");
    assert_has(
        &named(&audit["agents"], "reader")["evidence"][0].to_string(),
        &["folding it would raise the bill"],
    );
    scratch.write(
        "onefold.toml",
        "traces = ['traces']\n[agents.reader]\nisolated = true\n[agents.faq]\nexternal = true",
    );
    let audit = scratch.json("audit");
    assert_eq!(
        [verdict(&audit, "reader"), verdict(&audit, "faq")],
        ["as-tool high", "keep high"]
    );
    assert_eq!(audit["open_questions"], json!([]));
}

#[test]
fn filters_keep_whole_traces() {
    let scratch = system(10, |recorder, number| {
        recorder.clock = number as u64 * 86_400_000;
        let root = recorder.routed("", |desk| desk.light("faq"));
        root.set(
            "deployment.environment",
            if number < 7 { "production" } else { "test" },
        )
        .set("ticket", number / 5 + 1);
    });
    let conversations =
        |flags: &str| scratch.json(&format!("audit traces {flags}"))["conversations"].clone();
    assert_eq!(conversations("--where environment=production"), 7);
    assert_eq!(conversations("--since 2026-09-03 --until 2026-09-06"), 3);
    assert_eq!(conversations("--conversation-key ticket"), 2);
    assert_has(
        &scratch.ok("audit traces --where environment=nowhere"),
        &["No trace passes the filters"],
    );
    assert_has(
        &scratch.refused("audit traces --entry dsk"),
        &["`dsk` is not in the traces", "desk and faq"],
    );
}

#[test]
fn coupling_counts_a_pair_once_a_trace() {
    let routes = ["a b a b", "a b", "a", "c"].into_iter().enumerate();
    let calls = routes.flat_map(|(trace, route)| {
        let call = move |(at, agent)| json!({"id": trace, "at": at, "who": agent, "duration_ms": 100 * (at + 1)});
        route.split(' ').enumerate().map(call)
    });
    let coupling = Scratch::with("calls", lines(calls))
        .json("coupling calls --trace-key id --ts-key at --agent-key who");
    assert_eq!(
        [
            &coupling["traces"],
            &coupling["calls"],
            &coupling["first_ts"],
            &coupling["last_ts"]
        ],
        [4, 8, 0, 3]
    );
    assert_eq!(
        coupling["pairs"][0],
        json!({"first": "a", "then": "b", "traces": 2, "rarer": "b", "rarer_traces": 2, "coupling": 1.0, "share": 0.5})
    );
    assert_eq!(
        column(&coupling["volume"], "median_ms"),
        json!([100.0, 200.0, 100.0])
    );
}

#[test]
fn hostile_names_stay_text_everywhere() {
    let name = "=x\u{1b}[2J<b>|\"]; [y](z)";
    let scratch = routing(3, |_| vec![name]);
    let report = scratch.ok("audit traces --details --export calls.csv");
    assert_has(&report, &[r#"\=x\\u{1b}\[2J\<b>\|"\]; \[y\](z)"#]);
    assert_has(
        &scratch.ok("audit traces --graph dot"),
        &[r#"=x\\u{1b}[2J<b>|\"]; [y](z)"#],
    );
    assert_has(
        &scratch.ok("audit traces --graph mermaid"),
        &["#60;b#62;#124;#34;#93;"],
    );
    assert_has(&scratch.read("calls.csv"), &["\"'=x"]);
    assert!(!report.contains('\u{1b}'));
}

#[test]
fn claude_codes_definitions_give_tools_and_name_agents_that_never_ran() {
    let (main, child) = (
        Thread {
            session: "s",
            agent: "",
        },
        Thread {
            session: "s",
            agent: "a1",
        },
    );
    let session = [
        main.user(1, "hello"),
        main.reply(2, "m1", [100, 10], spawns("Agent", "c1", "reviewer")),
        main.result(5, "c1", "done", json!({"agentId": "a1"})),
        main.reply(6, "m2", [100, 10], spawns("Agent", "c2", "Explore")),
    ];
    let scratch = Scratch::with("logs/s.jsonl", lines(session));
    scratch.write(
        "logs/s/subagents/agent-a1.jsonl",
        lines([
            child.user(3, "brief c1"),
            child.reply(4, "m3", [70, 7], says("ok")),
        ]),
    );
    scratch.write(
        ".claude/agents/r.md",
        "---\nname: reviewer\ndescription: Use when: code changed\ntools: Read, Grep\n---\nReview.",
    );
    scratch.write(
        ".claude/agents/i.md",
        "---\nname: idle\ndescription: x\n---\nWait.",
    );
    let audit = scratch.json("audit logs");
    let reviewer = named(&audit["agents"], "reviewer");
    assert_eq!(
        [&reviewer["tools"], &reviewer["input_tokens"]],
        [&json!(["Read", "Grep"]), &json!(70)]
    );
    assert_eq!(
        [&audit["never_ran"], &column(&audit["worklist"], "change")],
        [&json!(["idle"]), &json!(["fold:reviewer"])]
    );

    // The plan keeps its audit, and must see a definition change outside the project's folder too.
    scratch.write("home/projects/p/s.jsonl", scratch.read("logs/s.jsonl"));
    scratch.write(
        "home/projects/p/s/subagents/agent-a1.jsonl",
        scratch.read("logs/s/subagents/agent-a1.jsonl"),
    );
    scratch.write("onefold.toml", "traces = ['home/projects/p']");
    assert_eq!(scratch.json("plan")["audit"]["never_ran"], json!(["idle"]));
    scratch.write(
        "home/agents/o.md",
        "---\nname: own\ndescription: x\n---\nWait.",
    );
    assert_eq!(
        scratch.json("plan")["audit"]["never_ran"],
        json!(["idle", "own"])
    );
}

#[test]
fn excluding_the_router_changes_nothing_and_a_compact_date_is_a_date() {
    let scratch = Scratch::with(
        "in",
        crate::support::containers::otlp(&crate::support::spans::desk(1, 40, 20)),
    );
    assert_eq!(
        scratch.json("audit in --exclude desk")["agents"],
        scratch.json("audit in")["agents"]
    );
    assert_eq!(
        scratch.json("audit in --since 20270101")["conversations"],
        0
    );
    scratch.write("onefold.toml", "until = 2026-01-01");
    assert_eq!(scratch.json("audit in")["conversations"], 0);
}
