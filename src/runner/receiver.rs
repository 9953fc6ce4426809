//! An OTLP/HTTP endpoint on loopback, which sorts the spans that it gets by conversation.

use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use foldhash::HashMap;
use tiny_http::{Request, Response, Server};

use super::app::random_id;
use super::protocol::Turn;
use crate::process::{self, GLANCE};
use crate::trace::{LiveReader, LiveSpan, MILLISECOND, Replay};

const MOST_REQUEST_BYTES: u64 = 64 << 20;
/// Spans that wait for their conversation to end. A service's other work never has one, so the oldest are dropped.
const MOST_WAITING_SPANS: usize = 200_000;
const SERVICE: &str = "service";
/// A service's spans are taken as complete once no more have come for this long.
const QUIET: Duration = Duration::from_millis(150);

pub struct Receiver {
    server: Arc<Server>,
    inbox: Arc<Inbox>,
    address: String,
}

#[derive(Default)]
struct Inbox {
    reader: LiveReader,
    /// By conversation id, or for a service by trace id.
    boxes: Mutex<HashMap<String, Arrived>>,
}

struct Arrived {
    spans: Vec<LiveSpan>,
    last: Instant,
    fault: Option<String>,
}

pub enum Received {
    None,
    Whole(Replay),
    /// With what is lacking.
    Part(Replay, String),
}

impl Receiver {
    pub fn start() -> Result<Self> {
        let server = Arc::new(
            Server::http("127.0.0.1:0")
                .map_err(|error| anyhow!("cannot listen for spans on loopback: {error}"))?,
        );
        // Other programs on this machine cannot guess the path.
        let secret = format!("/{}/", random_id(32));
        let receiver = Receiver {
            address: format!("http://{}{secret}", server.server_addr()),
            server,
            inbox: Arc::default(),
        };
        let (server, inbox) = (Arc::clone(&receiver.server), Arc::clone(&receiver.inbox));
        std::thread::spawn(move || {
            server
                .incoming_requests()
                .for_each(|request| inbox.answer(request, &secret))
        });
        Ok(receiver)
    }

