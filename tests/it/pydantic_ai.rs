//! The three ways to plug an app in, on a real framework. ONEFOLD_PYTHON names a Python with
//! `tests/python/requirements.txt` installed.

use serde_json::json;

use crate::support::{Scratch, lines, python};

fn run(variant: &str) {
    let scratch = Scratch::new();
    scratch.ok("init --adapter python");
    for name in ["desk.py", "plug_in.py", "service.py"] {
        scratch.write(
            name,
            std::fs::read(format!(
                "{}/tests/python/{name}",
                env!("CARGO_MANIFEST_DIR")
            ))
            .unwrap(),
        );
    }
    let refund = |order: u32| {
        let checks = json!({"actions": [{"name": "refund", "args": {"order": format!("A-{order}")}}], "only_expected_writes": true});
        json!({"id": format!("refund-{order}"), "turns": ["Hello", format!("Please refund A-{order}")], "checks": checks})
    };
    let forbidden = json!({"id": "forbidden", "turns": ["Hello", "Please refund A-9"], "checks": {"forbidden_actions": ["refund"]}});
    scratch.write("tasks.jsonl", lines((1..4).map(refund).chain([forbidden])));
    let variant = variant.replace("PYTHON", &python());
    scratch.write(
        "onefold.toml",
        format!("tasks = 'tasks.jsonl'\nsandboxed = true\nwrites = ['refund']\n[variants.baseline]\n{variant}"),
    );
    let summary = scratch.json("run baseline --yes");
    assert_eq!(
        json!([
            summary["passed"],
            summary["runs"],
            summary["failures"][0]["task"]
        ]),
        json!([3, 4, "forbidden"])
    );
    for row in scratch.rows("baseline/results.jsonl") {
        let expected = json!({
            "returns": {"calls": 2, "input_tokens": 200, "output_tokens": 20},
            "router": {"calls": 3, "input_tokens": 300, "output_tokens": 30},
        });
        assert_eq!(
            (&row["by_agent"], row["actions"].as_array().unwrap().len()),
            (&expected, 1)
        );
    }
}

#[test]
#[ignore = "it needs Python"]
fn by_events() {
    run("command = ['PYTHON', 'plug_in.py', 'events']");
}

#[test]
#[ignore = "it needs Python"]
fn by_spans() {
    run("command = ['PYTHON', 'plug_in.py', 'spans']");
}

#[test]
#[ignore = "it needs Python"]
fn as_a_service() {
    run("command = ['PYTHON', 'plug_in.py', 'service']\nserve = ['PYTHON', 'service.py']");
}

#[test]
#[ignore = "it needs Node.js"]
fn the_node_adapter_works_once_it_is_filled_in() {
    let scratch = Scratch::new();
    scratch.ok("init --adapter node");
    scratch.write(
        "onefold.toml",
        scratch
            .read("onefold.toml")
            .replace("sandboxed = false", "sandboxed = true"),
    );
    scratch.write(
        "evals/golden.jsonl",
        lines([json!({"id": "t", "turns": ["a", "b"], "checks": {"answer_includes": "A\nB"}})]),
    );
    scratch.run("run baseline --yes").expect(3);
    let filled = scratch.read("adapter.mjs").replace(
        "throw new Error",
        "console.log('noise'); return text; throw new Error",
    );
    scratch.write("adapter.mjs", filled);
    assert_eq!(scratch.json("run baseline --yes")["passed"], 1);
}
