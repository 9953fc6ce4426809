//! The 21 ways in which exports mislead a reader. `docs/traces.md` lists them in this order.

use serde_json::{Value, json};

use crate::support::claude::{Thread, says, spawns};
use crate::support::containers::{self, otlp, otlp_request};
use crate::support::spans::{Kind, Recorder, Span};
use crate::support::{Scratch, assert_has, column, lines, named};

const MAIN: Thread = Thread {
    session: "s1",
    agent: "",
};

fn record(run: impl FnOnce(&mut Recorder)) -> Vec<Span> {
    let mut recorder = Recorder::default();
    run(&mut recorder);
    recorder.spans
}

fn audit_of(content: impl AsRef<[u8]>) -> Value {
    Scratch::with("traces", content).json("audit traces")
}

fn audit(run: impl FnOnce(&mut Recorder)) -> Value {
    audit_of(otlp(&record(run)))
}

fn agent(audit: &Value, name: &str, keys: &[&str]) -> Value {
    keys.iter()
        .map(|key| named(&audit["agents"], name)[key].clone())
        .collect()
}

fn warnings(audit: &Value) -> String {
    audit["warnings"].to_string()
}

#[test]
fn t01_a_parents_usage_counts_only_when_nothing_below_has_any() {
    let audit = audit(|r| {
        r.routed("s", |desk| {
            desk.agent("summed", |run| _ = run.model(100, 10)).tokens = Some([900, 90]);
            desk.agent("opaque", |_| {}).tokens = Some([70, 7]);
        })
        .tokens = Some([5_000, 500]);
    });
    assert_eq!(
        agent(&audit, "summed", &["input_tokens", "output_tokens"]),
        json!([100, 10])
    );
    assert_eq!(
        agent(&audit, "opaque", &["input_tokens", "output_tokens"]),
        json!([70, 7])
    );
    assert_eq!(audit["input_tokens"], 1_100 + 100 + 70);
}

#[test]
fn t02_a_wrapped_model_call_counts_once() {
    let audit = audit(|r| {
        r.routed("s", |desk| {
            desk.delegate("faq", |run| {
                let wrap = |run: &mut Recorder| {
                    run.span(Kind::Model, "sdk", |run| _ = run.model(100, 10))
                        .tokens = Some([100, 10])
                };
                run.span(Kind::Model, "framework", wrap).tokens = Some([100, 10]);
            })
        });
    });
    assert_eq!(
        agent(&audit, "faq", &["model_calls", "input_tokens"]),
        json!([1, 100])
    );
}

#[test]
fn t03_cached_tokens_are_input_whether_inside_it_or_beside_it() {
    for (input, total) in [(1_000, 1_010), (700, 1_010)] {
        let spans = record(|r| _ = r.turn("s").agent("solo", |run| _ = run.model(0, 0)));
        let mut rows: Vec<_> = spans.iter().map(containers::langfuse).collect();
        rows[1]["usageDetails"] =
            json!({"input": input, "input_cache_read": 300, "output": 10, "total": total});
        assert_eq!(
            agent(
                &audit_of(lines(rows)),
                "solo",
                &["input_tokens", "cached_tokens"]
            ),
            json!([1_000, 300])
        );
    }
}

#[test]
fn t04_lines_of_one_message_count_once_across_forked_sessions() {
    let start = |thread: Thread| {
        let block = |second| thread.reply(second, "m1", [100, 10], says("a"));
        vec![thread.user(1, "hello"), block(2), block(3)]
    };
    let fork = Thread {
        session: "s2",
        agent: "",
    };
    let scratch = Scratch::with("p/s1.jsonl", lines(start(MAIN)));
    scratch.write(
        "p/s2.jsonl",
        lines(start(fork))
            + &lines([
                fork.user(5, "more"),
                fork.reply(6, "m2", [50, 5], says("b")),
            ]),
    );
    assert_eq!(
        agent(
            &scratch.json("audit p"),
            "main",
            &["model_calls", "input_tokens", "output_tokens"]
        ),
        json!([2, 150, 15])
    );
}

#[test]
fn t05_growing_output_counts_keep_the_largest_as_a_lower_bound() {
    let unfinished = |second, output| {
        let mut line = MAIN.reply(second, "m1", [100, output], says("a"));
        line["message"]["stop_reason"] = Value::Null;
        line
    };
    let audit = audit_of(lines([
        MAIN.user(1, "hello"),
        unfinished(2, 3),
        unfinished(3, 40),
        MAIN.reply(4, "m2", [10, 1], spawns("Task", "c1", "reviewer")),
    ]));
    assert_eq!(audit["output_tokens"], 41);
    assert_has(
        &warnings(&audit),
        &["1 model call, so output tokens are a lower bound"],
    );
}

