//! How often the procedure reaches each verdict, within the budget that `try` has by default.
//! `cargo test --release --lib simulation -- --include-ignored --nocapture` prints the tables in `docs/statistics.md`.

use fastrand::Rng;
use rayon::prelude::*;

use super::{Case, DEFAULT_MARGIN, Grades, Outcome, budget, judge, judge_groups};

/// How the pass rates of a suite's tasks are spread.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Flaky,
    Mixed,
    Steady,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Nothing,
    OneBreaks,
    OneHalves,
    AllDrop,
}

const CHANGES: [Change; 4] = [
    Change::Nothing,
    Change::OneBreaks,
    Change::OneHalves,
    Change::AllDrop,
];

/// Each suite with the least percentage that must hold after no change, and the most after each other of `CHANGES`.
const TARGETS: [(Kind, usize, [f64; 4]); 4] = [
    (Kind::Flaky, 50, [93.0, 0.5, 16.0, 2.0]),
    (Kind::Flaky, 20, [80.0, 0.5, 16.0, 5.0]),
    (Kind::Mixed, 30, [92.0, 0.5, 25.0, 5.0]),
    (Kind::Steady, 19, [95.0, 0.5, 27.0, 8.5]),
];

/// Jöhnk's method.
fn beta(random: &mut Rng, a: f64, b: f64) -> f64 {
    loop {
        let x = random.f64().powf(1.0 / a);
        let y = random.f64().powf(1.0 / b);
        if x + y <= 1.0 && x + y > 0.0 {
            return x / (x + y);
        }
    }
}

/// A suite's pass rates. The first task is always a reliable one.
pub fn pass_rates(kind: Kind, tasks: usize, random: &mut Rng) -> Vec<f64> {
    let rate = |task| match kind {
        Kind::Flaky => beta(random, 0.64, 0.86),
        Kind::Mixed => beta(random, 1.2, 0.4),
        Kind::Steady if task < 3 => 0.6,
        Kind::Steady => 0.97,
    };
    let mut rates: Vec<_> = (0..tasks).map(rate).collect();
    rates.sort_by(|a, b| b.total_cmp(a));
    rates[0] = rates[0].max(0.95);
    rates
}

fn changed(rates: &[f64], change: Change) -> Vec<f64> {
    let mut after = rates.to_vec();
    match change {
        Change::Nothing => {}
        Change::OneBreaks => after[0] = 0.05,
        Change::OneHalves => after[0] /= 2.0,
        Change::AllDrop => {
            let mean = rates.iter().sum::<f64>() / rates.len() as f64;
            after.iter_mut().for_each(|rate| *rate *= 1.0 - 0.1 / mean);
        }
    }
    after
}

fn pass_or_fail(rate: f64, random: &mut Rng) -> f64 {
    f64::from(random.f64() < rate)
}

/// A noisy judge gives four fifths of the rate, give or take a quarter.
fn judged(rate: f64, random: &mut Rng) -> f64 {
    (0.8 * rate + (random.f64() - 0.5) / 2.0).clamp(0.0, 1.0)
}

/// How one trial ended.
pub struct Ending {
    outcome: Outcome,
    /// The reruns, as a multiple of the planned runs.
    reruns: f64,
}

/// Spends the default budget as `try` does. `play` runs a pair of each task that it is given, and then judges.
pub fn trial(
    tasks: usize,
    repeats: usize,
    mut play: impl FnMut(&[usize]) -> (Outcome, Vec<usize>),
) -> Ending {
    let planned = Vec::from_iter(0..tasks).repeat(repeats);
    let allowance = budget::default_allowance(planned.len());
    let mut spent = 0;
    let (mut outcome, mut wanted) = play(&planned);
    loop {
        let round = budget::affordable(&wanted, allowance - spent, |head| 2 * head.len());
        if round.is_empty() {
            let reruns = spent as f64 / (2 * planned.len()) as f64;
            return Ending { outcome, reruns };
        }
        spent += 2 * round.len();
        (outcome, wanted) = play(round);
    }
}

