//! How often the rules on harm blame a harmless change, in suites whose failures are wrong writes or crashes.

use fastrand::Rng;
use serde_json::{Map, Value};

use super::procedure::simulation::{Kind, Tally, pass_rates, trial};
use super::{Options, compare};
use crate::eval::{Action, ErrorRow, Results, Row};

#[derive(Clone, Copy, Debug)]
enum Failure {
    /// Every run that fails makes one of three writes that no passing run does.
    WrongWrite,
    /// Half of the attempts that would fail crash instead, and are retried.
    Crash,
}

fn add_run(
    side: &mut Results,
    task: usize,
    rep: u64,
    rate: f64,
    failure: Failure,
    random: &mut Rng,
) {
    let mut errors = Vec::new();
    let mut passes = random.f64() < rate;
    let mut actions = Vec::new();
    match failure {
        Failure::WrongWrite if passes => {}
        Failure::WrongWrite => actions.push(Action {
            name: ["book", "cancel", "refund"][random.usize(..3)].into(),
            args: Value::Null,
        }),
        Failure::Crash => {
            while !passes && random.bool() {
                errors.push(ErrorRow {
                    prompt_id: Some(task.to_string()),
                    rep: Some(rep),
                    class: "crash".into(),
                    ..ErrorRow::default()
                });
                passes = random.f64() < rate;
            }
        }
    }
    let row = Row {
        prompt_id: Some(task.to_string()),
        rep: Some(rep),
        grade: Map::from_iter([("ok".into(), u8::from(passes).into())]),
        actions: Some(actions),
        ..Row::default()
    };
    side.add(vec![row], errors);
}

fn harmless(kind: Kind, tasks: usize, failure: Failure, trials: u64) -> Tally {
    Tally::of(trials, |random| {
        let rates = pass_rates(kind, tasks, random);
        let mut sides = [Results::default(), Results::default()];
        let mut pairs = vec![0; tasks];
        trial(tasks, 2, |round| {
            for &task in round {
                for side in &mut sides {
                    add_run(side, task, pairs[task], rates[task], failure, random);
                }
                pairs[task] += 1;
            }
            let comparison = compare(&sides[0], &sides[1], &Options::default()).unwrap();
            let mut wanted = Vec::new();
            for (id, runs) in comparison.rerun.iter().zip(comparison.rerun_to) {
                let task: usize = id.parse().unwrap();
                wanted.extend((pairs[task]..runs as u64).map(|_| task));
            }
            (comparison.verdict, wanted)
        })
    })
}

#[test]
fn a_harmless_change_is_not_blamed_for_what_the_baseline_does_too() {
    for failure in [Failure::WrongWrite, Failure::Crash] {
        let tally = harmless(Kind::Flaky, 20, failure, 20);
        assert!(
            tally.worse <= 5.0 && tally.holds >= 50.0,
            "{failure:?}: {tally:?}"
        );
    }
}

#[test]
#[ignore = "it takes minutes without --release"]
fn the_published_false_alarms_of_the_rules_on_harm() {
    for failure in [Failure::WrongWrite, Failure::Crash] {
        for (kind, tasks) in [(Kind::Flaky, 20), (Kind::Steady, 19), (Kind::Flaky, 50)] {
            let tally = harmless(kind, tasks, failure, 500);
            tally.print(&format!("{kind:?}, {tasks}: {failure:?}"));
            assert!(tally.worse <= 2.0);
        }
    }
}
