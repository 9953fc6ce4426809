//! From conversations to a verdict for each specialist, with its evidence.

mod chain_tally;
mod chains;
mod coupling;
mod drawing;
mod findings;
mod flow;
mod graph;
mod measures;
pub mod profile;
mod questions;
mod report;
mod succession;
mod tally;
mod verdict;
pub mod wording;
mod worklist;

use anyhow::Result;
pub use chains::chains;
pub use coupling::{Coupling, coupling};
pub use drawing::{EdgeKind, dot, edges, mermaid};
pub use flow::field_name;
pub use report::*;

use crate::config::{Config, Thresholds};
use crate::trace::{self, Format, Sample, Traffic};
use crate::words::{STAND_IN, STAND_IN_MODEL, count, list};
use tally::Tally;

/// Content is read for about this many model and tool calls, and for one conversation of each agent at least.
const SAMPLED_CALLS: u64 = 10_000;
/// From this many conversations, a trace is spread over so much of the files that each one read again counts.
const HEAVY_TRAFFIC: u64 = 10_000;
const SAMPLE_PER_AGENT_IN_HEAVY_TRAFFIC: usize = 4;

pub fn audit(traffic: &Traffic, config: &Config, thresholds: &Thresholds) -> Result<Audit> {
    let mut tally = Tally::of(traffic);
    let chains = std::mem::take(&mut tally.chains).into_chains();
    let sampled = choose_sample(traffic, &tally);
    let cited = tally
        .agents
        .iter()
        .flat_map(|agent| agent.examples.hashes().iter().take(3));
    let of_chains = chains::examples(&chains);
    let cited = cited
        .chain(&of_chains)
        .map(|conversation| traffic.trace_of(*conversation));
    let with_content = [
        &sampled[..],
        if tally.conversations < HEAVY_TRAFFIC {
            &of_chains
        } else {
            &[]
        },
    ]
    .concat();
    let sample = traffic.sample(cited, &with_content)?;
    let cite = |conversations: &[u64]| {
        conversations
            .iter()
            .take(3)
            .map(|hash| sample.id(traffic.trace_of(*hash)).to_owned())
            .filter(|id| !id.is_empty())
            .collect()
    };

    let definitions = trace::definitions(traffic, &config.root);
    let mut agents = measures::of_agents(traffic, &mut tally, &sample, &sampled);
    for (agent, counts) in agents.iter_mut().zip(&tally.agents) {
        agent.example_traces = cite(counts.examples.hashes());
        agent.built_in = traffic.intake.formats.contains_key(&Format::ClaudeCode)
            && trace::is_built_in(&agent.name)
            && !definitions.contains_key(&agent.name);
        if let Some(definition) = definitions.get(&agent.name) {
            agent.tools.extend(
                definition
                    .tools
                    .iter()
                    .filter(|tool| !agent.tools.contains(tool))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
            agent.model = agent.model.take().or(definition.model.clone());
        }
    }
    let graph = graph::Graph::of(traffic, &tally, &chains);
    let mut pairs = graph.pairs(&flow::find(traffic, &sample, &sampled));
    verdict::judge(
        &mut agents,
        &mut pairs,
        tally.conversations,
        config,
        thresholds,
    );
    let open_questions = questions::raise(&mut agents, traffic, config, thresholds);
    let worklist = worklist::plan(&agents, &pairs, &open_questions, &tally, &chains);
    agents.retain(|agent| agent.conversations > 0);
    agents.sort_by(|a, b| {
        (a.verdict, b.conversations, &a.name).cmp(&(b.verdict, a.conversations, &b.name))
    });

    let total = |of: fn(&AgentReport) -> Option<u64>, unowned: u64| {
        agents
            .iter()
            .filter_map(of)
            .chain((unowned > 0).then_some(unowned))
            .reduce(|a, b| a + b)
    };
    let mut audit = Audit {
        traces: tally.traces,
        conversations: tally.conversations,
        first_ts: tally.first.and_then(trace::format_time),
        last_ts: tally.last.and_then(trace::format_time),
        formats: traffic.intake.summary(),
        entry_agents: agents
            .iter()
            .filter(|agent| agent.is_entry)
            .map(|agent| agent.name.clone())
            .collect(),
        pipeline: traffic.is_pipeline,
        input_tokens: total(
            |agent| agent.input_tokens,
            traffic.intake.gaps.unowned_input,
        ),
        output_tokens: total(
            |agent| agent.output_tokens,
            traffic.intake.gaps.unowned_output,
        ),
        nothing_to_judge: nothing_to_judge(traffic, &agents),
        warnings: Vec::new(),
        never_ran: definitions
            .keys()
            .filter(|name| !traffic.agents.contains(name))
            .cloned()
            .collect(),
        bounces: graph.bounces(),
        together: graph.together(),
        chains: chains::report(traffic, &chains, &sample),
        findings: Vec::new(),
        profiles: Default::default(),
        thresholds: thresholds.clone(),
        agents,
        pairs,
        worklist,
        open_questions,
    };
    audit.profiles = profile::of(traffic, &sample, &sampled, config, &definitions)?;
    audit.findings = findings::find(&audit, traffic, &sample, &sampled, config);
    audit.warnings = warnings(
        traffic,
        &audit,
        config,
        &tally,
        has_content(traffic, &sample, &sampled),
    );
    Ok(audit)
}

/// Takes each agent's conversations in turn, lowest hash first, so that a rare agent is covered too.
fn choose_sample(traffic: &Traffic, tally: &Tally) -> Vec<u64> {
    let (mut chosen, mut calls) = (std::collections::BTreeSet::new(), 0);
    let is_heavy = tally.conversations >= HEAVY_TRAFFIC;
    for rank in 0..if is_heavy {
        SAMPLE_PER_AGENT_IN_HEAVY_TRAFFIC
    } else {
        tally::SAMPLE_PER_AGENT
    } {
        for conversation in tally
            .agents
            .iter()
            .filter_map(|agent| agent.examples.hashes().get(rank))
        {
            if (rank == 0 || calls < SAMPLED_CALLS) && chosen.insert(*conversation) {
                calls += traffic
                    .conversation(*conversation)
                    .iter()
                    .map(|run| u64::from(run.model_calls + run.tool_calls))
                    .sum::<u64>();
            }
        }
    }
    chosen.into_iter().collect()
}

/// Whether any content was found, and whether any of it was cut.
fn has_content(traffic: &Traffic, sample: &Sample, sampled: &[u64]) -> (bool, bool) {
    let runs = sampled
        .iter()
        .flat_map(|hash| traffic.conversation(*hash))
        .filter_map(|run| sample.content(run));
    let contents = runs.flat_map(|run| {
        run.model_calls
            .iter()
            .chain(run.tools.iter().map(|tool| &tool.content))
    });
    contents.fold((false, false), |(found, cut), content| {
        (
            found
                || !content.prompts.is_empty()
                || content.reply.is_some()
                || !content.arguments.is_null(),
            cut || content.partial,
        )
    })
}

fn nothing_to_judge(traffic: &Traffic, agents: &[AgentReport]) -> Option<String> {
    let intake = &traffic.intake;
    let names: Vec<_> = agents.iter().map(|agent| &agent.name).collect();
    let export_again = intake.advice(Format::to_get_everything);
    Some(match agents {
        _ if agents.iter().any(|agent| !agent.is_entry) => return None,
        [] if intake.formats.is_empty() => {
            "The input is empty, so there is nothing to judge. Name a file or folder that holds traces.".into()
        }
        [] if intake.gaps.filtered_out > 0 || !traffic.agents.is_empty() => {
            "No trace passes the filters, so there is nothing to judge. Widen --since, --until or --where.".into()
        }
        _ if intake.gaps.traces_with_children == 0 && intake.has_spans() => {
            format!("The export holds root spans only, so no specialist can be seen. {export_again}")
        }
        [] => {
            "The export holds no agents, so there is nothing to judge. docs/traces.md says which spans mark one.".into()
        }
        [only] => {
            format!("This is a single-agent system: {} does all the work, so there is nothing to fold.", only.name)
        }
        _ => format!(
            "{} each work alone: no conversation holds two of them, so there is nothing to judge. If one calls the others, name it with --entry. {}",
            list(&names, 8),
            intake.advice(Format::to_get_conversations),
        ),
    })
}

fn warnings(
    traffic: &Traffic,
    audit: &Audit,
    config: &Config,
    tally: &Tally,
    (has_content, is_cut): (bool, bool),
) -> Vec<String> {
    let mut warnings = traffic.intake.omissions();
    let mut warn = |holds: bool, warning: String| warnings.extend(holds.then_some(warning));
    let names = |holds: &dyn Fn(&AgentReport) -> bool| {
        audit
            .agents
            .iter()
            .filter(|agent| holds(agent))
            .map(|agent| agent.name.clone())
            .collect::<Vec<_>>()
    };
    let judges = audit.nothing_to_judge.is_none();
    warn(audit.pipeline, "No agent routes here: code orders them, as in a pipeline. Every stage is judged. If one is a router, name it with --entry.".into());
    warn(
        judges && !audit.pipeline && audit.entry_agents.is_empty(),
        "The calls name no router, so every agent is judged. If one is the router, name it with --entry.".into(),
    );
    warn(
        judges && audit.conversations < audit.thresholds.min_conversations,
        format!(
            "Small sample: {}. Under {}, no verdict has high confidence. Export a longer period.",
            count(audit.conversations, "conversation"),
            audit.thresholds.min_conversations
        ),
    );
    warn(
        judges && !has_content,
        format!(
            "No prompts or tool values were found, so values that travel between agents cannot be seen. {}",
            traffic.intake.advice(Format::to_get_content)
        ),
    );
    warn(
        is_cut,
        "Some content is partial: its JSON was cut short. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and trace again."
            .into(),
    );
    warn(
        tally.simultaneous > 0,
        format!(
            "Calls with the same timestamp, in {}, have no order and form no pair. Log times to the millisecond.",
            count(tally.simultaneous, "conversation")
        ),
    );
    warn(
        audit
            .agents
            .iter()
            .any(|agent| agent.model.as_deref() == Some(STAND_IN_MODEL)),
        STAND_IN.into(),
    );
    let unknown = names(&|agent| agent.runs_without_tokens > 0 && traffic.intake.has_spans());
    warn(
        !unknown.is_empty(),
        format!(
            "Tokens are unknown for some or all runs of {}, so the totals are lower bounds. {}",
            list(&unknown, 8),
            traffic.intake.advice(Format::to_get_everything)
        ),
    );
    let generic = names(&|agent| {
        !agent.is_entry && (trace::is_generic(&agent.name) || agent.name == "unnamed agent")
    });
    warn(
        !generic.is_empty(),
        format!(
            "{} is a framework's default name, and may stand for several agents. Name them in the app, or map it with --alias.",
            list(&generic, 8)
        ),
    );
    let unseen: Vec<_> = config
        .agents
        .keys()
        .filter(|name| !traffic.agents.contains(name))
        .collect();
    warn(
        judges && !unseen.is_empty(),
        format!(
            "onefold.toml describes {}, which the traces do not name. Check the spelling, or add `aliases`.",
            list(&unseen, 8)
        ),
    );
    warn(
        !audit.never_ran.is_empty(),
        format!(
            "Defined, but never ran: {}. Sharpen their descriptions, or delete them.",
            list(&audit.never_ran, 20)
        ),
    );
    if judges {
        warnings.extend(traffic.intake.blind_spots());
    }
    warnings
}
