//! What differs between the two sides: by task, by write, by route, by tag and by agent.

use std::collections::{BTreeMap, BTreeSet};

use super::Paired;
use super::grading::Grading;
use super::report::{AgentChange, RouteChange, TagChange, TaskChange, WriteChange};
use super::summary::over_tasks;
use crate::eval::{Action, Row, Usage};
use crate::stats::mean;

pub fn task(paired: &Paired, fell: bool, grading: &Grading) -> TaskChange {
    let shown = |rows: &Vec<&Row>| match rows
        .iter()
        .all(|row| [0.0, 1.0].contains(&grading.score(row)))
    {
        true => format!(
            "{}/{}",
            rows.iter().filter(|row| grading.passes(row)).count(),
            rows.len()
        ),
        false => format!(
            "{:.2}",
            mean(rows.iter().map(|row| grading.score(row))).unwrap_or_default()
        ),
    };
    let [before, after] = paired.all.each_ref().map(shown);
    let failed = paired.all[usize::from(fell)]
        .iter()
        .flat_map(|row| row.failed_checks());
    let failed_checks = failed
        .map(|check| check.check.clone())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    TaskChange {
        task: paired.id.into(),
        before,
        after,
        failed_checks,
    }
}

/// Each write's signature, numbered where one run repeats it.
pub fn signatures(writes: &[Action]) -> Vec<((String, usize), &Action)> {
    let mut times = BTreeMap::<String, usize>::new();
    let numbered = writes.iter().map(|write| {
        let signature = write.signature();
        let time = *times
            .entry(signature.clone())
            .and_modify(|time| *time += 1)
            .or_insert(1);
        ((signature, time), write)
    });
    numbered.collect()
}

pub fn writes(paired: &Paired) -> Vec<WriteChange> {
    let sides = paired.all.each_ref().map(|rows| {
        rows.iter()
            .filter_map(|row| row.actions.as_deref())
            .collect::<Vec<_>>()
    });
    if sides.iter().any(Vec::is_empty)
        || sides.iter().flatten().all(|writes| *writes == sides[0][0])
    {
        return Vec::new();
    }
    let mut made = BTreeMap::<_, [Vec<&Action>; 2]>::new();
    for (side, runs) in sides.iter().enumerate() {
        for (signature, write) in runs.iter().flat_map(|writes| signatures(writes)) {
            made.entry(signature).or_default()[side].push(write);
        }
    }
    let change = |write: &Action, time: usize, counts: [usize; 2]| WriteChange {
        task: paired.id.into(),
        tool: write.name.clone(),
        arguments: write
            .args
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.clone())
            .collect(),
        write: format!("{write}{}", if time > 1 { ", again" } else { "" }),
        before: [counts[0], sides[0].len()],
        after: [counts[1], sides[1].len()],
    };
    let mut changes = Vec::new();
    for ((_, time), [before, after]) in &made {
        match (
            before.first(),
            after.iter().find(|write| rewords(before, write)),
        ) {
            (Some(old), Some(new)) => {
                let alike = |writes: &[&Action]| {
                    writes.iter().filter(|write| rewords(before, write)).count()
                };
                changes.push(change(
                    old,
                    *time,
                    [before.len(), after.len() - alike(after)],
                ));
                changes.push(change(new, *time, [0, alike(after)]));
            }
            _ if before.len() * sides[1].len() != after.len() * sides[0].len() => {
                changes.push(change(
                    before.iter().chain(after).copied().collect::<Vec<_>>()[0],
                    *time,
                    [before.len(), after.len()],
                ));
            }
            _ => {}
        }
    }
    changes
}

/// Whether `write` has other text in an argument on which all of `before` agree.
fn rewords(before: &[&Action], write: &Action) -> bool {
    let mut arguments = before
        .iter()
        .take(1)
        .filter_map(|first| first.args.as_object())
        .flatten();
    arguments.any(|(key, value)| {
        write.args[key] != *value && before.iter().all(|other| other.args[key] == *value)
    })
}

