//! Counts over every conversation. All sums are integers, so no order of reading changes them.

use foldhash::HashMap;
use rayon::prelude::*;

use super::chain_tally::{ChainTally, Examples};
use super::counters::{LastSeen, Period, Sum};
use super::report::Reads;
use super::run_sizes::RunSizes;
use super::{repeats, succession};
use crate::recording::Via;
use crate::trace::{Agent, RunRecord, Traffic};

/// The most conversations of one agent that are read for their content.
pub const SAMPLE_PER_AGENT: usize = 16;
/// The most conversations that are read to stand for the whole traffic.
pub const SAMPLE_OF_ALL: usize = 200;
const CITED_PER_AGENT: usize = 3;

/// One agent's counts. `AgentReport` describes those that it shares.
#[derive(Clone, Default)]
pub struct AgentTally {
    pub runs: u64,
    pub conversations: u64,
    /// The runs in which it shows only as the caller of others, as a router in a calls file does.
    pub unlogged_runs: u64,
    pub model_calls: u64,
    pub input: Sum,
    pub output: Sum,
    pub cached: u64,
    pub duration: Sum,
    /// The time from the start of the turn, or the end of the specialist before, to its own start.
    pub wait: Sum,
    pub tool_runs: u64,
    pub handoff_runs: u64,
    pub failed_runs: u64,
    pub tool_calls: u64,
    pub tool_errors: u64,
    /// The conversations in which its longest stay was a dialogue.
    pub dialogues: u64,
    /// The conversations in which it went on after one answer, and no more.
    pub one_answer: u64,
    pub follow_ups: u64,
    pub parallel: u64,
    pub most_copies: u32,
    /// The medians of `sizes`, taken once everything is counted.
    pub reads: Option<Reads>,
    pub sizes: RunSizes,
    pub models: HashMap<u32, u64>,
    pub callers: HashMap<Agent, u64>,
    pub examples: Examples<SAMPLE_PER_AGENT>,
    seen: LastSeen,
}

/// The counts of one agent directly following another.
#[derive(Clone, Default)]
pub struct PairTally {
    pub conversations: u64,
    pub occurrences: u64,
    pub handoffs: u64,
    pub gap: Sum,
    /// The conversations in which the reverse came in the same turn.
    pub bounces: u64,
    seen: LastSeen,
    bounced: LastSeen,
}

/// The counts of all traffic.
#[derive(Default)]
pub struct Tally {
    pub traces: u64,
    pub conversations: u64,
    /// The conversations in which two logged calls share a timestamp.
    pub simultaneous: u64,
    pub period: Period,
    /// For each conversation with times, how long its turns took together.
    pub duration: Sum,
    pub examples: Examples<SAMPLE_OF_ALL>,
    /// In the order of `Traffic::agents`.
    pub agents: Vec<AgentTally>,
    pub pairs: HashMap<(Agent, Agent), PairTally>,
    pub chains: ChainTally,
    /// The passes of the conversation being counted. It is kept to save allocations.
    passes: Vec<Pass>,
}

/// One specialist directly following another, in a turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pass {
    turn: u32,
    first: Agent,
    then: Agent,
}

impl Tally {
    pub fn of(traffic: &Traffic) -> Self {
        let new = || Tally {
            agents: vec![AgentTally::default(); traffic.agents.len()],
            ..Tally::default()
        };
        let mut tally = traffic.fold(new, |tally, runs| tally.add(traffic, runs), Tally::merge);
        tally.agents.par_iter_mut().for_each(|agent| {
            agent.reads = agent.sizes.medians();
        });
        tally
    }

    /// Counts one conversation.
    fn add(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        self.conversations += 1;
        let traces = count_traces(runs);
        self.traces += traces;
        self.duration.add(duration_of_turns(runs));
        self.examples.add(runs[0].conversation);
        let mut has_repeats = false;
        for (index, run) in runs.iter().enumerate() {
            let agent = &mut self.agents[run.agent as usize];
            has_repeats |= !agent.meet(self.conversations, run.conversation);
            agent.add_run(run, &runs[..index]);
            self.period.add(run.start_time());
        }
        self.add_unlogged_callers(runs, traces);

        let mut specialists = smallvec::SmallVec::<&RunRecord, 16>::new();
        specialists.extend(runs.iter().filter(|run| traffic.is_specialist(run)));
        self.chains
            .add(runs[0].conversation, specialists.iter().copied());
        self.simultaneous += u64::from(has_simultaneous_calls(&specialists));
        self.add_pairs(&specialists);
        self.add_bounces();
        if runs[0].via != Via::Logged {
            self.add_first_waits(traffic, runs);
        }
        if has_repeats {
            self.add_repeats(runs, traffic.is_pipeline);
        }
    }

