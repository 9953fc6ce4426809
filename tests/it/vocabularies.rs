//! Built-in vocabularies, the user's own, and the names that spans give.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, column, fixture, lines, named};

/// A span's name, the number of its parent (zero for none), and its attributes. Spans are numbered from 1.
type Row<'a> = (&'a str, usize, Value);

fn trace(rows: &[Row]) -> Scratch {
    // A span ends no sooner than the spans inside it. Both lists count from 1.
    let mut ends = Vec::from_iter(1..rows.len() + 2);
    for (index, (_, parent, _)) in rows.iter().enumerate().rev() {
        ends[*parent] = ends[*parent].max(ends[index + 1]);
    }
    let spans = (1..).zip(rows).map(|(number, (name, parent, attributes))| {
        let end = if *parent == 0 { 100 } else { ends[number] };
        json!({
            "trace_id": "t", "span_id": format!("{number:016x}"), "parent_id": format!("{parent:016x}"),
            "name": name, "attributes": attributes,
            "start_time": 1_790_000_000 + number, "end_time": 1_790_000_000 + end,
        })
    });
    Scratch::with("t.jsonl", lines(spans))
}

fn with(mut attributes: Value, key: &str, value: impl Into<Value>) -> Value {
    attributes[key] = value.into();
    attributes
}

fn chat() -> Value {
    json!({"gen_ai.operation.name": "chat", "gen_ai.request.model": "large-2",
           "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10})
}

fn agent(name: &str) -> Value {
    json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name})
}

fn tool(name: &str) -> Value {
    json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name})
}

/// Each agent's runs, model calls, input tokens and output tokens.
fn counts(report: &Value) -> Value {
    let keys = [
        "invocations",
        "model_calls",
        "input_tokens",
        "output_tokens",
    ];
    let agents = report["agents"].as_array().unwrap().iter();
    let entry = |own: &Value| {
        (
            own["name"].as_str().unwrap().to_owned(),
            json!(keys.map(|key| &own[key])),
        )
    };
    Value::Object(agents.map(entry).collect())
}

#[test]
fn built_in_vocabularies_give_each_agent_its_calls() {
    for (file, harbour, reasoning) in [
        ("agntcy", [1, 3, 900, 60], 0),
        ("llamaindex", [1, 1, 200, 20], 0),
        ("monocle", [3, 3, 900, 60], 0),
        ("thinking-tokens-apart", [1, 3, 900, 360], 100),
    ] {
        let content = std::fs::read(fixture(&format!("vocabularies/{file}.json"))).unwrap();
        let report = Scratch::with("t.json", content).json("audit t.json");
        let expected = json!({
            "harbour": harbour, "moorings": [1, 1, 120, 12 + reasoning], "tides": [1, 1, 140, 14 + reasoning],
        });
        assert_eq!(counts(&report), expected, "{file}");
        assert_eq!(
            named(&report["agents"], "harbour")["is_entry"],
            true,
            "{file}"
        );
    }
}

#[test]
fn monocles_prompts_and_replies_are_read_from_its_events() {
    let text = std::fs::read(fixture("vocabularies/monocle.json")).unwrap();
    let mut spans: Vec<Value> = serde_json::from_slice(&text).unwrap();
    let asked = json!({"tool_function": "get_tide", "tool_arguments": "{\"port\": \"Hull\"}"});
    let input = [
        json!({"system": "You run a harbour."}),
        json!({"user": "Tide?"}),
        json!({"assistant": [asked.to_string()]}),
        json!({"tool": "low"}),
    ];
    let call = json!({"tool_id": "c2", "tool_name": "get_berth", "tool_arguments": {"size": 9}});
    let mut replies = [json!({"tools": [call]}), json!({"ai": "It is low."})].into_iter();
    for span in spans
        .iter_mut()
        .filter(|span| span["name"] == "model.invoke")
    {
        let response = replies.next().map(|reply| reply.to_string());
        span["events"].as_array_mut().unwrap().extend([
            json!({"name": "data.input", "attributes": {"input": input.each_ref().map(Value::to_string)}}),
            json!({"name": "data.output", "attributes": {"response": response}}),
        ]);
    }
    let scratch = Scratch::with("t.jsonl", lines(spans));
    let recording = scratch.json("show 0000000000000000000000000000b015 t.jsonl");
    let messages = recording["messages"].as_array().unwrap().iter();
    let said = messages.map(|own| {
        let arguments = &own["calls"][0]["arguments"]["value"];
        json!([own["speaker"], own["text"]["value"], arguments])
    });
    assert_eq!(
        Value::from_iter(said),
        json!([
            ["system", "You run a harbour.", null],
            ["user", "Tide?", null],
            ["assistant", "", {"port": "Hull"}],
            ["tool", "low", null],
            ["assistant", "", {"size": 9}],
            ["assistant", "It is low.", null],
        ])
    );
}

#[test]
fn the_template_reads_the_spans_that_it_describes() {
    let call = json!({"app.kind": "llm", "app.tokens_in": 70, "app.tokens_out": 7});
    let scratch = trace(&[
        ("a", 0, json!({"app.kind": "agent", "app.name": "desk"})),
        ("b", 1, call.clone()),
        ("c", 1, json!({"app": {"kind": "agent", "name": "rides"}})),
        ("d", 3, call),
    ]);
    scratch.write("onefold.toml", onefold::trace::VOCABULARY_TEMPLATE);
    let expected = json!({"desk": [1, 1, 70, 7], "rides": [1, 1, 70, 7]});
    assert_eq!(counts(&scratch.json("audit t.jsonl")), expected);
}

