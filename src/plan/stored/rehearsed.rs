//! The result of a rehearsal.

use super::convert::stored;
use crate::change::{Change, How};
use crate::eval::compare::Outcome;
use crate::plan::rehearsed;

stored! {
    struct Rehearsed for rehearsed::Rehearsed {
        changes: Vec<Change>,
        hows: Vec<Option<How>>,
        verdict: Option<Outcome>,
        fidelity: Option<f64>,
        cases: usize,
        model: Option<String>,
        is_edited: bool,
        rehearsed: Moves,
        forecast: Moves,
        shift: Option<Amounts>,
    }
}

stored! {
    struct Amounts for rehearsed::Amounts {
        model_calls: Option<f64>,
        seconds: Option<f64>,
        dollars: Option<f64>,
    }
}

stored! {
    struct Moves for rehearsed::Moves {
        model_calls: Option<f64>,
        seconds: Option<f64>,
        dollars: Option<f64>,
    }
}
