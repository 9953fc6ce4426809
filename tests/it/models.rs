//! Declared systems on every model API, with stubs and with an MCP server.

mod network;
mod replies;
mod settings;

use serde_json::{Value, json};

use crate::support::model_server::{KEY, ModelServer};
use crate::support::{Output, Scratch, assert_has, lines, python};

const STUBS: &str = r#"tools = ["balance", "pay"]
[tools.balance]
bind = { account = "customer" }
result = "{{ args.account }} has {{ data.balances[args.account] - writes | map(attribute='args.amount') | sum }}"
[tools.pay]
writes = true
inputs = { amount = { type = "integer" } }
requires = [{ check = "args.amount <= 50", refuse = "{{ args.amount }} is over the limit" }]
result = "paid {{ args.amount }}"
"#;

fn bank(server: &ModelServer, api: &str, tools: &str) -> Scratch {
    let model = format!(
        "api = '{api}'\nname = 'm1'\nbase_url = '{}/v1'\nkey_env = 'TEST_KEY'\nextra = {{ seed = 1 }}",
        server.url
    );
    let scratch = Scratch::with(
        "system.toml",
        format!(
            "main = 'bank'\ndata = 'data.json'\n[model]\n{model}\n[agents.bank]\nprompt = 'bank.md'\n{tools}"
        ),
    );
    scratch.write("bank.md", "You run a bank.");
    scratch.write("data.json", r#"{"balances": {"C-1": 100}}"#);
    scratch.write(
        "onefold.toml",
        "tasks = 'tasks.jsonl'\nsandboxed = true\n[variants.baseline]\nsystem = 'system.toml'\n",
    );
    scratch.write(
        "tasks.jsonl",
        lines([
            json!({"id": "t", "customer": "C-1", "turns": ["Pay", "Again"], "checks": {"answer_includes": "paid"}}),
        ]),
    );
    scratch
}

fn run(scratch: &Scratch, flags: &str) -> Output {
    Output::of(
        scratch
            .command(&format!("run baseline --yes --jobs 1 {flags}"))
            .env("TEST_KEY", KEY),
    )
}

/// Replaces a part of system.toml.
fn edit(scratch: &Scratch, old: &str, new: &str) {
    let text = scratch.read("system.toml");
    assert_has(&text, &[old]);
    scratch.write("system.toml", text.replace(old, new));
}

fn first_row(scratch: &Scratch) -> Value {
    scratch.rows("baseline/results.jsonl").remove(0)
}

fn calls() -> Value {
    json!([["pay", {"amount": 30}], ["pay", {"amount": 70}], ["balance", {}], ["balance", {"account": "C-2"}]])
}

#[test]
fn each_api_gets_requests_that_it_accepts_and_each_conversation_starts_fresh() {
    for api in ["anthropic", "openai", "openai-responses"] {
        let server = ModelServer::start(calls(), Vec::new());
        let scratch = bank(&server, api, STUBS);
        assert_has(
            &Output::of(scratch.command("run baseline").env("TEST_KEY", KEY))
                .expect(2)
                .err,
            &["--yes"],
        );
        run(&scratch, "--reps 2").expect(0);
        for row in scratch.rows("baseline/results.jsonl") {
            let answer = row["answer"].as_str().unwrap();
            assert_has(
                answer,
                &[
                    "paid 30 Error: 70 is over the limit C-1 has 100 Error: bad arguments",
                    "C-1 has 70",
                ],
            );
            assert_eq!(
                json!([
                    row["in_tokens"],
                    row["cached_tokens"],
                    row["out_tokens"],
                    row["actions"].as_array().unwrap().len()
                ]),
                json!([400, 360, 20, 2])
            );
        }
        let first = server.requests.lock().unwrap()[0].clone();
        assert!(
            first["seed"] == 1 && !first["tools"].to_string().contains("account"),
            "{first}"
        );
    }
}

#[test]
fn arguments_that_are_no_json_go_back_to_the_model() {
    let server = ModelServer::start(json!([["pay", "{\"amount\": "]]), Vec::new());
    let scratch = bank(&server, "openai", STUBS);
    run(&scratch, "").expect(0);
    assert_has(
        scratch.rows("baseline/results.jsonl")[0]["answer"]
            .as_str()
            .unwrap(),
        &["not valid JSON"],
    );
}

#[test]
fn retries_are_bounded_and_honour_the_server_and_no_key_reaches_a_file() {
    let busy = |status, header| {
        (
            status,
            header,
            json!({"error": {"message": format!("busy, {KEY}")}}),
        )
    };
    let in_a_200 = |body| (200, "retry-after: 0", body);
    let cases = [
        (
            vec![
                busy(429, "retry-after: 0"),
                busy(529, "retry-after-ms: 1"),
                busy(503, "retry-after: Wed, 21 Oct 2015 07:28:00 GMT"),
            ],
            0,
            7,
        ),
        (
            vec![
                in_a_200(json!({"error": {"code": 429, "message": "busy"}})),
                in_a_200(json!({"error": {"type": "overloaded_error", "message": "busy"}})),
                in_a_200(json!({"status": "failed", "error": {"code": "rate_limit_exceeded"}})),
                in_a_200(json!({"choices": [{"finish_reason": "error", "error": {"code": 502}}]})),
            ],
            0,
            8,
        ),
        (vec![in_a_200(json!({"error": {"code": 400}}))], 3, 1),
        (vec![busy(500, "retry-after: 0"); 20], 3, 5),
        (vec![busy(429, "retry-after: 3600")], 3, 1),
        (vec![busy(500, "x-should-retry: false")], 3, 1),
        (vec![busy(307, "location: http://127.0.0.1:9/")], 3, 1),
    ];
    for (refusals, code, requests) in cases {
        let server = ModelServer::start(calls(), refusals);
        let scratch = bank(&server, "anthropic", STUBS);
        let output = run(&scratch, "").expect(code);
        assert_eq!(server.requests.lock().unwrap().len(), requests);
        let files = walkdir::WalkDir::new(scratch.path(""))
            .into_iter()
            .flatten()
            .filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
        assert!(
            files
                .chain([output.out, output.err])
                .all(|text| !text.contains(KEY))
        );
    }
}

#[test]
fn a_spend_limit_stops_the_whole_run_and_it_resumes() {
    let server = ModelServer::start(
        calls(),
        vec![(
            429,
            "",
            json!({"error": {"message": "Pay up.", "code": "insufficient_quota"}}),
        )],
    );
    let scratch = bank(&server, "openai", STUBS);
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["TEST_KEY is not set"],
    );
    assert_has(&run(&scratch, "--reps 3").expect(3).err, &["Pay up."]);
    assert_eq!(server.requests.lock().unwrap().len(), 1);
    assert_has(&run(&scratch, "--reps 3").expect(0).out, &["3 of 3"]);
}