#[test]
fn t06_a_subagent_without_its_file_has_unknown_tokens() {
    let audit = audit_of(lines([
        MAIN.user(1, "hello"),
        MAIN.reply(2, "m1", [100, 10], spawns("Task", "c1", "reviewer")),
        MAIN.result(
            9,
            "c1",
            "done",
            json!({"agentId": "a1", "totalTokens": 777, "usage": {"input_tokens": 700}}),
        ),
    ]));
    assert_eq!(
        agent(
            &audit,
            "reviewer",
            &["invocations", "input_tokens", "mean_seconds"]
        ),
        json!([1, null, 7.0])
    );
    assert_has(&warnings(&audit), &["Tokens are unknown", "reviewer"]);
}

#[test]
fn t07_spawns_have_two_names_may_be_refused_and_may_run_in_the_background() {
    let audit = audit_of(lines([
        MAIN.user(1, "hello"),
        MAIN.reply(2, "m1", [1, 1], spawns("Task", "c1", "old")),
        MAIN.result(3, "c1", "done", json!({})),
        MAIN.reply(4, "m2", [1, 1], spawns("Agent", "c2", "refused")),
        MAIN.result(
            5,
            "c2",
            "<tool_use_error>InputValidationError: no description",
            json!("InputValidationError"),
        ),
        MAIN.reply(10, "m3", [1, 1], spawns("Agent", "c3", "slow")),
        MAIN.result(
            11,
            "c3",
            "Async agent launched",
            json!({"status": "async_launched", "agentId": "a3"}),
        ),
        MAIN.user(
            70,
            "<task-notification>\n<task-id>a3</task-id>\n</task-notification>",
        ),
    ]));
    assert_eq!(
        column(&audit["agents"], "name"),
        json!(["main", "old", "slow"])
    );
    assert_eq!(agent(&audit, "slow", &["mean_seconds"]), json!([60.0]));
}

#[test]
fn t08_a_span_sent_twice_counts_once_and_the_finished_row_wins() {
    let spans = record(|r| _ = r.routed("s", |desk| desk.light("faq")));
    let unfinished = |span: &Span| {
        let mut row = containers::langfuse(span);
        (row["endTime"], row["usageDetails"]) = (Value::Null, json!({"input": 1}));
        row
    };
    let audit = audit_of(lines(
        spans
            .iter()
            .map(containers::langfuse)
            .chain(spans.iter().map(unfinished)),
    ));
    assert_eq!(
        agent(
            &audit,
            "faq",
            &["invocations", "model_calls", "input_tokens"]
        ),
        json!([1, 2, 450])
    );
}

#[test]
fn t09_orphans_stay_in_their_trace_and_are_reported() {
    let mut spans = record(|r| _ = r.routed("s", |desk| desk.light("faq")));
    spans.retain(|span| span.name != "ask_faq");
    let audit = audit_of(otlp(&spans));
    assert_eq!(
        (&audit["traces"], agent(&audit, "faq", &["input_tokens"])),
        (&json!(1), json!([450]))
    );
    assert_has(&warnings(&audit), &["parent is missing for 1 span"]);
}

#[test]
fn t10_traces_join_on_their_conversation_id_or_the_report_says_that_they_cannot() {
    let two_turns = |session: &'static str| {
        audit(|r| {
            ["a", "b"]
                .into_iter()
                .for_each(|name| _ = r.routed(session, |desk| desk.light(name)))
        })
    };
    assert_eq!(
        column(&two_turns("s")["chains"], "stages"),
        json!([[["a"], ["b"]]])
    );
    assert_eq!(two_turns("")["conversations"], 2);
    assert_has(
        &warnings(&two_turns("")),
        &["chains across turns or traces are undercounted"],
    );
}

#[test]
fn t10_a_subagent_in_a_linked_trace_joins_its_caller() {
    let spans = record(|r| {
        r.routed("", |desk| desk.clock += 5_000);
        r.clock = 1_200;
        r.turn("").agent("remote", |run| _ = run.model(10, 1));
    });
    let mut request = otlp_request(&spans);
    request["resourceSpans"][0]["scopeSpans"][0]["spans"][3]["links"] =
        json!([{"traceId": format!("{:032x}", 1)}]);
    let audit = audit_of(request.to_string());
    assert_eq!(
        (
            &audit["conversations"],
            agent(&audit, "remote", &["callers"])
        ),
        (&json!(1), json!([["desk"]]))
    );
}

