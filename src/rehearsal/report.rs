//! What a rehearsal says. These types are its JSON. They cite cases by id, and hold no customer's text.

use serde::{Deserialize, Serialize};

use crate::eval::compare::Outcome;
use crate::forecast::{Figures, Planned};
use crate::plan::{Amounts, Moves, Rehearsed};

/// What the user is asked to agree to.
#[derive(Serialize)]
pub struct Quote {
    pub host: String,
    pub conversations: usize,
    pub runs: usize,
    /// What the recorded turns took, where the traces say.
    pub tokens: Option<u64>,
    pub dollars: Option<f64>,
    pub guessed_writes: Option<Vec<String>>,
    pub stale_folders: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub changes: Vec<Planned>,
    /// `None` where the fidelity is too low for one.
    pub verdict: Option<Outcome>,
    /// How far the unchanged system agrees with the recording, from 0 to 1.
    pub fidelity: Option<f64>,
    /// The cases that ran on both sides.
    pub cases: usize,
    pub planned_cases: usize,
    /// The tool calls, in the first run of each case, that the recording could not answer.
    pub misses: usize,
    /// The drop in a grade that matters.
    pub margin: f64,
    pub before: Side,
    pub after: Side,
    pub forecast: Forecast,
    /// The agents whose recorded turns are proven worse, or are still in doubt.
    pub agents: Vec<String>,
    /// What the changed side did differently from the recording, and the unchanged one did not, worst first. Without
    /// a verdict, it is what the unchanged side did differently.
    pub differences: Vec<Finding>,
    /// The changed agents that worked in none of the cases. While there is one, nothing holds.
    pub unplayed_agents: Vec<String>,
    /// The edited systems that lack a later change to the traces or to the unchanged system.
    pub stale_folders: Vec<String>,
    /// The model that every agent ran on, in place of the traced ones.
    pub model: Option<String>,
    /// The share of the traffic's turns that cannot be played again.
    pub unplayable_share: f64,
    pub derived_schemas: Vec<String>,
    pub guessed_writes: Option<Vec<String>>,
    /// Each change on its own, where together they were worse.
    pub alone: Vec<Report>,
}

impl Report {
    /// What the plan keeps of it. One that is not whole, or that compares more than its changes, is no evidence.
    pub fn for_plan(&self) -> Option<Rehearsed> {
        if self.verdict == Some(Outcome::Incomplete) || !self.stale_folders.is_empty() {
            return None;
        }
        Some(Rehearsed {
            changes: self.changes.iter().map(|own| own.change.clone()).collect(),
            hows: self.changes.iter().map(|own| own.how).collect(),
            verdict: self.verdict,
            fidelity: self.fidelity,
            cases: self.cases,
            model: self.model.clone(),
            is_edited: self.before.is_edited || self.after.is_edited,
            rehearsed: Moves::between(&self.before.figures, &self.after.figures),
            shift: Some(Amounts::between(&self.before.figures, &self.after.figures)),
            forecast: Moves::between(&self.forecast.today, &self.forecast.after),
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// The means for a conversation of the whole traffic.
    #[serde(flatten)]
    pub figures: Figures,
    /// The mean grades.
    pub actions: Option<f64>,
    pub facts: Option<f64>,
    /// Where its system is, from the project's root.
    pub folder: String,
    pub is_edited: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Forecast {
    pub today: Figures,
    pub after: Figures,
}

/// How a run differs from the recording, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    ExtraWrite,
    OtherArguments,
    MissingWrite,
    NoReply,
    CutOff,
    MissingFacts,
    BadCall,
    UnrecordedLookup,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub cause: Cause,
    /// The agent whose work it was in the recording.
    pub agent: Option<String>,
    pub tool: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub difference: Difference,
    pub cases: Vec<String>,
}
