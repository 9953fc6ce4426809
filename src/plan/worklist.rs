//! The audit's worklist, as decisions have moved it on.

use anyhow::{Result, bail};
use serde::Serialize;

use super::evals::Renaming;
use super::project::Project;
use super::record::{Decision, Record};
use crate::audit::{Audit, WorkItem};
use crate::change::{Change, MergedAgent, Verdict};
use crate::config::Config;
use crate::escape::shell;
use crate::eval::compare::Outcome;
use crate::words::did_you_mean;

#[derive(Clone, Serialize)]
pub struct Item {
    pub change: Change,
    /// The audit's own item, which has the estimate.
    pub planned: Option<WorkItem>,
    /// Why it is here, where the audit did not put it.
    pub origin: Option<String>,
    /// The variant that settled it, and how.
    pub settled: Option<(String, Decision)>,
}

fn rank(change: &Change) -> u8 {
    match change {
        Change::Merge(_) => 0,
        Change::Fold(_) => 1,
        Change::AsTool(_) | Change::Other(_) => 2,
    }
}

pub fn worklist(audit: &Audit, record: &Record, config: &Config) -> Vec<Item> {
    let item = |change, planned, origin| Item {
        change,
        planned,
        origin,
        settled: None,
    };
    let mut items: Vec<_> = audit
        .worklist
        .iter()
        .map(|planned| item(planned.change.clone(), Some(planned.clone()), None))
        .collect();
    // Folds are left out, as they would erase the very names that are compared.
    let renaming = Renaming::through(&record.kept_merges(), Some(audit));
    let originals = |change: &Change| {
        let present = renaming.members(change, Some(audit));
        let split = |name: &String| {
            if audit.agent(name).is_some() {
                vec![name.clone()]
            } else {
                name.split('+').map(String::from).collect()
            }
        };
        present.iter().flat_map(split).collect::<Vec<_>>()
    };
    for (decision, trial, _) in record.decisions().filter(|(decision, trial, _)| {
        *decision != Decision::Fix
            && record
                .decision_on(&trial.variant)
                .is_some_and(|(last, _)| last == *decision)
    }) {
        let members = originals(&trial.change);
        let settles = |item: &&mut Item| {
            let own = originals(&item.change);
            let is_within = !own.is_empty() && own.iter().all(|name| members.contains(name));
            let is_same = rank(&item.change) == rank(&trial.change) && own.len() == members.len();
            // A kept fold of an agent also does away with any other plan for it.
            is_within
                && (is_same
                    || (decision == Decision::Keep
                        && item.settled.is_none()
                        && rank(&trial.change) > 0))
        };
        items
            .iter_mut()
            .filter(settles)
            .for_each(|item| item.settled = Some((trial.variant.clone(), decision)));
        let reads: f64 = members
            .iter()
            .filter_map(|name| audit.agent(name)?.reads)
            .map(|reads| reads.added)
            .sum();
        let follows = match (&trial.change, decision) {
            (Change::Merge(_), Decision::Keep) if reads >= audit.thresholds.heavy_tokens.into() => {
                Some((
                    Change::AsTool(MergedAgent::of(&members)),
                    format!("merged in {}, and together they read much", trial.variant),
                ))
            }
            (Change::Merge(_), Decision::Keep) => Some((
                Change::Fold(members),
                format!("merged in {}, and light", trial.variant),
            )),
            (Change::Fold(_), Decision::Revert) if trial.comparison.verdict == Outcome::Worse => {
                Some((
                    Change::AsTool(MergedAgent::of(&members)),
                    format!("its fold stayed worse in {}", trial.variant),
                ))
            }
            _ => None,
        };
        if let Some((change, origin)) =
            follows.filter(|(change, _)| items.iter().all(|item| item.change != *change))
        {
            items.push(item(change, None, Some(origin)));
        }
    }
    // This holds also where the traces are gone, and no new audit can take it in.
    let is_declined = |name: &String| {
        config
            .agent(name)
            .verdict
            .or(audit.agent(name).map(|agent| agent.verdict))
            == Some(Verdict::Keep)
    };
    items.retain(|item| item.settled.is_some() || !originals(&item.change).iter().any(is_declined));
    let traffic = |item: &Item| {
        originals(&item.change)
            .iter()
            .filter_map(|name| audit.agent(name))
            .map(|agent| agent.conversations)
            .max()
    };
    items.sort_by_key(|item| {
        (
            rank(&item.change),
            std::cmp::Reverse(
                item.planned
                    .as_ref()
                    .map(|planned| planned.conversations)
                    .or(traffic(item)),
            ),
        )
    });
    items
}

impl Project<'_> {
    /// A change as it is written, or the one that is next for an agent.
    pub fn change_for(&self, agent_or_change: &str) -> Result<Change> {
        let name = match agent_or_change.parse().map_err(anyhow::Error::msg)? {
            Change::Other(name) => name,
            change => return Ok(change),
        };
        let audit = self.require_audit()?;
        let (renaming, items) = (
            self.renaming(),
            worklist(self.audit().unwrap_or(audit), &self.record, self.config),
        );
        let mut own = items.into_iter().filter(|item| {
            renaming
                .members(&item.change, Some(audit))
                .iter()
                .any(|member| Some(&**member) == renaming.of(&name))
        });
        match (own.find(|item| item.settled.is_none()), audit.agent(&name)) {
            (Some(item), _) => Ok(item.change),
            (None, Some(agent))
                if matches!(agent.verdict, Verdict::Main | Verdict::Keep) || agent.built_in =>
            {
                bail!(
                    "{name} stays as it is ({}), so there is nothing to draft. To overrule that, name a change, such as {}",
                    agent.evidence[0],
                    shell(&format!("fold:{name}"))
                )
            }
            (None, Some(agent)) => Ok(match agent.verdict {
                Verdict::AsTool => Change::AsTool(MergedAgent::of([name])),
                Verdict::Merge if !agent.merge_with.is_empty() => {
                    Change::Merge([&[name], &agent.merge_with[..]].concat())
                }
                _ => Change::Fold(vec![name]),
            }),
            (None, None) => bail!(
                "the audit has no agent `{name}`. {}",
                did_you_mean(
                    &name,
                    &audit
                        .agents
                        .iter()
                        .map(|agent| &*agent.name)
                        .collect::<Vec<_>>()
                )
            ),
        }
    }
}
