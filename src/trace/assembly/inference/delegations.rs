//! Rule: a run whose first message is another's tool argument, or whose answer is that tool's result, was delegated.

use foldhash::{HashMap, HashSet};

use super::loose::Call;
use super::print::Request;
use super::threads::{LEEWAY, MOST_CANDIDATES, Threads};
use crate::trace::source::time::SECOND;

/// A tool call whose result never shows is waited for this long.
const LONGEST_WAIT: i64 = 600 * SECOND;

/// One tool call: the model call that asked for it, and its place in that reply.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RequestAt {
    pub call: usize,
    pub index: usize,
}

impl RequestAt {
    pub fn get<'a>(self, calls: &[Call<'a>]) -> &'a Request {
        &calls[self.call].print.requests[self.index]
    }
}

/// How well a tool call explains a run. Earlier fields count for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_free: bool,
    returned_its_answer: bool,
    gave_its_brief: bool,
    is_in_its_trace: bool,
}

struct Matcher<'a> {
    calls: &'a [Call<'a>],
    threads: &'a Threads,
    /// The tool calls so far, under each brief and result that they had, and under their trace.
    open: HashMap<u64, Vec<RequestAt>>,
    taken: HashSet<RequestAt>,
}

/// For each call that starts a run, the tool call that started it.
pub fn find(calls: &[Call], threads: &Threads) -> Vec<Option<RequestAt>> {
    let mut matcher = Matcher {
        calls,
        threads,
        open: HashMap::default(),
        taken: HashSet::default(),
    };
    let mut started_by = vec![None; calls.len()];
    for (index, call) in calls.iter().enumerate() {
        if call.print.follows_user && threads.answered_by(index, calls).is_none() {
            started_by[index] = matcher.best_for(index);
            // A call that failed leaves the tool call to the attempt after it.
            if call.print.leaves.is_some() {
                matcher.taken.extend(started_by[index]);
            }
        }
        matcher.add_requests(index);
    }
    started_by
}

impl Matcher<'_> {
    fn result_of(&self, at: RequestAt) -> Option<u64> {
        let next = &self.calls[self.threads.after[at.call]?];
        Some(next.print.result_of(at.get(self.calls))?.text)
    }

    fn add_requests(&mut self, call: usize) {
        for (index, request) in self.calls[call].print.requests.iter().enumerate() {
            let at = RequestAt { call, index };
            let keys = request.briefs.into_iter().chain(self.result_of(at));
            for key in keys.chain([self.calls[call].span.trace]) {
                if key != 0 {
                    self.open.entry(key).or_default().push(at);
                }
            }
        }
    }

    fn best_for(&self, first: usize) -> Option<RequestAt> {
        let start = &self.calls[first];
        let last = &self.calls[self.threads.last_of(first, self.calls)];
        let [opening, latest] = start.print.asked;
        let keys = [opening, latest, last.print.answer, start.span.trace];
        let candidates = keys
            .iter()
            .filter_map(|key| self.open.get(key))
            .flat_map(|requests| requests.iter().rev().take(MOST_CANDIDATES));
        candidates
            .filter_map(|at| Some((self.fit(*at, start, last)?, std::cmp::Reverse(*at))))
            .max()
            .map(|(_, earliest)| earliest.0)
    }

    /// `None` if the tool call cannot have started the run from `start` to `last`.
    fn fit(&self, at: RequestAt, start: &Call, last: &Call) -> Option<Fit> {
        let caller = &self.calls[at.call];
        let resumed = self.threads.after[at.call].map(|next| self.calls[next].span.start);
        let waited_until = resumed.unwrap_or(caller.span.end.saturating_add(LONGEST_WAIT));
        let is_in_time = caller.span.end <= start.span.start.saturating_add(LEEWAY)
            && last.span.end <= waited_until.saturating_add(LEEWAY);
        let conversations = [caller.span.conversation, start.span.conversation];
        let is_in_its_trace = caller.span.trace == start.span.trace;
        let may_meet =
            is_in_its_trace || conversations.contains(&0) || conversations[0] == conversations[1];
        let is_brief = |asked: &u64| *asked != 0 && at.get(self.calls).briefs.contains(asked);
        let fit = Fit {
            is_free: !self.taken.contains(&at),
            returned_its_answer: last.print.answer != 0
                && self.result_of(at) == Some(last.print.answer),
            gave_its_brief: start.print.asked.iter().any(is_brief),
            is_in_its_trace,
        };
        // Another customer may open a conversation with the very words of a brief.
        let own_tools = &start.print.setup.tools;
        let is_other_agent = own_tools.is_empty() || *own_tools != caller.print.setup.tools;
        let is_shown_by_content =
            fit.is_free && (fit.returned_its_answer || (fit.gave_its_brief && is_other_agent));
        // With no word in common, only a trace shows that the caller waited for this run.
        let is_shown_by_trace =
            is_in_its_trace && (resumed.is_some() || (fit.is_free && is_other_agent));
        (is_in_time && may_meet && (is_shown_by_content || is_shown_by_trace)).then_some(fit)
    }
}
