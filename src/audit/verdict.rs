//! The verdict rules, and the evidence for each. `docs/verdicts.md` gives the reasons for them.

use foldhash::HashSet;

use super::graph::merge_groups;
use super::report::{AgentReport, Pair, Reads};
use crate::change::{Confidence, Verdict};
use crate::config::{AgentConfig, Config, Thresholds};
use crate::stats::share_interval;
use crate::words::{about, count, list, percent};

const SIGNIFICANCE: f64 = 0.05;
/// An agent reads "far more" than it hands back from this ratio.
const READ_TO_RETURN: f64 = 4.0;
/// With fewer conversations than this, an agent's verdict has low confidence; with twice as many, high.
const FEW: u64 = 5;

/// What a pair's counts say about merging it.
#[derive(Clone, Copy, PartialEq)]
enum Bond {
    Loose,
    /// The commoner agent is nearly as frequent without the rarer one.
    Chance,
    /// Too few conversations to rule chance out.
    Unproven,
    /// Both run in nearly every conversation, so only their order is evidence.
    FixedOrder,
    BeyondChance,
    ValueTravels,
}

fn bond(pair: &Pair, total: u64, thresholds: &Thresholds) -> Bond {
    let carried = pair.values.first().map_or(0, |flow| flow.conversations);
    let in_nearly_all = pair.rarer_conversations * 20 >= total * 19;
    let order_is_fixed = pair.conversations >= FEW && pair.reversed * 10 <= pair.conversations;
    match pair.without_rarer {
        _ if pair.coupling < thresholds.min_coupling || pair.share < thresholds.min_share => {
            Bond::Loose
        }
        _ if carried >= 2 && carried * 2 >= pair.sampled => Bond::ValueTravels,
        _ if in_nearly_all && order_is_fixed => Bond::FixedOrder,
        _ if in_nearly_all => {
            if pair.conversations < FEW {
                Bond::Unproven
            } else {
                Bond::Chance
            }
        }
        Some(without) if pair.with_rarer < thresholds.min_lift * without => Bond::Chance,
        _ if pair.p_value > SIGNIFICANCE => Bond::Unproven,
        _ => Bond::BeyondChance,
    }
}

impl AgentReport {
    pub(super) fn doubt(&mut self, most: Confidence, reason: impl Into<String>) {
        self.confidence = self.confidence.min(most);
        self.doubts.push(reason.into());
    }

    fn decide(&mut self, verdict: Verdict, evidence: String, would_change: String) {
        (self.verdict, self.would_change) = (verdict, would_change);
        self.evidence.insert(0, evidence);
    }

    fn of_its(&self, conversations: u64) -> String {
        format!(
            "{conversations} of its {}",
            count(self.conversations, "conversation")
        )
    }
}

