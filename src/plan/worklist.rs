//! The audit's worklist, as decisions have moved it on.

use std::collections::BTreeSet;
use std::mem::discriminant;

use anyhow::{Result, bail};
use serde::Serialize;

use super::entry::Decision;
use super::project::Project;
use super::renaming::Renaming;
use super::trial::Trial;
use crate::audit::{Audit, WorkItem};
use crate::change::{Change, MergedAgent, Verdict};
use crate::escape::shell;
use crate::eval::compare::Outcome;
use crate::words::did_you_mean;

#[derive(Clone, Serialize)]
pub struct Item {
    pub change: Change,
    /// The audit's own item, which has the forecast.
    pub planned: Option<WorkItem>,
    /// Why it is here, where the audit did not put it.
    pub origin: Option<String>,
    /// The variant that settled it, and how.
    pub settled: Option<(String, Decision)>,
    /// That variant made another kind of change, which did away with this one.
    pub is_superseded: bool,
}

struct Worklist<'a> {
    audit: &'a Audit,
    /// The kept merges alone, as folds would erase the very names that are compared.
    renaming: Renaming,
}

impl Worklist<'_> {
    /// The audit's agents that a change touches, also through a merge.
    fn originals(&self, change: &Change) -> Vec<String> {
        let is_agent = |name: &str| self.audit.agent(name).is_some();
        let members = self.renaming.members(change, Some(self.audit));
        members
            .iter()
            .flat_map(|agent| agent.originals(is_agent))
            .collect()
    }

    /// Whether two changes do the same to the same agents, in whatever order they name them.
    fn is_same(&self, a: &Change, b: &Change) -> bool {
        let agents = |change| BTreeSet::from_iter(self.originals(change));
        discriminant(a) == discriminant(b) && agents(a) == agents(b)
    }

    /// Whether the audit found that folding the agent that this merge makes would not pay.
    fn stays_merged(&self, merge: &Change) -> bool {
        let mut planned = self.audit.worklist.iter();
        planned.any(|item| item.stays_merged && self.is_same(&item.change, merge))
    }

    /// Whether a change names several agents that call for a merge, and have not had it.
    fn skips_merge(&self, change: &Change) -> bool {
        let members = self.renaming.members(change, Some(self.audit));
        let merge = Change::Merge(self.originals(change));
        let first = change
            .agents()
            .first()
            .and_then(|name| self.audit.agent(name));
        members.len() > 1
            && first.is_some_and(|agent| {
                let group = [std::slice::from_ref(&agent.name), &agent.merge_with].concat();
                self.is_same(&merge, &Change::Merge(group))
            })
    }

    fn settles(&self, trial: &Trial, decision: Decision, item: &Item) -> bool {
        let decided = self.originals(&trial.change);
        let own = self.originals(&item.change);
        if own.is_empty() || !own.iter().all(|name| decided.contains(name)) {
            return false;
        }
        let is_same = self.is_same(&item.change, &trial.change);
        // A kept fold of an agent also does away with any other plan for it.
        let is_final = decision == Decision::Keep && !matches!(trial.change, Change::Merge(_));
        is_same || (is_final && item.settled.is_none())
    }

    /// The change that a decision calls for next.
    fn follow_up(&self, trial: &Trial, decision: Decision) -> Option<Item> {
        let members = self.originals(&trial.change);
        let reads = members
            .iter()
            .filter_map(|name| self.audit.agent(name)?.reads);
        let tokens: f64 = reads.map(|reads| reads.added).sum();
        let is_heavy = tokens >= self.audit.thresholds.heavy_tokens.into();
        let as_tool = Change::AsTool(MergedAgent::of(&members));
        let variant = &trial.variant;
        let (change, origin) = match (&trial.change, decision) {
            (Change::Merge(_), Decision::Keep) if is_heavy => (
                as_tool,
                format!("merged in {variant}, and together they read much"),
            ),
            (Change::Merge(_), Decision::Keep) if !self.stays_merged(&trial.change) => (
                Change::Fold(members),
                format!("merged in {variant}, and light"),
            ),
            (Change::Fold(_), Decision::Revert) if self.skips_merge(&trial.change) => (
                Change::Merge(members),
                format!("their fold was reverted in {variant}, and they still do one job"),
            ),
            (Change::Fold(_), Decision::Revert) if trial.comparison.verdict == Outcome::Worse => {
                (as_tool, format!("its fold stayed worse in {variant}"))
            }
            _ => return None,
        };
        Some(Item {
            change,
            planned: None,
            origin: Some(origin),
            settled: None,
            is_superseded: false,
        })
    }
}

