//! Rule: traffic that two tools exported, each under ids of its own, counts once.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::names::Names;
use super::record::hash;
use super::run::RunRecord;
use super::store::Store;
use crate::trace::source::time::MILLISECOND;

/// How far apart two tools may put the start or the end of one run.
const LEEWAY: u64 = 100 * MILLISECOND as u64;
/// A copy is looked for among this many traces that began next, which keeps the search linear.
const MOST_NEIGHBOURS: usize = 256;
/// Matches in fewer conversations than this may be chance, unless they are most of one of only two files.
const ENOUGH_CONVERSATIONS: usize = 3;
/// Scheduled work that starts together in two files can match half of the time.
const SHARE_OF_A_COPY: f64 = 0.85;

/// What two tools agree on about one trace.
#[derive(Clone, Copy)]
struct Outline {
    /// A hash of the agents that ran, each as often as it did.
    agents: u64,
    start: i64,
    end: i64,
    output_tokens: Option<u64>,
    trace: u64,
    conversation: u64,
    source: usize,
}

/// The traces that repeat one in another file. `runs` has those of each trace together.
pub fn copied_traces(store: &Store, runs: &[RunRecord], names: &Names) -> HashSet<u64> {
    if store.sources.len() < 2 || runs.is_empty() {
        return HashSet::default();
    }
    let spellings = names.usual_spellings(runs);
    let sources = store.sources_of_traces();
    let mut outlines: Vec<_> = runs
        .chunk_by(|a, b| a.trace == b.trace)
        .filter_map(|runs| outline(runs, &spellings, *sources.get(&runs[0].trace)?))
        .collect();
    outlines.sort_unstable_by_key(|own| (own.agents, own.start, own.trace));
    let copies = copies_among(&outlines);
    if copies.is_empty() {
        return copies;
    }
    outlines.sort_unstable_by_key(|own| (own.source, own.start));
    let files = outlines.chunk_by(|a, b| a.source == b.source);
    let repeating = files.filter(|file| repeats_another(file, &copies, store.sources.len()));
    let traces = repeating.flatten().map(|own| own.trace);
    traces.filter(|trace| copies.contains(trace)).collect()
}

fn outline(runs: &[RunRecord], spellings: &[Option<&str>], source: usize) -> Option<Outline> {
    let agents = runs.iter().filter_map(|run| spellings[run.agent as usize]);
    let outputs = runs.iter().filter_map(|run| run.output_tokens);
    Some(Outline {
        agents: agents.map(hash).fold(0, u64::wrapping_add),
        start: runs.iter().filter_map(RunRecord::start_time).min()?,
        end: runs.iter().map(RunRecord::over_at).max()?,
        output_tokens: outputs.reduce(|sum, tokens| sum + tokens),
        trace: runs[0].trace,
        conversation: runs[0].conversation,
        source,
    })
}

/// Of the traces that look like one, all but the one that tells most.
fn copies_among(outlines: &[Outline]) -> HashSet<u64> {
    let mut is_matched = vec![false; outlines.len()];
    let mut copies = HashSet::default();
    let mut alike = Vec::new();
    for (index, first) in outlines.iter().enumerate() {
        if is_matched[index] {
            continue;
        }
        alike.clear();
        alike.push(first);
        for at in (index + 1..outlines.len()).take(MOST_NEIGHBOURS) {
            let other = &outlines[at];
            if other.agents != first.agents || other.start.abs_diff(first.start) > LEEWAY {
                break;
            }
            // Within one file, traces that look alike are requests that came at once.
            let is_in_other_file = alike.iter().all(|own| own.source != other.source);
            if !is_matched[at] && is_in_other_file && ends_alike(first, other) {
                is_matched[at] = true;
                alike.push(other);
            }
        }
        alike.sort_by_key(|own| {
            (
                own.conversation != own.trace,
                own.output_tokens.is_some(),
                Reverse(own.source),
            )
        });
        alike.pop();
        copies.extend(alike.iter().map(|copy| copy.trace));
    }
    copies
}

fn ends_alike(a: &Outline, b: &Outline) -> bool {
    let outputs = a.output_tokens.zip(b.output_tokens);
    a.end.abs_diff(b.end) <= LEEWAY && outputs.is_none_or(|(own, other)| own == other)
}

/// Two busy servers' files match here and there by chance. A second export matches throughout the time that both cover.
fn repeats_another(file: &[Outline], copies: &HashSet<u64>, files: usize) -> bool {
    let matches: Vec<_> = (0..file.len())
        .filter(|at| copies.contains(&file[*at].trace))
        .collect();
    let (Some(first), Some(last)) = (matches.first(), matches.last()) else {
        return false;
    };
    let share_of = |traces: usize| matches.len() as f64 / traces as f64;
    let conversations: HashSet<_> = matches.iter().map(|at| file[*at].conversation).collect();
    if conversations.len() < ENOUGH_CONVERSATIONS {
        return files == 2 && share_of(file.len()) > 0.5;
    }
    share_of(last - first + 1) >= SHARE_OF_A_COPY
}
