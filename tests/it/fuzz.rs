//! Damages a sample of each input at random. A reader may refuse it, but never panics or hangs.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use onefold::agent::system::System;
use onefold::config::{Config, Thresholds};
use onefold::eval::compare::{Options, compare};
use onefold::eval::{Results, Task, read_tasks};
use onefold::plan::{self, Plan, Project};
use onefold::trace::{self, LiveReader, ReadOptions};
use onefold::{audit, change::Change};
use serde_json::json;

use crate::containers::{bedrock_request, sample, zstd_frames};
use crate::support::claude::{Thread, says, spawns};
use crate::support::containers::{ALL, otlp, protobuf};
use crate::support::shop::FAULTY;
use crate::support::spans::desk;
use crate::support::{Scratch, fixture, lines};

const SPLINTERS: [&str; 22] = [
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\n",
    "\r",
    "null",
    "-1",
    "1e999",
    "0",
    "18446744073709551615",
    "9223372036854775807",
    "\"\"",
    "é",
    "\u{0}",
    "\\ud800",
    "{}",
    "[]",
];

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.-".contains(byte)
}

/// The word or number around this index.
fn word_at(bytes: &[u8], index: usize) -> Range<usize> {
    let (before, after) = bytes.split_at(index);
    let back = before
        .iter()
        .rev()
        .take_while(|byte| is_in_word(byte))
        .count();
    let forth = after.iter().take_while(|byte| is_in_word(byte)).count();
    index - back..index + forth
}

/// The sample with a few random changes.
fn damaged(sample: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let words: Vec<_> = sample
        .split(|byte| !is_in_word(byte))
        .filter(|word| !word.is_empty())
        .collect();
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..5) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..40));
        // Most damage keeps the syntax whole, so that it gets past the parser.
        let word = word_at(&bytes, start);
        let (place, with) = match random.u8(..12) {
            0 => (start..end, Vec::new()),
            1 => (start..start, bytes[start..end].to_vec()),
            2 => (start..bytes.len().min(start + 1), vec![random.u8(..)]),
            3 => (start..bytes.len(), Vec::new()),
            4..8 => (word, SPLINTERS[random.usize(..SPLINTERS.len())].into()),
            _ => (word, words[random.usize(..words.len())].into()),
        };
        bytes.splice(place, with);
    }
    bytes
}

/// Writes each damaged sample to its file in `scratch`, and calls `read`.
fn fuzz(
    scratch: &Scratch,
    samples: &[(&str, Vec<u8>)],
    read: impl Fn(&Path) -> anyhow::Result<()>,
) {
    let seconds = std::env::var("ONEFOLD_FUZZ_SECONDS")
        .ok()
        .map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let first_seed = seconds.map_or(0, |_| {
        SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64
    });
    let started = Instant::now();
    let goes_on = |round: &usize| match seconds {
        Some(seconds) => started.elapsed() < seconds,
        None => *round < 120,
    };
    let mut accepted = 0;
    for round in (0..).take_while(goes_on) {
        let (name, sample) = &samples[round % samples.len()];
        let seed = first_seed + round as u64;
        let input = damaged(sample, &mut fastrand::Rng::with_seed(seed));
        scratch.write(name, &input);
        let Ok(result) = catch_unwind(AssertUnwindSafe(|| read(&scratch.path(name)))) else {
            let kept = format!("{}/fuzz-{seed}", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&kept, input).unwrap();
            panic!("this {name} made a reader panic: {kept}");
        };
        accepted += usize::from(result.is_ok());
        scratch.write(name, sample);
    }
    assert!(accepted > 0, "no damaged input got past the parser");
}

fn project(files: &[(&str, Vec<u8>)]) -> Scratch {
    let scratch = Scratch::new();
    for (name, bytes) in files {
        scratch.write(name, bytes);
    }
    scratch
}

#[test]
fn traces() {
    let spans = desk(1, 3, 20);
    let main = Thread {
        session: "s",
        agent: "",
    };
    let helper = Thread {
        session: "s",
        agent: "a1",
    };
    let claude = [
        main.user(1, "go"),
        main.reply(2, "m1", [9, 9], spawns("Agent", "c1", "scout")),
        helper.user(3, "brief c1"),
        helper.reply(4, "m2", [9, 9], says("found")),
        main.result(5, "c1", "found", json!({"agentId": "a1"})),
    ];
    let calls = (0..9).map(|call| {
        json!({
            "trace_id": call / 3, "ts": "2026-09-01T09:00:00Z", "agent": format!("a{}", call % 4),
            "duration_ms": 5, "input_tokens": 7,
        })
    });
    let mut samples = Vec::from(ALL.map(|(_, write)| ("in", write(&spans))));
    samples.extend(
        [
            lines(claude).into(),
            lines(calls).into(),
            lines(sample("litellm").into_iter().take(8)).into(),
            lines(sample("mastra")).into(),
            lines(bedrock_request(1)).into(),
            zstd_frames(spans.chunks(9).map(otlp)),
            otlp(&FAULTY.spans()[..90]),
        ]
        .map(|sample| ("in", sample)),
    );
    fuzz(&Scratch::new(), &samples, |path| {
        let traffic = trace::read(
            &[path.into()],
            &ReadOptions {
                skip_bad_lines: true,
                ..ReadOptions::default()
            },
            &|_, _| {},
        )?;
        audit::coupling(&traffic, 0.5, 0.05);
        let config = Config::find(path.parent().unwrap())?;
        onefold::page::audit_page(
            &audit::audit(&traffic, &config, &Thresholds::default())?,
            &config,
        )
        .map(drop)
        .inspect_err(|error| panic!("{error:#}"))
    });
}

