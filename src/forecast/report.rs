//! What a forecast says. These types are its JSON.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use super::system::Planned;

/// The means for one conversation of the whole traffic. `None` is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub model_calls: Option<f64>,
    /// Cached input included.
    pub input_tokens: Option<f64>,
    pub cached_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub seconds: Option<f64>,
    pub dollars: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    pub changes: Vec<Planned>,
    pub today: Figures,
    pub after: Figures,
    pub range: Range,
    pub shift: Shift,
    pub hazards: Hazards,
    pub assumptions: Vec<String>,
}

/// Where `after` is expected to lie.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Range {
    pub low: Figures,
    pub high: Figures,
    /// How far `Shift::bill_share` may be out to either side. It is known without prices too.
    pub bill_share_error: Option<f64>,
}

/// How far the figures move for a mean conversation. Below zero is a saving, and `None` is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    /// It is known even where the calls themselves were not recorded.
    pub model_calls: f64,
    pub seconds: Option<f64>,
    pub dollars: Option<f64>,
    /// As a share of today's bill. Without prices it rests on the usual ratios.
    pub bill_share: Option<f64>,
    pub time_share: Option<f64>,
    /// The tokens of the main agent's largest input.
    pub main_context_tokens: Option<f64>,
}

/// What a change is worth. Calls decide between changes that save the same, as where nothing else is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Gain {
    /// The share of the bill and the share of the time that it saves, added up.
    bill_and_time: f64,
    model_calls: f64,
}

impl Gain {
    pub fn is_positive(self) -> bool {
        self > Gain::default()
    }
}

impl Shift {
    pub fn gain(&self) -> Gain {
        Gain {
            bill_and_time: -(self.bill_share.unwrap_or(0.0) + self.time_share.unwrap_or(0.0)),
            model_calls: -self.model_calls,
        }
    }

    /// Combines each figure with the same figure of `other`. What either does not know stays unknown.
    fn zip(self, other: Shift, combine: fn(f64, f64) -> f64) -> Shift {
        let known = |own: Option<f64>, other: Option<f64>| Some(combine(own?, other?));
        Shift {
            model_calls: combine(self.model_calls, other.model_calls),
            seconds: known(self.seconds, other.seconds),
            dollars: known(self.dollars, other.dollars),
            bill_share: known(self.bill_share, other.bill_share),
            time_share: known(self.time_share, other.time_share),
            main_context_tokens: known(self.main_context_tokens, other.main_context_tokens),
        }
    }
}

impl Add for Shift {
    type Output = Shift;

    fn add(self, other: Shift) -> Shift {
        self.zip(other, |a, b| a + b)
    }
}

impl Sub for Shift {
    type Output = Shift;

    fn sub(self, other: Shift) -> Shift {
        self.zip(other, |a, b| a - b)
    }
}

/// What a change may make worse, beside the bill.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Hazards {
    /// The share of conversations in which runs that overlapped no longer do.
    pub serial_share: f64,
    /// The main agent's tools, as far as the traces show them.
    pub main_tools: usize,
    /// The main agent's largest input in any sampled conversation.
    pub largest_context: Option<f64>,
}

/// The part of today's figures that goes on calls which only write a brief, a report or a handoff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Passing {
    pub calls_share: Option<f64>,
    pub time_share: Option<f64>,
    pub bill_share: Option<f64>,
}

/// One agent's part of the bill.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct AgentShare {
    pub bill_share: f64,
    /// For a mean conversation of the whole traffic.
    pub dollars: Option<f64>,
}
