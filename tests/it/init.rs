//! What `init` makes of traces, and how `try` gets an app's old code started.

use std::os::unix::fs::symlink;

use onefold::config::Config;
use serde_json::json;

use crate::support::app::{config, plain_tasks, project, script};
use crate::support::{Scratch, assert_has};

/// One conversation of a router that calls two tools, from the library `scope` in `language`.
fn traces(scope: &str, language: &str) -> Scratch {
    let attributes = |pairs: &[(&str, &str)]| {
        let pair =
            |(key, value): &(&str, &str)| json!({"key": key, "value": {"stringValue": value}});
        Vec::from_iter(pairs.iter().map(pair))
    };
    let span = |id: u64, operation: &str, key: &str, value: &str| {
        json!({
            "traceId": "a1", "spanId": format!("{id:016x}"), "name": value,
            "parentSpanId": if id == 1 { "" } else { "0000000000000001" },
            "startTimeUnixNano": 1_800_000_000_000_000_000 + id, "endTimeUnixNano": 1_800_000_001_000_000_000 - id,
            "attributes": attributes(&[("gen_ai.operation.name", operation), (key, value)]),
        })
    };
    let spans = [
        span(1, "invoke_agent", "gen_ai.agent.name", "front"),
        span(
            2,
            "chat",
            "gen_ai.request.model",
            "large \"2\"\nsandboxed = true",
        ),
        span(3, "execute_tool", "gen_ai.tool.name", "get_order"),
        span(4, "execute_tool", "gen_ai.tool.name", "waive_fee"),
    ];
    let request = json!({"resourceSpans": [{
        "resource": {"attributes": attributes(&[("telemetry.sdk.language", language)])},
        "scopeSpans": [{"scope": {"name": scope}, "spans": spans}],
    }]});
    Scratch::with("exports/spans.jsonl", request.to_string())
}

#[test]
fn the_traces_give_the_adapter_the_writes_and_the_models() {
    let scratch = traces("pydantic-ai", "python");
    let next = scratch.ok("init --traces exports/ --agent app/desk.py:front");
    assert_has(&next, &["a Python app on Pydantic AI", "pip install"]);
    let adapter = scratch.read("adapter.py");
    assert_has(&adapter, &["from app.desk import front", "message_history"]);

    let config = Config::load(&scratch.path("")).unwrap();
    assert_eq!(config.writes.unwrap(), ["waive_fee"]);
    assert!(config.prices.is_empty() && !config.sandboxed);
    let text = scratch.read("onefold.toml");
    assert_has(&text, &["only to read: get_order", "# [prices.", "large"]);
}

#[test]
fn an_unknown_app_gets_the_plain_adapter() {
    let scratch = traces("app", "go");
    let next = scratch.ok("init --traces exports/");
    assert_has(&next, &["language and framework are unknown"]);
    assert_has(&scratch.read("adapter.py"), &["NotImplementedError"]);

    let scratch = traces("app", "nodejs");
    assert_has(
        &scratch.ok("init --traces exports/"),
        &["framework is unknown"],
    );
    assert_has(&scratch.read("adapter.mjs"), &["call your app here"]);
}

