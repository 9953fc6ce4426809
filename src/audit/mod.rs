//! From conversations to a verdict for each specialist, with its evidence.
//!
//! A [`Study`] runs the stages in order: count every conversation, read a sample again for its content, measure,
//! judge, list the work, and write the report.

mod advice;
mod agent_report;
mod audience;
mod business;
mod chain_tally;
mod chains;
mod counters;
mod coupling;
mod drawing;
mod findings;
mod flow;
mod graph;
mod hazards;
mod measures;
pub mod profile;
mod repeats;
mod report;
mod run_sizes;
mod sampled;
mod sampling;
mod subagents;
mod succession;
mod tally;
mod turns;
mod unowned;
mod used_tools;
mod values;
mod verdict;
mod volume;
mod warnings;
pub mod wording;
mod worklist;

use anyhow::Result;
pub use business::{Business, Saving, Savings, Summary};
pub use chains::{Chains, chains};
pub use coupling::{Coupling, coupling};
pub use drawing::{EdgeKind, dot, edges, mermaid};
pub use findings::MISSING_TARGET;
pub use report::*;
pub use subagents::{ModelCost, Subagent};
pub use used_tools::UsedTool;
pub use volume::Volume;

use crate::config::{Config, Thresholds};
use crate::forecast::{Forecaster, Weighted};
use crate::prices::Prices;
use crate::recording::Private;
use crate::trace::{self, Sample, Traffic};
use audience::Audience;
use chain_tally::Chain;
use graph::Graph;
use sampling::Drawn;
use tally::Tally;
use warnings::Limits;

/// Judges every agent in the traffic. The audit may go into a file that is meant for git.
pub fn audit(traffic: &Traffic, config: &Config, thresholds: &Thresholds) -> Result<Audit> {
    Study::of(traffic)?.shareable(config, thresholds)
}

/// The traffic, counted and sampled once for any number of reports.
pub struct Study<'a> {
    traffic: &'a Traffic,
    tally: Tally,
    chains: Vec<Chain>,
    chosen: Vec<u64>,
    drawn: Vec<Drawn>,
    with_rare_tools: Vec<u64>,
    sample: Sample,
}

impl<'a> Study<'a> {
    pub fn of(traffic: &'a Traffic) -> Result<Self> {
        let mut tally = Tally::of(traffic);
        let chains = std::mem::take(&mut tally.chains).into_chains();
        let chosen = sampling::choose(traffic, &tally);
        let drawn = sampling::draw(traffic, &tally, &chosen);
        let with_rare_tools = traffic.conversations_with_other_tools(&Vec::from_iter(
            drawn.iter().map(|own| own.conversation),
        ));
        let sample = sampling::read(traffic, &tally, &chains, &drawn, &with_rare_tools)?;
        Ok(Study {
            traffic,
            tally,
            chains,
            chosen,
            drawn,
            with_rare_tools,
            sample,
        })
    }

    /// The sampled conversations, each weighted by the share of the traffic that it stands for.
    pub fn recordings(&self) -> Vec<Weighted<'_>> {
        let weighted = |drawn: &Drawn| {
            let recording = self.sample.recording(drawn.conversation)?;
            Some(Weighted {
                recording,
                weight: drawn.weight,
            })
        };
        self.drawn.iter().filter_map(weighted).collect()
    }

    /// The sample, and then a conversation for each tool that it lacks. Those stand for themselves alone.
    pub fn recordings_with_every_tool(&self) -> Vec<Weighted<'_>> {
        let rare = self.with_rare_tools.iter();
        let rare = rare.filter_map(|conversation| self.sample.recording(*conversation));
        let mut recordings = self.recordings();
        recordings.extend(rare.map(|recording| Weighted {
            recording,
            weight: 1.0,
        }));
        recordings
    }

    pub fn used_tools(&self) -> Vec<UsedTool> {
        let recordings = self.recordings_with_every_tool();
        used_tools::used_in(recordings.iter().map(|own| own.recording))
    }

    /// A model that `prices` leaves out has the price that the sample's recorded costs show, if any.
    pub fn forecaster(&self, mut prices: Prices) -> Forecaster {
        let recordings = self.recordings();
        let calls = recordings
            .iter()
            .flat_map(|own| own.recording.model_steps());
        prices.add_recorded(calls.map(|(_, call)| call));
        let Tally {
            conversations,
            duration,
            ..
        } = self.tally;
        let seconds = duration.mean_seconds();
        Forecaster::new(self.traffic, &recordings, conversations, seconds, prices)
    }

    /// What the app is built with.
    pub fn stack(&self) -> trace::Stack {
        self.sample.stack
    }

    pub fn volume(&self, config: &Config) -> Volume {
        let first = self.tally.period.first.and_then(trace::format_time);
        let last = self.tally.period.last.and_then(trace::format_time);
        let days = volume::days_between(first.as_deref(), last.as_deref());
        Volume::new(self.tally.conversations, days, config)
    }

    /// The audit for the plan, its record and the web page.
    pub fn shareable(&self, config: &Config, thresholds: &Thresholds) -> Result<Audit> {
        write_audit(self, Audience::Anyone, config, thresholds)
    }

    /// The same verdicts, with the traces' own ids, keys and file names.
    pub fn for_terminal(&self, config: &Config, thresholds: &Thresholds) -> Result<Private<Audit>> {
        write_audit(self, Audience::Terminal, config, thresholds).map(Private::new)
    }
}