    /// Gives a caller that has no line of its own in a calls file one run in each trace.
    #[inline]
    fn add_unlogged_callers(&mut self, runs: &[RunRecord], traces: u64) {
        for run in runs {
            if run.via == Via::Logged
                && let Some(caller) = run.caller
            {
                let caller = &mut self.agents[caller as usize];
                if caller.meet(self.conversations, runs[0].conversation) {
                    caller.unlogged_runs += traces;
                }
            }
        }
    }

    fn add_pairs(&mut self, specialists: &[&RunRecord]) {
        self.passes.clear();
        succession::for_each(specialists, |firsts, then| {
            // It waited for the last of them.
            let first = firsts[firsts.len() - 1];
            let gap = gap_between(first, then);
            self.agents[then.agent as usize].wait.add(gap);
            if first.agent == then.agent {
                return;
            }
            let pair = self.pairs.entry((first.agent, then.agent)).or_default();
            pair.conversations += u64::from(pair.seen.is_first_in(self.conversations));
            pair.occurrences += firsts.len() as u64;
            if then.via == Via::Handoff {
                pair.handoffs += firsts.len() as u64;
            }
            pair.gap.add(gap);
            self.passes.push(Pass {
                turn: first.turn,
                first: first.agent,
                then: then.agent,
            });
        });
    }

    /// Counts the passes whose reverse came in the same turn, on the pair that starts with the lower agent.
    fn add_bounces(&mut self) {
        self.passes.sort_unstable();
        for pass in self.passes.iter().filter(|pass| pass.first < pass.then) {
            let reverse = Pass {
                turn: pass.turn,
                first: pass.then,
                then: pass.first,
            };
            if self.passes.binary_search(&reverse).is_ok()
                && let Some(pair) = self.pairs.get_mut(&(pass.first, pass.then))
            {
                pair.bounces += u64::from(pair.bounced.is_first_in(self.conversations));
            }
        }
    }

    /// Counts the time that the router takes to send for a turn's first specialist.
    fn add_first_waits(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        for turn in runs.chunk_by(|a, b| a.turn == b.turn) {
            let router = &turn[0];
            if !traffic.is_specialist(router)
                && let Some(first) = turn.iter().find(|run| traffic.is_specialist(run))
                && let Some(asked) = router.start_time()
                && let Some(started) = first.start_time()
            {
                let wait = (started - asked).max(0) as u64;
                self.agents[first.agent as usize].wait.add(Some(wait));
            }
        }
    }

    /// Counts what shows only where an agent runs more than once: copies at the same time, and turns held.
    fn add_repeats(&mut self, runs: &[RunRecord], is_pipeline: bool) {
        let mut by_agent: Vec<&RunRecord> = runs.iter().collect();
        by_agent.sort_by_key(|run| run.agent);
        for own in by_agent.chunk_by(|a, b| a.agent == b.agent) {
            if own.len() == 1 {
                continue;
            }
            let agent = &mut self.agents[own[0].agent as usize];
            let copies = repeats::most_at_once(own);
            agent.parallel += u64::from(copies > 1);
            agent.most_copies = agent.most_copies.max(copies);
            // In a pipeline, code runs every stage again in each turn, and none of them holds the user.
            if !is_pipeline {
                match repeats::longest_stay(own) {
                    repeats::Stay::OneTurn => {}
                    repeats::Stay::FollowUp => agent.follow_ups += 1,
                    repeats::Stay::OneAnswer => agent.one_answer += 1,
                    repeats::Stay::Dialogue => agent.dialogues += 1,
                }
            }
        }
    }

    fn merge(mut self, other: Tally) -> Tally {
        self.traces += other.traces;
        self.conversations += other.conversations;
        self.simultaneous += other.simultaneous;
        self.period.merge(other.period);
        self.duration.merge(other.duration);
        self.examples.merge(&other.examples);
        self.chains = self.chains.merge(other.chains);
        for (own, other) in self.agents.iter_mut().zip(other.agents) {
            own.merge(other);
        }
        for (agents, other) in other.pairs {
            let pair = self.pairs.entry(agents).or_default();
            pair.conversations += other.conversations;
            pair.occurrences += other.occurrences;
            pair.handoffs += other.handoffs;
            pair.bounces += other.bounces;
            pair.gap.merge(other.gap);
        }
        self
    }
}

