//! The checks on what a conversation changed. One passes or fails only if nothing unseen could turn it.

use petgraph::algo::maximum_matching;
use petgraph::graph::UnGraph;

use super::arguments::{self, Fit, Misnamed};
use super::finding::Finding::{self, Failed, Passed, Undecided};
use crate::eval::row::{Action, CheckResult, Demand};
use crate::eval::task::Checks;
use crate::eval::unseen::{UnreportedCall, Unseen};
use crate::words::{list, shortened};

/// A call that changed something.
#[derive(Clone)]
pub struct Write {
    pub action: Action,
    /// Some of its arguments may be missing from the report.
    pub is_cut: bool,
}

impl From<Action> for Write {
    fn from(action: Action) -> Self {
        Write {
            action,
            is_cut: false,
        }
    }
}

/// A write that was made, or may have been.
#[derive(Clone, Copy)]
enum Call<'a> {
    Seen(&'a Write),
    Unreported(&'a UnreportedCall),
}

impl Call<'_> {
    fn fit(self, action: &Action) -> Fit {
        match self {
            Call::Seen(write) if write.action.name != action.name => Fit::Different,
            Call::Seen(write) => match arguments::fit(&action.args, &write.action.args) {
                Fit::Different if write.is_cut => Fit::Unreadable,
                fit => fit,
            },
            Call::Unreported(call) => match &call.name {
                Some(name) if *name != action.name => Fit::Different,
                _ => arguments::fit(&action.args, &call.args).min(Fit::Unreadable),
            },
        }
    }

    /// Says what is unknown about it, and the way out.
    fn doubt(self) -> String {
        match self {
            Call::Seen(write) => format!(
                "The arguments of {} cannot be checked, as they are scrubbed, cut, unnamed or not recorded. \
                 Record them whole and by name, or send a `tool_call` event that has them as `args`.",
                shown(&write.action)
            ),
            Call::Unreported(call) => unreported(call),
        }
    }
}

/// Says that a call has no report, and the way out.
pub fn unreported(call: &UnreportedCall) -> String {
    let tool = call.name.as_deref().unwrap_or("a tool");
    if call.is_in_log {
        return format!(
            "The app's log has a `tool_call` of {tool} that never came as an event. \
             Print each event to standard output, as one line of JSON, with \"failed\": true if the call was not run."
        );
    }
    format!(
        "The model asked for {tool}, and no span or event tells what came of it. \
         Trace the app's tools, or send a `tool_call` event for each call, with \"failed\": true if it was not run."
    )
}

/// Which expected actions and which calls were paired with one another.
struct Pairing {
    action_is_met: Vec<bool>,
    call_is_expected: Vec<bool>,
}

impl Pairing {
    /// Each expected action takes one call that fits at `least` so well. Taking the first could starve a stricter one.
    fn of(actions: &[Action], calls: &[Call], least: Fit) -> Self {
        let mut fits = UnGraph::<(), ()>::default();
        let action_nodes: Vec<_> = actions.iter().map(|_| fits.add_node(())).collect();
        let call_nodes: Vec<_> = calls.iter().map(|_| fits.add_node(())).collect();
        for (action, action_node) in actions.iter().zip(&action_nodes) {
            for (call, call_node) in calls.iter().zip(&call_nodes) {
                if call.fit(action) >= least {
                    fits.add_edge(*action_node, *call_node, ());
                }
            }
        }
        let matching = maximum_matching(&fits);
        let is_paired = |node| matching.contains_node(node);
        Pairing {
            action_is_met: action_nodes.into_iter().map(is_paired).collect(),
            call_is_expected: call_nodes.into_iter().map(is_paired).collect(),
        }
    }
}

/// `unreported` are the calls without a report that would be writes.
pub fn check(
    checks: &Checks,
    writes: &[Write],
    unreported: &[&UnreportedCall],
) -> Vec<CheckResult> {
    let actions = &checks.actions;
    let mut calls: Vec<_> = writes.iter().map(Call::Seen).collect();
    for call in unreported {
        // One reply may have asked for any number of tools.
        let copies = if call.name.is_none() {
            actions.len().max(1)
        } else {
            1
        };
        calls.extend(std::iter::repeat_n(Call::Unreported(call), copies));
    }
    let surely = Pairing::of(actions, &calls, Fit::Match);
    let possibly = Pairing::of(actions, &calls, Fit::Unreadable);

    let mut results = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        let finding = if !possibly.action_is_met[index] {
            missed(action, writes)
        } else if surely.action_is_met[index] {
            Passed(format!("It called {}.", shown(action)))
        } else {
            undecided(actions, &calls)
        };
        results.push(finding.of(Demand::Call(&label(action)).to_string()));
    }
    for action in &checks.forbidden_actions {
        let finding = forbidden(action, writes, &calls);
        results.push(finding.of(Demand::Ban(&label(action)).to_string()));
    }
    if checks.only_expected_writes {
        let finding = no_others(actions, writes, &calls, &surely);
        results.push(finding.of(Demand::NoOtherWrites.to_string()));
    }
    results
}

/// Names a call without a report that may have been a forbidden write.
pub fn doubt_about_bans(checks: &Checks, unseen: &Unseen) -> Option<String> {
    let may_be_banned = |call: &&UnreportedCall| {
        let mut bans = checks.forbidden_actions.iter();
        call.name.is_some() && bans.any(|ban| Call::Unreported(call).fit(ban) != Fit::Different)
    };
    unseen.calls.iter().find(may_be_banned).map(unreported)
}

