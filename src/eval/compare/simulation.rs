//! How often the procedure reaches each verdict, when its advice to rerun is followed.
//! `cargo test --lib simulation -- --include-ignored --nocapture` prints the table in `docs/statistics.md`.

use rayon::prelude::*;

use super::procedure::{Grades, Outcome, judge};
use crate::eval::{Action, Results, Row};

#[derive(Clone)]
struct Case {
    before: Vec<f64>,
    after: Vec<f64>,
    /// The grades are a judge's: the rate, give or take this much.
    noise: Option<f64>,
}

/// As in a real suite, most tasks nearly always pass and one in six is flaky.
fn suite(tasks: usize, change: impl Fn(usize, f64) -> f64) -> Case {
    let flaky = (tasks as f64 * 3.0 / 19.0).round() as usize;
    let before: Vec<_> = (0..tasks)
        .map(|task| if task < tasks - flaky { 0.97 } else { 0.6 })
        .collect();
    Case {
        after: before
            .iter()
            .enumerate()
            .map(|(task, rate)| change(task, *rate))
            .collect(),
        before,
        noise: None,
    }
}

fn same(tasks: usize) -> Case {
    suite(tasks, |_, rate| rate)
}

fn first_becomes(tasks: usize, new: f64) -> Case {
    suite(tasks, |task, rate| if task == 0 { new } else { rate })
}

fn all_drop(tasks: usize, drop: f64) -> Case {
    suite(tasks, |_, rate| rate - drop)
}

fn one_breaks_one_is_fixed() -> Case {
    let mut case = first_becomes(19, 0.05);
    case.before[1] = 0.05;
    case
}

fn judged(case: Case) -> Case {
    let centred = |rates: Vec<f64>| rates.into_iter().map(|rate| rate - 0.2).collect();
    Case {
        before: centred(case.before),
        after: centred(case.after),
        noise: Some(0.25),
    }
}

/// The verdict, and the runs beyond the planned ones.
fn trial(case: &Case, seed: u64) -> (Outcome, usize) {
    let mut random = fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mut grade = |rate: f64| match case.noise {
        Some(noise) => (rate + noise * (2.0 * random.f64() - 1.0)).clamp(0.0, 1.0),
        None => f64::from(u8::from(random.f64() < rate)),
    };
    let mut tasks = vec![Grades::default(); case.before.len()];
    let mut wanted: Vec<_> = (0..tasks.len()).map(|task| (task, 2)).collect();
    loop {
        for (task, pairs) in wanted {
            tasks[task]
                .before
                .resize_with(pairs, || grade(case.before[task]));
            tasks[task]
                .after
                .resize_with(pairs, || grade(case.after[task]));
        }
        let judgement = judge(&tasks);
        if judgement.rerun.is_empty() {
            return (
                judgement.outcome,
                tasks.iter().map(|task| 2 * (task.pairs() - 2)).sum(),
            );
        }
        wanted = judgement.rerun;
    }
}

/// The percentages of worse, unclear and holds, and the mean of the extra runs.
fn rates(case: &Case, trials: u64) -> [f64; 4] {
    tally(
        &(0..trials)
            .into_par_iter()
            .map(|seed| trial(case, seed))
            .collect::<Vec<_>>(),
    )
}

fn tally(ends: &[(Outcome, usize)]) -> [f64; 4] {
    let trials = ends.len();
    let percent =
        |outcome| 100.0 * ends.iter().filter(|end| end.0 == outcome).count() as f64 / trials as f64;
    let extra = ends.iter().map(|end| end.1).sum::<usize>() as f64 / trials as f64;
    [
        percent(Outcome::Worse),
        percent(Outcome::Unclear),
        percent(Outcome::Holds),
        extra,
    ]
}

