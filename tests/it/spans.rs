//! An app that reports by OpenTelemetry. The test plays its exporter.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::app::{config, project, task, wait_until};
use crate::support::containers::{otlp, protobuf};
use crate::support::spans::{Kind, Recorder, Span};
use crate::support::{Scratch, assert_has};

const MODEL: &str = "gen_ai.request.model";

fn refund() -> Vec<Span> {
    let mut recorder = Recorder::default();
    recorder.routed("s", |desk| {
        desk.specialist("returns", json!({"order": "A-1"}), json!({"ok": true}), 50)
    });
    recorder.spans
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Returns the row, or else the error.
pub fn run_with(body: Option<(Vec<u8>, &str, &str)>) -> Value {
    run_under("", body)
}

/// As `run_with`, where onefold.toml ends in these `tables`.
fn run_under(tables: &str, body: Option<(Vec<u8>, &str, &str)>) -> Value {
    let turn = "echo $OTEL_EXPORTER_OTLP_TRACES_ENDPOINT > .new; mv .new .endpoint
        until [ -e .sent ]; do sleep 0.01; done; reply fine";
    let checks = json!({"actions": [{"name": "returns_tool", "args": {"order": "A-1"}}], "only_expected_writes": true});
    let scratch = project(turn, vec![task("t", checks)]);
    scratch.write(
        "onefold.toml",
        format!("writes = ['returns_tool']\n{}\n{tables}", config("")),
    );
    std::thread::scope(|scope| {
        scope.spawn(|| scratch.run("run baseline --yes"));
        wait_until("the app starts", || scratch.path(".endpoint").exists());
        if let Some((body, kind, encoding)) = body {
            let request = ureq::post(scratch.read(".endpoint").trim())
                .config()
                .proxy(None)
                .build();
            _ = request
                .content_type(kind)
                .header("content-encoding", encoding)
                .send(&body[..]);
        }
        scratch.write(".sent", "");
    });
    [
        scratch.rows("baseline/results.jsonl"),
        scratch.rows("baseline/errors.jsonl"),
    ]
    .concat()
    .remove(0)
}

#[test]
fn tokens_route_and_writes_come_from_spans_in_every_encoding() {
    let spans = refund();
    for body in [
        (gzip(&protobuf(&spans)), "application/x-protobuf", "gzip"),
        (
            deflate(&protobuf(&spans)),
            "application/x-protobuf",
            "deflate",
        ),
        (
            zstd::encode_all(&otlp(&spans)[..], 1).unwrap(),
            "application/json",
            "zstd",
        ),
        (otlp(&spans), "application/json", "identity"),
    ] {
        let row = run_with(Some(body));
        assert_eq!(
            json!([
                row["grade"]["task_complete"],
                row["in_tokens"],
                row["model_calls"]
            ]),
            json!([1, 1550, 4]),
            "{row}"
        );
        assert_eq!(
            row["by_agent"]["returns"],
            json!({"calls": 2, "input_tokens": 450, "output_tokens": 50})
        );
        assert_eq!(row["route"], json!(["desk", "returns"]));
    }
}

/// The row of a refund after which the specialist does `more`. All other calls are on the model `small`.
fn row_with(more: impl FnOnce(&mut Recorder)) -> Value {
    let mut recorder = Recorder::default();
    recorder.turn("s").agent("returns", |run| {
        run.model(100, 10).set(MODEL, "small");
        run.tool("returns_tool", json!({"order": "A-1"}), json!({}));
        more(run);
    });
    run_with(Some((
        otlp(&recorder.spans),
        "application/json",
        "identity",
    )))
}

#[test]
fn an_apps_spans_are_read_by_the_users_vocabulary() {
    let mut recorder = Recorder::default();
    recorder.turn("s").agent("returns", |run| {
        run.model(100, 10).set("app.engine", "home-made");
        run.tool("returns_tool", json!({"order": "A-1"}), json!({}));
    });
    let body = (otlp(&recorder.spans), "application/json", "identity");
    let row = run_under(
        "[[vocabulary]]\nattributes.model = ['app.engine']",
        Some(body),
    );
    assert_eq!(row["model"], "home-made", "{row}");
}

#[test]
fn each_call_is_charged_to_its_own_model() {
    let row = row_with(|run| _ = run.model(300, 30).set(MODEL, "large"));
    let expected = json!({
        "large": {"calls": 1, "input_tokens": 300, "output_tokens": 30},
        "small": {"calls": 1, "input_tokens": 100, "output_tokens": 10},
    });
    assert_eq!(row["by_model"], expected, "{row}");
}

#[test]
fn a_cancelled_call_leaves_its_neighbours_tokens_with_their_model() {
    let row = row_with(|run| {
        run.span(Kind::Model, "chat", |_| {}).error = Some("cancelled".into());
    });
    let expected = json!({"small": {"calls": 1, "input_tokens": 100, "output_tokens": 10}});
    assert_eq!(row["by_model"], expected, "{row}");
    assert_eq!(
        json!([row["in_tokens"], row["model_calls"]]),
        json!([100, 2])
    );
}

#[test]
fn a_call_that_ended_well_without_counts_makes_the_sum_unknown() {
    let row = row_with(|run| _ = run.span(Kind::Model, "chat", |_| {}).set(MODEL, "small"));
    assert_eq!(
        json!([row["in_tokens"], row["model_calls"]]),
        json!([null, 2])
    );
}

#[test]
fn spans_that_are_missing_are_an_error_and_not_a_run_without_writes() {
    let json = |body: Vec<u8>| Some((body, "application/json", "identity"));
    for (body, cause) in [
        (None, "no events and no spans"),
        (json(otlp(&refund()[1..])), "never arrived"),
        (
            Some((gzip(&vec![b' '; 65 << 20]), "application/json", "gzip")),
            "over 64 MB",
        ),
        (
            Some((otlp(&refund()), "application/json", "br")),
            "compressed with br",
        ),
        (json(b"{nope".into()), "cannot be read"),
    ] {
        let error = run_with(body);
        assert_eq!(error["class"], "spans");
        assert_has(error["error"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn spans_of_the_first_turn_alone_are_an_error() {
    let turn =
        "[ -e .sent ] || { echo $OTEL_EXPORTER_OTLP_TRACES_ENDPOINT $line > .new; mv .new .seen; }
        until [ -e .sent ]; do sleep 0.01; done; reply fine";
    let scratch = project(
        turn,
        vec![json!({"id": "t", "turns": ["a", "b"], "checks": {"forbidden_actions": ["refund"]}})],
    );
    std::thread::scope(|scope| {
        scope.spawn(|| scratch.run("run baseline --yes"));
        wait_until("the app starts", || scratch.path(".seen").exists());
        let seen = scratch.read(".seen");
        let trace = &seen.split("\"00-").nth(1).unwrap()[..32];
        let body = String::from_utf8(otlp(&refund()))
            .unwrap()
            .replace(&format!("{:032x}", 1), trace);
        _ = ureq::post(seen.split(' ').next().unwrap())
            .config()
            .proxy(None)
            .build()
            .content_type("application/json")
            .send(body);
        scratch.write(".sent", "");
    });
    assert_has(
        scratch.rows("baseline/errors.jsonl")[0]["error"]
            .as_str()
            .unwrap(),
        &["the spans of a turn never arrived"],
    );
}

#[test]
fn a_service_that_ends_or_whose_port_is_taken_is_refused() {
    let scratch: Scratch = project(
        "reply fine",
        vec![task("t", json!({"answer_includes": "fine"}))],
    );
    scratch.write(
        "onefold.toml",
        config("serve = ['sh', '-c', 'echo no database on {port} $PORT; exit 1']"),
    );
    assert_has(
        &scratch.refused("run baseline --yes"),
        &["the service ended", "no database on"],
    );
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    scratch.write(
        "onefold.toml",
        config(&format!(
            "serve = ['sleep', '600']\nport = {}",
            taken.local_addr().unwrap().port()
        )),
    );
    assert_has(&scratch.refused("run baseline --yes"), &["is taken"]);
}