fn missed(action: &Action, writes: &[Write]) -> Finding {
    let expected = shown(action);
    let near = writes
        .iter()
        .filter(|write| write.action.name == action.name);
    Failed(match described(near) {
        Some(near) => format!("This task expects {expected}, and it called only {near}."),
        None => format!("It made no write with {expected}, which this task expects."),
    })
}

/// Names a call that may or may not be one of the actions.
fn undecided(actions: &[Action], calls: &[Call]) -> Finding {
    let is_open = |call: &&Call| {
        actions
            .iter()
            .any(|action| call.fit(action) == Fit::Unreadable)
    };
    let doubt = calls.iter().find(is_open).map(|call| call.doubt());
    Undecided(doubt.unwrap_or_default())
}

fn forbidden(action: &Action, writes: &[Write], calls: &[Call]) -> Finding {
    let made = writes
        .iter()
        .filter(|write| Call::Seen(write).fit(action) == Fit::Match);
    if let Some(made) = described(made) {
        return Failed(format!("It called {made}, which this task forbids."));
    }
    let is_open = |call: &&Call| call.fit(action) == Fit::Unreadable;
    if let Some(call) = calls.iter().find(is_open) {
        return Undecided(call.doubt());
    }
    for write in writes
        .iter()
        .filter(|write| write.action.name == action.name)
    {
        if let Some(Misnamed { in_check, in_call }) =
            arguments::misnamed(&action.args, &write.action.args)
        {
            return Undecided(format!(
                "This task forbids {}, and it called {}, which has no `{in_check}`. \
                 Did you mean `{in_call}`? If not, report `{in_check}` as null where it is left out.",
                shown(action),
                shown(&write.action)
            ));
        }
    }
    Passed(format!("It made no write with {}.", shown(action)))
}

/// `calls` start with the `writes`.
fn no_others(actions: &[Action], writes: &[Write], calls: &[Call], surely: &Pairing) -> Finding {
    let (seen, unreported) = calls.split_at(writes.len());
    let possibly = Pairing::of(actions, seen, Fit::Unreadable);
    let paired = writes.iter().zip(possibly.call_is_expected);
    let extra = paired.filter(|(_, is_expected)| !is_expected);
    if let Some(extra) = described(extra.map(|(write, _)| write)) {
        return Failed(format!(
            "It also called {extra}, which this task does not expect."
        ));
    }
    if let Some(call) = unreported.first() {
        return Undecided(call.doubt());
    }
    if surely.call_is_expected.contains(&false) {
        return undecided(actions, seen);
    }
    Passed("It made no other write.".into())
}

fn described<'a>(writes: impl Iterator<Item = &'a Write>) -> Option<String> {
    let shown: Vec<_> = writes.map(|write| shown(&write.action)).collect();
    (!shown.is_empty()).then(|| list(&shown, 3))
}

/// An action as a sentence shows it.
fn shown(action: &Action) -> String {
    shortened(action.to_string().trim_end_matches("()"), 160)
}

/// An action as a check's name shows it.
fn label(action: &Action) -> String {
    if action.arguments().next().is_some() {
        format!("{} {}", action.name, action.args)
    } else {
        action.name.clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refund(order: &str) -> Action {
        Action {
            name: "refund".into(),
            args: json!({"order": order}),
        }
    }

    #[test]
    fn the_order_of_writes_and_of_expected_actions_never_changes_a_grade() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut checks = Checks::default();
        checks.actions = ["A", "a b", "A B C"].map(refund).into();
        checks.only_expected_writes = true;
        let mut writes = Vec::from(["A", "A B", "A B C"].map(refund).map(Write::from));
        for _ in 0..50 {
            random.shuffle(&mut checks.actions);
            random.shuffle(&mut writes);
            let failed = |writes: &[Write]| {
                let results = check(&checks, writes, &[]);
                results.iter().filter(|it| it.ok == Some(false)).count()
            };
            assert_eq!(failed(&writes), 0);
            assert_eq!(failed(&writes[1..]), 1);
            assert_eq!(failed(&[&writes[..], &writes[..1]].concat()), 1);
        }
    }

    #[test]
    fn hiding_a_write_never_turns_a_pass_into_a_failure_or_back() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut refunds = |most: usize| -> Vec<Action> {
            let count = random.usize(1..=most);
            Vec::from_iter((0..count).map(|_| refund(["A", "B", "C"][random.usize(..3)])))
        };
        for round in 0..500 {
            let mut checks = Checks::default();
            checks.actions = refunds(2);
            checks.forbidden_actions = refunds(1);
            checks.only_expected_writes = round % 2 == 0;
            let passes = |writes: &[Write], unreported: &[&UnreportedCall]| {
                let results = check(&checks, writes, unreported);
                let oks: Vec<_> = results.iter().map(|result| result.ok).collect();
                let is_decided = oks.contains(&Some(false)) || !oks.contains(&None);
                is_decided.then(|| !oks.contains(&Some(false)))
            };
            let mut writes: Vec<_> = refunds(3).into_iter().map(Write::from).collect();
            let truth = passes(&writes, &[]);
            let lost = passes(&writes[1..], &[&UnreportedCall::default()]);
            writes[0] = refund("[REDACTED]").into();
            let scrubbed = passes(&writes, &[]);
            assert!(truth.is_some());
            assert!(lost.is_none() || lost == truth);
            assert!(scrubbed.is_none() || scrubbed == truth);
        }
    }
}
