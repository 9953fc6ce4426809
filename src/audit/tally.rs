//! Counts over every conversation. All sums are integers, so no order of reading changes them.

use foldhash::HashMap;

use super::chain_tally::{ChainTally, Examples};
use super::succession;
use crate::recording::Via;
use crate::trace::{Agent, RunRecord, Traffic};

pub const SAMPLE_PER_AGENT: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub total: u128,
    pub count: u64,
}

impl Sum {
    #[inline]
    fn add(&mut self, value: Option<u64>) {
        self.total += u128::from(value.unwrap_or(0));
        self.count += u64::from(value.is_some());
    }

    pub fn merge(&mut self, other: Sum) {
        self.total += other.total;
        self.count += other.count;
    }

    pub fn known(self) -> Option<u64> {
        (self.count > 0).then_some(self.total as u64)
    }

    /// For a sum of nanoseconds.
    pub fn mean_seconds(self) -> Option<f64> {
        (self.count > 0).then(|| self.total as f64 / self.count as f64 / 1e9)
    }
}

#[derive(Clone, Default)]
pub struct AgentTally {
    pub runs: u64,
    pub conversations: u64,
    /// Where it shows only as the caller of others, as a router in a calls file does.
    pub unlogged_runs: u64,
    pub model_calls: u64,
    pub input: Sum,
    pub output: Sum,
    pub cached: u64,
    pub duration: Sum,
    /// From the start of the turn or the end of the specialist before, to its own start.
    pub wait: Sum,
    pub tool_runs: u64,
    pub handoff_runs: u64,
    pub failed_runs: u64,
    pub tool_calls: u64,
    pub tool_errors: u64,
    pub several_turns: u64,
    pub follow_ups: u64,
    pub parallel: u64,
    pub most_copies: u32,
    pub added: Vec<u32>,
    pub own_start: Vec<u32>,
    pub returns: Vec<u32>,
    /// The input of runs whose model calls were not recorded.
    pub totals: Vec<u32>,
    pub models: HashMap<u32, u64>,
    pub callers: HashMap<Agent, u64>,
    pub examples: Examples<SAMPLE_PER_AGENT>,
    /// The number of the conversation or trace that it was last seen in.
    seen_in: u64,
    called_in: u64,
}

#[derive(Clone, Default)]
pub struct PairTally {
    pub conversations: u64,
    pub occurrences: u64,
    pub handoffs: u64,
    pub gap: Sum,
    /// The conversations in which the reverse came in the same turn.
    pub bounces: u64,
    seen_in: u64,
    bounced_in: u64,
}

#[derive(Default)]
pub struct Tally {
    pub traces: u64,
    pub conversations: u64,
    /// The conversations in which two logged calls share a timestamp.
    pub simultaneous: u64,
    pub first: Option<i64>,
    pub last: Option<i64>,
    pub agents: Vec<AgentTally>,
    pub pairs: HashMap<(Agent, Agent), PairTally>,
    pub chains: ChainTally,
    /// This conversation's `(turn, first, then)`.
    steps: Vec<(u32, Agent, Agent)>,
}

fn clamped(tokens: u64) -> u32 {
    tokens.min(u32::MAX.into()) as u32
}

impl Tally {
    pub fn of(traffic: &Traffic) -> Self {
        let new = || Tally {
            agents: vec![AgentTally::default(); traffic.agents.len()],
            ..Tally::default()
        };
        traffic.fold(new, |tally, runs| tally.add(traffic, runs), Tally::merge)
    }

    fn add(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        self.conversations += 1;
        let traces = count_traces(runs);
        self.traces += traces;
        let mut repeats = false;
        for (index, run) in runs.iter().enumerate() {
            let agent = &mut self.agents[run.agent as usize];
            repeats |= !agent.meet(self.conversations, run.conversation);
            agent.add_run(run, &runs[..index]);
            if let Some(start) = run.start_time() {
                self.first = Some(self.first.map_or(start, |first| first.min(start)));
                self.last = self.last.max(Some(start));
            }
        }
        for caller in runs
            .iter()
            .filter_map(|run| run.caller.filter(|_| run.via == Via::Logged))
        {
            let caller = &mut self.agents[caller as usize];
            if caller.called_in != self.conversations
                && caller.meet(self.conversations, runs[0].conversation)
            {
                caller.unlogged_runs += traces;
            }
            caller.called_in = self.conversations;
        }
        let mut specialists = smallvec::SmallVec::<[&RunRecord; 16]>::new();
        specialists.extend(runs.iter().filter(|run| traffic.is_specialist(run)));
        self.chains
            .add(runs[0].conversation, specialists.iter().copied());
        self.simultaneous += u64::from(specialists.windows(2).any(|two| {
            two[0].via == Via::Logged && two[0].start == two[1].start && two[0].duration().is_none()
        }));
        self.add_pairs(&specialists);
        if runs[0].via != Via::Logged {
            self.add_first_waits(traffic, runs);
        }
        if repeats {
            self.add_repeats(runs, traffic.is_pipeline);
        }
    }