pub fn route(paired: &Paired, exclude: &[String]) -> Option<RouteChange> {
    let sides = paired.all.each_ref().map(|rows| {
        rows.iter()
            .filter_map(|row| row.agents())
            .collect::<Vec<_>>()
    });
    let runs = sides.iter().map(Vec::len).min().filter(|runs| *runs > 0)? as f64;
    let agents = |runs: &[Vec<&str>]| {
        runs.iter()
            .flatten()
            .map(|agent| agent.to_string())
            .collect::<BTreeSet<_>>()
    };
    let mut change = RouteChange {
        task: paired.id.into(),
        used: agents(&sides[0]).into_iter().collect(),
        gained: Vec::new(),
        lost: Vec::new(),
        slight: runs > 1.0,
    };
    for agent in agents(&sides.concat())
        .into_iter()
        .filter(|agent| !exclude.contains(agent))
    {
        let share = |runs: &Vec<Vec<&str>>| {
            runs.iter().filter(|run| run.contains(&&*agent)).count() as f64 / runs.len() as f64
        };
        let rise = share(&sides[1]) - share(&sides[0]);
        change.slight &= rise.abs() * runs < 1.001;
        if rise != 0.0 {
            (if rise > 0.0 {
                &mut change.gained
            } else {
                &mut change.lost
            })
            .push(agent);
        }
    }
    (change.gained.len() + change.lost.len() > 0).then_some(change)
}

pub fn by_tag(tasks: &[Paired], grading: &Grading) -> Vec<TagChange> {
    let mut tagged = BTreeMap::<&str, Vec<&Paired>>::new();
    for paired in tasks {
        let tags: BTreeSet<_> = paired.all.iter().flat_map(|rows| &rows[0].tags).collect();
        tags.into_iter()
            .for_each(|tag| tagged.entry(tag).or_default().push(paired));
    }
    let change = |(tag, tasks): (&str, Vec<&Paired>)| {
        let sides = [0, 1].map(|side| {
            tasks
                .iter()
                .map(|paired| &paired.planned[side][..])
                .collect::<Vec<_>>()
        });
        TagChange {
            tag: tag.into(),
            tasks: tasks.len(),
            score: sides
                .each_ref()
                .map(|side| over_tasks(side, |row| Some(grading.score(row)))),
            latency_s: sides
                .each_ref()
                .map(|side| over_tasks(side, |row| row.latency_s)),
        }
    };
    tagged.into_iter().map(change).collect()
}

pub fn by_agent(tasks: &[Paired]) -> Vec<AgentChange> {
    let (mut sums, mut weights) = (BTreeMap::<&str, [[Option<f64>; 3]; 2]>::new(), [0.0; 2]);
    for (side, rows) in tasks
        .iter()
        .flat_map(|paired| paired.planned.iter().enumerate())
    {
        let runs: Vec<_> = rows
            .iter()
            .filter_map(|row| row.by_agent.as_ref())
            .collect();
        weights[side] += f64::from(u8::from(!runs.is_empty()));
        for (
            agent,
            Usage {
                calls,
                input_tokens,
                output_tokens,
                ..
            },
        ) in runs.iter().copied().flatten()
        {
            let own = &mut sums.entry(agent).or_insert([[Some(0.0); 3]; 2])[side];
            for (sum, count) in own.iter_mut().zip([calls, input_tokens, output_tokens]) {
                *sum = sum
                    .zip(*count)
                    .map(|(sum, count)| sum + count as f64 / runs.len() as f64);
            }
        }
    }
    let change = |(agent, sums): (&str, [[Option<f64>; 3]; 2])| {
        let means = |of: usize| {
            [0, 1].map(|side| {
                sums[side][of]
                    .filter(|_| weights[side] > 0.0)
                    .map(|sum| sum / weights[side])
            })
        };
        AgentChange {
            agent: agent.into(),
            calls: means(0),
            input_tokens: means(1),
            output_tokens: means(2),
        }
    };
    sums.into_iter().map(change).collect()
}