#[test]
fn a_bad_table_is_refused_with_its_key_and_the_way_out() {
    let scratch = trace(&[("a", 0, agent("desk"))]);
    for (table, parts) in [
        (
            "attributes.agent = [\"x\"]",
            ["line 2", "`agent`", "`agent_name`"],
        ),
        (
            "spans = [{is = \"llm\", values = [\"x\"]}]",
            ["line 2", "`llm`", "`model`"],
        ),
        (
            "spans = [{is = \"tool\", values = []}]",
            ["onefold.toml", "`values`", "List the values"],
        ),
        (
            "spans = [{is = \"tool\", values = [\"a*b\"]}]",
            ["`values`", "a*b", "the start or the end"],
        ),
    ] {
        scratch.write("onefold.toml", format!("[[vocabulary]]\n{table}"));
        assert_has(&scratch.refused("audit t.jsonl"), &parts);
    }
}

#[test]
fn the_agent_key_may_be_on_runs_on_every_span_or_on_model_calls() {
    let rows = [
        ("turn", 0, json!({}), "desk"),
        ("chat", 1, chat(), "desk"),
        ("tool", 1, tool("ask"), "desk"),
        ("POST", 3, json!({}), "desk"),
        ("work", 4, json!({}), "rides"),
        ("chat", 5, chat(), "rides"),
        ("chat", 1, chat(), "desk"),
    ];
    for keyed in [
        &["turn", "work"][..],
        &["turn", "chat", "tool", "POST", "work"],
        &["chat"],
    ] {
        let scratch = trace(&rows.clone().map(|(name, parent, mut attributes, owner)| {
            if keyed.contains(&name) {
                attributes["app.who"] = owner.into();
            }
            (name, parent, attributes)
        }));
        let report = scratch.json("audit t.jsonl --agent-key app.who");
        let expected = json!({"desk": [1, 2, 200, 20], "rides": [1, 1, 100, 10]});
        assert_eq!(counts(&report), expected, "{keyed:?}");
        assert_eq!(named(&report["agents"], "desk")["is_entry"], true);
    }
}

#[test]
fn llamaindex_steps_in_a_row_are_one_run_with_its_tools() {
    let event = json!({"current_agent_name": "desk"}).to_string();
    let step = json!({"openinference.span.kind": "CHAIN", "output.value": event});
    let scratch = trace(&[
        ("AgentWorkflow.run", 0, json!({})),
        ("AgentWorkflow.run_agent_step", 1, step.clone()),
        ("chat", 2, chat()),
        ("AgentWorkflow.call_tool", 1, json!({})),
        ("FunctionTool.acall", 4, tool("find")),
        ("AgentWorkflow.run_agent_step", 1, step),
        ("chat", 6, chat()),
    ]);
    let report = scratch.json("audit t.jsonl");
    assert_eq!(counts(&report), json!({"desk": [1, 2, 200, 20]}));
    assert_eq!(report["agents"][0]["tool_calls"], 1);
}

#[test]
fn an_agntcy_span_that_stands_apart_from_the_work_is_no_agent() {
    let apart = json!({"ioa_observe.span.kind": "agent", "ioa_observe.entity.name": "code"});
    let scratch = trace(&[
        ("a", 0, agent("coder")),
        ("chat", 1, chat()),
        ("code.agent", 0, apart),
    ]);
    assert_eq!(
        column(&scratch.json("audit t.jsonl")["agents"], "name"),
        json!(["coder"])
    );
}

#[test]
fn a_model_or_an_id_is_no_name_but_a_date_is() {
    for (name, expected) in [
        ("large-2", "rides"),
        ("3f9a2c1e77b04d5a", "rides"),
        ("01JB7Q4M9XK2T5V8N3R6W0ZC1D", "rides"),
        ("billing_3f9a2c1e", "billing"),
        ("billing_20250101", "billing_20250101"),
    ] {
        let scratch = trace(&[
            ("a", 0, agent("desk")),
            ("tool", 1, tool("rides")),
            ("b", 2, agent(name)),
            ("chat", 3, chat()),
        ]);
        let found = counts(&scratch.json("audit t.jsonl"));
        assert_eq!(found[expected], json!([1, 1, 100, 10]), "{name}: {found}");
    }
}

#[test]
fn reasoning_is_added_only_where_it_is_not_in_the_output() {
    for (reasoning, total, output) in [
        (4, Some(110), 10),
        (4, Some(114), 14),
        (4, None, 10),
        (30, None, 40),
    ] {
        let call = with(chat(), "gen_ai.usage.reasoning.output_tokens", reasoning);
        let call = with(call, "gen_ai.usage.total_tokens", total);
        let report = trace(&[("a", 0, agent("desk")), ("chat", 1, call)]).json("audit t.jsonl");
        assert_eq!(report["output_tokens"], output, "{reasoning} of {total:?}");
    }
}

#[test]
fn cache_writes_beside_the_input_are_added_to_it() {
    let call = with(chat(), "gen_ai.usage.cache_write.input_tokens", 500);
    let report = trace(&[("a", 0, agent("desk")), ("chat", 1, call)]).json("audit t.jsonl");
    assert_eq!(report["input_tokens"], 600);
}

#[test]
fn names_in_a_calls_file_are_one_agent_in_any_case() {
    let calls = [
        ("a", "ROUTER", 1),
        ("a", "rides", 2),
        ("b", "router", 3),
        ("b", "docks", 4),
    ];
    let rows = calls.map(|(trace, agent, ts)| json!({"trace_id": trace, "agent": agent, "ts": ts}));
    let report = Scratch::with("t.jsonl", lines(rows)).json("audit t.jsonl");
    assert_eq!(report["agents"].as_array().unwrap().len(), 3);
    assert_eq!(named(&report["agents"], "router")["invocations"], 2);
}