impl Project<'_> {
    /// The changes to make, in order, with those that are settled.
    pub fn worklist(&self) -> Vec<Item> {
        let Some(audit) = self.audit() else {
            return Vec::new();
        };
        let worklist = Worklist {
            audit,
            renaming: self.renaming_by_merges(),
        };
        let mut items = Vec::new();
        for planned in &audit.worklist {
            items.push(Item {
                change: planned.change.clone(),
                planned: Some(planned.clone()),
                origin: None,
                settled: None,
                is_superseded: false,
            });
        }
        for (decision, trial, _) in self.record.decisions() {
            let last = self.record.decision_on(&trial.variant);
            if decision == Decision::Fix || last.is_some_and(|(last, _)| last != decision) {
                continue;
            }
            for item in &mut items {
                if worklist.settles(trial, decision, item) {
                    item.settled = Some((trial.variant.clone(), decision));
                    item.is_superseded = discriminant(&trial.change) != discriminant(&item.change);
                }
            }
            if let Some(next) = worklist.follow_up(trial, decision)
                && !items
                    .iter()
                    .any(|item| worklist.is_same(&item.change, &next.change))
            {
                // It takes the place of the change that it follows from, whose gain set the order.
                let is_cause = |item: &Item| worklist.is_same(&item.change, &trial.change);
                let cause = items.iter().position(is_cause);
                items.insert(cause.map_or(items.len(), |index| index + 1), next);
            }
        }
        // The config is asked too, as no new audit can take it in where the traces are gone.
        let is_declined = |name: &String| {
            let audited = audit.agent(name).map(|agent| agent.verdict);
            self.config.agent(name).verdict.or(audited) == Some(Verdict::Keep)
        };
        items.retain(|item| {
            item.settled.is_some() || !worklist.originals(&item.change).iter().any(is_declined)
        });
        items
    }

    /// A change as it is written, or the one that is next for an agent.
    pub fn change_for(&self, agent_or_change: &str) -> Result<Change> {
        let name = match agent_or_change.parse().map_err(anyhow::Error::msg)? {
            Change::Other(name) => name,
            change => return Ok(change),
        };
        let audit = self.require_audit()?;
        let renaming = self.renaming();
        for item in self.worklist() {
            let members = renaming.members(&item.change, Some(audit));
            if item.settled.is_none() && renaming.is_among(&name, &members) {
                return Ok(item.change);
            }
        }
        let Some(agent) = audit.agent(&name) else {
            let known: Vec<_> = audit.agents.iter().map(|agent| &*agent.name).collect();
            bail!(
                "the audit has no agent `{name}`. {}",
                did_you_mean(&name, &known)
            );
        };
        if matches!(agent.verdict, Verdict::Main | Verdict::Keep) || agent.built_in {
            bail!(
                "{name} stays as it is ({}), so there is nothing to draft. \
                 To overrule that, name a change, such as {}",
                agent.evidence[0],
                shell(&format!("fold:{name}"))
            );
        }
        Ok(match agent.verdict {
            Verdict::AsTool => Change::AsTool(MergedAgent::of([name])),
            Verdict::Merge if !agent.merge_with.is_empty() => {
                Change::Merge([&[name], &agent.merge_with[..]].concat())
            }
            _ => Change::Fold(vec![name]),
        })
    }
}
