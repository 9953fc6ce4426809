//! Measures in, a verdict out. `docs/verdicts.md` gives the reasons for the rules.
//!
//! Each agent is first judged [`alone`]. Those left undecided merge where their pairs bind them, and otherwise fold.

mod alone;
mod bond;
mod explanation;
mod judgement;
mod merges;
mod payoff;
mod questions;
mod weight;

pub use explanation::Explanation;
use foldhash::{HashMap, HashSet};
pub use judgement::Judgement;

use super::graph::Graph;
use super::measures::Measures;
use super::report::{Pair, Question, Unowned};
use crate::change::Verdict;
use crate::config::{Config, Thresholds};
use crate::trace::Traffic;
use bond::Bond;
use judgement::{Basis, Doubt, Evidence, Unknown};
use merges::{Candidates, Merges};
use questions::Questions;

/// A folded agent's evidence names this many of its frequent pairs.
const PAIRS_EXPLAINED: usize = 3;

/// What the rules made of the whole system.
pub struct Verdicts<'a> {
    /// One for each agent, in the order of `Traffic::agents`.
    pub judgements: Vec<Judgement<'a>>,
    pub merges: Merges<'a>,
    pub unowned: Unowned,
}

/// A pair that passes the thresholds, as one of its agents sees it.
struct FrequentPair<'a> {
    pair: &'a Pair,
    partner: &'a str,
    bond: Bond,
    merges: bool,
}

/// A basis, with the evidence and the doubts that came with it.
struct Ruling<'a> {
    basis: Basis,
    evidence: Vec<Evidence<'a>>,
    doubts: Vec<Doubt<'a>>,
}

/// Judges every agent.
pub fn judge<'a>(
    agents: &'a [Measures<'a>],
    pairs: &'a [Pair],
    graph: &Graph,
    traffic: &Traffic,
    config: &Config,
    thresholds: &Thresholds,
) -> Verdicts<'a> {
    let total = graph.conversations();
    let mut judged_alone = Vec::new();
    let mut undecided = HashSet::default();
    for agent in agents {
        let alone = alone::judge(agent, &config.agent(agent.name), total, thresholds);
        if alone.basis.is_none() {
            undecided.insert(agent.name);
        }
        judged_alone.push(alone);
    }

    let bond_of = |pair| Bond::of(pair, total, thresholds);
    let bonds: Vec<Bond> = pairs.iter().map(bond_of).collect();
    let candidates = Candidates {
        pairs,
        bonds: &bonds,
        undecided: &undecided,
        graph,
        thresholds,
    };
    let merges = Merges::of(&candidates, config);
    let questions = Questions::new(agents, traffic, thresholds);
    let unowned = Unowned::of(traffic, agents);

    let mut frequent_pairs = frequent_pairs_by_agent(pairs, &bonds, &merges);
    let mut judgements = Vec::new();
    for (agent, alone) in agents.iter().zip(judged_alone) {
        let merge_with = merges.partners_of(agent.name);
        let frequent = frequent_pairs.remove(agent.name).unwrap_or_default();
        let ruling = match alone.basis {
            Some(basis) => rule_alone(basis, &merge_with),
            None if merge_with.is_empty() => rule_fold(&frequent, &undecided),
            None => rule_merge(&frequent, thresholds),
        };
        let unknowns = questions.about(agent, ruling.basis.verdict(), &config.agent(agent.name));

        let mut evidence = ruling.evidence;
        evidence.extend(facts(agent, &ruling.basis, thresholds));
        let mut doubts: Vec<Doubt> = alone.doubts;
        doubts.extend(ruling.doubts);
        if merges.unsettled.contains(agent.name) {
            doubts.push(Doubt::ValueNearThreshold);
        }
        if unowned.is_too_much() {
            doubts.push(Doubt::MuchIsUnowned);
        }
        doubts.extend(unknowns.into_iter().map(Doubt::Open));
        judgements.push(Judgement {
            agent,
            basis: ruling.basis,
            merge_with,
            evidence,
            doubts,
        });
    }
    Verdicts {
        judgements,
        merges,
        unowned,
    }
}

impl<'a> Verdicts<'a> {
    fn index_of(&self, agent: &str) -> Option<usize> {
        let found = self
            .judgements
            .binary_search_by_key(&agent, |own| own.agent.name);
        found.ok()
    }

    pub fn of(&self, agent: &str) -> Option<&Judgement<'a>> {
        Some(&self.judgements[self.index_of(agent)?])
    }

    pub fn of_mut(&mut self, agent: &str) -> Option<&mut Judgement<'a>> {
        let index = self.index_of(agent)?;
        Some(&mut self.judgements[index])
    }

    /// One question for each unknown that some verdict depends on.
    pub fn open_questions(&self) -> Vec<Question> {
        let ask = |unknown| {
            let agents = self
                .judgements
                .iter()
                .filter(|judgement| judgement.doubts.contains(&Doubt::Open(unknown)))
                .map(|judgement| judgement.agent.name.to_owned());
            explanation::question(unknown, agents.collect())
        };
        Unknown::ALL.into_iter().filter_map(ask).collect()
    }
}