#[test]
fn live_spans() {
    let spans = desk(1, 2, 20);
    fuzz(
        &Scratch::new(),
        &[("json", otlp(&spans)), ("protobuf", protobuf(&spans))],
        |path| {
            let reader = LiveReader::new(&Default::default());
            reader
                .read(std::fs::read(path)?, path.ends_with("json"))
                .map(|spans| drop(reader.recording(spans, &[0])))
        },
    );
}

#[test]
fn tasks_results_and_the_plan() {
    let row = |run: u64| {
        let usage = json!({"returns": {"calls": 1, "input_tokens": 9, "output_tokens": 2}});
        json!({
            "prompt_id": format!("t{}", run / 2), "rep": run % 2, "grade": {"ok": run % 3 / 2},
            "latency_s": 1.5, "in_tokens": 9, "out_tokens": 2, "by_agent": usage,
            "actions": [{"name": "refund", "args": {"n": run}}],
        })
    };
    let config = "tasks = 'tasks.jsonl'\npass_at = 0.5\nsince = 2026-09-01\n[prices.m]\ninput = 1\noutput = 2\n\
                  [variants.v3]\nchange = 'fold:orders+shipping'\n";
    let files = [
        ("onefold.toml", config.into()),
        (
            "tasks.jsonl",
            std::fs::read(fixture("bike-desk/tasks.jsonl")).unwrap(),
        ),
        (
            "single-loop/decisions.jsonl",
            std::fs::read(fixture("stored/decisions-1.jsonl")).unwrap(),
        ),
        (
            "single-loop/runs/baseline/results.jsonl",
            lines((0..8).map(row)).into(),
        ),
        (
            "single-loop/runs/v1/results.jsonl",
            lines((0..8).map(row)).into(),
        ),
        (
            "single-loop/runs/v3/results.jsonl",
            lines((1..8).map(row)).into(),
        ),
    ];
    let scratch = project(&files);
    fuzz(&scratch, &files, |_| {
        let config = Config::load(&scratch.path(""))?;
        compare(
            &Results::read(&config.runs, "baseline")?,
            &Results::read(&config.runs, "v3")?,
            &Options::default(),
        )?;
        let plan = Plan::of(&Project::open(&config, &|_, _| {})?)?;
        plan::write(&plan, &config, false)?;
        onefold::page::plan_page(&plan, false, &config)?;
        Task::validate(&read_tasks(&scratch.path("tasks.jsonl"))?, Path::new(""))
    });
}

#[test]
fn promptfoos_files() {
    let names = [
        "promptfooconfig.yaml",
        "tests/greetings.csv",
        "tests/orders.yaml",
        "tests/outage.json",
        "folded.jsonl",
    ];
    let files = names.map(|name| {
        (
            name,
            std::fs::read(fixture(&format!("promptfoo/{name}"))).unwrap(),
        )
    });
    fuzz(&project(&files), &files, |path| {
        _ = onefold::eval::promptfoo::read(path, None);
        onefold::tasks::from_promptfoo(path, None).map(drop)
    });
}

#[test]
fn declared_systems_and_their_prompts() {
    let system = System::load(fixture("bike-desk/system.toml").as_ref())
        .unwrap()
        .files()
        .unwrap();
    let files: Vec<_> = system
        .iter()
        .map(|(name, text)| (&**name, text.clone().into_bytes()))
        .collect();
    let scratch = project(&files);
    fuzz(&scratch, &files, |_| {
        let changes = [
            "merge:rides+docks",
            "fold:rides+docks",
            "fold:refunds",
            "as-tool:telemetry",
        ]
        .map(|change| change.parse::<Change>().unwrap());
        let apply = |system: System, change| {
            system
                .changed(change, onefold::change::How::Inline, &Default::default())
                .map(|(system, _)| system)
        };
        changes
            .iter()
            .try_fold(System::load(&scratch.path("system.toml"))?, apply)?
            .files()
            .map(drop)
    });
}

#[test]
fn the_second_pass_reads_nothing_that_the_first_did_not() {
    let text = String::from_utf8(otlp(&desk(1, 3, 20))).unwrap();
    let (head, tail) = text.split_at(text.match_indices("traceId").nth(3).unwrap().0);
    let scratch = Scratch::with(
        "in",
        head.to_owned()
            + &tail
                .replacen("traceId", "other", 1)
                .replacen("\"scout\"", "\"novel\"", 2),
    );
    assert!(!scratch.ok("audit in --skip-bad-lines").contains("novel"));

    scratch.write("in", &text);
    let traffic = trace::read(&[scratch.path("in")], &ReadOptions::default(), &|_, _| {}).unwrap();
    scratch.write("in", text.replace("scout", "novel"));
    assert_eq!(
        audit::audit(&traffic, &Config::default(), &Thresholds::default())
            .unwrap()
            .conversations,
        3
    );
}
