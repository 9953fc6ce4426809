//! The web page.

use std::process::Command;

use serde_json::json;

use crate::support::app::{config, project, task};
use crate::support::{Output, Scratch, assert_has, lines, python};

const HOSTILE: &str = "<img src=//x onerror=alert(1)>\"</svg>\u{202e}";

fn numbered(agent: usize) -> String {
    match agent {
        1 => HOSTILE.into(),
        _ => format!("specialist_number_{agent}"),
    }
}

/// Long names, of which some differ only in the middle and some only at the end.
fn alike(agent: usize) -> String {
    let topic = ["billing", "refunds", "shipping", "returns"][agent % 4];
    format!(
        "customer_support_{topic}_specialist_for_region_{}",
        agent / 4
    )
}

fn call(trace: usize, ts: usize, agent: &str, tokens: usize) -> serde_json::Value {
    json!({"trace_id": trace, "ts": ts, "agent": agent, "caller": "router", "input_tokens": tokens, "duration_ms": 900})
}

/// Calls of a router's `count` specialists. Every tenth is followed by the next, and a few more now and then.
fn calls(count: usize, name: fn(usize) -> String) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut calls = Vec::new();
    for trace in 0..1_500 {
        let first = random.usize(..count).min(random.usize(..count));
        let mut agents = vec![first];
        if first.is_multiple_of(10) {
            agents.push(first + 1);
        } else if random.u8(..8) == 0 {
            agents.push(random.usize(..count));
        }
        for (ts, agent) in (1..).zip(agents) {
            let tokens = if agent % 7 == 6 { 12_500 } else { 500 };
            calls.push(call(trace, ts, &name(agent), tokens));
        }
    }
    lines(calls)
}

/// Calls in which `count` specialists always run one after the other, which makes a wide drawing.
fn relay(count: usize) -> String {
    let trace = |trace| (0..count).map(move |agent| call(trace, agent + 1, &alike(agent), 500));
    lines((0..60).flat_map(trace))
}

/// A folder that is no project, with the audit of these calls as `page.html`.
fn audited(calls: String) -> Scratch {
    let scratch = Scratch::with("calls.jsonl", calls);
    scratch.ok("audit calls.jsonl --html page.html");
    scratch
}

/// GONE names the agents that are folded, and BROKEN one whose task fails.
const APP: &str = r#"model router
for agent in orders returns stock; do
  case $line in *$agent*) case " $GONE " in *" $agent "*) ;; *) model $agent ;; esac ;; esac
done
case $line in *stock* | *"${BROKEN:-no task}"*) reply sorry ;; *) reply fine ;; esac"#;

const VARIANTS: &str = "[variants.v1]
command = ['sh', 'app.sh']
change = 'fold:orders'
env = { GONE = 'orders' }
[variants.v2]
command = ['sh', 'app.sh']
change = 'fold:returns'
env = { GONE = 'orders returns', BROKEN = 'returns' }";

/// A plan with a kept and a reverted fold, as `page.html`. The task of stock fails, and gifts has none.
fn migration() -> Scratch {
    let agents = ["orders", "returns", "stock", "gifts"];
    let expect_fine = |agent: &&str| task(agent, json!({"answer_includes": ["fine"]}));
    let scratch = project(APP, agents[..3].iter().map(expect_fine).collect());
    let calls = (0..400).map(|trace| call(trace, 1, agents[trace % 4], 500));
    scratch.write("calls.jsonl", lines(calls));
    let config = format!("traces = ['calls.jsonl']\n{}", config(VARIANTS));
    scratch.write("onefold.toml", config);
    for arguments in [
        "run baseline --yes --reps 2",
        "run v1 --yes --reps 2",
        "decide v1 keep --why simpler",
        "run v2 --yes --reps 2",
        "decide v2 revert",
        "plan --html page.html --transcripts",
    ] {
        scratch.ok(arguments);
    }
    scratch
}

/// What stands between `start` and the next `end`, each time.
fn between<'a>(page: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    let parts = page.split(start).skip(1);
    parts.map(|part| part.split_once(end).unwrap().0).collect()
}

#[test]
fn many_agents_open_with_the_three_largest_gains_and_names_stay_text() {
    let scratch = audited(calls(40, numbered));
    let page = scratch.read("page.html");
    assert!(page.contains("&lt;img src=") && !page.contains("<img") && !page.contains('\u{202e}'));

    let audit = scratch.json("audit calls.jsonl");
    let summary = audit["business"]["summary"]["today"].as_str().unwrap();
    let places = [summary, "<ol class=\"first\">", "<svg"].map(|part| page.find(part).unwrap());
    assert!(places.is_sorted());
    let first = between(&page, "<ol class=\"first\">", "</ol>")[0];
    assert_eq!(between(first, "class=\"rank\">", "<"), ["1", "2", "3"]);
    for (rank, shown) in between(first, "<code>", "</code>").into_iter().enumerate() {
        let change = audit["worklist"][rank]["change"].as_str().unwrap();
        assert!(shown == change || change.contains(HOSTILE), "{shown}");
    }
}

