//! What a model is told of its tools and their results, from an MCP server, a stub or a recording.

use serde_json::{Value, json};

use crate::support::model_server::{KEY, ModelServer};
use crate::support::{Output, Scratch, assert_has, lines, python};

/// Plays one turn in which the model makes `calls`. Returns the requests that it was sent.
fn requests(agent: &str, calls: Value) -> Vec<Value> {
    let server = ModelServer::start(calls, Vec::new());
    let model = format!(
        "api = 'openai'\nname = 'm1'\nbase_url = '{}/v1'\nkey_env = 'TEST_KEY'",
        server.url
    );
    let scratch = Scratch::with(
        "system.toml",
        format!(
            "main = 'bank'\nrecorded = 'calls.jsonl'\n[model]\n{model}\n[agents.bank]\nprompt = 'bank.md'\n{agent}"
        ),
    );
    scratch.write("bank.md", "You run a bank.");
    let recorded = json!({"tool": "find", "arguments": {"id": 7}, "result": ""});
    scratch.write("calls.jsonl", lines([recorded]));
    scratch.write(
        "onefold.toml",
        "tasks = 'tasks.jsonl'\nsandboxed = true\n[variants.baseline]\nsystem = 'system.toml'\n",
    );
    let task = json!({"id": "t", "turns": ["Go"], "checks": {"answer_includes": "nothing"}});
    scratch.write("tasks.jsonl", lines([task]));
    Output::of(
        scratch
            .command("run baseline --yes --reps 1")
            .env("TEST_KEY", KEY),
    )
    .expect(0);
    server.requests.lock().unwrap().clone()
}

fn schema_of<'a>(tool: &str, request: &'a Value) -> &'a Value {
    let mut tools = request["tools"].as_array().unwrap().iter();
    let found = tools.find(|own| own["function"]["name"] == tool);
    &found.unwrap()["function"]["parameters"]
}

fn results(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap().iter();
    let results = messages.filter(|message| message["role"] == "tool");
    Vec::from_iter(results.map(|result| result["content"].as_str().unwrap()))
}

#[test]
fn a_model_gets_schemas_that_it_accepts_and_its_arguments_must_fit_the_original() {
    let form = |name: &str| json!({"properties": {name: {"type": "integer"}}, "required": [name]});
    let either = json!({"oneOf": [form("id"), form("phone")]});
    let agent = format!(
        "tools = ['find', 'tag']\n[tools.find]\nschema = '{either}'\n\
         [tools.tag]\ninputs = {{ tags = {{ type = 'array' }} }}\nresult = ' '"
    );
    let calls = json!([["find", {"id": 7}], ["find", {}], ["tag", {"tags": [[1]]}]]);
    let requests = requests(&agent, calls);
    assert_eq!(
        *schema_of("find", &requests[0]),
        json!({
            "type": "object",
            "properties": {"id": {"type": "integer"}, "phone": {"type": "integer"}},
            "description": r#"Give one of these sets of arguments: ["id"] or ["phone"]."#,
        })
    );
    assert!(schema_of("tag", &requests[0])["properties"]["tags"]["items"].is_object());
    let results = results(&requests[1]);
    assert_eq!(results[0], "The tool returned nothing.");
    assert_has(results[1], &["bad arguments", "oneOf"]);
    assert_eq!(results[2], "The tool returned nothing.");
}

fn with_server(tools: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/mcp_server.py");
    format!(
        "{tools}\n[servers.bank]\ncommand = ['{}', '{script}']",
        python()
    )
}

#[test]
#[ignore = "it needs Python"]
fn all_that_an_mcp_server_says_reaches_the_model() {
    let calls = json!([
        ["statement", {"months": [5], "filters": {}}],
        ["silent", {"fails": false}],
        ["silent", {"fails": true}],
    ]);
    let requests = requests(&with_server("tools = ['bank.*']"), calls);
    assert_eq!(
        requests[0]["messages"][0]["content"],
        "You run a bank.\n\nThe server bank says this of its tools:\nAmounts are in euros."
    );
    let inputs = &schema_of("statement", &requests[0])["properties"];
    assert_eq!(inputs["filters"]["properties"], json!({}));
    assert!(inputs["months"]["items"]["anyOf"].is_array());
    let results = results(&requests[1]);
    assert_eq!(
        results[0],
        "One statement.\n[resource: bank://terms]\nNo fees.\n[link: bank://may.pdf, May]\n\
         [image, not shown: image/png]\n{\"closing\":70}"
    );
    assert_eq!(results[1], "The tool returned nothing.");
    assert_has(results[2], &["The tool failed, and gave no reason."]);
}

#[test]
#[ignore = "it needs Python"]
fn an_agent_without_a_servers_tools_is_not_given_its_instructions() {
    let stub = "tools = ['own']\n[tools.own]\nresult = ''";
    let requests = requests(&with_server(stub), json!([["own", {}]]));
    assert_eq!(requests[0]["messages"][0]["content"], "You run a bank.");
}