pub fn judge(
    agents: &mut [AgentReport],
    pairs: &mut [Pair],
    total: u64,
    config: &Config,
    thresholds: &Thresholds,
) {
    let mut undecided = HashSet::default();
    for agent in agents.iter_mut() {
        let declared = config.agent(&agent.name);
        if !by_declaration(agent, &declared) {
            weigh_sample(agent, total, thresholds);
            undecided
                .extend((!by_own_shape(agent, &declared, thresholds)).then(|| agent.name.clone()));
        }
    }
    for pair in pairs.iter_mut() {
        let binds = matches!(
            bond(pair, total, thresholds),
            Bond::FixedOrder | Bond::BeyondChance | Bond::ValueTravels
        );
        pair.merges = binds && undecided.contains(&pair.first) && undecided.contains(&pair.then);
    }
    let is_told_to_merge = |name: &String| {
        config
            .agents
            .get(name)
            .is_some_and(|declared| declared.verdict == Some(Verdict::Merge))
    };
    for name in config.agents.keys().filter(|name| is_told_to_merge(name)) {
        let partner = |pair: &Pair| {
            [(&pair.first, &pair.then), (&pair.then, &pair.first)]
                .into_iter()
                .find(|(own, _)| *own == name)
                .map(|(_, other)| other.clone())
        };
        let rank = |pair: &Pair| {
            partner(pair).map(|other| (is_told_to_merge(&other), undecided.contains(&other)))
        };
        let best = pairs
            .iter_mut()
            .rev()
            .filter(|pair| rank(pair) > Some((false, false)))
            .max_by_key(|pair| rank(pair));
        best.into_iter().for_each(|pair| pair.merges = true);
    }
    let groups = merge_groups(pairs);
    for agent in agents.iter_mut() {
        if let Some(group) = groups
            .iter()
            .find(|group| group.contains(&agent.name.as_str()))
        {
            agent.merge_with = group
                .iter()
                .filter(|other| **other != agent.name)
                .map(|other| other.to_string())
                .collect();
            agent.merge_with.sort();
        } else if agent.verdict == Verdict::Merge {
            agent.doubt(
                Confidence::Low,
                "it follows no specialist that it could merge with, so it has no work item",
            );
        }
        if undecided.contains(&agent.name) {
            let own = pairs
                .iter()
                .filter(|pair| pair.first == agent.name || pair.then == agent.name);
            let bonds: Vec<_> = own
                .map(|pair| (pair, bond(pair, total, thresholds)))
                .filter(|(_, bond)| *bond != Bond::Loose)
                .collect();
            if agent.merge_with.is_empty() {
                fold(agent, &bonds, thresholds)
            } else {
                merge(agent, &bonds, thresholds)
            }
        }
        add_facts(agent);
    }
}

fn by_declaration(agent: &mut AgentReport, declared: &AgentConfig) -> bool {
    let undo = |key: &str| format!("Taking `{key}` out of onefold.toml.");
    if agent.is_entry {
        agent.decide(
            Verdict::Main,
            "conversations begin here".into(),
            "Naming another agent with --entry.".into(),
        );
    } else if let Some(verdict) = declared.verdict {
        agent.decide(
            verdict,
            format!(
                "overruled: {}",
                declared.reason.as_deref().unwrap_or_default()
            ),
            undo("verdict"),
        );
    } else if declared.external == Some(true) {
        let owner = declared
            .owner
            .as_ref()
            .map(|owner| format!(", run by {owner}"))
            .unwrap_or_default();
        agent.decide(
            Verdict::Keep,
            format!("declared external{owner}"),
            undo("external"),
        );
    } else if declared.talks_to_user == Some(true) {
        agent.decide(
            Verdict::Keep,
            "declared to talk to the user".into(),
            undo("talks_to_user"),
        );
    }
    !agent.evidence.is_empty()
}

fn weigh_sample(agent: &mut AgentReport, total: u64, thresholds: &Thresholds) {
    let seen = format!(
        "small sample: seen in {}",
        count(agent.conversations, "conversation")
    );
    match agent.conversations {
        ..FEW => agent.doubt(Confidence::Low, seen),
        own if own < 2 * FEW => agent.doubt(Confidence::Medium, seen),
        _ if total < thresholds.min_conversations => agent.doubt(
            Confidence::Medium,
            format!("small sample: {} in all", count(total, "conversation")),
        ),
        _ => {}
    }
}

fn reads_text(reads: &Reads) -> String {
    match reads.returns {
        Some(returns) => format!(
            "reads {} tokens a run and returns {}",
            about(reads.added),
            about(returns)
        ),
        None => format!("takes {} input tokens a run", about(reads.added)),
    }
}