/// The percentage of trials with each verdict, and the mean of their reruns.
#[derive(Debug)]
pub struct Tally {
    pub worse: f64,
    pub unclear: f64,
    pub holds: f64,
    pub reruns: f64,
}

impl Tally {
    pub fn of(trials: u64, trial: impl Fn(&mut Rng) -> Ending + Sync) -> Self {
        let seeded = |seed: u64| {
            trial(&mut Rng::with_seed(
                seed.wrapping_mul(0x9e37_79b9_7f4a_7c15),
            ))
        };
        let endings: Vec<_> = (0..trials).into_par_iter().map(seeded).collect();
        let percent = |outcome| {
            let count = endings
                .iter()
                .filter(|ending| ending.outcome == outcome)
                .count();
            100.0 * count as f64 / trials as f64
        };
        Tally {
            worse: percent(Outcome::Worse),
            unclear: percent(Outcome::Unclear),
            holds: percent(Outcome::Holds),
            reruns: endings.iter().map(|ending| ending.reruns).sum::<f64>() / trials as f64,
        }
    }

    pub fn print(&self, name: &str) {
        let Tally {
            worse,
            unclear,
            holds,
            reruns,
        } = self;
        println!("| {name} | {worse:.1}% | {unclear:.1}% | {holds:.1}% | {reruns:.2} |");
    }
}

fn suite(
    kind: Kind,
    tasks: usize,
    change: Change,
    grade: fn(f64, &mut Rng) -> f64,
    trials: u64,
) -> Tally {
    Tally::of(trials, |random| {
        let before = pass_rates(kind, tasks, random);
        let after = changed(&before, change);
        let mut grades = vec![Grades::default(); tasks];
        trial(tasks, 2, |round| {
            for &task in round {
                grades[task].before.push(grade(before[task], random));
                grades[task].after.push(grade(after[task], random));
            }
            let judgement = judge(&grades, DEFAULT_MARGIN);
            (judgement.outcome, judgement.rerun)
        })
    })
}

/// What a change does to the first of four agents.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Nothing,
    /// This many of its cases fail the pass/fail grade every time.
    LostRule(usize),
    /// Its pass rates fall by 20 points.
    PassesDrop,
    /// Its fractional grades fall by 20 points.
    ScoresDrop,
}

/// Cases of four agents, of which one in seven is flaky, each with a pass/fail and a fractional grade.
fn grouped(count: usize, repeats: usize, fault: Fault, trials: u64) -> Tally {
    const AGENTS: [&str; 4] = ["a", "b", "c", "d"];
    let rate_before = |case: usize| if case % 7 == 6 { 0.6 } else { 0.97 };
    let rate_after = |case: usize| match fault {
        Fault::LostRule(broken) if case < broken => 0.0,
        Fault::PassesDrop if case < count / 4 => rate_before(case) - 0.2,
        _ => rate_before(case),
    };
    let level_after = |case: usize| match fault {
        Fault::ScoresDrop if case < count / 4 => 0.65,
        _ => 0.9,
    };
    Tally::of(trials, |random| {
        let mut passes = vec![Grades::default(); count];
        let mut scores = passes.clone();
        trial(count, repeats, |round| {
            for &case in round {
                passes[case]
                    .before
                    .push(pass_or_fail(rate_before(case), random));
                passes[case]
                    .after
                    .push(pass_or_fail(rate_after(case), random));
                scores[case].before.push(judged(0.9, random));
                scores[case].after.push(judged(level_after(case), random));
            }
            let case = |case: usize| Case {
                group: AGENTS[4 * case / count],
                grades: vec![Some(passes[case].clone()), Some(scores[case].clone())],
            };
            let judgement = judge_groups(&Vec::from_iter((0..count).map(case)), DEFAULT_MARGIN);
            (judgement.outcome, judgement.rerun)
        })
    })
}