    fn add_pairs(&mut self, specialists: &[&RunRecord]) {
        self.steps.clear();
        succession::for_each(specialists, |first, then| {
            let is_handoff = then.via == Via::Handoff;
            // A handoff is one model call of the sender's.
            let gap = first.duration().map(|own| {
                if is_handoff {
                    own / i64::from(first.model_calls.max(1))
                } else {
                    then.start - first.over_at()
                }
            });
            let gap = gap.map(|gap| gap.max(0) as u64);
            self.agents[then.agent as usize].wait.add(gap);
            if first.agent != then.agent {
                let pair = self.pairs.entry((first.agent, then.agent)).or_default();
                pair.conversations += u64::from(
                    std::mem::replace(&mut pair.seen_in, self.conversations) != self.conversations,
                );
                pair.occurrences += 1;
                pair.handoffs += u64::from(is_handoff);
                pair.gap.add(gap);
                self.steps.push((first.turn, first.agent, then.agent));
            }
        });
        self.steps.sort_unstable();
        for (turn, first, then) in self.steps.iter().filter(|(_, first, then)| first < then) {
            if self.steps.binary_search(&(*turn, *then, *first)).is_ok()
                && let Some(pair) = self.pairs.get_mut(&(*first, *then))
            {
                pair.bounces += u64::from(
                    std::mem::replace(&mut pair.bounced_in, self.conversations)
                        != self.conversations,
                );
            }
        }
    }

    /// The time that the router takes to send for a turn's first specialist.
    fn add_first_waits(&mut self, traffic: &Traffic, runs: &[RunRecord]) {
        for turn in runs
            .chunk_by(|a, b| a.turn == b.turn)
            .filter(|turn| !traffic.is_specialist(&turn[0]))
        {
            if let Some(first) = turn.iter().find(|run| traffic.is_specialist(run)) {
                let wait = first
                    .start_time()
                    .zip(turn[0].start_time())
                    .map(|(own, router)| (own - router).max(0) as u64);
                self.agents[first.agent as usize].wait.add(wait);
            }
        }
    }

    /// What shows only where an agent runs more than once: copies at the same time, and turns held.
    fn add_repeats(&mut self, runs: &[RunRecord], is_pipeline: bool) {
        let mut by_agent: Vec<&RunRecord> = runs.iter().collect();
        by_agent.sort_by_key(|run| run.agent);
        for own in by_agent
            .chunk_by(|a, b| a.agent == b.agent)
            .filter(|own| own.len() > 1)
        {
            let agent = &mut self.agents[own[0].agent as usize];
            let copies = most_at_once(own);
            agent.parallel += u64::from(copies > 1);
            agent.most_copies = agent.most_copies.max(copies);
            let held = own.chunk_by(|a, b| a.turn == b.turn).collect::<Vec<_>>();
            let faces_user = |turn: &[&RunRecord]| {
                !is_pipeline && matches!(turn[0].via, Via::Start | Via::Handoff)
            };
            let stretches = held
                .chunk_by(|before, next| next[0].turn == before[0].turn + 1 && faces_user(next));
            let (longest, job) = stretches
                .map(|stretch| (stretch.len(), job_turns(stretch)))
                .fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
            agent.several_turns += u64::from(job > 1);
            agent.follow_ups += u64::from(job <= 1 && longest > 1);
        }
    }

    fn merge(mut self, other: Tally) -> Tally {
        self.traces += other.traces;
        self.conversations += other.conversations;
        self.simultaneous += other.simultaneous;
        self.first = self.first.into_iter().chain(other.first).min();
        self.last = self.last.max(other.last);
        self.chains = self.chains.merge(other.chains);
        self.agents
            .iter_mut()
            .zip(other.agents)
            .for_each(|(own, other)| own.merge(other));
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

/// A last turn in which the agent used no tool may be a closing "thanks", so it is not counted as its job.
fn job_turns(stretch: &[&[&RunRecord]]) -> usize {
    let works = |turn: &&[&RunRecord]| turn.iter().any(|run| run.tool_calls > 0);
    stretch.len() - usize::from(!stretch.last().is_some_and(works))
}

fn most_at_once(own: &[&RunRecord]) -> u32 {
    let mut running: Vec<&RunRecord> = Vec::new();
    let mut most = 0;
    for run in own
        .iter()
        .filter(|run| run.over_at() > run.start && run.caller != Some(run.agent))
    {
        running.retain(|earlier| earlier.turn == run.turn && !earlier.precedes(run));
        running.push(run);
        most = most.max(running.len() as u32);
    }
    most
}

impl AgentTally {
    /// Says whether this is its first run in the conversation.
    #[inline]
    fn meet(&mut self, number: u64, conversation: u64) -> bool {
        let is_first = std::mem::replace(&mut self.seen_in, number) != number;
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
        run.model
            .into_iter()
            .for_each(|model| *self.models.entry(model).or_default() += 1);
        run.caller
            .into_iter()
            .for_each(|caller| *self.callers.entry(caller).or_default() += 1);
        let Some(context) = run.context else {
            return self.totals.extend(run.input_tokens.map(clamped));
        };
        // It cannot have inherited more than the agents just before it had seen.
        let seen_before = earlier
            .iter()
            .rev()
            .take(8)
            .filter_map(|other| other.context)
            .map(|other| other.peak.saturating_add(other.last_output))
            .max();
        let own_start = seen_before.map_or(0, |seen| context.first.saturating_sub(seen));
        self.added.push(
            context.peak - context.first
                + if context.read_before_first {
                    own_start
                } else {
                    0
                },
        );
        self.own_start.push(own_start);
        self.returns.push(context.last_output);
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
        self.several_turns += other.several_turns;
        self.follow_ups += other.follow_ups;
        self.parallel += other.parallel;
        self.most_copies = self.most_copies.max(other.most_copies);
        self.added.extend(other.added);
        self.own_start.extend(other.own_start);
        self.returns.extend(other.returns);
        self.totals.extend(other.totals);
        other
            .models
            .into_iter()
            .for_each(|(model, runs)| *self.models.entry(model).or_default() += runs);
        other
            .callers
            .into_iter()
            .for_each(|(caller, runs)| *self.callers.entry(caller).or_default() += runs);
        self.examples.merge(&other.examples);
    }
}