/// The verdicts that rest on the agent alone. Says whether one applied.
fn by_own_shape(agent: &mut AgentReport, declared: &AgentConfig, thresholds: &Thresholds) -> bool {
    let heavy = f64::from(thresholds.heavy_tokens);
    let reads_much = agent.reads.filter(|reads| {
        reads.added >= heavy && reads.added >= READ_TO_RETURN * reads.returns.unwrap_or(0.0)
    });
    let straddles = |hits: u64, line: f64| {
        let [low, high] = share_interval(hits as f64, agent.conversations as f64);
        low < line && line < high
    };
    let (turns_unsure, copies_unsure) = (
        straddles(agent.several_turns, 0.5),
        straddles(agent.parallel, thresholds.min_parallel),
    );
    if agent.several_turns * 2 > agent.conversations && declared.talks_to_user != Some(false) {
        let evidence = format!(
            "its job takes several user turns in {}",
            agent.of_its(agent.several_turns)
        );
        agent.decide(
            Verdict::Keep,
            evidence,
            "Finishing its job in one turn in half of its conversations.".into(),
        );
        if turns_unsure {
            agent.doubt(
                Confidence::Medium,
                "the true share of long conversations may be under half",
            );
        }
    } else if declared.isolated == Some(true) {
        agent.decide(
            Verdict::AsTool,
            "declared isolated".into(),
            "Taking `isolated` out of onefold.toml.".into(),
        );
        (agent.confidence, agent.doubts) = (Confidence::High, Vec::new());
    } else if let Some(reads) = reads_much {
        agent.decide(
            Verdict::AsTool,
            reads_text(&reads),
            format!("Reading under {} tokens a run.", about(heavy)),
        );
        if reads.from_totals {
            agent.doubt(
                Confidence::Medium,
                "only input totals are known, and they include what it inherited",
            );
        }
    } else if agent.parallel > 0
        && agent.parallel as f64 >= thresholds.min_parallel * agent.conversations as f64
    {
        let evidence = format!(
            "up to {} copies run at once, in {}",
            agent.most_copies,
            agent.of_its(agent.parallel)
        );
        agent.decide(
            Verdict::AsTool,
            evidence,
            format!(
                "Copies running at once in under {} of its conversations.",
                percent(thresholds.min_parallel)
            ),
        );
        if copies_unsure {
            agent.doubt(
                Confidence::Medium,
                "the true share of conversations with copies may be under the threshold",
            );
        }
    }
    match agent.reads {
        _ if agent.verdict == Verdict::Keep || declared.isolated == Some(true) => {}
        Some(reads) if (0.75..1.25).contains(&(reads.added / heavy)) => agent.doubt(
            Confidence::Medium,
            "what it reads is close to the threshold",
        ),
        None if agent.evidence.is_empty() => {
            agent.doubt(Confidence::Low, "what it reads is unknown")
        }
        _ => {}
    }
    !agent.evidence.is_empty()
}

fn pair_text(pair: &Pair) -> String {
    format!(
        "{} -> {} in {} of {}'s {}",
        pair.first,
        pair.then,
        pair.conversations,
        pair.rarer,
        count(pair.rarer_conversations, "conversation")
    )
}

fn merge(agent: &mut AgentReport, bonds: &[(&Pair, Bond)], thresholds: &Thresholds) {
    for (pair, bond) in bonds.iter().filter(|(pair, _)| pair.merges) {
        let [low, high] = pair.coupling_interval;
        if let Some(flow) = pair.values.first().filter(|_| *bond == Bond::ValueTravels) {
            let dotted = |tool: &str, field: &str| {
                if field.is_empty() {
                    tool.to_owned()
                } else {
                    format!("{tool}.{field}")
                }
            };
            let (from, to) = (
                dotted(&flow.from_tool, &flow.field),
                dotted(&flow.to_tool, &flow.argument),
            );
            agent.evidence.push(format!(
                "{from} travels into {to}, in {} of {} sampled",
                flow.conversations, pair.sampled
            ));
        } else if low < thresholds.min_coupling {
            agent.doubt(
                Confidence::Medium,
                "the true coupling may be under the threshold",
            );
        }
        agent.evidence.push(pair_text(pair));
        agent.evidence.push(format!(
            "coupling {:.2} ({low:.2} to {high:.2}), lift {:.1} over chance",
            pair.coupling, pair.lift
        ));
        if *bond == Bond::FixedOrder {
            agent.doubt(
                Confidence::Medium,
                "both run in nearly every conversation, so only their order binds them",
            );
        }
    }
    if agent.evidence.is_empty() {
        agent.evidence.push(format!(
            "the closest partner of {}, whose verdict is overruled",
            list(&agent.merge_with, 4)
        ));
    }
    agent.verdict = Verdict::Merge;
    agent.would_change = format!(
        "A coupling with {} under {}.",
        list(&agent.merge_with, 4),
        thresholds.min_coupling
    );
}

