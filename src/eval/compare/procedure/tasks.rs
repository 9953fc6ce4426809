//! Judges a suite in which every task matters by itself.

use super::doubts::Doubts;
use super::evidence;
use super::grades::{Grades, Scale};
use super::outcome::Outcome;
use crate::stats::mean;

/// What the grades of a suite show. Tasks are indexes into the grades.
#[derive(Debug)]
pub struct Judgement {
    pub outcome: Outcome,
    /// The tasks that are proven worse, or else those that may have broken or halved.
    pub suspects: Vec<usize>,
    /// A drop by the margin across the suite is not ruled out.
    pub doubts_the_suite: bool,
    /// The tasks to run once more on both sides, most useful first.
    pub rerun: Vec<usize>,
}

impl Judgement {
    fn settled(outcome: Outcome, suspects: Vec<usize>) -> Self {
        Judgement {
            outcome,
            suspects,
            doubts_the_suite: outcome == Outcome::Unclear,
            rerun: Vec::new(),
        }
    }
}

/// `margin` is the drop of the mean grade that matters.
pub fn judge(tasks: &[Grades], margin: f64) -> Judgement {
    let scale = Scale::of(tasks);
    let broken = evidence::broken_tasks(tasks, scale, 1);
    if !broken.is_empty() || evidence::fell_together(tasks.iter(), 1) {
        return Judgement::settled(Outcome::Worse, broken);
    }

    let doubts = Doubts::of(tasks, scale);
    let suspects = doubts.of_single_tasks();
    let for_the_suite = doubts.of_a_joint_fall(&Vec::from_iter(0..tasks.len()), margin);
    let doubts_the_suite = !for_the_suite.is_empty();
    // Single tasks go first, as their reruns tell about the suite too.
    let rerun = if suspects.is_empty() {
        for_the_suite
    } else {
        suspects.clone()
    };
    let outcome = if rerun.is_empty() {
        Outcome::Holds
    } else {
        Outcome::Unclear
    };
    Judgement {
        outcome,
        suspects,
        doubts_the_suite,
        rerun,
    }
}

/// Where every repeat gives the same reply, repeats are one sample and more of them tell nothing.
pub fn judge_deterministic(tasks: &[Grades], margin: f64) -> Judgement {
    let broken: Vec<_> = (0..tasks.len())
        .filter(|task| tasks[*task].fell_far())
        .collect();
    let drop = mean(tasks.iter().map(Grades::drop)).unwrap_or_default();
    let outcome = if !broken.is_empty() {
        Outcome::Worse
    } else if drop >= margin || many_more_fell(tasks) {
        Outcome::Unclear
    } else {
        Outcome::Holds
    };
    Judgement::settled(outcome, broken)
}

fn many_more_fell(tasks: &[Grades]) -> bool {
    let fell = tasks.iter().filter(|task| task.drop() > 0.0).count() as f64;
    let rose = tasks.iter().filter(|task| task.drop() < 0.0).count() as f64;
    fell - rose >= (fell + rose).sqrt().max(2.0)
}
