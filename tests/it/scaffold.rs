//! Findings, and the drafts for each kind of change.

use onefold::change::How;
use onefold::config::Config;
use onefold::forecast::Planned;
use onefold::trace::{self, ReadOptions};
use onefold::{audit, scaffold};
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
    let inherited = "The customer is";
    assert!(read("prompt.md").contains(inherited) && !skill.contains(inherited));
    assert_has(
        &read("tools/issue_refund.md"),
        &[
            "**writes**",
            "fills in order.",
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
    scratch.write(
        "onefold.toml",
        "traces = ['traces.jsonl']\nwrites = ['issue_refund']",
    );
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

const PREAMBLE: &str = "# System context\nYou are part of a multi-agent system called the Agents SDK, and so on; \
    do not mention or draw attention to these transfers in your conversation with the user.\n";
const DESK: &str = "You run a ferry desk.\nAsk claims.\n\nStyle\n- Be brief.";
const CLAIMS: &str = "You are the claims agent.\n1. Find the trip.\n2. Return to the desk.\n\
    3. Use pay_claim for case CASE.\n4. Over 500 euros, transfer back to the desk agent.\n\
    For bags, hand off to the Baggage Agent. Then call get_bag_status, and use search_results.";

fn tool(name: &str, description: &str, properties: Value) -> Value {
    let parameters = json!({"type": "object", "properties": properties});
    json!({"name": name, "description": description, "parameters": parameters})
}

/// A desk with three specialists, whose model calls all have these attributes.
fn ferry(attributes: &[(&str, &str)]) -> Scratch {
    let call = |run: &mut Recorder, system: &str, tools: Value| {
        let span = run.model(200, 20);
        span.input =
            json!([{"role": "system", "content": system}, {"role": "user", "content": "Hello"}]);
        span.output = json!([{"role": "assistant", "content": "Done."}]);
        span.set("gen_ai.tool.definitions", tools.to_string());
        for (key, value) in attributes {
            span.set(key, *value);
        }
    };
    let number = json!({"type": "number"});
    let mut recorder = Recorder::default();
    for case in 0..60 {
        let desk_prompt = format!("{PREAMBLE}{DESK}");
        let (agent, prompt, tool_name, inputs) = match case % 3 {
            0 => {
                let own = CLAIMS.replace("CASE", &format!("c{case}"));
                let inputs = json!({"claim_id": {"type": "string"}});
                (
                    "claims",
                    format!("{own}\n\n{desk_prompt}"),
                    "pay_claim",
                    inputs,
                )
            }
            1 => {
                let prompt = format!("{PREAMBLE}Show your sums.\n\nStyle\n- Be brief.");
                ("sums", prompt, "add", json!({"a": number, "b": number}))
            }
            _ => ("tides", String::new(), "get_tide", json!({})),
        };
        recorder.turn(&format!("s{case}")).agent("desk", |desk| {
            let pays = "Handoff to the claims agent to handle the request. Pays for late ferries.";
            let offered = json!([
                tool("get_timetable", "Lists sailings.", json!({})),
                tool("ask_claims", pays, json!({})),
                tool("ask_sums", "Does sums.", json!({})),
                tool("ask_tides", "Knows tides.", json!({})),
            ]);
            call(desk, &desk_prompt, offered.clone());
            desk.delegate(agent, |run| {
                let own = json!([tool(tool_name, "Does it.", inputs)]);
                call(run, &prompt, own.clone());
                run.tool(tool_name, json!({}), json!({}));
                call(run, &prompt, own);
            });
            call(desk, &desk_prompt, offered);
        });
    }
    let scratch = Scratch::with("traces.jsonl", otlp(&recorder.spans));
    scratch.write("onefold.toml", "traces = ['traces.jsonl']");
    scratch
}

fn drafted(scratch: &Scratch, path: &str) -> String {
    scratch.read(&format!("single-loop/private/{path}"))
}

fn drafted_json(scratch: &Scratch, path: &str) -> Value {
    serde_json::from_str(&drafted(scratch, path)).unwrap()
}

#[test]
fn an_inline_fold_is_the_finished_prompt_and_tool_list_without_inherited_text() {
    let scratch = ferry(&[("gen_ai.provider.name", "anthropic")]);
    let report = scratch.ok("scaffold fold:claims+sums --how inline");
    let folder = "fold-claims-sums-inline";
    assert_eq!(
        drafted(&scratch, &format!("{folder}/prompt.md")),
        "You run a ferry desk.\n\nStyle\n- Be brief.\n\n\
         Where your own tools and skills cover a request, do the work and answer it yourself.\n\n\
         ## For sums\n\nShow your sums.\n\n\
         ## For claims, in this conversation\n\n1. Find the trip.\n2. Use pay_claim for case {{varies}}.\n\
         3. Over 500 euros, go back to your general instructions.\n\
         For bags, hand off to the Baggage Agent. Then call get_bag_status, and use search_results.\n"
    );
    let tools = drafted_json(&scratch, &format!("{folder}/tools.json"));
    assert_eq!(
        column(&tools, "name"),
        json!(["get_timetable", "pay_claim", "add", "ask_tides"])
    );
    assert_eq!(
        tools[2]["input_schema"]["properties"]["a"]["type"],
        "number"
    );
    assert!(
        report.contains("tools/pay_claim.md") && !report.contains("tools/add.md"),
        "{report}"
    );
}

#[test]
fn each_folded_agent_is_a_skill_and_code_and_advice_fit_the_app() {
    let scratch = ferry(&[
        ("gen_ai.provider.name", "openai"),
        ("mastra.span.type", "model_step"),
    ]);
    let report = scratch.ok("scaffold fold:claims+sums --how skill");
    assert_has(
        &report,
        &[
            "skills/claims/SKILL.md",
            "skills/sums/SKILL.md",
            "load_skill.ts",
        ],
    );
    assert!(!report.contains(".py"), "{report}");
    assert_has(
        &drafted(&scratch, "fold-claims-sums/skills/claims/SKILL.md"),
        &["description: \"Pays for late ferries. Load"],
    );
    let tools = drafted_json(&scratch, "fold-claims-sums/tools.json");
    assert_eq!(tools[3]["function"]["name"], "load_skill");
    assert_has(
        &drafted(&scratch, "fold-claims-sums/CHECKLIST.md"),
        &[
            "`onDelegationStart`",
            "guardrails",
            "sends work to Baggage Agent",
        ],
    );
}

#[test]
fn the_whole_plan_is_one_prompt_and_says_which_prompt_was_never_seen() {
    let scratch = ferry(&[]);
    let report = scratch.ok("scaffold --plan --how inline");
    assert_has(&report, &["No prompt is known for tides"]);
    assert_has(
        &drafted(&scratch, "plan-inline/prompt.md"),
        &["## For sums", "## For claims"],
    );
    let names = column(&drafted_json(&scratch, "plan-inline/tools.json"), "name").to_string();
    assert!(
        names.contains("get_tide") && !names.contains("ask_"),
        "{names}"
    );
    let checklist = drafted(&scratch, "plan-inline/CHECKLIST.md");
    assert_has(
        &checklist,
        &["No prompt is known for tides", "onefold try fold:"],
    );
    assert!(!checklist.contains("no procedure"));
}

#[test]
fn a_route_to_nothing_is_a_finding_whose_name_stays_out_of_git() {
    let scratch = ferry(&[]);
    let findings = scratch.json("audit")["findings"].take();
    let mut missing = findings.as_array().unwrap().clone();
    missing.retain(|finding| finding["kind"] == "missing-target");
    assert_eq!(missing.len(), 2, "{findings}");
    assert_has(
        &json!(missing).to_string(),
        &[
            "Baggage Agent, but no agent",
            "get_bag_status, but no tool",
            "line 6",
        ],
    );
    scratch.ok("agree verdicts --who test");
    let record = scratch.read("single-loop/decisions.jsonl");
    assert!(record.contains("an agent that does not exist") && !record.contains("Baggage"));
}

#[test]
fn a_write_is_never_joined_with_a_lookup() {
    let scratch = traced(&FAULTY);
    scratch.write(
        "onefold.toml",
        "traces = ['traces.jsonl']\nwrites = ['track']",
    );
    scratch.ok("scaffold merge:orders+shipping");
    assert!(!drafted(&scratch, "merge-orders-shipping/CHECKLIST.md").contains("one lookup"));
}

#[test]
fn a_later_fold_keeps_an_earlier_one_that_the_traces_do_not_show_yet() {
    let scratch = ferry(&[]);
    let config = Config::load(&scratch.path("")).unwrap();
    let traffic = trace::read(&config.traces, &ReadOptions::default(), &|_, _| {}).unwrap();
    let audit = audit::audit(&traffic, &config, &config.thresholds).unwrap();
    let inline = |change: &str| Planned {
        change: change.parse().unwrap(),
        how: Some(How::Inline),
    };
    let kept = [inline("fold:gone"), inline("fold:sums")];
    scaffold::scaffold(&inline("fold:claims"), &kept, &audit, &config).unwrap();
    let folder = "fold-claims-inline-after-1-kept";
    assert_has(
        &drafted(&scratch, &format!("{folder}/prompt.md")),
        &["Show your sums.", "Find the trip."],
    );
    assert_eq!(
        column(
            &drafted_json(&scratch, &format!("{folder}/tools.json")),
            "name"
        ),
        json!(["get_timetable", "add", "pay_claim", "ask_tides"])
    );
}

#[test]
fn a_route_that_takes_an_agents_name_no_longer_offers_a_folded_one() {
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/fixtures/traces/google-adk-otlp.jsonl.gz"
    );
    let scratch = Scratch::with("onefold.toml", format!("traces = ['{fixture}']"));
    scratch.ok("scaffold fold:membership_advisor --how inline");
    let tools = drafted(&scratch, "fold-membership-advisor-inline/tools.json");
    assert!(
        tools.contains("hours_info") && !tools.contains("membership_advisor"),
        "{tools}"
    );
}