#[test]
fn t11_a_sibling_takes_its_caller_from_the_handoff_or_the_enclosing_call() {
    let mut spans = record(|r| {
        r.turn("s").span(Kind::Chain, "workflow", |workflow| {
            workflow.agent("desk", |desk| {
                desk.model(10, 1);
                desk.light("helper");
                desk.tool("transfer_to_billing", json!({}), json!({}));
            });
            workflow.agent("billing", |run| _ = run.model(10, 1));
        });
    });
    spans
        .iter_mut()
        .filter(|span| span.name == "helper")
        .for_each(|span| span.parent = 1);
    let audit = audit_of(otlp(&spans));
    assert_eq!(
        agent(&audit, "billing", &["callers", "handoff_runs"]),
        json!([["desk"], 1])
    );
    assert_eq!(
        agent(&audit, "helper", &["callers", "tool_runs"]),
        json!([["desk"], 1])
    );
}

#[test]
fn t12_a_default_name_gives_way_to_the_calls_argument_or_an_alias() {
    let spans = record(|r| {
        r.routed("s", |desk| {
            let run = |task: &mut Recorder| _ = task.agent("LangGraph", |run| _ = run.model(10, 1));
            desk.span(Kind::Tool, "task", run).input = json!({"subagent_type": "critic"});
            desk.delegate("worker-7", |run| _ = run.model(10, 1));
        });
    });
    let audit = Scratch::with("t", otlp(&spans)).json("audit t --alias worker-*=worker");
    assert_eq!(
        column(&audit["agents"], "name"),
        json!(["desk", "critic", "worker"])
    );
}

#[test]
fn t13_wrappers_parsers_and_graph_plumbing_are_no_agents() {
    let spans = record(|r| {
        r.turn("s").span(Kind::Chain, "LangGraph", |graph| {
            graph
                .span(Kind::Chain, "__start__", |_| {})
                .set("langgraph_node", "__start__");
            for node in ["planner", "writer"] {
                let inside = |run: &mut Recorder| {
                    let step =
                        |step: &mut Recorder| _ = step.model(10, 1).set("langgraph_node", "agent");
                    run.span(Kind::Chain, "agent", step)
                        .set("langgraph_node", "agent");
                    run.span(Kind::Chain, "StrOutputParser", |_| {})
                        .set("langgraph_node", node);
                };
                graph
                    .span(Kind::Chain, node, inside)
                    .set("langgraph_node", node);
            }
        });
    });
    let audit = audit_of(lines(spans.iter().map(containers::langsmith)));
    assert_eq!(
        column(&audit["agents"], "name"),
        json!(["planner", "writer"])
    );
    assert_eq!(column(&audit["agents"], "invocations"), json!([1, 1]));
}

#[test]
fn t14_two_spellings_and_request_suffixes_are_one_agent() {
    let audit = audit(|r| {
        for suffix in ["3f9a2c1e", "77b0c4d2"] {
            r.routed(suffix, |desk| {
                desk.delegate("helm-agent", |outer| {
                    _ = outer.agent("helm_agent", |run| _ = run.model(10, 1))
                });
                desk.delegate(&format!("scout_{suffix}"), |run| _ = run.model(10, 1));
            });
        }
    });
    assert_eq!(
        column(&audit["agents"], "name"),
        json!(["desk", "helm_agent", "scout"])
    );
    assert_eq!(column(&audit["agents"], "invocations"), json!([2, 2, 2]));
}

#[test]
fn t15_a_graphs_control_flow_is_no_error() {
    let audit = audit(|r| {
        r.routed("s", |desk| {
            for (name, error) in [
                ("a", "ParentCommand(goto=b)"),
                ("b", "GraphInterrupt()"),
                ("c", "KeyError"),
            ] {
                desk.agent(name, |run| _ = run.model(10, 1)).error = Some(error.into());
            }
        });
    });
    assert_eq!(column(&audit["agents"], "failed_runs"), json!([0, 0, 0, 1]));
}

#[test]
fn t16_cut_json_keeps_the_span_and_marks_the_content_partial() {
    let audit = audit(|r| {
        _ = r.routed("s", |desk| {
            desk.specialist("faq", json!("{\"query\": \"opening ho"), json!({}), 50)
        })
    });
    assert_eq!(
        agent(&audit, "faq", &["tool_calls", "input_tokens"]),
        json!([1, 450])
    );
    assert_has(&warnings(&audit), &["content is partial"]);
}

#[test]
fn t17_dropped_attributes_are_unknown_and_reported() {
    let spans = record(|r| {
        _ = r.routed("s", |desk| {
            desk.delegate("faq", |run| run.model(0, 0).tokens = None)
        })
    });
    let mut request = otlp_request(&spans);
    request["resourceSpans"][0]["scopeSpans"][0]["spans"][4]["droppedAttributesCount"] = json!(31);
    let audit = audit_of(request.to_string());
    assert_eq!(
        agent(&audit, "faq", &["model_calls", "input_tokens"]),
        json!([1, null])
    );
    assert_has(&warnings(&audit), &["Attributes were dropped from 1 span"]);
}

