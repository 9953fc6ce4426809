//! Production's chains against the eval's runs and tasks.

use serde_json::{Value, json};

use crate::support::containers::otlp;
use crate::support::spans::{Recorder, desk};
use crate::support::{Scratch, assert_has, column, lines};

/// Traffic of 60% `a b`, 25% `c`, 10% `b c` and 5%, in one trace, `d`.
fn project(runs: &[(&str, &str, u8)]) -> Scratch {
    let routes = [("a b", 12), ("c", 5), ("b c", 2), ("d", 1)]
        .into_iter()
        .flat_map(|(route, traces)| vec![route; traces]);
    let calls = routes.enumerate().flat_map(|(trace, route)| {
        let call = move |(at, agent)| json!({"trace_id": format!("p{trace}"), "ts": at + 1, "agent": agent, "caller": "router"});
        route.split(' ').enumerate().map(call)
    });
    let scratch = Scratch::with("calls", lines(calls));
    let row = |(task, route, grade): &(&str, &str, u8)| {
        let route: Vec<_> = ["router"].into_iter().chain(route.split(' ')).collect();
        json!({"id": task, "grade": {"done": grade}, "route": route, "actions": ["pay"]})
    };
    scratch.write("r/baseline/results.jsonl", lines(runs.iter().map(row)));
    scratch
}

fn statuses(scratch: &Scratch, arguments: &str) -> Value {
    let mut chains = scratch.run(&format!("coverage {arguments} --json")).json()["chains"].take();
    chains
        .as_array_mut()
        .unwrap()
        .sort_by_key(|chain| -chain["traces"].as_i64().unwrap());
    column(&chains, "status")
}

#[test]
fn one_passing_run_must_take_the_whole_chain_in_order() {
    let scratch = project(&[
        ("t1", "b a", 1),
        ("t2", "b", 1),
        ("t2", "c", 1),
        ("t3", "b c", 0),
    ]);
    assert_eq!(
        statuses(&scratch, "calls r baseline"),
        json!(["missing", "covered", "failing", "missing"])
    );
    let report = scratch.run("coverage calls r baseline").expect(1).out;
    assert_has(
        &report,
        &[
            "# 25% of traffic is covered",
            "| a -> b | 60% | missing |  | p",
            "estimated 5% of future traffic",
        ],
    );
}

#[test]
fn a_rare_chain_counts_in_the_share_and_fails_only_the_gate_on_it() {
    let scratch = project(&[("t1", "a b c", 1)]);
    assert_eq!(
        scratch.json("coverage calls r baseline")["traffic_covered"],
        0.95
    );
    scratch
        .run("coverage calls r baseline --min-coverage 0.96")
        .expect(1);
    scratch
        .run("coverage calls r baseline --min-traces 1")
        .expect(1);
    assert_has(
        &scratch.refused("coverage calls r baseline --agent x"),
        &["matches no chain"],
    );
    assert_has(
        &scratch.refused("coverage calls r baseline --min-traces 99"),
        &["no chain has 99 traces"],
    );
}

#[test]
fn tasks_declare_chains_fill_the_break_map_and_must_check_the_last_write() {
    let scratch = project(&[("t1", "a b", 1)]);
    let tasks = [
        json!({"id": "t1", "tags": ["a+b", "unhappy-path"], "turns": ["x", "y"], "checks": {"answer_includes": ["ok"]}}),
        json!({"id": "t2", "agents": ["c"], "turns": ["x"], "checks": {"forbidden_actions": ["pay"]}}),
    ];
    scratch.write("tasks", lines(tasks));
    assert_eq!(
        statuses(&scratch, "calls --tasks tasks"),
        json!(["declared", "declared", "missing", "missing"])
    );
    let report = scratch.run("coverage calls r baseline --tasks tasks").out;
    assert_has(
        &report,
        &[
            "| c | 25% | missing | t2, not run |",
            "No task on a -> b checks its last write, pay. Add it to the actions of t1, whose runs",
        ],
    );
    assert_has(
        &report,
        &["| a | (t1) | none | none | none | none | (t1) | t1 |"],
    );
}