    /// The variables that point an exporter here: a conversation's process, or with `None` a service.
    pub fn env(&self, conversation: Option<&str>) -> Vec<(String, String)> {
        let endpoint = format!("{}{}", self.address, conversation.unwrap_or(SERVICE));
        let no_proxy = |name: &str| {
            std::env::var(name).map_or("127.0.0.1".into(), |hosts| format!("{hosts},127.0.0.1"))
        };
        let variables = [
            (
                "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
                format!("{endpoint}/v1/traces"),
            ),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf".into()),
            ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf".into()),
            ("OTEL_TRACES_EXPORTER", "otlp".into()),
            ("OTEL_TRACES_SAMPLER", "always_on".into()),
            ("OTEL_BSP_SCHEDULE_DELAY", "50".into()),
            ("OTEL_BSP_MAX_QUEUE_SIZE", "65536".into()),
            ("NO_PROXY", no_proxy("NO_PROXY")),
            ("no_proxy", no_proxy("no_proxy")),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }

    /// Waits up to `patience` for a service to send every turn's spans. A process has sent its own before it exits.
    pub fn collect(
        &self,
        conversation: &str,
        turns: &[Turn],
        parent: &str,
        patience: Duration,
    ) -> Received {
        let (started, mut spans, mut fault, mut last) = (Instant::now(), Vec::new(), None, None);
        loop {
            let mut boxes = self.inbox.boxes();
            for arrived in turns
                .iter()
                .map(|turn| &*turn.trace)
                .chain([conversation])
                .filter_map(|key| boxes.remove(key))
            {
                (fault, last) = (fault.or(arrived.fault), last.max(Some(arrived.last)));
                spans.extend(arrived.spans);
            }
            let service_fault = boxes.get(SERVICE).and_then(|arrived| arrived.fault.clone());
            drop(boxes);
            let lacking = match fault.clone().or(service_fault) {
                Some(fault) => Some(format!("spans arrived that cannot be read: {fault}")),
                None if spans.is_empty() => None,
                None if lacks_a_turn(&spans, turns) => {
                    Some("the spans of a turn never arrived. Flush the tracer provider before the app exits; a service needs each turn's `traceparent`".into())
                }
                None if !LiveReader::is_whole(&spans, parent) => {
                    Some("some spans never arrived. Flush the tracer provider before the app exits".into())
                }
                None => None,
            };
            let is_settled =
                lacking.is_none() && last.is_some_and(|last: Instant| last.elapsed() > QUIET);
            if is_settled || started.elapsed() >= patience || process::is_interrupted() {
                return match lacking {
                    None if spans.is_empty() => Received::None,
                    None => Received::Whole(self.inbox.reader.replay(spans)),
                    Some(lacking) => Received::Part(self.inbox.reader.replay(spans), lacking),
                };
            }
            std::thread::sleep(GLANCE);
        }
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Inbox {
    fn boxes(&self) -> MutexGuard<'_, HashMap<String, Arrived>> {
        self.boxes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, mut request: Request, secret: &str) {
        let path = request
            .url()
            .strip_prefix(secret)
            .map(|path| path.split_once('/').unwrap_or((path, "")));
        let Some((sender, signal)) =
            path.map(|(sender, signal)| (sender.to_owned(), signal.to_owned()))
        else {
            return request.respond(Response::empty(404)).unwrap_or_default();
        };
        let is_json = has_header(&request, "content-type", "json");
        let is_traces = !signal.ends_with("metrics") && !signal.ends_with("logs");
        let spans = if is_traces {
            body(&mut request).and_then(|body| self.reader.read(body, is_json))
        } else {
            Ok(Vec::new())
        };
        let status = if spans.is_ok() { 200 } else { 400 };
        self.file(&sender, spans);
        _ = request.respond(
            Response::from_string(if is_json { "{}" } else { "" }).with_status_code(status),
        );
    }

    fn file(&self, sender: &str, spans: Result<Vec<LiveSpan>>) {
        let mut boxes = self.boxes();
        let empty = || Arrived {
            spans: Vec::new(),
            last: Instant::now(),
            fault: None,
        };
        match spans {
            Err(error) => {
                boxes.entry(sender.into()).or_insert_with(empty).fault = Some(format!("{error:#}"))
            }
            Ok(spans) => spans.into_iter().for_each(|span| {
                let arrived = boxes
                    .entry(
                        if sender == SERVICE {
                            &span.trace
                        } else {
                            sender
                        }
                        .into(),
                    )
                    .or_insert_with(empty);
                arrived.last = Instant::now();
                match arrived.spans.len() < MOST_WAITING_SPANS / 2 {
                    true => arrived.spans.push(span),
                    false => {
                        arrived.fault = Some("there are over 100,000 in one conversation".into())
                    }
                }
            }),
        }
        if boxes
            .values()
            .map(|arrived| arrived.spans.len())
            .sum::<usize>()
            > MOST_WAITING_SPANS
        {
            let mut times: Vec<_> = boxes.values().map(|arrived| arrived.last).collect();
            times.sort_unstable();
            boxes.retain(|_, arrived| arrived.last >= times[times.len() / 2]);
        }
    }
}

/// Spans belong to a turn by its trace id, or else by when they start. Where none does, nothing can be told.
fn lacks_a_turn(spans: &[LiveSpan], turns: &[Turn]) -> bool {
    let ends = turns
        .iter()
        .skip(1)
        .map(|next| next.start)
        .chain([crate::time::nanoseconds()]);
    let names_its_turn = |span: &LiveSpan| turns.iter().any(|turn| turn.trace == span.trace);
    // Some SDKs round a span's start down to the millisecond.
    let has_spans = |(turn, end): (&Turn, i64)| {
        spans.iter().any(|span| {
            span.trace == turn.trace
                || (!names_its_turn(span)
                    && (turn.start - MILLISECOND..end).contains(&span.start()))
        })
    };
    (1..turns.len()).contains(
        &turns
            .iter()
            .zip(ends)
            .filter(|window| has_spans(*window))
            .count(),
    )
}

fn has_header(request: &Request, name: &'static str, part: &str) -> bool {
    request
        .headers()
        .iter()
        .any(|header| header.field.equiv(name) && header.value.as_str().contains(part))
}

fn body(request: &mut Request) -> Result<Vec<u8>> {
    let is_gzip = has_header(request, "content-encoding", "gzip");
    let (reader, mut body) = (request.as_reader(), Vec::new());
    let reader: Box<dyn Read> = if is_gzip {
        Box::new(flate2::read::MultiGzDecoder::new(reader))
    } else {
        Box::new(reader)
    };
    if reader.take(MOST_REQUEST_BYTES).read_to_end(&mut body)? as u64 == MOST_REQUEST_BYTES {
        bail!("a request is over 64 MB. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE");
    }
    Ok(body)
}
