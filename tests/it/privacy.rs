//! Nothing that a trace says reaches a file that git would take.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::spans::Recorder;
use crate::support::{Output, Scratch, assert_has, lines};

/// One customer is in every conversation, so that recurring proves nothing.
const MARKER: &str = "Quillfeather";

/// A specialist with one call of `{name}_tool`, and the marker wherever text can stand.
fn specialist(desk: &mut Recorder, name: &str, call: [Value; 2], reads: u64) {
    let prompt = format!(
        "You are Remy, the clerk of {MARKER}.\n\
         Look the order up, check that it was delivered, and then tell {MARKER} what happens next.\n\
         Never call {name}_tool twice for {MARKER}.\n\
         Ask a manager before you close ticket T{} for good.",
        desk.clock
    );
    let tools = json!([{
        "name": format!("{name}_tool"),
        "description": format!("Serves {MARKER}, e.g. {MARKER}-1234."),
        "parameters": {"type": "object", "properties": {
            "parcel": {"type": "string", "enum": [MARKER], "default": MARKER},
        }},
    }]);
    let [arguments, result] = call;
    desk.delegate(name, |run| {
        let first = run.model(200, 20);
        first.input = json!([
            {"role": "system", "content": prompt},
            {"role": "user", "content": format!("I am {MARKER}")},
        ]);
        first.set("gen_ai.tool.definitions", tools.to_string());
        run.tool(&format!("{name}_tool"), arguments, result);
        run.tool("ping", Value::Null, Value::Null).error = Some(MARKER.into());
        run.model(200 + reads, 30);
    });
}

fn export() -> String {
    let mut recorder = Recorder::default();
    for number in 0..60 {
        let parcel = format!("{MARKER}-{number}-55");
        let found = [json!({}), json!({MARKER: parcel})];
        let taken = [json!({"parcel": parcel, MARKER: parcel}), json!({})];
        let example = json!({MARKER: format!("{MARKER}-1234")});
        let session = format!("{MARKER}{number}@example.com");
        recorder.turn(&session).agent("desk", |desk| {
            desk.model(500, 40).input = json!([
                {"role": "system", "content": format!("Send {MARKER} to the returns agent.")},
                {"role": "user", "content": "Hello"},
            ]);
            match number % 3 {
                0 => {
                    specialist(desk, "orders", found, 50);
                    specialist(desk, "shipping", taken, 50);
                }
                1 => specialist(desk, "returns", [example, json!(MARKER)], 50),
                _ => specialist(desk, "logs", [json!({MARKER: MARKER}), json!({})], 30_000),
            }
        });
    }
    let mut export = String::from_utf8(otlp(&recorder.spans)).unwrap();
    for trace in 1..=60 {
        let id = format!("\"{MARKER}.{trace}@example.com\"");
        export = export.replace(&format!("\"{trace:032x}\""), &id);
    }
    export
}

fn git(scratch: &Scratch, arguments: &str) -> Output {
    let mut git = Command::new("git");
    Output::of(git.args(arguments.split(' ')).current_dir(scratch.path("")))
}

fn project() -> Scratch {
    let torn = format!("{{\"{MARKER}");
    let scratch = Scratch::with(&format!("traces/{MARKER}.jsonl"), export() + &torn);
    scratch.write(&format!("traces/{MARKER}-empty.jsonl"), "");
    scratch.write(
        &format!("traces/{MARKER}-other.json"),
        lines([json!({MARKER: 1})]),
    );
    scratch.write(".gitignore", "/traces/\n");
    scratch.write("single-loop/.gitignore", "# The user's own.\n");
    scratch.write(
        "tasks.jsonl",
        lines([json!({"id": "t1", "tags": ["logs"]})]),
    );
    scratch.write(
        "onefold.toml",
        "traces = ['traces']\ntasks = 'tasks.jsonl'\nwrites = ['returns_tool']",
    );
    scratch
}

#[test]
fn a_marker_in_every_place_of_a_trace_reaches_nothing_that_git_takes() {
    let scratch = project();
    git(&scratch, "init -q").expect(0);
    let on_terminal = scratch.ok("audit --details --html audit.html");
    assert_has(
        &on_terminal,
        &[
            "Quillfeather-empty",
            "@example.com",
            "needs the Quillfeather",
        ],
    );
    scratch.ok("agree verdicts --who test");
    scratch.ok("plan --html plan.html");
    scratch.run("coverage --draft drafts.jsonl").expect(1);
    scratch.ok("scaffold --ownership");
    for agent in [
        "orders",
        "returns --how inline",
        "returns --how skill",
        "logs",
    ] {
        assert_has(
            &scratch.ok(&format!("scaffold {agent}")),
            &["git ignores them"],
        );
    }

    git(&scratch, "add -A").expect(0);
    let taken = git(&scratch, "ls-files").out;
    assert_has(
        &taken,
        &[
            "PLAN.md",
            "decisions.jsonl",
            "inventory.tsv",
            "plan.html",
            "drafts",
        ],
    );
    assert!(!taken.contains(MARKER), "{taken}");
    git(&scratch, &format!("grep --cached -i {MARKER}")).expect(1);

    assert_has(
        &scratch.read("single-loop/decisions.jsonl"),
        &[
            "\"argument\":\"parcel\"",
            "Skipped 1 empty file.",
            "Skipped 1 file with no traces.",
            "returns_tool may be called, and the tool was never seen to refuse. Enforce",
            "the prompt in trace ref-",
            "as its argument",
        ],
    );
    assert_has(
        &scratch.read("single-loop/private/fold-returns/skills/returns/SKILL.md"),
        &[
            "twice for Quillfeather.",
            "close ticket {{varies}} for good.",
        ],
    );
}

#[test]
fn show_resolves_the_reference_that_stands_for_an_id() {
    let call = |trace: u64| {
        let card = format!("411111111111111{trace}");
        json!({"trace_id": card, "ts": 1, "agent": "billing", "caller": "desk"})
    };
    let of_calls = Scratch::with("calls.jsonl", lines((0..5).map(call)));
    of_calls.write("onefold.toml", "traces = ['calls.jsonl']");
    for (scratch, id) in [(project(), MARKER), (of_calls, "41111111")] {
        scratch.ok("audit --html audit.html");
        let page = scratch.read("audit.html");
        assert!(!page.contains(id));
        let (_, cited) = page.split_once("Traces to look at: ").unwrap();
        let reference = &cited[.."ref-0123456789".len()];
        assert_has(&scratch.ok(&format!("show {reference}")), &[id]);
    }
}

#[test]
fn drafts_from_the_users_own_files_are_for_git_and_quote_them() {
    let mut recorder = Recorder::default();
    recorder.routed("", |desk| desk.light("faq"));
    let scratch = Scratch::with("traces.jsonl", otlp(&recorder.spans));
    scratch.write("faq.md", "Your name is Kit.\n");
    scratch.write(
        "onefold.toml",
        "traces = ['traces.jsonl']\n[agents.faq]\nprompt = 'faq.md'",
    );
    assert!(
        !scratch
            .ok("scaffold faq --how skill")
            .contains("git ignores")
    );
    let checklist = scratch.read("single-loop/scaffold/fold-faq/CHECKLIST.md");
    assert_has(&checklist, &["of its own: \"Your name is Kit.\""]);
}