#[test]
#[ignore = "it needs Python"]
fn an_mcp_servers_tools_are_bound_and_gated_and_it_gets_no_key() {
    let server = ModelServer::start(
        json!([["account_balance", {"account": "C-2"}], ["pay", {"amount": 30}]]),
        Vec::new(),
    );
    let command = format!(
        "['{}', '{}/tests/python/mcp_server.py']",
        python(),
        env!("CARGO_MANIFEST_DIR")
    );
    let bound = "bind = { account = 'customer' }";
    let scratch = bank(
        &server,
        "openai",
        &format!(
            "tools = ['bank.*']\n[servers.bank]\ncommand = {command}\n[tools.pay]\n{bound}\n[tools.'account.balance']\n{bound}"
        ),
    );
    assert_has(
        &run(&scratch, "").expect(3).out,
        &["pay, a real tool that may write", "approve"],
    );
    scratch.write(
        "onefold.toml",
        scratch.read("onefold.toml") + "approve = ['bank.pay']",
    );
    run(&scratch, "--reps 2").expect(0);
    for row in scratch.rows("baseline/results.jsonl") {
        assert_eq!(
            row["answer"],
            "C-1 has 100, key None paid 30 from C-1\nC-1 has 70, key None paid 30 from C-1"
        );
        assert_eq!(
            row["actions"][0],
            json!({"name": "pay", "args": {"amount": 30, "account": "C-1"}})
        );
    }
    assert_has(
        &scratch.read("single-loop/runs/baseline/traces/t_rep0.json"),
        &["\"tool\": \"account.balance\""],
    );
    scratch.write(
        "system.toml",
        scratch
            .read("system.toml")
            .replace("{ account =", "{ acount ="),
    );
    assert_has(
        &run(&scratch, "--fresh").expect(3).out,
        &["which that tool does not take"],
    );
}