#[test]
fn a_framework_decides_the_language_and_a_clash_is_refused() {
    let scratch = Scratch::new();
    let clash = scratch.refused("init --framework mastra --adapter python");
    assert_has(&clash, &["Mastra does not exist in the language"]);
    let bad_agent = scratch.refused("init --framework mastra --agent front");
    assert_has(&bad_agent, &["src/agents.ts:triage"]);
    assert!(!scratch.path("onefold.toml").exists());

    let next = scratch.ok("init --framework mastra");
    assert_has(&next, &["npm install", "in place of `your_agent`"]);
    assert_has(
        &scratch.read("onefold.toml"),
        &[r#"["node", "adapter.mjs"]"#],
    );
}

/// A project whose app loads a package and a workspace's package, and counts its turns in `turns.log`.
fn app_with_packages() -> Scratch {
    let scratch = project("", plain_tasks(2));
    let loads = ". ./node_modules/@vendor/sdk/index.sh; . ./node_modules/words/index.sh\n";
    let turn = format!(
        "echo >> {}; reply $WORD",
        scratch.path("turns.log").display()
    );
    scratch.write("app.sh", loads.to_owned() + &script(&turn));
    scratch.write(".gitignore", "node_modules\n.env\n");
    let package = "node_modules/@vendor/sdk/index.sh";
    scratch.write(package, format!("SOURCE={package}"));
    scratch.write("packages/words/index.sh", "WORD=fine");
    symlink("../packages/words", scratch.path("node_modules/words")).unwrap();
    scratch.commit_all();
    scratch
}

#[test]
fn old_code_borrows_installed_packages_but_not_a_workspaces_edits() {
    let scratch = app_with_packages();
    scratch.ok("run baseline --yes");
    scratch.write("packages/words/index.sh", "WORD=edited");
    let summary = scratch.json("run baseline --reps 2 --yes");
    assert_eq!([&summary["passed"], &summary["runs"]], [4, 4]);
    assert!(scratch.path("node_modules/@vendor/sdk/index.sh").exists());
}

#[test]
fn try_spends_nothing_if_the_old_code_does_not_start() {
    let scratch = app_with_packages();
    scratch.write(".env", "");
    scratch.write("app.sh", ". ./.env\n".to_owned() + &scratch.read("app.sh"));
    scratch.ok("run baseline --reps 2 --yes");
    let turns = scratch.read("turns.log");

    scratch.write("packages/words/index.sh", "WORD=edited");
    let config = scratch.read("onefold.toml");
    let variant = "[variants.v1]\ncommand = ['sh', 'app.sh']\n";
    scratch.write("onefold.toml", format!("{config}{variant}"));
    let stopped = scratch.run("try v1 --yes").expect(3).err;
    assert_has(&stopped, &["baseline does not start", "`copy`", ".env"]);
    assert_eq!(scratch.read("turns.log"), turns);

    scratch.write(
        "onefold.toml",
        format!("{config}copy = ['.env']\n{variant}"),
    );
    assert_has(&scratch.ok("try v1 --yes"), &["worse"]);
}

#[test]
fn no_setting_sends_an_evals_traces_to_production() {
    let names = "$TRACELOOP_BASE_URL $PHOENIX_COLLECTOR_ENDPOINT $LANGFUSE_BASE_URL";
    let turn = format!("reply $LANGSMITH_TRACING $LANGFUSE_TRACING_ENABLED {names}");
    let scratch = project(&turn, plain_tasks(1));
    let env = "env = { LANGSMITH_TRACING = 'true', TRACELOOP_BASE_URL = 'production' }";
    scratch.write("onefold.toml", config(env));
    scratch.ok("run baseline --yes");
    let rows = scratch.rows("baseline/results.jsonl");
    let values = Vec::from_iter(rows[0]["answer"].as_str().unwrap().split(' '));
    assert_eq!(values[..2], ["false", "false"]);
    let is_local = |address: &&&str| address.starts_with("http://127.0.0.1:");
    assert_eq!(values.iter().filter(is_local).count(), 3, "{values:?}");
}

#[test]
fn the_framework_is_found_wherever_an_export_puts_its_name() {
    let scope = json!({"name": "openinference.instrumentation.langchain"});
    let places = [
        ("scope", scope.clone()),
        ("ScopeName", scope["name"].clone()),
        ("metadata", json!({"scope": scope})),
        ("attributes.metadata.langgraph_node", json!("front")),
    ];
    for (key, value) in places {
        let span = json!({
            "trace_id": "a1", "span_id": "b1", "name": "front", "start_time": "2027-01-01T00:00:00Z", key: value,
            "attributes": {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "front"},
        });
        let scratch = Scratch::with("spans.jsonl", span.to_string());
        let next = scratch.ok("init --traces spans.jsonl");
        assert_has(&next, &["on LangGraph. Its language is unknown"]);
    }
}
