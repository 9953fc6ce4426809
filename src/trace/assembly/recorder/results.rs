//! Pairs calls with results where a log gives both only the id of their step, as Bedrock's does.

use foldhash::HashMap;

use crate::trace::vocabulary::Content;

/// A call or a result, as a span's index and what it holds.
pub struct Entry {
    pub span: usize,
    pub time: i64,
    pub is_result: bool,
    pub content: Content,
}

/// The calls of one step that have no result yet.
#[derive(Default)]
struct Waiting {
    count: usize,
    /// The call, for as long as no other has waited beside it.
    only: Option<usize>,
}

/// The result of each call that ran alone. Those that ran together may have ended in any order, so they get none.
pub fn by_call(mut entries: Vec<Entry>) -> HashMap<usize, Entry> {
    entries.sort_by_key(|entry| (entry.time, entry.is_result));
    let mut steps = HashMap::<String, Waiting>::default();
    let mut results = HashMap::default();
    for entry in entries {
        let waiting = steps.entry(entry.content.call_id.clone()).or_default();
        if !entry.is_result {
            waiting.only = (waiting.count == 0).then_some(entry.span);
            waiting.count += 1;
            continue;
        }
        waiting.count = waiting.count.saturating_sub(1);
        if let Some(call) = waiting.only.take() {
            results.insert(call, entry);
        }
    }
    results
}
