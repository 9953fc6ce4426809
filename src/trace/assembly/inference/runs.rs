//! Rule: a run lasts while one prompt works through its tool calls. Another prompt on the same history took a handoff.

use super::delegations::RequestAt;
use super::loose::Call;
use super::own_text::OwnText;
use super::setup::Setup;
use super::threads::Threads;
use crate::trace::assembly::names::Names;
use crate::trace::assembly::record::Name;
use crate::trace::vocabulary::handoff_in;

/// How a run began. Runs name each other by their index, in the order of their start.
#[derive(Clone, Copy)]
pub enum Beginning {
    /// Nothing ties it to an earlier run.
    Alone,
    /// The user wrote again, after this run.
    NextTurn(usize),
    /// Code gave it the history of this run.
    Sequence(usize),
    Delegated(RequestAt),
    HandedOver(RequestAt),
}

/// One run of an agent that is not yet known.
pub struct InferredRun {
    pub beginning: Beginning,
    /// Its own text and its tools, at its first call.
    pub setup: Setup,
    pub calls: Vec<usize>,
}

pub struct Runs {
    pub all: Vec<InferredRun>,
    /// For each call, its run.
    pub of_call: Vec<usize>,
}

impl InferredRun {
    /// The tool call that reached it.
    pub fn route(&self) -> Option<RequestAt> {
        match self.beginning {
            Beginning::Delegated(at) | Beginning::HandedOver(at) => Some(at),
            _ => None,
        }
    }
}

/// The tool of each tool call that the runs of `agent` asked for.
pub fn tools_called(
    agent: &[usize],
    runs: &[InferredRun],
    calls: &[Call],
) -> impl Iterator<Item = Name> {
    let own_calls = agent.iter().flat_map(|run| &runs[*run].calls);
    let requests = own_calls.flat_map(|call| &calls[*call].print.requests);
    requests.map(|request| request.tool)
}

struct Divider<'a> {
    calls: &'a [Call<'a>],
    threads: &'a Threads,
    own_text: &'a OwnText,
    names: &'a Names,
}

pub fn divide(
    calls: &[Call],
    threads: &Threads,
    started_by: &[Option<RequestAt>],
    own_text: &OwnText,
    names: &Names,
) -> Runs {
    let divider = Divider {
        calls,
        threads,
        own_text,
        names,
    };
    let mut runs = Runs {
        all: Vec::new(),
        of_call: Vec::with_capacity(calls.len()),
    };
    let mut failed_openings = foldhash::HashMap::default();
    for (index, call) in calls.iter().enumerate() {
        let beginning = match (started_by[index], threads.before[index]) {
            (Some(at), _) => Some(divider.by_tool_call(at)),
            (None, Some(before)) => divider.after(before, index, runs.of_call[before]),
            (None, None) => Some(Beginning::Alone),
        };
        // An attempt that repeats a run's failed first call belongs to that run.
        let request = (
            std::sync::Arc::as_ptr(&call.print.setup),
            call.print.asked,
            threads.before[index],
        );
        let run = match (
            failed_openings.remove(&request),
            beginning,
            threads.before[index],
        ) {
            (Some(run), ..) => run,
            (None, None, Some(before)) => runs.of_call[before],
            (None, beginning, _) => {
                runs.all.push(InferredRun {
                    beginning: beginning.unwrap_or(Beginning::Alone),
                    setup: own_text.of_setup(&call.print.setup),
                    calls: Vec::new(),
                });
                runs.all.len() - 1
            }
        };
        if call.span.failed {
            failed_openings.insert(request, run);
        }
        runs.all[run].calls.push(index);
        runs.of_call.push(run);
    }
    runs
}

impl Divider<'_> {
    fn is_named_like_a_handoff(&self, at: RequestAt) -> bool {
        handoff_in(self.names.text(at.get(self.calls).tool)).is_some()
    }

    /// A caller that never resumes has handed over, though the history was not passed on.
    fn by_tool_call(&self, at: RequestAt) -> Beginning {
        if self.threads.after[at.call].is_none() && self.is_named_like_a_handoff(at) {
            Beginning::HandedOver(at)
        } else {
            Beginning::Delegated(at)
        }
    }

    /// `None` if `call` is one more step of `run`, which made the call `before`.
    fn after(&self, before: usize, call: usize, run: usize) -> Option<Beginning> {
        let requests = self.calls[before].print.requests.len();
        if requests == 0 && self.calls[call].print.follows_user {
            return Some(Beginning::NextTurn(run));
        }
        if self.is_same_agent(before, call) {
            return None;
        }
        let mut made = (0..requests).map(|index| RequestAt {
            call: before,
            index,
        });
        let named = made.clone().find(|at| self.is_named_like_a_handoff(*at));
        Some(match named.or(made.next_back()) {
            Some(at) => Beginning::HandedOver(at),
            None => Beginning::Sequence(run),
        })
    }

    /// An agent may be offered other tools from one call to the next, so its prompt decides where it has one.
    fn is_same_agent(&self, before: usize, call: usize) -> bool {
        let [before, now] = [before, call].map(|call| &self.calls[call].print.setup);
        if before.sentences == now.sentences {
            return !now.sentences.is_empty() || before.has_tools_like(now);
        }
        let [before, now] = [before, now].map(|setup| self.own_text.of_setup(setup));
        let has_text = !before.sentences.is_empty() || !now.sentences.is_empty();
        before.has_prompt_like(&now) && (has_text || before.has_tools_like(&now))
    }
}
