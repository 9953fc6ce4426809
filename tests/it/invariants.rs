//! One run gives one audit, however it was exported and saved.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::containers::{self, ALL, otlp};
use crate::support::spans::desk;
use crate::support::{Scratch, column, lines};

/// Without what names the files and how they spell ids.
fn findings(scratch: &Scratch, paths: &str) -> Value {
    let mut audit = scratch.json(&format!("audit {paths}"));
    audit["formats"].take();
    serde_json::from_str(
        &audit
            .to_string()
            .replace("\"tr-", "\"")
            .replace("\"0x", "\""),
    )
    .unwrap()
}

fn findings_of(content: impl AsRef<[u8]>) -> Value {
    findings(&Scratch::with("traces", content), "traces")
}

#[test]
fn every_container_gives_the_same_audit() {
    for seed in 0..2 {
        let spans = desk(seed, 40, 0);
        let expected = findings_of(otlp(&spans));
        assert_eq!(
            column(&expected["agents"], "verdict"),
            json!(["main", "merge", "merge", "fold", "as-tool", "as-tool"])
        );
        for (name, write) in ALL {
            assert_eq!(findings_of(write(&spans)), expected, "{name}, seed {seed}");
        }
    }
}

#[test]
fn order_splitting_mixing_and_repeats_change_nothing() {
    for seed in 0..12 {
        let (mut random, mut spans) = (fastrand::Rng::with_seed(seed), desk(seed, 15, 0));
        let expected = findings_of(otlp(&spans));
        spans.extend_from_within(..random.usize(..=spans.len()));
        random.shuffle(&mut spans);
        let scratch = Scratch::new();
        for (index, part) in spans.chunks(random.usize(20..spans.len())).enumerate() {
            scratch.write(
                &format!("all/{index}"),
                ALL[random.usize(..ALL.len())].1(part),
            );
        }
        assert_eq!(findings(&scratch, "all all"), expected, "seed {seed}");
    }
}

#[test]
fn a_file_of_many_pieces_counts_every_span_once() {
    let spans = desk(3, 60, 9_000);
    let tokens: u64 = spans
        .iter()
        .filter_map(|span| span.tokens)
        .map(|tokens| tokens[0])
        .sum();
    for (name, write) in ALL {
        let audit = findings_of(write(&spans));
        assert_eq!(
            [&audit["conversations"], &audit["input_tokens"]],
            [60, tokens],
            "{name}"
        );
        assert_eq!(audit["pairs"][0]["values"][0]["field"], "room_id", "{name}");
    }
}

fn calls(seed: u64) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut call = |index: u64| {
        json!({
            "trace_id": format!("t{}", index / 3), "ts": 1_788_220_800 + index / 3 * 60 + random.u64(..4) * 5,
            "agent": (["a", "b", "c", "d"][random.usize(..4)]), "caller": "router",
            "duration_ms": random.u32(1..6_000), "input_tokens": random.u32(1..3_000),
        })
    };
    (0..150).map(&mut call).collect()
}

#[test]
fn the_order_of_calls_changes_no_audit_even_where_times_tie() {
    for seed in 0..8 {
        let mut rows = calls(seed);
        let expected = findings_of(lines(rows.clone()));
        fastrand::Rng::with_seed(seed).shuffle(&mut rows);
        assert_eq!(findings_of(lines(rows)), expected, "seed {seed}");
    }
}