#[test]
fn t18_the_tree_comes_from_ids_and_no_duration_is_negative() {
    let mut spans = record(|r| {
        _ = r.routed("s", |desk| {
            ["early", "backward", "open"]
                .into_iter()
                .for_each(|name| desk.light(name))
        })
    });
    spans
        .iter_mut()
        .filter(|span| span.name == "early")
        .for_each(|span| span.start = 0);
    spans
        .iter_mut()
        .filter(|span| span.name == "backward")
        .for_each(|span| span.end = span.start - 500);
    let mut rows: Vec<_> = spans.iter().map(containers::langsmith).collect();
    rows.iter_mut()
        .filter(|row| row["name"] == "open")
        .for_each(|row| row["end_time"] = Value::Null);
    let audit = audit_of(lines(rows));
    assert_eq!(
        (&audit["entry_agents"], &audit["first_ts"]),
        (&json!(["desk"]), &json!("2026-09-01T00:00:01.01Z"))
    );
    assert_eq!(agent(&audit, "early", &["callers"]), json!([["desk"]]));
    for name in ["backward", "open"] {
        assert_eq!(
            agent(&audit, name, &["mean_seconds", "input_tokens"]),
            json!([null, 450])
        );
    }
}

#[test]
fn t19_csv_cells_hold_newlines_and_twice_encoded_json_and_a_bad_row_is_named() {
    let spans = record(|r| {
        _ = r.routed("s", |desk| {
            desk.specialist("faq", json!("two\nlines"), json!({}), 50)
        })
    });
    let mut rows: Vec<_> = spans.iter().map(containers::langfuse).collect();
    for row in rows.iter_mut().filter(|row| !row["usageDetails"].is_null()) {
        row["usageDetails"] = json!(row["usageDetails"].to_string()).to_string().into();
    }
    let table = String::from_utf8(containers::csv(rows)).unwrap();
    assert_eq!(
        agent(&audit_of(&table), "faq", &["input_tokens"]),
        json!([450])
    );
    let broken = table.replacen("\"two\nlines\"", r#""{\"a\": 1, \"b\": 2}""#, 1);
    assert_has(
        &Scratch::with("t.csv", broken).refused("audit t.csv"),
        &["t.csv, line 7", "a quote is written \"\""],
    );
}

#[test]
fn t20_the_entry_agent_comes_from_the_tree_not_the_traces_name() {
    let spans = record(|r| _ = r.routed("s", |desk| desk.light("faq")));
    let observations: Vec<_> = spans.iter().map(containers::langfuse).collect();
    let download = json!({"trace": {"id": observations[0]["traceId"], "name": "faq"}, "observations": observations});
    assert_eq!(
        audit_of(download.to_string())["entry_agents"],
        json!(["desk"])
    );
}

#[test]
fn t21_an_export_that_shows_too_little_says_what_is_missing() {
    let roots = audit(|r| _ = r.turn("s").agent("desk", |_| {}));
    assert_has(
        roots["nothing_to_judge"].as_str().unwrap(),
        &["root spans only", "Export whole traces"],
    );
    let single = audit(|r| _ = r.routed("s", |_| {}));
    assert_has(
        single["nothing_to_judge"].as_str().unwrap(),
        &["single-agent system"],
    );
    assert_eq!([&roots["worklist"], &single["worklist"]], [&json!([]); 2]);

    let pipeline = audit(|r| {
        let stages = |code: &mut Recorder| {
            ["draft", "edit"]
                .into_iter()
                .for_each(|name| _ = code.agent(name, |run| _ = run.model(10, 1)))
        };
        r.turn("s").span(Kind::Chain, "job", stages);
    });
    assert_eq!(
        (&pipeline["pipeline"], &pipeline["entry_agents"]),
        (&json!(true), &json!([]))
    );
    assert_has(
        &warnings(&pipeline),
        &["as in a pipeline", "Turn on content capture"],
    );
}

#[test]
fn t13_a_node_that_calls_a_model_in_one_run_counts_in_every_run() {
    let spans = record(|r| {
        for calls in [1, 0] {
            r.turn("").span(Kind::Chain, "LangGraph", |graph| {
                graph
                    .span(Kind::Chain, "writer", |run| _ = run.model(10, 1))
                    .set("langgraph_node", "writer");
                graph
                    .span(Kind::Chain, "critic", |run| {
                        (0..calls).for_each(|_| _ = run.model(10, 1))
                    })
                    .set("langgraph_node", "critic");
                graph
                    .span(Kind::Chain, "save", |_| {})
                    .set("langgraph_node", "save");
            });
        }
    });
    let audit = audit_of(lines(spans.iter().map(containers::langsmith)));
    assert_eq!(column(&audit["agents"], "invocations"), json!([2, 2]));
}