fn frequent_pairs_by_agent<'a>(
    pairs: &'a [Pair],
    bonds: &[Bond],
    merges: &Merges,
) -> HashMap<&'a str, Vec<FrequentPair<'a>>> {
    let mut by_agent = HashMap::<_, Vec<_>>::default();
    for (index, pair) in pairs.iter().enumerate() {
        if bonds[index] == Bond::Loose {
            continue;
        }
        for (agent, partner) in [(&pair.first, &pair.then), (&pair.then, &pair.first)] {
            by_agent
                .entry(agent.as_str())
                .or_default()
                .push(FrequentPair {
                    pair,
                    partner,
                    bond: bonds[index],
                    merges: merges.by_pair[index],
                });
        }
    }
    by_agent
}

fn rule_alone<'a>(basis: Basis, merge_with: &[String]) -> Ruling<'a> {
    let mut doubts = Vec::new();
    if basis.verdict() == Verdict::Merge && merge_with.is_empty() {
        doubts.push(Doubt::NoPartner);
    }
    Ruling {
        basis,
        evidence: Vec::new(),
        doubts,
    }
}

fn rule_merge<'a>(frequent: &[FrequentPair<'a>], thresholds: &Thresholds) -> Ruling<'a> {
    let merging: Vec<_> = frequent.iter().filter(|pair| pair.merges).collect();
    let mut evidence = Vec::new();
    let mut doubts = Vec::new();
    for &&FrequentPair { pair, bond, .. } in &merging {
        let [lowest_coupling, _] = pair.coupling_interval;
        if bond == Bond::ValueTravels
            && let Some(flow) = pair.values.first()
        {
            evidence.push(Evidence::ValueTravels(pair, flow));
            evidence.push(Evidence::ValueRoute(flow));
        } else if lowest_coupling < thresholds.min_coupling {
            doubts.push(Doubt::CouplingNearThreshold);
        }
        evidence.push(Evidence::Follows(pair));
        evidence.push(Evidence::Coupling(pair));
        if bond == Bond::FixedOrder {
            doubts.push(Doubt::OnlyOrderBinds);
        }
    }
    let basis = if merging.is_empty() {
        Basis::ClosestPartner
    } else {
        Basis::Coupled
    };
    Ruling {
        basis,
        evidence,
        doubts,
    }
}

/// A fold, with the reason why each of the agent's frequent pairs is no merge.
fn rule_fold<'a>(frequent: &[FrequentPair<'a>], undecided: &HashSet<&str>) -> Ruling<'a> {
    let mut evidence = Vec::new();
    let mut doubts = Vec::new();
    for frequent in frequent.iter().take(PAIRS_EXPLAINED) {
        let FrequentPair { pair, partner, .. } = *frequent;
        match frequent.bond {
            Bond::Chance => evidence.push(Evidence::PairByChance(pair)),
            Bond::Unproven => {
                evidence.push(Evidence::PairUnproven(pair));
                doubts.push(Doubt::MayMergeWith(partner));
            }
            _ if undecided.contains(partner) => evidence.push(Evidence::GroupTooScattered(pair)),
            _ => evidence.push(Evidence::PartnerStaysApart { pair, partner }),
        }
    }
    Ruling {
        basis: Basis::Light,
        evidence,
        doubts,
    }
}

/// What is known of the agent whatever its verdict, without what the basis says already.
fn facts<'a>(agent: &'a Measures, basis: &Basis, thresholds: &Thresholds) -> Vec<Evidence<'a>> {
    let tally = agent.tally;
    let is_specialist = !agent.is_entry;
    let mut facts = Vec::new();
    if is_specialist
        && !matches!(basis, Basis::ReadsMuch { .. } | Basis::Light)
        && let Some(reads) = tally.reads
    {
        facts.push(Evidence::Reads(reads));
    }
    let spread = tally.sizes.spread_of_reads(thresholds.heavy_tokens);
    let says_how_heavy = matches!(basis, Basis::ReadsMuch { .. });
    if is_specialist && !says_how_heavy && weight::has_heavy_tail(spread) {
        facts.push(Evidence::HeavyRuns(spread));
    }
    if tally.tool_runs > 0 {
        facts.push(Evidence::CalledAsTool);
    }
    if tally.handoff_runs > 0 {
        facts.push(Evidence::ReachedByHandoff);
    }
    if tally.tool_runs + tally.handoff_runs == 0 && !agent.callers.is_empty() {
        facts.push(Evidence::Called);
    }
    if is_specialist && agent.turns.held > 0 && basis.verdict() != Verdict::Keep {
        facts.push(Evidence::SeveralTurns);
    }
    if is_specialist && agent.turns.asked_once > 0 {
        facts.push(Evidence::AsksOnce);
    }
    if is_specialist && tally.follow_ups > 0 {
        facts.push(Evidence::FollowUps);
    }
    if tally.parallel > 0 && !matches!(basis, Basis::RunsInParallel) {
        facts.push(Evidence::Copies);
    }
    if tally.failed_runs > 0 {
        facts.push(Evidence::FailedRuns);
    }
    if tally.tool_errors > 0 {
        facts.push(Evidence::FailedToolCalls);
    }
    if let Some(model) = &agent.model {
        facts.push(Evidence::Model(model));
    }
    if agent.is_built_in {
        facts.push(Evidence::BuiltIn);
    }
    facts
}
