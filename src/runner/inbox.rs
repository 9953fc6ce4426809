//! Spans that have arrived, sorted by conversation until it ends.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;

use super::protocol::{Sent, SentTurn};
use super::reports::Spans;
use crate::process::{self, GLANCE};
use crate::trace::{LiveReader, LiveSpan, MILLISECOND};

/// The sender that serves many conversations.
pub const SERVICE: &str = "service";
/// A service's other work belongs to no conversation, so beyond this many the oldest spans are dropped.
const MOST_WAITING_SPANS: usize = 200_000;
const MOST_SPANS_OF_A_CONVERSATION: usize = 100_000;
/// A service's spans are taken as complete once no more have come for this long.
const QUIET: Duration = Duration::from_millis(150);

const UNREADABLE: &str = "spans arrived that cannot be read";
const A_TURN_IS_MISSING: &str = "the spans of a turn never arrived. \
    Flush the tracer provider before the app exits; a service needs each turn's `traceparent`";
const SPANS_ARE_MISSING: &str =
    "some spans never arrived. Flush the tracer provider before the app exits";

pub struct Inbox {
    reader: LiveReader,
    /// The key is a conversation's id, or for a service's spans their trace id.
    waiting: Mutex<HashMap<String, Arrived>>,
}

#[derive(Default)]
struct Arrived {
    spans: Vec<LiveSpan>,
    /// When something last came.
    last: Option<Instant>,
    /// Why a request could not be served.
    fault: Option<String>,
}

impl Inbox {
    pub fn new(reader: LiveReader) -> Self {
        Inbox {
            reader,
            waiting: Mutex::default(),
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<String, Arrived>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Files the spans of one request, or else its fault, and says whether it could be read.
    pub fn deliver(&self, sender: &str, body: Result<Vec<u8>>, is_json: bool) -> bool {
        let spans = match body.and_then(|body| self.reader.read(body, is_json)) {
            Ok(spans) => spans,
            Err(error) => {
                self.note_fault(sender, format!("{UNREADABLE}: {error:#}"));
                return false;
            }
        };
        let now = Some(Instant::now());
        let mut waiting = self.waiting();
        for span in spans {
            let key = if sender == SERVICE {
                &span.trace
            } else {
                sender
            };
            let arrived = waiting.entry(key.into()).or_default();
            arrived.last = now;
            if arrived.spans.len() < MOST_SPANS_OF_A_CONVERSATION {
                arrived.spans.push(span);
            } else {
                arrived.fault = Some(format!(
                    "{UNREADABLE}: there are over 100,000 in one conversation"
                ));
            }
        }
        drop_the_oldest_if_full(&mut waiting);
        true
    }

    /// Files a reason why the sender's conversation cannot be scored.
    pub fn note_fault(&self, sender: &str, fault: String) {
        let mut waiting = self.waiting();
        let arrived = waiting.entry(sender.into()).or_default();
        arrived.last = Some(Instant::now());
        arrived.fault = Some(fault);
    }

    /// Waits up to `patience` for the spans of every turn. `None` means that nothing came.
    pub fn collect(&self, conversation: &str, sent: &Sent, patience: Duration) -> Option<Spans> {
        let started = Instant::now();
        let mut arrived = Arrived::default();
        let gap = loop {
            self.take(conversation, sent, &mut arrived);
            let gap = arrived.gap(sent);
            let is_quiet = arrived.last.is_some_and(|last| last.elapsed() > QUIET);
            let is_settled = gap.is_none() && is_quiet;
            if is_settled || started.elapsed() >= patience || process::is_interrupted() {
                break gap;
            }
            std::thread::sleep(GLANCE);
        };
        if gap.is_none() && arrived.spans.is_empty() {
            return None;
        }
        let mut starts: Vec<_> = sent.turns.iter().map(|turn| turn.start).collect();
        // An app that failed before its first turn may have written all the same.
        if starts.is_empty() {
            starts.push(0);
        }
        let recording = self.reader.recording(arrived.spans, &starts);
        Some(Spans { recording, gap })
    }

    /// Moves what is waiting for a conversation into `taken`.
    fn take(&self, conversation: &str, sent: &Sent, taken: &mut Arrived) {
        let mut waiting = self.waiting();
        let traces = sent.turns.iter().map(|turn| turn.trace.as_str());
        for key in traces.chain([conversation]) {
            if let Some(arrived) = waiting.remove(key) {
                taken.spans.extend(arrived.spans);
                taken.last = taken.last.max(arrived.last);
                taken.fault = taken.fault.take().or(arrived.fault);
            }
        }
        // A service's unreadable request could have been any conversation's.
        if taken.fault.is_none()
            && let Some(service) = waiting.get(SERVICE)
        {
            taken.fault = service.fault.clone();
        }
    }
}

impl Arrived {
    /// Why these cannot be all of a conversation's spans.
    fn gap(&self, sent: &Sent) -> Option<String> {
        if let Some(fault) = &self.fault {
            Some(fault.clone())
        } else if lacks_a_turn(&self.spans, &sent.turns) {
            Some(A_TURN_IS_MISSING.into())
        } else if !LiveReader::is_whole(&self.spans, &sent.parent_span) {
            Some(SPANS_ARE_MISSING.into())
        } else {
            None
        }
    }
}

fn drop_the_oldest_if_full(waiting: &mut HashMap<String, Arrived>) {
    let spans: usize = waiting.values().map(|arrived| arrived.spans.len()).sum();
    if spans > MOST_WAITING_SPANS {
        let mut times: Vec<_> = waiting.values().map(|arrived| arrived.last).collect();
        times.sort_unstable();
        let median = times[times.len() / 2];
        waiting.retain(|_, arrived| arrived.last >= median);
    }
}

/// Spans belong to a turn by its trace id, or else by when they start. Where none does, nothing can be told.
fn lacks_a_turn(spans: &[LiveSpan], turns: &[SentTurn]) -> bool {
    let now = crate::time::nanoseconds();
    let names_a_turn = |span: &LiveSpan| turns.iter().any(|turn| turn.trace == span.trace);
    let mut turns_with_spans = 0;
    for (index, turn) in turns.iter().enumerate() {
        let end = turns.get(index + 1).map_or(now, |next| next.start);
        // Some SDKs round a span's start down to the millisecond.
        let window = turn.start - MILLISECOND..end;
        let belongs = |span: &LiveSpan| {
            span.trace == turn.trace || (!names_a_turn(span) && window.contains(&span.start()))
        };
        if spans.iter().any(belongs) {
            turns_with_spans += 1;
        }
    }
    0 < turns_with_spans && turns_with_spans < turns.len()
}
