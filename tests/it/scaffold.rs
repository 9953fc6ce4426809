//! Findings, and the drafts for each kind of change.

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::shop::{CLEAN, FAULTY, Shop};
use crate::support::spans::Recorder;
use crate::support::{Scratch, assert_has, column};

fn traced(shop: &Shop) -> Scratch {
    let scratch = Scratch::with("traces.jsonl", otlp(&shop.spans()));
    scratch.write("onefold.toml", "traces = ['traces.jsonl']");
    scratch
}

#[test]
fn each_kind_of_finding_is_found_with_its_source_and_a_clean_system_has_none() {
    assert_eq!(traced(&CLEAN).json("audit")["findings"], json!([]));
    let findings = traced(&FAULTY).json("audit")["findings"].take();
    let kinds = [
        "example-id",
        "repeated-call",
        "empty-reply",
        "cut-off",
        "opposite-orders",
        "rules-about-agents",
        "unenforced-rule",
        "persona",
        "shared-tool",
    ];
    assert_eq!(column(&findings, "kind"), json!(kinds));
    assert_eq!(
        column(&findings, "keyword_based"),
        json!([true, false, false, false, true, true, true, true, false])
    );
    assert_has(
        findings[4]["message"].as_str().unwrap(),
        &[
            "orders before shipping on line 2",
            "shipping before orders on line 4",
        ],
    );
    assert!(
        findings
            .as_array()
            .unwrap()
            .iter()
            .all(|finding| finding["source"].as_str().unwrap().contains("trace 0"))
    );
}

#[test]
fn a_prompt_file_gives_findings_where_traces_have_no_content_and_many_tools_give_one() {
    let mut recorder = Recorder::default();
    for agent in 0..8 {
        recorder.routed("", |desk| {
            desk.delegate(&format!("team{agent}"), |run| {
                (0..4).for_each(|tool| {
                    _ = run.tool(&format!("t{agent}{tool}"), Value::Null, Value::Null)
                })
            })
        });
    }
    let scratch = Scratch::with("traces.jsonl", otlp(&recorder.spans));
    scratch.write("p.md", "---\nname: x\n---\nHelp out.\nYour name is Kit.\n");
    scratch.write("onefold.toml", "[agents.team0]\nprompt = 'p.md'");
    let findings = scratch.json("audit traces.jsonl")["findings"].take();
    assert_eq!(
        (column(&findings, "kind"), &findings[0]["source"]),
        (json!(["persona", "too-many-tools"]), &json!("p.md, line 5"))
    );
    assert_has(findings[1]["message"].as_str().unwrap(), &["32 tools"]);
}

#[test]
fn a_fold_gets_a_skill_tool_specs_and_the_router_lines_to_remove() {
    let scratch = traced(&FAULTY);
    scratch.ok("scaffold returns --how skill");
    let read = |name: &str| scratch.read(&format!("single-loop/private/fold-returns/{name}"));
    let skill = read("skills/returns/SKILL.md");
    assert!(
        skill.starts_with("---\nname: returns\ndescription: \"") && !skill.contains("Remy"),
        "{skill}"
    );
    assert_has(&skill, &["Look the order up"]);
    assert_has(
        &read("tools/issue_refund.md"),
        &[
            "**writes**",
            "| order | string |",
            "Never refund more than 50 euros.",
        ],
    );
    assert_has(
        &read("CHECKLIST.md"),
        &[
            "\"Send refunds to the returns agent.\"",
            "line 3",
            "\"Never answer a question yourself.\"",
        ],
    );
    scratch.write("single-loop/private/fold-returns/CHECKLIST.md", "mine");
    assert_has(&scratch.ok("scaffold returns --how skill"), &["Kept your"]);
    assert_eq!(read("CHECKLIST.md"), "mine");
    scratch.ok("scaffold fold:orders --how skill");
    assert_has(
        &scratch.read("single-loop/private/fold-orders/skills/orders/SKILL.md"),
        &["Find the order."],
    );
    assert_has(&scratch.refused("scaffold desk"), &["stays as it is"]);
}

#[test]
fn a_tool_takes_what_its_own_tools_took_from_its_brief_and_a_merge_lists_each_tool_once() {
    let scratch = traced(&FAULTY);
    ["logs", "shipping", "--ownership"]
        .iter()
        .for_each(|what| _ = scratch.ok(&format!("scaffold {what}")));
    let read = |name: &str| scratch.read(&format!("single-loop/private/{name}"));
    let json = |name: &str| serde_json::from_str::<Value>(&read(name)).unwrap();
    assert_eq!(
        json("as-tool-logs/tool.json")["input_schema"]["required"],
        json!(["device"])
    );
    assert_eq!(read("as-tool-logs/tasks.jsonl").lines().count(), 3);
    let schema = jsonschema::draft202012::new(&json("as-tool-logs/response.schema.json")).unwrap();
    let mut result = json!({"conclusion": "", "evidence": [], "actions_taken": [], "confidence": "low", "caveats": []});
    assert!(schema.is_valid(&result));
    result["extra"] = json!(1);
    assert!(!schema.is_valid(&result) && !schema.is_valid(&json!({"conclusion": ""})));
    assert_eq!(
        column(&json("merge-orders-shipping/tools.json"), "name"),
        json!(["get_order", "track"])
    );
    assert_has(
        &read("merge-orders-shipping/CHECKLIST.md"),
        &["one lookup of get_order and track"],
    );
    assert_has(
        &scratch.read("single-loop/OWNERSHIP.md"),
        &["The returns skill", "The logs tool"],
    );
}
