//! The proof that a change is worse: e-values, whose false alarms stay bounded however often anyone looks.
//!
//! Each is the wealth of someone who bets on "down" in every pair of runs. With no change, downs and ups are equally
//! likely, so that wealth reaches `n` with a chance of at most `1 / n`.

use super::grades::{Grades, Moves, Scale};

/// The wealth that proves that single tasks broke. Its false alarm rate is at most 2.5%.
const ALARM: f64 = 40.0;
/// The wealth that proves that many tasks fell. Its false alarm rate is at most 1.7%. Unlike the other test, it comes
/// near its bound on a flaky suite, so it has the smaller share.
const JOINT_ALARM: f64 = 60.0;

/// What a stake is multiplied by, for each way that a pair can go.
struct Bet {
    down: f64,
    tie: f64,
    up: f64,
}

/// Pass/fail grades tie at least half the time, so only they can bet against ties.
const ON_A_BREAK: Bet = Bet {
    down: 3.24,
    tie: 0.36,
    up: 0.04,
};
const ON_A_FRACTIONAL_BREAK: Bet = Bet {
    down: 1.95,
    tie: 1.0,
    up: 0.05,
};
/// A large stake wins fast on a large drop. A small one keeps growing where many ups would ruin it.
const ON_A_DROP: [Bet; 3] = [
    Bet {
        down: 1.9,
        tie: 1.0,
        up: 0.1,
    },
    Bet {
        down: 1.5,
        tie: 1.0,
        up: 0.5,
    },
    Bet {
        down: 1.2,
        tie: 1.0,
        up: 0.8,
    },
];

impl Bet {
    fn log_wealth(&self, moves: Moves) -> f64 {
        f64::from(moves.downs) * self.down.ln()
            + f64::from(moves.ties) * self.tie.ln()
            + f64::from(moves.ups) * self.up.ln()
    }
}

/// The logarithm of the wealth of a bet that this task broke.
pub fn of_a_break(task: &Grades, scale: Scale) -> f64 {
    let bet = match scale {
        Scale::PassFail => ON_A_BREAK,
        Scale::Fractional => ON_A_FRACTIONAL_BREAK,
    };
    bet.log_wealth(task.moves())
}

/// The tasks that are proven to have broken. The false alarms are shared among the tasks, and among `grades` grades.
pub fn broken_tasks(tasks: &[Grades], scale: Scale, grades: usize) -> Vec<usize> {
    let enough = (ALARM * (tasks.len() * grades) as f64).ln();
    (0..tasks.len())
        .filter(|task| of_a_break(&tasks[*task], scale) >= enough)
        .collect()
}

/// Whether these tasks are proven lower as a whole, where `tests` such questions share the false alarms.
pub fn fell_together<'a>(tasks: impl Iterator<Item = &'a Grades>, tests: usize) -> bool {
    let mut all = Moves::default();
    for moves in tasks.map(Grades::moves) {
        all.downs += moves.downs;
        all.ups += moves.ups;
    }
    let wealth: f64 = ON_A_DROP.iter().map(|bet| bet.log_wealth(all).exp()).sum();
    wealth / ON_A_DROP.len() as f64 >= JOINT_ALARM * tests as f64
}
