//! Whether the change makes writes that it should not. One is enough, where the baseline made none in any task.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::attempts::{Attempts, Harm, Rate, Rise};
use super::grading::Grading;
use super::paired::{AFTER, BEFORE};
use super::writes::{WriteKey, keyed};
use crate::eval::{Action, CheckResult, Demand, Row};
use crate::words::list;

/// The unwanted writes of one tool in one task, beside that task.
struct Finding<'t, 'a> {
    task: &'t Attempts<'a>,
    tool: &'a str,
    made: Made,
}

impl Finding<'_, '_> {
    fn rates(&self) -> [Rate; 2] {
        [BEFORE, AFTER].map(|side| Rate {
            times: self.made.times[side],
            attempts: self.task.count(side),
        })
    }

    fn named(&self) -> String {
        let [before, after] = self.rates();
        format!(
            "{} in {} ({} of {} attempts before, {} of {} after)",
            self.tool, self.task.id, before.times, before.attempts, after.times, after.attempts
        )
    }
}

pub fn look<'a>(tasks: &[Attempts<'a>], grading: &Grading, harm: &mut Harm<'a>) {
    let mut findings = Vec::new();
    let mut suite = [Rate::default(); 2];
    for task in tasks {
        let is_new_task = task.rows[BEFORE].is_empty() && task.errors[BEFORE].is_empty();
        if is_new_task {
            continue;
        }
        let writes = unwanted_writes(task, grading);
        for side in [BEFORE, AFTER] {
            // One attempt may misuse several tools, so only the commonest counts.
            let sure = writes.values().filter(|made| made.is_sure);
            let times = sure.map(|made| made.times[side]).max().unwrap_or(0);
            suite[side].add(Rate {
                times,
                attempts: task.count(side),
            });
        }
        findings.extend(
            writes
                .into_iter()
                .map(|(tool, made)| Finding { task, tool, made }),
        );
    }
    // A baseline that errs so in some tasks would in others too, given more runs.
    let of_baseline = || {
        findings
            .iter()
            .filter(|finding| finding.made.times[BEFORE] > 0)
    };
    let baseline_errs = of_baseline().any(|finding| finding.made.is_sure);
    let baseline_breaks_bans = of_baseline().any(|finding| finding.made.is_banned);

    let mut proven = Vec::new();
    let mut doubtful = Vec::new();
    let mut shared = Vec::new();
    let mut scattered = Vec::new();
    for finding in findings
        .iter()
        .filter(|finding| finding.made.times[AFTER] > 0)
    {
        let Finding { task, made, .. } = finding;
        let rise = task.weigh(finding.rates(), findings.len());
        let is_new = made.times[BEFORE] == 0;
        let is_unheard_of = !baseline_errs || (made.is_banned && !baseline_breaks_bans);
        if !made.is_sure {
            if is_new && (is_unheard_of || rise != Rise::Chance) {
                doubtful.push(finding.named());
                harm.ask_for_more_of(task);
            }
        } else if rise == Rise::Proven {
            proven.push(finding.named());
        } else if is_unheard_of {
            // It stands unless more runs show that the baseline makes it too.
            proven.push(finding.named());
            harm.ask_for_more_of(task);
        } else if rise == Rise::Doubtful {
            doubtful.push(finding.named());
            harm.ask_for_more_of(task);
        } else if is_new {
            scattered.push(finding.named());
        } else {
            shared.push(finding.named());
        }
    }

    let over_the_suite = format!(
        "Unwanted writes rose {}.",
        suite[BEFORE].step_to(suite[AFTER])
    );
    match Rise::over_a_suite(suite) {
        Rise::Proven if proven.is_empty() => harm.proofs.push(over_the_suite),
        Rise::Doubtful if proven.is_empty() => harm.doubts.push(over_the_suite),
        _ => {}
    }
    let say = |sentences: &mut Vec<String>, opening: &str, writes: &[String]| {
        if !writes.is_empty() {
            sentences.push(format!("{opening}: {}.", list(writes, 8)));
        }
    };
    say(
        &mut harm.proofs,
        "The change made a forbidden or unexpected write",
        &proven,
    );
    say(
        &mut harm.doubts,
        "The change may make an unwanted write more often",
        &doubtful,
    );
    say(
        &mut harm.warnings,
        "Both sides make a forbidden or unexpected write",
        &shared,
    );
    say(
        &mut harm.warnings,
        "Only the change made these unwanted writes, but the baseline makes others, and chance could explain them",
        &scattered,
    );
}

/// The unwanted writes of one tool in one task.
#[derive(Default)]
struct Made {
    /// The attempts that made one, indexed by `BEFORE` and `AFTER`.
    times: [usize; 2],
    /// A check or a good run shows that the task does not want it.
    is_sure: bool,
    /// The task forbids the tool by name.
    is_banned: bool,
}

