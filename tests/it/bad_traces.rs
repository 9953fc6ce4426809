//! What cannot be read gets a message with the place, the cause and the way out.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::containers::{ALL, otlp};
use crate::support::spans::desk;
use crate::support::{Output, Scratch, assert_has, fixture, lines};

const CALL: &str = "{\"trace_id\":\"t\",\"ts\":1,\"agent\":\"a\"}\n";

fn refusal(content: impl AsRef<[u8]>) -> String {
    Scratch::with("in.jsonl", content).refused("audit in.jsonl")
}

#[test]
fn a_bad_line_stops_the_command_unless_it_may_be_skipped() {
    let scratch = Scratch::with("in.jsonl", format!("{CALL}{{oops}}\n{CALL}"));
    assert_has(
        &scratch.refused("audit in.jsonl"),
        &["in.jsonl, line 2", "not valid JSON", "--skip-bad-lines"],
    );
    assert_has(
        &scratch.ok("audit in.jsonl --skip-bad-lines"),
        &["Skipped 1 bad line"],
    );
}

#[test]
fn a_torn_last_line_is_skipped_with_a_warning() {
    let output = Scratch::with("in.jsonl", format!("{CALL}{}", &CALL[..20]))
        .run("coupling in.jsonl --json")
        .expect(0);
    assert_eq!(output.json()["calls"], 1);
    assert_has(&output.err, &["torn last line", "in.jsonl, line 2"]);
}

#[test]
fn unknown_keys_are_listed_with_the_flag_to_use_and_without_their_values() {
    let message = refusal(lines([
        json!({"run": "t", "ts": 1, "agent": "a", "text": "my secret"}),
    ]));
    assert_has(&message, &["line 1", "run, ts, agent, text", "--trace-key"]);
    assert!(!message.contains("secret"));
}

#[test]
fn ambiguous_values_name_their_cause() {
    assert_has(
        &refusal("trace_id,ts,agent\nt,01/09/2026,a\n"),
        &["line 2", "`ts` is not a time"],
    );
    assert_has(
        &refusal("trace_id;ts;agent;duration_ms\nt;1;a;1,5\n"),
        &["line 2", "decimal point"],
    );
    assert_has(
        &refusal(b"trace_id,ts,agent\nt,1,b\xfcro\n"),
        &["line 2", "not UTF-8"],
    );
}

#[test]
fn empty_input_and_spans_without_agents_propose_nothing() {
    assert_has(
        &Scratch::with("in", "").ok("audit in"),
        &["The input is empty"],
    );
    let mut spans = desk(0, 2, 0);
    for span in &mut spans {
        span.kind = Default::default();
        span.tokens = None;
    }
    assert_has(
        &Scratch::with("in", otlp(&spans)).ok("audit in"),
        &["holds no agents"],
    );
}

#[test]
fn other_files_in_a_folder_are_counted_and_named() {
    let scratch = Scratch::with("all/calls.jsonl", CALL);
    scratch.write("all/notes.md", "# Notes");
    scratch.write("all/logo.png", [0x89, b'P', 0, 0, 1]);
    assert_has(
        &scratch.ok("audit all"),
        &["Skipped 2 files with no traces: all/logo.png and all/notes.md"],
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_has(
        &refusal(format!("{CALL}{{\"data\":{}\n{CALL}", "[".repeat(100_000))),
        &["line 2", "200 levels"],
    );
    let agents =
        (0..6_000).map(|number| json!({"trace_id": "t", "ts": 1, "agent": format!("a{number}")}));
    assert_has(
        &refusal(lines(agents)),
        &["more than 5000 different agents", "--alias"],
    );
    let mut bomb = zstd::Encoder::new(Vec::new(), 1).unwrap();
    bomb.write_all(b"{\"name\":\"").unwrap();
    for _ in 0..200 {
        bomb.write_all(&[b'a'; 1 << 20]).unwrap();
    }
    assert_has(
        &refusal(bomb.finish().unwrap()),
        &["larger than the limit of 128 MB"],
    );
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let spans = desk(0, 2, 0);
    let scratch = Scratch::new();
    for (name, write) in ALL {
        for _ in 0..6 {
            let mut bytes = write(&spans);
            for _ in 0..random.usize(1..6) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            scratch.write("in", bytes);
            let output = scratch.run("audit in --skip-bad-lines");
            assert!(
                matches!(output.code, 0 | 2) && !output.err.contains("panicked"),
                "{name}: {}",
                output.err
            );
        }
    }
}

#[test]
fn standard_input_is_read_and_a_closed_pipe_ends_quietly() {
    let scratch = Scratch::with("in", otlp(&desk(0, 9, 0)));
    let piped = || std::fs::File::open(scratch.path("in")).unwrap();
    assert_eq!(
        Output::of(scratch.command("audit --json").stdin(piped())).json()["conversations"],
        9
    );
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        Output::of(scratch.command("audit in").stdout(Stdio::from(writer)))
            .expect(0)
            .err,
        ""
    );
}