fn write_audit(
    study: &Study,
    audience: Audience,
    config: &Config,
    thresholds: &Thresholds,
) -> Result<Audit> {
    let Study {
        traffic,
        tally,
        chains,
        chosen,
        sample,
        ..
    } = study;
    let sampled = sampled::Sampled::of(traffic, sample, chosen, audience);

    let definitions = trace::definitions(traffic, &config.root);
    let profiles = profile::of(traffic, &sampled, config, &definitions)?;
    // A share that decides a verdict is taken from every conversation that was read.
    let drawn = Vec::from_iter(study.drawn.iter().map(|drawn| drawn.conversation));
    let all_read = sampled::Sampled::of(traffic, sample, &drawn, audience);
    let turns = turns::of_agents(tally, &all_read, config);
    let measures = measures::of_agents(traffic, tally, &sampled, &turns, &definitions);
    let graph = Graph::of(traffic, tally, chains);
    let pairs = graph.pairs(&flow::find(traffic, &all_read));

    let total = tally.conversations;
    let forecaster = study.forecaster(Prices::of(config));
    let mut verdicts = verdict::judge(&measures, &pairs, &graph, traffic, config, thresholds);
    let advice = advice::advise(&mut verdicts, &forecaster, thresholds)?;
    let open_questions = verdicts.open_questions();
    let worklist = worklist::items(&advice, &verdicts, &open_questions, chains, total);

    let agents = agent_report::of_agents(&verdicts.judgements, &forecaster, total, thresholds);
    let mut findings = findings::in_calls(traffic, &sampled);
    findings.extend(findings::in_prompts(&agents, &profiles, config));
    findings.extend(findings::missing_targets(&profiles, audience));
    findings.extend(findings::shared_tools(traffic, &profiles));
    findings.extend(findings::too_many_tools(&agents, &advice));

    let planned: Vec<_> = worklist.iter().map(WorkItem::planned).collect();
    let forecast = forecaster.forecast(&planned)?;
    let business = Business::of(&forecaster, &forecast, study.volume(config));
    let subagents = subagents::of(traffic, &sampled, &definitions, &Prices::of(config));

    let mut never_ran: Vec<String> = definitions.into_keys().collect();
    never_ran.retain(|name| !traffic.agents.contains(name));
    let limits = Limits {
        traffic,
        config,
        thresholds,
        tally,
        sampled: &sampled,
        agents: &agents,
        never_ran: &never_ran,
        unowned: verdicts.unowned,
    };
    let gaps = &traffic.intake.gaps;
    let inputs = agents.iter().map(|agent| agent.input_tokens);
    let outputs = agents.iter().map(|agent| agent.output_tokens);
    let entries = agents.iter().filter(|agent| agent.is_entry);
    Ok(Audit {
        traces: tally.traces,
        conversations: total,
        first_ts: tally.period.first.and_then(trace::format_time),
        last_ts: tally.period.last.and_then(trace::format_time),
        formats: traffic.intake.summary(),
        entry_agents: entries.map(|agent| agent.name.clone()).collect(),
        pipeline: traffic.is_pipeline,
        input_tokens: total_tokens(inputs, gaps.unowned_input),
        output_tokens: total_tokens(outputs, gaps.unowned_output),
        nothing_to_judge: limits.nothing_to_judge(),
        warnings: limits.warnings(),
        alerts: limits.alerts(),
        inferred: limits.inferred(),
        unowned: verdicts.unowned,
        pairs: with_merges(&pairs, &verdicts.merges.by_pair),
        together: graph.together(),
        bounces: graph.bounces(),
        chains: chains::report(traffic, chains, sample, audience),
        used_tools: study.used_tools(),
        thresholds: thresholds.clone(),
        business: Some(business),
        subagents,
        agents,
        worklist,
        open_questions,
        findings,
        never_ran,
        profiles,
        stack: sample.stack,
    })
}

/// The sum of the agents' known counts and the tokens that no agent owns. `None` if nothing was counted.
fn total_tokens(of_agents: impl Iterator<Item = Option<u64>>, unowned: u64) -> Option<u64> {
    match of_agents.flatten().reduce(|sum, count| sum + count) {
        Some(owned) => Some(owned + unowned),
        None if unowned > 0 => Some(unowned),
        None => None,
    }
}

/// The pairs, each saying whether it is the reason for a merge.
fn with_merges(pairs: &[Pair], merges: &[bool]) -> Vec<Pair> {
    let marked = pairs.iter().zip(merges).map(|(pair, &merges)| Pair {
        merges,
        ..pair.clone()
    });
    marked.collect()
}