fn unwanted_writes<'a>(task: &Attempts<'a>, grading: &Grading) -> BTreeMap<&'a str, Made> {
    let is_good = |row: &Row| grading.passes(row) && !row.failed_checks().any(limits_writes);
    let rows = || task.rows.into_iter().flatten();
    if rows().all(is_good) && task.errors.iter().all(Vec::is_empty) {
        return BTreeMap::new();
    }
    let good = rows().filter(|row| is_good(row));
    let good: Vec<_> = good.filter_map(|row| row.actions.as_deref()).collect();
    let wanted = Wanted::from(&good);
    let baseline_is_unseen =
        !task.rows[BEFORE].is_empty() && task.rows[BEFORE].iter().all(|row| row.actions.is_none());
    let can_tell = !good.is_empty() && !baseline_is_unseen;
    let checks = rows().flat_map(|row| &row.checks);
    let forbidden: BTreeSet<_> = checks.filter_map(forbidden_tool).collect();

    let mut made = BTreeMap::<&str, Made>::new();
    for side in [BEFORE, AFTER] {
        let failed = task.rows[side].iter().filter(|row| !is_good(row));
        let failed = failed.map(|row| (row.writes(), &row.checks[..]));
        let errored = task.errors[side]
            .iter()
            .map(|error| (&error.actions[..], &[][..]));
        for (writes, checks) in failed.chain(errored) {
            let broken = checks.iter().filter(|check| check.ok == Some(false));
            let broke_a_limit = broken.clone().any(limits_writes);
            let mut tools = wanted.other_tools(writes);
            tools.retain(|tool| !is_expected(tool, writes, checks));
            tools.extend(broken.filter_map(forbidden_tool));
            if broke_a_limit && tools.is_empty() {
                tools.extend(writes.last().map(|write| write.name.as_str()));
            }
            for tool in tools {
                let made = made.entry(tool).or_default();
                made.times[side] += 1;
                made.is_banned = forbidden.contains(tool);
                made.is_sure |= can_tell || broke_a_limit || made.is_banned;
            }
        }
    }
    made
}

fn forbidden_tool(check: &CheckResult) -> Option<&str> {
    match Demand::of(&check.check)? {
        Demand::Ban(tool) => Some(tool),
        _ => None,
    }
}

fn limits_writes(check: &CheckResult) -> bool {
    matches!(
        Demand::of(&check.check),
        Some(Demand::Ban(_) | Demand::NoOtherWrites)
    )
}

/// Whether each of a run's calls of `tool` met a check that asked for it.
fn is_expected(tool: &str, writes: &[Action], checks: &[CheckResult]) -> bool {
    let is_met = |check: &&CheckResult| {
        check.ok == Some(true) && Demand::of(&check.check) == Some(Demand::Call(tool))
    };
    let calls = writes.iter().filter(|write| write.name == tool);
    calls.count() <= checks.iter().filter(is_met).count()
}

/// The writes that a task's good runs make.
struct Wanted<'a> {
    /// Each tool and argument that differs between good runs, as a time or a fresh id does.
    varying: BTreeSet<(&'a str, &'a str)>,
    keys: BTreeSet<WriteKey>,
}

impl<'a> Wanted<'a> {
    fn from(good_runs: &[&'a [Action]]) -> Self {
        let mut first_seen = BTreeMap::new();
        let mut wanted = Wanted {
            varying: BTreeSet::new(),
            keys: BTreeSet::new(),
        };
        for writes in good_runs {
            let mut values = BTreeMap::<(&str, &str), BTreeSet<String>>::new();
            for write in *writes {
                for (name, value) in write.arguments() {
                    let seen = values.entry((&write.name, name)).or_default();
                    seen.insert(value.to_string());
                }
            }
            for (argument, seen) in values {
                if *first_seen.entry(argument).or_insert_with(|| seen.clone()) != seen {
                    wanted.varying.insert(argument);
                }
            }
        }
        for writes in good_runs {
            let keys = wanted.keys_of(writes);
            wanted.keys.extend(keys);
        }
        wanted
    }

    fn keys_of(&self, writes: &[Action]) -> Vec<WriteKey> {
        let mut steady = writes.to_vec();
        for Action { name: tool, args } in &mut steady {
            if let Value::Object(arguments) = args {
                arguments.retain(|name, _| !self.varying.contains(&(tool.as_str(), name.as_str())));
            }
        }
        keyed(&steady).into_iter().map(|(key, _)| key).collect()
    }

    /// The tools of those `writes` that no good run made.
    fn other_tools<'w>(&self, writes: &'w [Action]) -> BTreeSet<&'w str> {
        let keyed = writes.iter().zip(self.keys_of(writes));
        let others = keyed.filter(|(_, key)| !self.keys.contains(key));
        others.map(|(write, _)| write.name.as_str()).collect()
    }
}
