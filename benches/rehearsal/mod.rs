//! Times inference, the rebuilding of a system, and a rehearsal on a model that takes a fixed time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use tiny_http::{Response, Server};

use crate::support::Scratch;
use crate::support::containers::otlp;
use crate::support::plain::World;
use crate::support::spans::desk;
use crate::{best, once, row};

const ANSWER_TIME: Duration = Duration::from_millis(200);
const JOBS: usize = 16;

/// Starts a model that answers anything, and returns its address. It counts its `calls`.
fn slow_model(calls: Arc<AtomicUsize>) -> String {
    let server = Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            calls.fetch_add(1, Relaxed);
            std::thread::spawn(move || {
                std::thread::sleep(ANSWER_TIME);
                let choice = json!({"message": {"content": "Done."}, "finish_reason": "stop"});
                _ = request.respond(Response::from_string(
                    json!({"choices": [choice]}).to_string(),
                ));
            });
        }
    });
    url
}

fn megabytes(scratch: &Scratch, file: &str) -> f64 {
    scratch.path(file).metadata().unwrap().len() as f64 / 1e6
}

pub fn rehearsal() {
    let calls = Arc::<AtomicUsize>::default();
    let url = slow_model(Arc::clone(&calls));
    let rehearse = format!("rehearse --change fold:billing --api openai --base-url {url} --yes");
    let scratch = Scratch::with("onefold.toml", "writes = []");
    scratch.write("named", otlp(&desk(2, 6_000, 2_000)));
    scratch.write("small", otlp(World::default().play(200).spans()));
    scratch.write("large", otlp(World::default().play(30_000).spans()));

    let named = best(&mut scratch.command("audit named"));
    let audit = best(&mut scratch.command("audit large"));
    let size = megabytes(&scratch, "large");
    let share = size / audit.seconds / (megabytes(&scratch, "named") / named.seconds);
    let note = format!("{share:.2} of the rate where spans name their agents");
    row(
        &format!("model calls alone, {size:.0} MB: `audit`"),
        audit,
        note,
    );

    // After the first time, its one case is on record and no model is called.
    let rebuild = best(&mut scratch.command(&format!("{rehearse} large --cases 1")));
    let note = format!("{:.2} times the audit", rebuild.seconds / audit.seconds);
    row("the same: rebuilding the system", rebuild, note);

    calls.store(0, Relaxed);
    let run = once(&mut scratch.command(&format!("{rehearse} small --cases 320 --jobs {JOBS}")));
    let calls = calls.load(Relaxed);
    let ideal = ANSWER_TIME.as_secs_f64() * calls as f64 / JOBS as f64;
    let note = format!(
        "{:.1}% over the ideal {ideal:.1} s",
        (run.seconds / ideal - 1.0) * 100.0
    );
    row(
        &format!("{calls} model calls of 200 ms, `--jobs {JOBS}`"),
        run,
        note,
    );
}