#[test]
fn a_draft_has_the_chain_and_its_writes_but_no_values_and_overwrites_nothing() {
    let scratch = Scratch::with("spans", otlp(&desk(1, 40, 0)));
    scratch.write(
        "onefold.toml",
        "traces = ['spans']\ntasks = 'tasks'\nwrites = ['booker_tool']",
    );
    scratch.write("tasks", lines([json!({"id": "t1", "tags": ["faq"]})]));
    scratch.run("coverage --draft drafts").expect(1);
    let drafts = scratch.read("drafts");
    assert_has(
        &drafts,
        &[
            r#""agents":["finder","booker"]"#,
            r#""actions":[{"name":"booker_tool","args":{}}]"#,
            "like trace 0000",
        ],
    );
    assert!(!drafts.contains("ROOM") && !drafts.contains("Bath"));
    assert_has(
        &scratch.refused("coverage --draft tasks"),
        &["never overwrite"],
    );
    assert_eq!(
        scratch.run("coverage --tasks drafts --json").json()["traffic_declared"],
        0.0
    );
}

/// One conversation in 600 cancels a flight, and so a sample would miss it.
fn airline(task: Value, made: &[&str], grade: u8) -> Scratch {
    let mut recorder = Recorder::default();
    for number in 0..600 {
        let tool = if number == 333 {
            "cancel_flight"
        } else {
            "get_flight"
        };
        recorder.routed("", |desk| {
            desk.delegate("booking", |run| _ = run.tool(tool, json!({}), json!("ok")));
        });
    }
    let scratch = Scratch::with("spans", otlp(&recorder.spans));
    let settings =
        "traces = ['spans']\ntasks = 'tasks'\nruns = 'r'\nwrites = ['cancel_flight', 'unused']";
    scratch.write("onefold.toml", settings);
    scratch.write(
        "tasks",
        lines([json!({"id": "t 1", "turns": ["x"], "checks": task})]),
    );
    let row = json!({"id": "t 1", "grade": {"ok": grade}, "route": ["booking"], "actions": made});
    scratch.write("r/baseline/results.jsonl", lines([row]));
    scratch
}

#[test]
fn a_write_of_production_is_a_gap_until_a_passing_task_expects_it() {
    let cancel = ["cancel_flight"];
    let other_order = json!([{"name": "cancel_flight", "args": {"flight": "B"}}]);
    for (checks, made, grade, advice) in [
        (
            json!({"forbidden_actions": cancel}),
            &[][..],
            1,
            "Add a task that needs it",
        ),
        (
            json!({"only_expected_writes": true}),
            &[],
            1,
            "Add a task that needs it",
        ),
        (
            json!({"forbidden_actions": other_order}),
            &cancel,
            1,
            "Add a task that needs it",
        ),
        (
            json!({"answer_includes": ["ok"]}),
            &cancel,
            1,
            "Add it to the `actions` of t 1",
        ),
        (json!({"actions": cancel}), &[], 0, "Make one of these pass"),
    ] {
        let report = airline(checks, made, grade).run("coverage").expect(1).out;
        assert_has(
            &report,
            &["but no passing task checks cancel_flight\n", advice],
        );
        assert_eq!(report.contains("Add it to"), advice.contains("Add it to"));
    }
    let writes = &airline(json!({"actions": cancel}), &cancel, 1).json("coverage")["writes"];
    assert_eq!(column(writes, "status"), json!(["covered"]));
}

#[test]
fn a_change_is_refused_while_no_task_expects_a_write_of_its_agent() {
    let scratch = Scratch::copy_of("bike-desk");
    let tasks = scratch.read("tasks.jsonl");
    let refund = r#""actions": [{"name": "issue_refund""#;
    let others = tasks.lines().filter(|line| !line.contains(refund));
    scratch.write("tasks.jsonl", Vec::from_iter(others).join("\n"));
    let refusal = scratch.run("try fold:refunds --yes").expect(1).out;
    assert_has(&refusal, &["the write issue_refund, made by refunds"]);
    scratch.run("coverage --draft drafts").expect(1);
    assert_has(&scratch.read("drafts"), &["issue_refund"]);
}