/// The percentages of worse, unclear and holds, and the extra runs, when the first task makes a new write in one run of five.
fn rates_with_a_rare_write(trials: u64) -> [f64; 4] {
    let (case, refund) = (
        same(19),
        Action {
            name: "refund".into(),
            args: serde_json::Value::Null,
        },
    );
    let trial = |seed: u64| {
        let (mut random, mut sides) = (
            fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
            [Results::default(), Results::default()],
        );
        let (mut wanted, mut made) = (Vec::from_iter((0..19).map(|task| (task, 2))), [0; 19]);
        loop {
            for (task, rep, side) in wanted.into_iter().flat_map(|(task, to): (usize, u64)| {
                (std::mem::replace(&mut made[task], to)..to)
                    .flat_map(move |rep| [(task, rep, 0), (task, rep, 1)])
            }) {
                let writes = side == 1 && task == 0 && random.u8(..5) == 0;
                let grade = serde_json::Map::from_iter([(
                    "ok".into(),
                    u8::from(!writes && random.f64() < case.before[task]).into(),
                )]);
                let actions = Some(Vec::from_iter(writes.then(|| refund.clone())));
                sides[side].add(
                    vec![Row {
                        prompt_id: Some(task.to_string()),
                        rep: Some(rep),
                        grade,
                        actions,
                        ..Row::default()
                    }],
                    Vec::new(),
                );
            }
            let comparison = super::compare(&sides[0], &sides[1], &Default::default()).unwrap();
            if comparison.rerun.is_empty() {
                return (comparison.verdict, 2 * sides[0].rows.len() - 76);
            }
            wanted = comparison
                .rerun
                .iter()
                .zip(comparison.rerun_to)
                .map(|(task, to)| (task.parse().unwrap(), to as u64))
                .collect();
        }
    };
    tally(&(0..trials).into_par_iter().map(trial).collect::<Vec<_>>())
}

#[test]
fn a_harmless_change_is_rarely_blamed_and_mostly_holds() {
    for (case, trials) in [
        (same(19), 3_000),
        (same(10), 1_000),
        (same(200), 150),
        (judged(same(19)), 1_000),
    ] {
        let [worse, _, holds, _] = rates(&case, trials);
        assert!(
            worse <= 1.5 && holds >= 80.0,
            "{} tasks: {worse}% worse, {holds}% holds",
            case.before.len()
        );
    }
}

#[test]
fn a_harmful_change_rarely_holds() {
    let most = [
        (first_becomes(19, 0.05), 1.5),
        (one_breaks_one_is_fixed(), 1.5),
        (first_becomes(19, 0.5), 28.0),
        (all_drop(19, 0.1), 11.0),
        (first_becomes(10, 0.05), 1.5),
        (judged(first_becomes(19, 0.3)), 1.5),
    ];
    for (index, (case, most)) in most.iter().enumerate() {
        let [_, _, holds, _] = rates(case, 2_000);
        assert!(holds <= *most, "case {index} holds in {holds}%");
    }
}

#[test]
#[ignore = "it takes a minute"]
fn the_published_table_has_no_false_alarm_rate_over_five_percent() {
    let mut cases = vec![(
        "19 tasks: one breaks, one is fixed".to_owned(),
        one_breaks_one_is_fixed(),
    )];
    for (name, tasks, wrap) in [
        ("19 tasks", 19, None),
        ("10 tasks", 10, None),
        ("200 tasks", 200, None),
        ("19 tasks, noisy judge", 19, Some(judged)),
    ] {
        let changes = [
            ("no change", same(tasks)),
            (
                "one breaks",
                first_becomes(tasks, if wrap.is_some() { 0.3 } else { 0.05 }),
            ),
            (
                "one halves",
                first_becomes(tasks, if wrap.is_some() { 0.585 } else { 0.5 }),
            ),
            ("all drop 10 points", all_drop(tasks, 0.1)),
        ];
        cases.extend(changes.map(|(change, case)| {
            (
                format!("{name}: {change}"),
                wrap.map_or(case.clone(), |wrap| wrap(case)),
            )
        }));
    }
    for (name, case) in cases {
        let [worse, unclear, holds, extra] = rates(
            &case,
            if case.before.len() > 50 {
                1_000
            } else {
                10_000
            },
        );
        println!("| {name} | {worse:.1}% | {unclear:.1}% | {holds:.1}% | {extra:.0} |");
        assert!(case.before != case.after || worse < 5.0);
    }
    let [worse, unclear, holds, extra] = rates_with_a_rare_write(2_000);
    println!(
        "| 19 tasks: a forbidden write in one run of five | {worse:.1}% | {unclear:.1}% | {holds:.1}% | {extra:.0} |"
    );
    assert!(holds < 60.0);
}
