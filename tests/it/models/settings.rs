//! What `[model]` and a rehearsal's flags put into requests, and the advice when a server refuses it.

use serde_json::{Value, json};

use super::{STUBS, bank, calls, edit, first_row, run};
use crate::support::model_server::{KEY, ModelServer};
use crate::support::{Output, Scratch, assert_has};

const AZURE: &str = "/openai/deployments/m1?api-version=2025-04-01";

fn markers(part: &Value) -> usize {
    part.to_string().matches("cache_control").count()
}

fn rehearse(scratch: &Scratch, flags: &str) -> Output {
    let arguments = format!("rehearse --change fold:refunds --cases 6 --yes {flags}");
    Output::of(scratch.command(&arguments).env("TEST_KEY", KEY))
}

#[test]
fn anthropic_is_asked_to_cache_unless_that_is_turned_off() {
    for (setting, expected, cached_tokens) in [
        ("seed = 1 }", [1, 1, 2], Some(360)),
        ("}\ncache = 'prompt'", [1, 1, 0], Some(360)),
        ("}\ncache = 'off'", [0, 0, 0], None),
        (
            "cache_control = { type = 'ephemeral' } }",
            [0, 0, 0],
            Some(360),
        ),
    ] {
        let server = ModelServer::start(calls(), Vec::new());
        let scratch = bank(&server, "anthropic", STUBS);
        edit(&scratch, "seed = 1 }", setting);
        run(&scratch, "").expect(0);
        let last = server.take_requests().pop().unwrap();
        assert_eq!(
            ["tools", "system", "messages"].map(|key| markers(&last[key])),
            expected
        );
        assert_eq!(first_row(&scratch)["cached_tokens"].as_u64(), cached_tokens);
    }
}

#[test]
fn a_configured_header_takes_the_place_of_ours() {
    let server = ModelServer::start(calls(), Vec::new());
    let scratch = bank(&server, "anthropic", STUBS);
    let headers = "headers_env = { X-Api-Key = 'OTHER_KEY', Anthropic-Version = 'VERSION' }";
    edit(&scratch, "extra = { seed = 1 }", headers);
    let with_version = |version| {
        let mut command = scratch.command("run baseline --yes --fresh");
        command.envs([
            ("TEST_KEY", "wrong"),
            ("OTHER_KEY", KEY),
            ("VERSION", version),
        ]);
        Output::of(&mut command)
    };
    assert_has(&with_version("1999").expect(3).out, &["anthropic-version"]);
    with_version("2023-01-01").expect(0);
}

#[test]
fn a_model_that_reasons_is_led_to_the_responses_api_which_stores_nothing() {
    let server = ModelServer::start(calls(), Vec::new());
    for (model, extra) in [("reasoner", ""), ("newest", "reasoning_effort = 'none'")] {
        let scratch = bank(&server, "openai", STUBS);
        edit(&scratch, "m1", model);
        edit(&scratch, "seed = 1", extra);
        assert_has(
            &run(&scratch, "").expect(3).err,
            &["api = \"openai-responses\""],
        );
    }

    let scratch = bank(&server, "openai-responses", STUBS);
    edit(&scratch, "seed = 1", "reasoning_effort = 'low'");
    assert_has(&run(&scratch, "").expect(3).err, &["reasoning = { effort"]);
    edit(
        &scratch,
        "reasoning_effort = 'low'",
        "reasoning = { effort = 'low' }",
    );
    run(&scratch, "--fresh").expect(0);
    let last = server.take_requests().pop().unwrap();
    assert_eq!(last["store"], false);
    assert_eq!(last["instructions"], "You run a bank.");
    assert_eq!(last["input"].to_string().matches("opaque").count(), 3);
}

#[test]
fn azure_gets_its_query_last_and_each_refusal_of_the_cap_names_its_setting() {
    let server = ModelServer::start(calls(), Vec::new());
    let scratch = bank(&server, "openai", STUBS);
    edit(
        &scratch,
        "[model]",
        "[limits]\nreply_tokens = 20000\n[model]",
    );
    assert_has(&run(&scratch, "").expect(3).out, &["reply_tokens"]);

    let scratch = bank(&server, "openai", STUBS);
    edit(&scratch, "/v1", AZURE);
    edit(
        &scratch,
        "key_env = 'TEST_KEY'",
        "headers_env = { api-key = 'TEST_KEY' }",
    );
    let setting = "max_tokens_field = \"max_completion_tokens\"";
    assert_has(&run(&scratch, "").expect(3).err, &[setting]);
    edit(&scratch, "extra = { seed = 1 }", setting);
    run(&scratch, "--fresh").expect(0);
}

#[test]
fn a_rehearsal_reaches_the_responses_api_and_azure() {
    let server = ModelServer::start(json!([["nothing", {}]]), Vec::new());
    let url = &server.url;
    for flags in [
        format!("--api openai-responses --base-url {url}/v1 --key-env TEST_KEY"),
        format!(
            "--api openai --base-url {url}{AZURE} --header-env api-key=TEST_KEY --max-tokens-field max_completion_tokens"
        ),
    ] {
        let scratch = Scratch::copy_of("bike-desk");
        let output = rehearse(&scratch, &format!("{flags} --extra {{\"seed\":1}} --json"));
        assert_eq!(output.expect(1).json()["cases"], 6);
        assert_eq!(server.take_requests()[0]["seed"], 1);
    }
}

#[test]
fn a_rehearsal_asks_for_caching_only_as_the_traces_or_its_flag_do() {
    let server = ModelServer::start(json!([["nothing", {}]]), Vec::new());
    let scratch = Scratch::copy_of("bike-desk");
    let most_markers = |flags: &str| {
        let model = format!(
            "--api anthropic --base-url {} --key-env TEST_KEY",
            server.url
        );
        rehearse(&scratch, &format!("{model} {flags}")).expect(1);
        server.take_requests().iter().map(markers).max()
    };
    assert_eq!(most_markers(""), Some(4));
    assert_eq!(most_markers("--cache off"), Some(0));

    let count = r#"{"key":"gen_ai.usage.input_tokens""#;
    let read = r#"{"key":"gen_ai.usage.cache_read.input_tokens","value":{"intValue":"20"}}"#;
    let packed = std::fs::File::open(scratch.path("traces.jsonl.zst")).unwrap();
    let traces = String::from_utf8(zstd::decode_all(packed).unwrap()).unwrap();
    let uncached = traces.replace("cache_read", "unknown");
    scratch.write("uncached.jsonl", &uncached);
    scratch.write(
        "cached.jsonl",
        uncached.replace(count, &format!("{read},{count}")),
    );
    assert_eq!(most_markers("cached.jsonl"), Some(2));
    // The runs of `--cache off` would be reused.
    std::fs::remove_dir_all(scratch.path("single-loop")).unwrap();
    assert_eq!(most_markers("uncached.jsonl"), Some(0));
}

#[test]
fn a_rehearsal_names_the_limit_that_cut_replies_off() {
    let cut_off = json!({"content": [], "stop_reason": "max_tokens"});
    let server = ModelServer::start(json!([]), vec![(200, "", cut_off); 12]);
    let flags = format!("--api anthropic --base-url {}", server.url);
    let output = rehearse(&Scratch::copy_of("bike-desk"), &flags);
    assert_has(&output.expect(1).out, &["reply_tokens"]);
}