fn fold(agent: &mut AgentReport, bonds: &[(&Pair, Bond)], thresholds: &Thresholds) {
    let own = agent.reads.map_or(
        "no sign that it needs a context of its own".into(),
        |reads| format!("light: {}", reads_text(&reads)),
    );
    let would_change = format!(
        "Reading {} tokens a run, holding the user for several turns, or a coupling from {} with another specialist.",
        about(thresholds.heavy_tokens.into()),
        thresholds.min_coupling
    );
    agent.decide(Verdict::Fold, own, would_change);
    for (pair, bond) in bonds.iter().take(3) {
        let other = if pair.first == agent.name {
            &pair.then
        } else {
            &pair.first
        };
        let reason = match bond {
            Bond::Chance => format!("chance explains it (lift {:.1})", pair.lift),
            Bond::Unproven => "too few to rule out chance".into(),
            _ => format!("{other} stays apart for a reason of its own"),
        };
        agent
            .evidence
            .push(format!("{}, but {reason}", pair_text(pair)));
        if *bond == Bond::Unproven {
            agent.doubt(
                Confidence::Low,
                format!("more traces may show a merge with {other}"),
            );
        }
    }
}

/// What is known of the agent, whatever its verdict.
fn add_facts(agent: &mut AgentReport) {
    let callers = list(&agent.callers, 3);
    let reads = agent
        .reads
        .as_ref()
        .map(reads_text)
        .filter(|reads| !agent.evidence.iter().any(|said| said.ends_with(reads)));
    let is_specialist = !agent.is_entry;
    let facts = [
        reads.filter(|_| is_specialist),
        (agent.tool_runs > 0).then(|| {
            format!(
                "called as a tool in {} of {}, by {callers}",
                agent.tool_runs,
                count(agent.invocations, "run")
            )
        }),
        (agent.handoff_runs > 0).then(|| {
            format!(
                "reached by handoff in {} of {}, from {callers}",
                agent.handoff_runs,
                count(agent.invocations, "run")
            )
        }),
        (agent.tool_runs + agent.handoff_runs == 0 && !callers.is_empty())
            .then(|| format!("called by {callers}")),
        (is_specialist && agent.several_turns > 0 && agent.verdict != Verdict::Keep).then(|| {
            format!(
                "takes several user turns in {}",
                agent.of_its(agent.several_turns)
            )
        }),
        (is_specialist && agent.follow_ups > 0).then(|| {
            format!(
                "answers one more message without a tool in {}",
                agent.of_its(agent.follow_ups)
            )
        }),
        (agent.parallel > 0
            && !agent
                .evidence
                .iter()
                .any(|said| said.contains("copies run")))
        .then(|| format!("copies run at once in {}", agent.of_its(agent.parallel))),
        (agent.failed_runs > 0).then(|| {
            format!(
                "{} of {} failed",
                agent.failed_runs,
                count(agent.invocations, "run")
            )
        }),
        (agent.tool_errors > 0).then(|| {
            format!(
                "{} of {} failed",
                agent.tool_errors,
                count(agent.tool_calls, "tool call")
            )
        }),
        agent.model.as_ref().map(|model| format!("runs on {model}")),
        agent
            .built_in
            .then(|| "built in, so it cannot be edited".into()),
    ];
    agent.evidence.extend(facts.into_iter().flatten());
}