#[test]
fn a_repeated_line_of_a_calls_file_is_a_repeated_call() {
    let scratch = Scratch::with("calls", lines(calls(0)).repeat(2));
    assert_eq!(scratch.json("coupling calls")["calls"], 300);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_audit() {
    let rows = calls(1);
    let (clean, table) = (
        lines(rows.clone()),
        String::from_utf8(containers::csv(rows.clone())).unwrap(),
    );
    let rewritten = |key: &str, write: &dyn Fn(&Value) -> Value| {
        let mut rows = rows.clone();
        rows.iter_mut().for_each(|row| row[key] = write(&row[key]));
        lines(rows).into_bytes()
    };
    let iso = |ts: &Value| {
        jiff::Timestamp::from_second(ts.as_i64().unwrap())
            .unwrap()
            .to_string()
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(clean.as_bytes()).unwrap();
    let saved: [(&str, Vec<u8>); 14] = [
        ("byte-order mark", format!("\u{feff}{clean}").into()),
        (
            "CRLF and blank lines",
            clean.replace('\n', "\r\n\r\n").into(),
        ),
        (
            "UTF-16",
            format!("\u{feff}{clean}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
        ),
        ("an array", serde_json::to_vec_pretty(&rows).unwrap()),
        ("gzip", gzip.finish().unwrap()),
        ("zstd", zstd::encode_all(clean.as_bytes(), 1).unwrap()),
        ("Parquet", containers::parquet(rows.clone())),
        ("CSV", table.clone().into()),
        ("semicolons", table.replace(',', ";").into()),
        (
            "capitals",
            table
                .replacen("agent", "Agent", 1)
                .replacen("trace_id", "TRACE_ID", 1)
                .into(),
        ),
        (
            "numbers as strings",
            rewritten("input_tokens", &|tokens| tokens.to_string().into()),
        ),
        (
            "nanoseconds",
            rewritten("ts", &|ts| (ts.as_u64().unwrap() * 1_000_000_000).into()),
        ),
        ("ISO 8601", rewritten("ts", &|ts| iso(ts).into())),
        (
            "a space for the T",
            rewritten("ts", &|ts| {
                iso(ts).replace('T', " ").replace('Z', "").into()
            }),
        ),
    ];
    let expected = findings_of(&clean);
    for (name, content) in saved {
        assert_eq!(findings_of(content), expected, "{name}");
    }
}

#[test]
fn a_large_file_cites_the_same_traces_in_every_container() {
    let call = |number: u64| {
        let agent = ["rides", "docks", "refunds"][(number % 7 % 3) as usize];
        json!({"trace_id": format!("{:032x}", number / 2), "ts": 1_790_000_000 + number,
               "agent": if number == 77 { "rare" } else { agent }, "note": "one,\n\"two\""})
    };
    let rows = Vec::from_iter((0..12_000).map(call));
    let cited = |content: Vec<u8>| {
        let audit = Scratch::with("calls", content).json("audit calls");
        column(&audit["agents"], "example_traces")
    };
    let expected = cited(lines(rows.clone()).into());
    assert!(expected.to_string().contains(&format!("{:032x}", 77 / 2)));
    assert!(!expected.to_string().contains("\"\""));
    assert_eq!(cited(containers::csv(rows.clone())), expected);
    assert_eq!(cited(containers::parquet(rows)), expected);
}

#[test]
fn compressed_spans_of_many_pieces_give_the_same_audit() {
    let spans = otlp(&desk(5, 120, 2_000));
    assert!(spans.len() > 1 << 20);
    let audit = |content: &[u8]| Scratch::with("spans", content).json("audit spans");
    let compressed = zstd::encode_all(&spans[..], 1).unwrap();
    assert_eq!(audit(&compressed), audit(&spans));
}

#[test]
fn an_export_reads_back_with_the_same_traffic() {
    let scratch = Scratch::with("spans", otlp(&desk(5, 30, 0)));
    for file in ["calls.jsonl", "calls.csv", "calls.parquet"] {
        let [before, after] = [
            format!("audit spans --export {file}"),
            format!("audit {file}"),
        ]
        .map(|line| scratch.json(&line));
        for key in [
            "traces",
            "conversations",
            "input_tokens",
            "output_tokens",
            "entry_agents",
        ] {
            assert_eq!(before[key], after[key], "{key} through {file}");
        }
        assert_eq!(
            column(&before["chains"], "stages"),
            column(&after["chains"], "stages"),
            "{file}"
        );
    }
}