#[test]
fn without_an_eval_no_gap_is_explained_and_the_last_line_works() {
    let scratch = audited(calls(5, numbered));
    let page = scratch.read("page.html");
    assert!(!page.contains("Dashes") && !page.contains("onefold plan"));
    let last_line = between(&page, "Next:", "</p>")[0];
    scratch.ok(between(last_line, "<code>onefold ", "</code>")[0]);
}

#[test]
fn a_plan_tells_failing_from_missing_and_reverted_from_kept() {
    let scratch = migration();
    let page = scratch.read("page.html");
    assert_has(
        &page,
        &[
            "<title>stock: fold, 25%, task fails</title>",
            "<title>gifts: fold, 25%, no task</title>",
            "Dashes mark",
            "<strong>Kept:</strong> fold:orders (v1).",
            "<strong>Tried and reverted:</strong> fold:returns (v2).",
            "Measured, before and after",
            "Along the kept changes",
        ],
    );
    let worklist = between(&page, "class=\"card worklist\"", "</section>")[0];
    assert_has(
        worklist,
        &[
            "Kept</span> <span class=\"name\">Fold orders",
            "Reverted</span> <span class=\"name\">Fold returns",
            "</span> <span class=\"name\">Fold gifts",
        ],
    );
    let transcript = between(&page, "Transcript of returns", "</details>")[0];
    assert_has(
        transcript,
        &["This check failed", "fine", "this is returns"],
    );

    scratch.ok("plan --html page.html");
    let page = scratch.read("page.html");
    assert!(!page.contains("this is returns") && !page.contains("sorry"));
}

#[test]
fn a_change_that_another_made_needless_is_not_called_kept() {
    let scratch = migration();
    let mended = "\n[variants.v3]\ncommand = ['sh', 'app.sh']\nchange = 'fold:returns'\nenv = { GONE = 'orders returns' }";
    scratch.write("onefold.toml", scratch.read("onefold.toml") + mended);
    scratch.ok("run v3 --yes --reps 2");
    scratch.ok("decide v3 keep --why mended");
    scratch.ok("plan --html page.html");
    assert_has(
        &scratch.read("page.html"),
        &[
            "Kept</span> <span class=\"name\">Fold returns",
            "Not needed</span> <span class=\"name\">Turn returns into a tool",
        ],
    );
}

#[test]
fn of_many_tasks_the_page_shows_those_that_got_worse_first() {
    let scratch = Scratch::with("onefold.toml", "");
    for (variant, failing) in [("baseline", 0), ("v1", 299)] {
        let row = |task| json!({"prompt_id": format!("t{task}"), "grade": {"ok": task != failing}});
        let file = format!("single-loop/runs/{variant}/results.jsonl");
        scratch.write(&file, lines((0..300).map(row)));
    }
    scratch.ok("plan --html page.html");
    let page = scratch.read("page.html");
    assert_eq!(
        between(&page, "<li class=\"moved\"><span>", "<"),
        ["t299", "t0"]
    );
    assert_has(&page, &["These are 200 of 300 tasks"]);
}

#[test]
#[ignore = "it needs Python and Chromium"]
fn a_manager_can_use_the_pages_in_chromium_and_they_make_no_request() {
    let pages = Scratch::new();
    let own = [
        ("agents-3.html", audited(calls(2, numbered))),
        ("agents-60.html", audited(calls(59, numbered))),
        ("alike.html", audited(calls(40, alike))),
        ("relay.html", audited(relay(7))),
        ("migration.html", migration()),
    ];
    for (name, scratch) in own {
        pages.write(name, scratch.read("page.html"));
    }
    pages.ok("demo desk");
    for arguments in [
        "audit --html ../demo-audit.html",
        "plan --html ../demo-plan.html --transcripts",
    ] {
        Output::of(pages.command(arguments).current_dir(pages.path("desk"))).expect(0);
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/check_page.py");
    let screenshots = concat!(env!("CARGO_TARGET_TMPDIR"), "/screenshots");
    let mut check = Command::new(python());
    Output::of(check.arg(script).arg(pages.path("")).arg(screenshots)).expect(0);
}