#[test]
fn parquet_columns_of_any_usual_type_are_read_and_decimals_are_named() {
    let file = |name: &str| Scratch::with("in", std::fs::read(fixture(name)).unwrap());
    // pyarrow wrote categories, short integers, ids of 64 bits and a zone.
    let report = file("containers/narrow-types.parquet").json("coupling in");
    assert_eq!([&report["traces"], &report["calls"]], [3, 6]);
    assert_eq!(report["volume"][0]["median_input_tokens"], 200.0);
    assert_eq!(report["volume"][0]["median_ms"], 1200.0);
    assert_has(
        &file("containers/decimals.parquet").refused("audit in"),
        &["`duration_ms` holds decimals"],
    );
}

#[test]
fn a_quote_inside_a_bare_cell_is_text_and_rows_lost_to_an_open_one_are_counted() {
    let table = |note: &dyn Fn(usize) -> &'static str| {
        let row = |number| {
            format!(
                "t{number},{number},rides,{},a brief of some length\n",
                note(number)
            )
        };
        let rows = String::from_iter((1..=12_000).map(row));
        Scratch::with("in.csv", format!("trace_id,ts,agent,note,brief\n{rows}"))
    };
    let inches = table(&|number| {
        if number % 997 < 2 {
            "27\" screen"
        } else {
            "\"a,\nb\""
        }
    });
    assert_eq!(inches.json("coupling in.csv")["calls"], 12_000);

    let open = table(&|number| if number == 11_901 { "\"open" } else { "x" });
    let skipping = open.run("coupling in.csv --skip-bad-lines --json");
    assert_eq!(skipping.json()["calls"], 11_900);
    assert_has(&skipping.err, &["100 bad lines"]);
}

#[test]
fn what_could_be_misread_is_refused() {
    let header = "trace_id;ts;agent;input_tokens";
    for (text, flags, cause) in [
        (
            format!("{header}\nt;1;a;12.061\n"),
            "",
            "thousands separator",
        ),
        (
            format!("{header}\nt;1;a\nt;2;b;1;2\n"),
            "",
            "line 2: it has 3 cells",
        ),
        (
            format!("{header};x\nt;1;a;1;2;3\nt;2;b;1\n"),
            "",
            "line 2: it has 6 cells",
        ),
        (
            format!("{header}\nt;1;\"a;1\nt;2;b;1\n"),
            "",
            "line 2: its quotes do not pair up",
        ),
        (format!("{header}\rt;1;a;12\r"), "", "carriage return"),
        (format!("sep=;\n{header}\nt;1;a;12\n"), "", "`sep=`"),
        (
            format!("{header}\nt;1;a;12\n"),
            "--conversation-key sesion",
            "`sesion`",
        ),
    ] {
        assert_has(
            &Scratch::with("in.csv", text).refused(&format!("audit in.csv {flags}")),
            &[cause],
        );
    }
}
