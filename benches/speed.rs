//! `cargo bench [SECTION]` prints the tables in `docs/benchmarks.md`. Only ratios within one run mean much.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;

mod duckdb;
mod rehearsal;

use std::fmt::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use onefold::agent::model::{Call, Model, ModelError, Reply, Request};
use onefold::agent::{Blueprint, Conversation, Tool};
use serde_json::json;
use support::app::{plain_tasks, project};
use support::claude::{Thread, says};
use support::containers::{ALL, iso, otlp};
use support::spans::{Recorder, desk};
use support::{Scratch, lines};

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

/// Peak memory is read from /proc while it runs, so it is 0 on other systems.
fn once(command: &mut Command) -> Cost {
    let (started, mut kilobytes) = (Instant::now(), 0.0);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim()
                .strip_suffix(" kB")?
                .parse()
                .ok()
        });
        kilobytes = peak.unwrap_or(kilobytes);
        std::thread::sleep(
            (started.elapsed() / 50).clamp(Duration::from_micros(200), Duration::from_millis(5)),
        );
    }
    assert!(
        matches!(child.wait().unwrap().code(), Some(0 | 1)),
        "{command:?} failed"
    );
    Cost {
        seconds: started.elapsed().as_secs_f64(),
        megabytes: kilobytes / 1024.0,
    }
}

fn best(command: &mut Command) -> Cost {
    (0..3)
        .map(|_| once(command))
        .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
        .unwrap()
}

fn row(name: &str, cost: Cost, note: String) {
    println!(
        "| {name} | {:.3} | {:.0} | {note} |",
        cost.seconds, cost.megabytes
    );
}

fn calls(count: u64, agents: usize, per_trace: u64) -> String {
    let (mut random, mut text) = (fastrand::Rng::with_seed(1), String::new());
    for call in 0..count {
        let (trace, agent) = (
            (call / per_trace).wrapping_mul(0x9e37_79b9_7f4a_7c15),
            random.usize(..agents).min(random.usize(..agents)),
        );
        let (ts, duration, tokens) = (iso(call * 900), random.u32(..900), random.u32(..9_000));
        _ = writeln!(
            text,
            r#"{{"trace_id": "{trace:032x}", "ts": "{ts}", "caller": "router", "agent": "agent_{agent}", "duration_ms": {duration}, "input_tokens": {tokens}, "task": "{}"}}"#,
            "a brief of some length ".repeat(5)
        );
    }
    text
}

fn containers() {
    let (scratch, spans, mut first) = (Scratch::new(), desk(2, 6_000, 2_000), None);
    for (name, write) in ALL {
        let bytes = write(&spans);
        scratch.write("in", &bytes);
        let cost = best(&mut scratch.command("audit in"));
        let rate = bytes.len() as f64 / 1e6 / cost.seconds;
        let speed = format!(
            "{rate:.0} MB/s, {:.2} of OTLP lines",
            rate / *first.get_or_insert(rate)
        );
        row(
            name,
            cost,
            if name.contains("Parquet") {
                "compressed, so not comparable by bytes".into()
            } else {
                speed
            },
        );
    }
    let (text, mut bytes) = ("a \"quoted\" word\n".repeat(130), 0);
    for session in (0..300).map(|number| format!("s{number}")) {
        let thread = Thread {
            session: &session,
            agent: "",
        };
        let turn = |turn: u64| {
            [
                thread.user(2 * turn, &text),
                thread.reply(
                    2 * turn + 1,
                    &format!("{session}-{turn}"),
                    [900, 90],
                    says(&text),
                ),
            ]
        };
        let file = lines((0..100).flat_map(turn));
        bytes += file.len();
        scratch.write(&format!("claude/{session}.jsonl"), file);
    }
    let cost = best(&mut scratch.command("audit claude"));
    let rate = bytes as f64 / 1e6 / cost.seconds;
    row(
        "Claude Code",
        cost,
        format!("{rate:.0} MB/s, {:.2} of OTLP lines", rate / first.unwrap()),
    );
    for (file, trace) in desk(3, 7_000, 200)
        .chunk_by(|a, b| a.trace == b.trace)
        .take(10_000)
        .enumerate()
    {
        scratch.write(&format!("small/{file}.json"), otlp(trace));
    }
    row(
        "10,000 small OTLP files",
        best(&mut scratch.command("audit small")),
        String::new(),
    );
}

fn growth() {
    let scratch = Scratch::new();
    let mut audit = |text: Vec<u8>| {
        scratch.write("in", text);
        best(&mut scratch.command("audit in"))
    };
    let tenfold = [
        (
            "calls",
            [300_000, 3_000_000]
                .map(|count| calls(count, 12, 3).into())
                .map(&mut audit),
        ),
        (
            "OTLP",
            [4_000, 40_000]
                .map(|count| otlp(&desk(4, count, 200)))
                .map(&mut audit),
        ),
    ];
    for (name, [small, large]) in tenfold {
        row(
            &format!("ten times the {name}"),
            large,
            format!(
                "{:.1} times the time, {:.1} times the memory",
                large.seconds / small.seconds,
                large.megabytes / small.megabytes
            ),
        );
    }
    scratch.write("in", otlp(&desk(4, 40_000, 200)));
    for command in ["forecast in", "tasks in"] {
        let cost = best(&mut scratch.command(command));
        row(
            &format!("the larger OTLP: `{command}`"),
            cost,
            String::new(),
        );
    }
    scratch.write("wide", calls(500_000, 200, 500));
    let mut recorder = Recorder::default();
    for conversation in 0..200 {
        recorder.routed(&format!("s{conversation}"), |desk| {
            (0..500)
                .for_each(|call| desk.light(&format!("agent_{}", (call * 7 + conversation) % 200)))
        });
    }
    scratch.write("deep", otlp(&recorder.spans));
    for command in [
        "coupling wide",
        "audit wide",
        "audit wide --html page.html",
        "audit deep",
    ] {
        row(
            &format!("200 agents, 500 calls a conversation: `{command}`"),
            best(&mut scratch.command(command)),
            String::new(),
        );
    }
}

