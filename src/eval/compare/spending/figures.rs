//! Each measure before and after, for a run of the eval and for production's traffic.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::difference::{Difference, Pair};
use super::task_use::TaskUse;
use crate::audit::Volume;
use crate::prices::Prices;
use crate::words::{about, percent};

/// Nobody notices fewer seconds.
pub const NOTABLE_SECONDS: f64 = 0.05;

/// What a change did to cost, time, calls and tokens.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Spending {
    /// Each task weighs the same.
    pub per_run: Figures,
    /// It is there where traces are known, and a task takes one of their chains.
    pub traffic: Option<Weighted>,
    /// The models whose prices would give the cost.
    pub unpriced: Vec<String>,
    /// The figures that a person decides on, in sentences.
    pub summary: Vec<String>,
}

/// A measure is absent where a side lacks it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Figures {
    pub cost: Option<Difference>,
    pub latency_s: Option<Difference>,
    pub model_calls: Option<Difference>,
    pub in_tokens: Option<Difference>,
    pub out_tokens: Option<Difference>,
    /// Input and output together.
    pub tokens: Option<Difference>,
}

/// The figures with each chain weighing its share of the traffic.
#[derive(Clone, Debug, Serialize)]
pub struct Weighted {
    /// The share of all conversations that are on the tasks' chains.
    pub share: f64,
    pub per_conversation: Figures,
    pub monthly_conversations: Option<f64>,
    /// Where that number comes from, or why there is none.
    pub volume_source: Option<String>,
    /// The dollars of a month, for that share alone.
    pub monthly_cost: Option<Difference>,
}

/// A task's use on both sides, and how it counts.
struct Counted<'a> {
    before: &'a TaskUse,
    after: &'a TaskUse,
    weight: f64,
    group: usize,
}

impl Spending {
    /// Both sides list the same tasks in the same order.
    pub fn of(
        before: &[TaskUse],
        after: &[TaskUse],
        prices: &Prices,
        volume: Option<Volume>,
    ) -> Self {
        let evenly = before.iter().zip(after).map(|(before, after)| Counted {
            before,
            after,
            weight: 1.0,
            group: 0,
        });
        let tasks: Vec<_> = evenly.collect();
        let per_run = Figures::of(&tasks, prices);
        let traffic = Weighted::of(&tasks, prices, volume);
        let mut unpriced = BTreeSet::new();
        for part in before.iter().chain(after).flat_map(|task| &task.by_model) {
            if !part.tokens.is_unknown() && prices.for_model(&part.model).is_none() {
                unpriced.insert(&part.model);
            }
        }
        let mut summary = Vec::from_iter(per_run.sentence("A run of the eval"));
        summary.extend(traffic.iter().flat_map(Weighted::sentences));
        Spending {
            per_run,
            traffic,
            unpriced: unpriced.into_iter().cloned().collect(),
            summary,
        }
    }
}

impl Figures {
    fn of(tasks: &[Counted], prices: &Prices) -> Self {
        let is_priced = |task: &Counted| {
            task.before.dollars(prices).is_some() && task.after.dollars(prices).is_some()
        };
        let cost = difference(tasks, |task| task.dollars(prices));
        Figures {
            // A mean without the tasks of an unpriced model would pass for the whole bill.
            cost: cost.filter(|_| tasks.iter().all(is_priced)),
            latency_s: difference(tasks, |task| task.seconds),
            model_calls: difference(tasks, |task| task.model_calls),
            in_tokens: difference(tasks, |task| task.in_tokens),
            out_tokens: difference(tasks, |task| task.out_tokens),
            tokens: difference(tasks, |task| Some(task.in_tokens? + task.out_tokens?)),
        }
    }

    fn sentence(&self, subject: &str) -> Option<String> {
        let is_notable = |time: &&Difference| time.before.max(time.after) >= NOTABLE_SECONDS;
        let measures = [
            (self.cost.as_ref(), "dollars"),
            (self.latency_s.as_ref().filter(is_notable), "seconds"),
            (self.model_calls.as_ref(), "model calls"),
        ];
        let clauses: Vec<_> = measures
            .into_iter()
            .filter_map(|(difference, unit)| Some(clause(difference?, unit)))
            .collect();
        (!clauses.is_empty()).then(|| format!("{subject} went {}.", clauses.join("; ")))
    }
}

fn difference(tasks: &[Counted], of: impl Fn(&TaskUse) -> Option<f64>) -> Option<Difference> {
    let pair = |task: &Counted| {
        Some(Pair {
            before: of(task.before)?,
            after: of(task.after)?,
            weight: task.weight,
            group: task.group,
        })
    };
    Difference::of(&tasks.iter().filter_map(pair).collect::<Vec<_>>())
}

fn clause(difference: &Difference, unit: &str) -> String {
    let before = about(difference.before);
    let after = about(difference.after);
    format!("from {before} to {after} {unit}, {}", difference.change)
}

impl Weighted {
    fn of(tasks: &[Counted], prices: &Prices, volume: Option<Volume>) -> Option<Self> {
        let mut tasks_on_chain = BTreeMap::<usize, f64>::new();
        for chain in tasks.iter().filter_map(|task| task.before.chain) {
            *tasks_on_chain.entry(chain.number).or_default() += 1.0;
        }
        let mut weighted = Vec::new();
        for task in tasks {
            if let Some(chain) = task.before.chain {
                weighted.push(Counted {
                    weight: chain.share / tasks_on_chain[&chain.number],
                    group: chain.number,
                    ..*task
                });
            }
        }
        if weighted.is_empty() {
            return None;
        }
        let share: f64 = weighted.iter().map(|task| task.weight).sum();
        // Parts that make a whole must not add up to just under it.
        let share = (share * 1e9).round() / 1e9;
        let per_conversation = Figures::of(&weighted, prices);
        let monthly = volume.and_then(Volume::monthly);
        let priced = per_conversation.cost.as_ref().zip(monthly);
        Some(Weighted {
            share,
            monthly_cost: priced.map(|(cost, monthly)| cost.times(monthly * share)),
            per_conversation,
            monthly_conversations: monthly,
            volume_source: volume.map(Volume::explanation),
        })
    }

    fn sentences(&self) -> Vec<String> {
        let subject = if self.share >= 1.0 {
            "Weighted by traffic, a conversation".to_owned()
        } else {
            let share = percent(self.share);
            format!("In the {share} of traffic that the tasks stand for, a conversation")
        };
        let mut sentences = Vec::from_iter(self.per_conversation.sentence(&subject));
        if let Some(source) = &self.volume_source
            && self.per_conversation.cost.is_some()
        {
            sentences.push(match &self.monthly_cost {
                Some(cost) => format!(
                    "A month of that traffic would go {}. {source}",
                    clause(cost, "dollars")
                ),
                None => source.clone(),
            });
        }
        sentences
    }
}
