//! The HTML report.

use std::process::Command;

use serde_json::json;

use crate::support::{Output, Scratch, assert_has, lines, python};

const HOSTILE: &str = "<img src=//x onerror=alert(1)>\"</svg>\u{202e}";

/// Calls of a router's `count` specialists. Every tenth is followed by the next, and a few more now and then.
fn calls(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let name = |agent: usize| {
        if agent == 1 {
            HOSTILE.into()
        } else {
            format!("specialist_number_{agent}")
        }
    };
    lines((0..3_000).flat_map(|trace| {
        let first = random.usize(..count).min(random.usize(..count));
        let next = if first.is_multiple_of(10) { Some(first + 1) } else { (random.u8(..8) == 0).then(|| random.usize(..count)) };
        let call = move |(ts, agent)| json!({"trace_id": trace, "ts": ts, "agent": name(agent), "caller": "router", "input_tokens": 500 + 12_000 * usize::from(agent % 7 == 6)});
        (1..).zip(std::iter::once(first).chain(next)).map(call)
    }))
}

fn pages() -> Scratch {
    let scratch = Scratch::new();
    for count in [2, 59] {
        scratch.write("calls.jsonl", calls(count));
        scratch.ok(&format!(
            "audit calls.jsonl --html agents-{}.html",
            count + 1
        ));
    }
    scratch.ok("demo desk");
    for arguments in [
        "plan --html ../plan.html",
        "plan --html ../transcripts.html --transcripts",
    ] {
        Output::of(scratch.command(arguments).current_dir(scratch.path("desk"))).expect(0);
    }
    let tasks = scratch.read("desk/tasks.jsonl");
    scratch.write(
        "desk/tasks.jsonl",
        tasks
            .lines()
            .filter(|task| !task.contains("refunds"))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    std::fs::remove_dir_all(scratch.path("desk/single-loop")).unwrap();
    Output::of(
        scratch
            .command("audit --html ../gaps.html")
            .current_dir(scratch.path("desk")),
    )
    .expect(0);
    scratch
}

#[test]
fn names_stay_text_gaps_are_marked_and_transcripts_come_only_on_request() {
    let scratch = pages();
    let page = scratch.read("agents-60.html");
    assert!(page.contains("&lt;img src=") && !page.contains("<img") && !page.contains('\u{202e}'));
    assert_has(
        &scratch.read("gaps.html"),
        &["fold, 28%, no task", "class=\"edge gap\">no task"],
    );
    assert_has(
        &scratch.read("plan.html"),
        &[
            "main, 4 folded in",
            "typed tool",
            "Along the kept changes",
            "stand-in",
        ],
    );
    assert_eq!(
        ["plan.html", "transcripts.html"]
            .map(|page| scratch.read(page).contains("Cancel my plan now")),
        [false, true]
    );
}

#[test]
#[ignore = "it needs Python and Chromium"]
fn pages_are_readable_in_chromium_and_make_no_request() {
    let (scratch, screenshots) = (
        pages(),
        format!("{}/screenshots", env!("CARGO_TARGET_TMPDIR")),
    );
    let mut check = Command::new(python());
    check
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/python/check_page.py"
        ))
        .arg(screenshots);
    Output::of(check.args(
        ["agents-3", "agents-60", "plan", "gaps"].map(|page| scratch.path(format!("{page}.html"))),
    ))
    .expect(0);
}