fn evals() {
    let scratch = Scratch::with("calls", calls(100_000, 200, 2));
    let mut random = fastrand::Rng::with_seed(5);
    for variant in ["baseline", "v1"] {
        let result = |run: usize| {
            let usage = json!({"calls": 2, "input_tokens": 900, "output_tokens": 60});
            let agents = json!({format!("agent_{}", run % 200): usage, format!("agent_{}", run % 2_000 / 10): usage});
            json!({"prompt_id": format!("t{}", run % 2_000), "rep": run / 2_000, "grade": {"ok": u8::from(random.f64() < 0.9)}, "latency_s": random.f64(), "in_tokens": 1_800, "out_tokens": 120, "by_agent": agents, "actions": []})
        };
        scratch.write(
            &format!("single-loop/runs/{variant}/results.jsonl"),
            lines((0..100_000).map(result)),
        );
    }
    scratch.write("tasks.jsonl", lines(plain_tasks(2_000)));
    scratch.write("onefold.toml", "traces = ['calls']\ntasks = 'tasks.jsonl'");
    for command in [
        "compare baseline v1",
        "coverage",
        "estimate baseline",
        "plan",
        "plan --html page.html",
    ] {
        row(
            &format!("2,000 tasks, 100,000 rows a side: `{command}`"),
            best(&mut scratch.command(command)),
            String::new(),
        );
    }
    row(
        "`demo`",
        once(&mut scratch.command("demo desk")),
        String::new(),
    );
    for command in [
        "audit",
        "compare baseline v1",
        "coverage",
        "estimate baseline",
        "plan",
    ] {
        row(
            &format!("the demo's project: `{command}`"),
            best(scratch.command(command).current_dir(scratch.path("desk"))),
            String::new(),
        );
    }
}

fn runner() {
    let scratch = project("model router; reply fine", plain_tasks(2_000));
    let many = once(&mut scratch.command("run baseline --yes --reps 5 --jobs 1"));
    let started = Instant::now();
    for _ in 0..1_000 {
        Command::new("sh")
            .arg("app.sh")
            .current_dir(scratch.path(""))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .status()
            .unwrap();
    }
    let own = many.seconds / 10.0 - started.elapsed().as_secs_f64();
    row(
        "10,000 conversations, one at a time",
        many,
        format!("{own:.2} ms each beyond starting the app"),
    );
    let scratch = project("sleep 0.2; reply fine", plain_tasks(400));
    let parallel = once(&mut scratch.command("run baseline --yes --jobs 16"));
    row(
        "400 conversations of 200 ms, `--jobs 16`",
        parallel,
        format!(
            "{:.1}% over the ideal 5 s",
            (parallel.seconds / 5.0 - 1.0) * 100.0
        ),
    );
}

/// Calls two tools nine times over, and then answers.
struct Immediate;

impl Model for Immediate {
    fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let call = |id: u8| Call {
            id: id.to_string(),
            name: "look_up".into(),
            arguments: Ok(json!({"id": "A-1"})),
        };
        Ok(Reply {
            text: "Done.".into(),
            input_tokens: Some(900),
            output_tokens: Some(20),
            calls: (0..2)
                .filter(|_| request.messages.len() < 19)
                .map(call)
                .collect(),
            ..Reply::default()
        })
    }
}

fn agent_loop() {
    let started = Instant::now();
    for _ in 0..1_000 {
        let mut agent = Blueprint::new(
            "desk",
            &"A prompt. ".repeat(500),
            Arc::new(Immediate),
            "immediate",
        );
        agent.tools.push(Tool::reading(
            "look_up",
            "",
            json!({"type": "object", "required": ["id"]}),
            |_| Ok("a result ".repeat(200)),
        ));
        let mut conversation = Conversation::new(agent.build().unwrap(), Duration::from_secs(60));
        conversation.send("Go");
        assert_eq!(conversation.recording().steps().count(), 28);
    }
    let seconds = started.elapsed().as_secs_f64();
    println!(
        "| the loop: 10,000 model calls, each with two tool calls | {seconds:.3} | | {:.3} ms a model call |",
        seconds / 10.0
    );
}

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let sections: [(&str, fn()); 7] = [
        ("duckdb", duckdb::compare),
        ("containers", containers),
        ("growth", growth),
        ("evals", evals),
        ("runner", runner),
        ("rehearsal", rehearsal::rehearsal),
        ("loop", agent_loop),
    ];
    for (name, section) in sections
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|own| own == name))
    {
        println!("\n## {name}\n\n| Case | Seconds | MB | Ratio |\n| --- | ---: | ---: | --- |");
        section();
    }
}
