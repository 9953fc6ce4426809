//! Times `coupling` and `audit` beside DuckDB, on the same files.

use std::process::Command;

use crate::support::Scratch;
use crate::support::containers::otlp;
use crate::support::spans::desk;
use crate::{best, calls, once, row};

const PEER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/duckdb_peer.py");

/// Each file, after the peer's word for its shape.
const INPUTS: [(&str, &str); 5] = [
    ("calls", "calls"),
    ("parquet", "calls.parquet"),
    ("csv", "calls.csv"),
    ("otlp", "otlp"),
    ("otlp", "otlp.zst"),
];

pub fn compare() {
    let Ok(python) = std::env::var("ONEFOLD_PYTHON") else {
        return println!("Set ONEFOLD_PYTHON to a Python with duckdb.");
    };
    let scratch = Scratch::with("calls", calls(2_000_000, 12, 3));
    let peer = |shape: &str, file: &str| {
        let mut command = Command::new(&python);
        command.args([PEER, shape]).arg(scratch.path(file));
        command
    };
    once(&mut peer("convert", "calls"));
    let spans = otlp(&desk(1, 30_000, 2_000));
    scratch.write("otlp.zst", zstd::encode_all(&spans[..], 3).unwrap());
    scratch.write("otlp", spans);

    for (shape, file) in INPUTS {
        let megabytes = scratch.path(file).metadata().unwrap().len() / 1_000_000;
        let theirs = best(&mut peer(shape, file));
        row(
            &format!("{file}, {megabytes} MB: DuckDB"),
            theirs,
            String::new(),
        );
        for command in ["coupling", "audit"] {
            let ours = best(&mut scratch.command(&format!("{command} {file}")));
            let ratio = format!("{:.1} times as fast", theirs.seconds / ours.seconds);
            row(&format!("{file}: `{command}`"), ours, ratio);
        }
    }
}
