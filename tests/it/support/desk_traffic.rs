//! Records the example desk's traces: its own runs of `traffic.jsonl`, spread over a week.

use serde_json::Value;

use super::Scratch;

const SECOND: i64 = 1_000_000_000;
/// Monday 7 December 2026, 07:00 UTC.
const FIRST_MORNING: i64 = 1_796_626_800 * SECOND;
const DAY: i64 = 24 * 3_600 * SECOND;
const OPEN_HOURS: i64 = 14 * 3_600 * SECOND;
const DAYS: i64 = 7;
/// From one message of a rider to the next.
const PAUSE: i64 = 20 * SECOND;

fn time(value: &Value) -> i64 {
    value.as_str().unwrap().parse().unwrap()
}

fn spans_of(turn: &mut Value) -> &mut Vec<Value> {
    let spans = &mut turn["resourceSpans"][0]["scopeSpans"][0]["spans"];
    spans.as_array_mut().unwrap()
}

/// Moves a turn to `start`, and gives it ids that are the same in every recording.
fn place(turn: &mut Value, start: i64, conversation: &str, trace: &str) {
    let spans = spans_of(turn);
    let shift = start - time(&spans[0]["startTimeUnixNano"]);
    spans[0]["attributes"][0]["value"]["stringValue"] = conversation.into();
    for span in spans {
        span["traceId"] = trace.into();
        for key in ["startTimeUnixNano", "endTimeUnixNano"] {
            span[key] = (time(&span[key]) + shift).to_string().into();
        }
    }
}

/// The traces as lines of OTLP/JSON.
pub fn record() -> String {
    let scratch = Scratch::copy_of("bike-desk");
    let traffic = scratch.read("traffic.jsonl");
    scratch.write("tasks.jsonl", &traffic);
    scratch.ok("run baseline --reps 1 --jobs 4");

    let mut random = fastrand::Rng::with_seed(1);
    let conversations = traffic.lines().count() as i64;
    let mut traces = String::new();
    for index in 0..conversations {
        let day = index * DAYS / conversations;
        let mut start = FIRST_MORNING + day * DAY + random.i64(0..OPEN_HOURS);
        let conversation = format!("{:032x}", random.u128(..));
        let file = format!("single-loop/runs/baseline/spans/r{}_rep0.jsonl", index + 1);
        for line in scratch.read(&file).lines() {
            let mut turn: Value = line.parse().unwrap();
            let trace = format!("{:032x}", random.u128(..));
            place(&mut turn, start, &conversation, &trace);
            traces += &format!("{turn}\n");
            start += PAUSE;
        }
    }
    traces
}