/// The nanoseconds that the user waited, if every run has times.
#[inline]
fn duration_of_turns(runs: &[RunRecord]) -> Option<u64> {
    let mut total: u64 = 0;
    for turn in runs.chunk_by(|a, b| a.turn == b.turn) {
        let start = turn[0].start_time()?;
        let mut end = start;
        for run in turn {
            run.duration()?;
            end = end.max(run.over_at());
        }
        total = total.saturating_add(end.abs_diff(start));
    }
    Some(total)
}

#[inline]
fn count_traces(runs: &[RunRecord]) -> u64 {
    if runs.iter().all(|run| run.trace == runs[0].trace) {
        return 1;
    }
    runs.iter()
        .map(|run| run.trace)
        .collect::<foldhash::HashSet<_>>()
        .len() as u64
}

/// Whether two logged calls share a timestamp, with no duration to order them by.
#[inline]
fn has_simultaneous_calls(runs: &[&RunRecord]) -> bool {
    runs.array_windows().any(|[run, next]| {
        run.via == Via::Logged && run.start == next.start && run.duration().is_none()
    })
}

/// The nanoseconds that it took to pass the work on.
#[inline]
fn gap_between(first: &RunRecord, then: &RunRecord) -> Option<u64> {
    let duration = first.duration()?;
    let gap = if then.via == Via::Handoff {
        // A handoff is one model call of the sender's.
        duration / i64::from(first.model_calls.max(1))
    } else {
        then.start - first.over_at()
    };
    Some(gap.max(0) as u64)
}

impl AgentTally {
    /// Its runs, with those that a calls file only implies.
    pub fn invocations(&self) -> u64 {
        self.runs + self.unlogged_runs
    }

    /// The conversations whose traces a report cites.
    pub fn cited(&self) -> &[u64] {
        let examples = self.examples.hashes();
        &examples[..examples.len().min(CITED_PER_AGENT)]
    }

    /// Notes that it took part in a conversation, and says whether that is news.
    #[inline]
    fn meet(&mut self, number: u64, conversation: u64) -> bool {
        let is_first = self.seen.is_first_in(number);
        if is_first {
            self.conversations += 1;
            self.examples.add(conversation);
        }
        is_first
    }

    #[inline]
    fn add_run(&mut self, run: &RunRecord, earlier: &[RunRecord]) {
        self.runs += 1;
        self.model_calls += u64::from(run.model_calls);
        self.input.add(run.input_tokens);
        self.output.add(run.output_tokens);
        self.cached += run.cached_tokens;
        self.duration
            .add(run.duration().map(|duration| duration as u64));
        self.tool_runs += u64::from(run.via == Via::Tool);
        self.handoff_runs += u64::from(run.via == Via::Handoff);
        self.failed_runs += u64::from(run.failed);
        self.tool_calls += u64::from(run.tool_calls);
        self.tool_errors += u64::from(run.tool_errors);
        if let Some(model) = run.model {
            *self.models.entry(model).or_default() += 1;
        }
        if let Some(caller) = run.caller {
            *self.callers.entry(caller).or_default() += 1;
        }
        self.sizes.add(run, earlier);
    }

    fn merge(&mut self, other: AgentTally) {
        self.runs += other.runs;
        self.conversations += other.conversations;
        self.unlogged_runs += other.unlogged_runs;
        self.model_calls += other.model_calls;
        self.input.merge(other.input);
        self.output.merge(other.output);
        self.cached += other.cached;
        self.duration.merge(other.duration);
        self.wait.merge(other.wait);
        self.tool_runs += other.tool_runs;
        self.handoff_runs += other.handoff_runs;
        self.failed_runs += other.failed_runs;
        self.tool_calls += other.tool_calls;
        self.tool_errors += other.tool_errors;
        self.dialogues += other.dialogues;
        self.one_answer += other.one_answer;
        self.follow_ups += other.follow_ups;
        self.parallel += other.parallel;
        self.most_copies = self.most_copies.max(other.most_copies);
        self.sizes.merge(other.sizes);
        for (model, runs) in other.models {
            *self.models.entry(model).or_default() += runs;
        }
        for (caller, runs) in other.callers {
            *self.callers.entry(caller).or_default() += runs;
        }
        self.examples.merge(&other.examples);
    }
}
