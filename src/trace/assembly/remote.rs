//! Rule: an agent in another process leaves a stub in its caller's trace, and its work in a trace of its own.
//! They are one run.

use foldhash::{HashMap, HashSet};

use super::run::{Agent, RunRecord};
use crate::trace::source::time::SECOND;

/// How far the clocks of two machines may differ.
const CLOCK_SKEW: i64 = SECOND;
/// A stub's run is looked for among this many that began next, which keeps the search linear.
const MOST_OPEN_RUNS: usize = 256;

/// A stub and the run that it stands for, by their indexes.
struct Pair {
    stub: usize,
    remote: usize,
}

/// Where the runs of a remote trace belong.
#[derive(Clone, Copy)]
struct Home {
    conversation: u64,
    trace: u64,
    depth: u16,
    /// Nothing in it began before this, whatever its own clock says.
    start: i64,
}

/// Puts each remote run in the place of its stub. Returns how many traces with no conversation id got one.
pub fn replace_stubs(runs: &mut Vec<RunRecord>) -> u64 {
    let pairs = pairs_in(runs);
    if pairs.is_empty() {
        return 0;
    }
    let mut homes = HashMap::<u64, Home>::default();
    let mut placed = 0;
    for pair in &pairs {
        let stub = runs[pair.stub];
        let remote = &mut runs[pair.remote];
        remote.caller = stub.caller;
        remote.via = stub.via;
        remote.hands_to = remote.hands_to.or(stub.hands_to);
        remote.failed |= stub.failed;
        remote.opens_turn = stub.opens_turn;
        if remote.trace == stub.trace {
            remote.depth = stub.depth;
            continue;
        }
        // The caller may be remote too.
        let above = homes.get(&stub.trace);
        let home = Home {
            conversation: above.map_or(stub.conversation, |home| home.conversation),
            trace: above.map_or(stub.trace, |home| home.trace),
            depth: stub
                .depth
                .saturating_add(above.map_or(0, |home| home.depth)),
            start: stub.start,
        };
        let is_new = homes.insert(remote.trace, home).is_none();
        placed += u64::from(is_new && remote.conversation == remote.trace);
    }
    let stubs: HashSet<_> = pairs
        .iter()
        .map(|pair| (runs[pair.stub].trace, runs[pair.stub].span))
        .collect();
    runs.retain(|run| !stubs.contains(&(run.trace, run.span)));
    for run in runs {
        if let Some(home) = homes.get(&run.trace) {
            move_home(run, home);
        }
    }
    placed
}

fn move_home(run: &mut RunRecord, home: &Home) {
    run.conversation = home.conversation;
    run.called_from = home.trace;
    run.depth = run.depth.saturating_add(home.depth);
    if let Some(duration) = run.duration() {
        run.start = run.start.max(home.start);
        run.end = run.start.saturating_add(duration);
    }
}

/// In the order of the stubs' start.
fn pairs_in(runs: &[RunRecord]) -> Vec<Pair> {
    let timed =
        || (0..runs.len()).filter(|at| runs[*at].span != 0 && runs[*at].duration().is_some());
    let mut stubs: Vec<_> = timed().filter(|at| is_idle(&runs[*at])).collect();
    if stubs.is_empty() {
        return Vec::new();
    }
    stubs.sort_unstable_by_key(|at| (runs[*at].start, runs[*at].span));
    let stubbed: HashSet<Agent> = stubs.iter().map(|at| runs[*at].agent).collect();
    let may_be_remote =
        |run: &RunRecord| run.depth == 0 && run.model_calls > 0 && stubbed.contains(&run.agent);
    let mut remotes: Vec<_> = timed().filter(|at| may_be_remote(&runs[*at])).collect();
    remotes.sort_unstable_by_key(|at| (runs[*at].agent, runs[*at].start, runs[*at].span));

    let mut taken = HashSet::default();
    let mut pairs = Vec::new();
    for index in stubs {
        let stub = &runs[index];
        let earliest = (stub.agent, stub.start.saturating_sub(CLOCK_SKEW));
        let from = remotes.partition_point(|at| (runs[*at].agent, runs[*at].start) < earliest);
        let next = remotes[from..].iter().copied().take(MOST_OPEN_RUNS);
        let nearest = next
            .take_while(|at| runs[*at].agent == stub.agent && runs[*at].start < stub.end)
            .filter(|at| !taken.contains(at) && stands_for(stub, &runs[*at]))
            .min_by_key(|at| distance(stub, &runs[*at]));
        if let Some(remote) = nearest {
            taken.insert(remote);
            pairs.push(Pair {
                stub: index,
                remote,
            });
        }
    }
    pairs
}

fn is_idle(run: &RunRecord) -> bool {
    run.model_calls == 0 && run.tool_calls == 0
}

/// The caller waits for the whole of the remote run, and may repeat its token counts.
fn stands_for(stub: &RunRecord, remote: &RunRecord) -> bool {
    let is_awaited = remote.duration() <= stub.duration()
        && remote.end > stub.start
        && remote.end <= stub.end.saturating_add(CLOCK_SKEW);
    is_awaited && (stub.input_tokens.is_none() || stub.input_tokens == remote.input_tokens)
}

fn distance(a: &RunRecord, b: &RunRecord) -> u64 {
    a.start
        .abs_diff(b.start)
        .saturating_add(a.end.abs_diff(b.end))
}