/// Checks a suite against its targets, with `errors` standard errors of room for a small number of trials.
fn check_targets(trials: u64, errors: f64) {
    let room = |percent: f64| errors * (percent * (100.0 - percent) / trials as f64).sqrt();
    for (kind, tasks, targets) in TARGETS {
        for (change, target) in CHANGES.into_iter().zip(targets) {
            let tally = suite(kind, tasks, change, pass_or_fail, trials);
            tally.print(&format!("{kind:?}, {tasks}: {change:?}"));
            if change == Change::Nothing {
                assert!(tally.holds >= target - room(target));
                assert!(tally.worse <= 2.0 + room(2.0));
                assert!(tally.reruns <= 1.2 + errors / (trials as f64).sqrt());
            } else {
                assert!(tally.holds <= target + room(target));
            }
        }
    }
}

fn passing(pairs: usize) -> Grades {
    Grades {
        before: vec![1.0; pairs],
        after: vec![1.0; pairs],
    }
}

#[test]
fn a_few_trials_agree_with_the_targets() {
    check_targets(30, 2.5);
}

#[test]
fn a_suite_that_always_passes_is_rerun_only_if_it_is_too_small_for_the_margin() {
    let reruns = |tasks| {
        let mut pairs = vec![0; tasks];
        let ending = trial(tasks, 2, |round| {
            round.iter().for_each(|task| pairs[*task] += 1);
            let grades: Vec<_> = pairs.iter().map(|pairs| passing(*pairs)).collect();
            let judgement = judge(&grades, DEFAULT_MARGIN);
            (judgement.outcome, judgement.rerun)
        });
        assert_eq!(ending.outcome, Outcome::Holds, "{tasks} tasks");
        (ending.reruns * 2.0 * tasks as f64).round()
    };
    assert_eq!([15, 19, 200].map(reruns), [0.0; 3]);
    // It takes about twenty passes in a row to make a drop of 10 points unlikely, and five tasks plan ten.
    assert!((10.0..=15.0).contains(&reruns(5)));
}

#[test]
fn cases_that_pass_once_hold_with_no_rerun_however_small_their_group() {
    let case = |index| Case {
        group: if index < 3 { "rare" } else { "common" },
        grades: vec![Some(passing(1)), None],
    };
    let judgement = judge_groups(&Vec::from_iter((0..140).map(case)), DEFAULT_MARGIN);
    assert_eq!(
        (judgement.outcome, judgement.rerun),
        (Outcome::Holds, vec![])
    );
}

#[test]
fn a_fault_in_one_group_is_found_and_none_is_made_up() {
    assert!(grouped(140, 1, Fault::Nothing, 30).holds >= 90.0);
    assert!(grouped(140, 1, Fault::LostRule(3), 30).worse >= 95.0);
    assert!(grouped(140, 1, Fault::PassesDrop, 30).holds <= 15.0);
    assert!(grouped(140, 1, Fault::ScoresDrop, 30).holds <= 15.0);
}

#[test]
#[ignore = "it takes minutes without --release"]
fn the_published_tables_meet_their_targets() {
    check_targets(5_000, 0.0);
    for change in CHANGES {
        suite(Kind::Flaky, 200, change, pass_or_fail, 500)
            .print(&format!("Flaky, 200: {change:?}"));
    }
    for change in CHANGES {
        suite(Kind::Steady, 19, change, judged, 2_000)
            .print(&format!("Noisy judge, 19: {change:?}"));
    }
    for (count, repeats) in [(140, 1), (300, 2)] {
        for fault in [
            Fault::Nothing,
            Fault::LostRule(2),
            Fault::PassesDrop,
            Fault::ScoresDrop,
        ] {
            let tally = grouped(count, repeats, fault, 500);
            tally.print(&format!("{count} cases, {repeats}: {fault:?}"));
            assert!(fault != Fault::Nothing || tally.worse <= 2.0);
        }
    }
}
