//! Which changes pay, and in what order, as the forecast sees them. `docs/verdicts.md` gives the rules.

use std::cmp::{Ordering, Reverse};

use anyhow::Result;
use foldhash::HashSet;
use rayon::prelude::*;

use super::measures::Measures;
use super::verdict::{Judgement, Verdicts};
use crate::change::{Change, MergedAgent, Verdict};
use crate::config::Thresholds;
use crate::forecast::{Effect, Forecaster, Shift, Stack, method_error};

/// A fold may raise the bill by less than this share, whatever time it saves.
const TOLERATED_RISE: f64 = 0.02;
/// Each forecast looks at every agent, so only this many of the busiest specialists get one.
pub const MOST_ADVISED: usize = 200;

/// One recommended change.
pub struct Advice {
    pub effect: Effect,
    pub reason: Reason,
}

/// Why a change is recommended.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// The audit's rules gave its agents this verdict.
    Verdict,
    /// onefold.toml gave them this verdict.
    Overruled,
    /// They call for a merge, and the merged agent would be folded next.
    MergeThenFold,
    /// They call for a merge, and folding the merged agent would not pay.
    MergeAlone,
}

/// The changes to make, the largest gain first, each on top of those before it. A fold that loses becomes a `keep`.
pub fn advise(
    verdicts: &mut Verdicts,
    forecaster: &Forecaster,
    thresholds: &Thresholds,
) -> Result<Vec<Advice>> {
    let mut stack = Stack::new(forecaster);
    let busiest = busiest_specialists(verdicts);
    let judgements = verdicts.judgements.par_iter_mut();
    let judgements = judgements.filter(|own| busiest.contains(own.agent.name));
    let of_agents = judgements.filter_map(|own| for_agent(own, &stack).transpose());
    let mut candidates = of_agents.collect::<Result<Vec<_>>>()?;
    let groups = verdicts.merges.groups.iter();
    for group in groups.filter(|group| group.iter().any(|name| busiest.contains(name))) {
        let members = group.iter().filter_map(|name| verdicts.of(name));
        candidates.extend(for_group(&Vec::from_iter(members), &stack, thresholds)?);
    }
    // The sort is stable, so changes that gain the same stay in the order of their agents' names.
    candidates.sort_by(|a, b| {
        let order = b.effect.shift.gain().partial_cmp(&a.effect.shift.gain());
        order.unwrap_or(Ordering::Equal)
    });

    let mut advice = Vec::new();
    // Many folds that each lose a little must not add up to a large loss, so they are judged together.
    let mut small_losses = forecaster.shift(&[])?;
    for Advice { effect, reason } in candidates {
        let change = effect.planned.change;
        let mut next = Advice {
            effect: stack.effect_of(&change, None)?,
            reason,
        };
        let shift = next.effect.shift;
        let may_be_dropped = matches!(change, Change::Fold(_)) && reason != Reason::Overruled;
        if may_be_dropped && shift.bill_share.is_some() && !shift.gain().is_positive() {
            if !loses(&shift, &stack) && !loses(&(small_losses + shift), &stack) {
                small_losses = small_losses + shift;
            } else if reason == Reason::MergeThenFold {
                next = Advice {
                    effect: stack.effect_of(&Change::Merge(change.agents().to_vec()), None)?,
                    reason: Reason::MergeAlone,
                };
            } else {
                if let Some(judgement) = verdicts.of_mut(&change.agents()[0]) {
                    judgement.keep_for_later_loss(shift);
                }
                continue;
            }
        }
        stack.extend(std::slice::from_ref(&next.effect.planned))?;
        advice.push(next);
    }
    Ok(advice)
}

fn busiest_specialists<'a>(verdicts: &Verdicts<'a>) -> HashSet<&'a str> {
    let mut agents = Vec::from_iter(verdicts.judgements.iter().map(|own| own.agent));
    agents.retain(|agent| can_change(agent));
    agents.sort_by_key(|agent| Reverse(agent.tally.conversations));
    agents.truncate(MOST_ADVISED);
    agents.iter().map(|agent| agent.name).collect()
}

/// Whether it raises the bill by more than is tolerated, and saves a smaller share of the time.
pub fn seems_to_lose(shift: &Shift) -> bool {
    let is_dearer = shift.bill_share.is_some_and(|rise| rise >= TOLERATED_RISE);
    is_dearer && !shift.gain().is_positive()
}

/// Assumed ratios and a tracing tool's prices may not be what the user pays, so a loss at those must also be clear of
/// the forecast's error.
fn loses(shift: &Shift, stack: &Stack) -> bool {
    let shares = [shift.bill_share, shift.time_share];
    let loss: f64 = shares.iter().flatten().sum();
    let error = shares
        .into_iter()
        .flatten()
        .map(method_error)
        .fold(0.0, f64::hypot);
    seems_to_lose(shift) && (stack.forecaster().has_given_prices() || loss > error)
}

fn can_change(agent: &Measures) -> bool {
    !agent.is_built_in && !agent.is_entry && agent.tally.conversations > 0
}

fn reason_for(members: &[&Judgement]) -> Reason {
    if members.iter().any(|member| member.is_overruled()) {
        Reason::Overruled
    } else {
        Reason::Verdict
    }
}

/// The change that one agent's verdict calls for, by itself. An agent that stays learns what its fold would do.
fn for_agent(judgement: &mut Judgement, stack: &Stack) -> Result<Option<Advice>> {
    let agent = judgement.agent;
    if !can_change(agent) {
        return Ok(None);
    }
    let reason = reason_for(&[judgement]);
    let fold = Change::Fold(vec![agent.name.into()]);
    let effect = match judgement.verdict() {
        Verdict::Fold => {
            let effect = stack.effect_of(&fold, None)?;
            if reason == Reason::Verdict && loses(&effect.shift, stack) {
                judgement.keep_for_loss(effect.shift);
                return Ok(None);
            }
            effect
        }
        Verdict::AsTool if !agent.is_typed_tool => {
            stack.effect_of(&Change::AsTool(MergedAgent::of([agent.name])), None)?
        }
        Verdict::Keep if !judgement.is_external() => {
            judgement.show_fold(stack.effect_of(&fold, None)?.shift);
            return Ok(None);
        }
        _ => return Ok(None),
    };
    Ok(Some(Advice { effect, reason }))
}

/// The merge of a group, or its fold where that would follow the merge and gain more.
fn for_group(
    members: &[&Judgement],
    stack: &Stack,
    thresholds: &Thresholds,
) -> Result<Option<Advice>> {
    if !members.iter().all(|member| can_change(member.agent)) {
        return Ok(None);
    }
    let names = Vec::from_iter(members.iter().map(|member| member.agent.name.to_owned()));
    let merge = Advice {
        effect: stack.effect_of(&Change::Merge(names.clone()), None)?,
        reason: reason_for(members),
    };
    let reads = members.iter().filter_map(|member| member.agent.tally.reads);
    let is_heavy = reads.map(|reads| reads.added).sum::<f64>() >= thresholds.heavy_tokens.into();
    if is_heavy || merge.reason == Reason::Overruled {
        return Ok(Some(merge));
    }
    let fold = stack.effect_of(&Change::Fold(names), None)?;
    if fold.shift.gain() > merge.effect.shift.gain() && !loses(&fold.shift, stack) {
        return Ok(Some(Advice {
            effect: fold,
            reason: Reason::MergeThenFold,
        }));
    }
    Ok(Some(Advice {
        reason: Reason::MergeAlone,
        ..merge
    }))
}
