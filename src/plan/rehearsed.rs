//! What the plan keeps of a rehearsal. It is evidence for people, and no step or decision rests on it.

use serde::Serialize;

use crate::change::{Change, How};
use crate::eval::compare::Outcome;
use crate::forecast::Figures;

/// The result of one rehearsal, of one change or of several together.
#[derive(Clone, Serialize)]
pub struct Rehearsed {
    pub changes: Vec<Change>,
    /// How each of the changes was made, if it is a fold.
    pub hows: Vec<Option<How>>,
    /// `None` where the fidelity was too low for one.
    pub verdict: Option<Outcome>,
    pub fidelity: Option<f64>,
    pub cases: usize,
    /// The model that every agent ran on, in place of the traced ones.
    pub model: Option<String>,
    /// Whether someone had edited the rebuilt files.
    pub is_edited: bool,
    pub rehearsed: Moves,
    pub forecast: Moves,
    /// Older records lack it.
    pub shift: Option<Amounts>,
}

/// How far a mean conversation's figures moved in a rehearsal. Below zero is a saving, and `None` is unknown.
#[derive(Clone, Serialize)]
pub struct Amounts {
    pub model_calls: Option<f64>,
    pub seconds: Option<f64>,
    pub dollars: Option<f64>,
}

impl Amounts {
    pub fn between(before: &Figures, after: &Figures) -> Self {
        let moved = |figure: fn(&Figures) -> Option<f64>| Some(figure(after)? - figure(before)?);
        Amounts {
            model_calls: moved(|own| own.model_calls),
            seconds: moved(|own| own.seconds),
            dollars: moved(|own| own.dollars),
        }
    }
}

/// How far a mean conversation's figures move, in whole percent. Below zero is a saving, and `None` is unknown.
#[derive(Clone, PartialEq, Serialize)]
pub struct Moves {
    pub model_calls: Option<f64>,
    pub seconds: Option<f64>,
    pub dollars: Option<f64>,
}

impl Moves {
    pub fn between(before: &Figures, after: &Figures) -> Self {
        let moved = |figure: fn(&Figures) -> Option<f64>| {
            let before = figure(before).filter(|before| *before > 0.0)?;
            Some((100.0 * (figure(after)? / before - 1.0)).round())
        };
        Moves {
            model_calls: moved(|own| own.model_calls),
            seconds: moved(|own| own.seconds),
            dollars: moved(|own| own.dollars),
        }
    }
}

impl Rehearsed {
    /// Whether both tried the same changes, made in the same way.
    pub fn has_subject_of(&self, other: &Rehearsed) -> bool {
        self.changes == other.changes && self.hows == other.hows
    }

    /// Whether it says nothing new, as when a finished rehearsal is printed again.
    pub fn repeats(&self, earlier: &Rehearsed) -> bool {
        // A float may come back from a file with another last digit.
        let points = |own: &Rehearsed| own.fidelity.map(|fidelity| (fidelity * 100.0).round());
        self.has_subject_of(earlier)
            && self.verdict == earlier.verdict
            && points(self) == points(earlier)
            && self.cases == earlier.cases
            && self.model == earlier.model
            && self.is_edited == earlier.is_edited
            && self.rehearsed == earlier.rehearsed
            && self.forecast == earlier.forecast
    }
}
