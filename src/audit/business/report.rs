//! What the business case says. These types are its JSON.

use serde::{Deserialize, Serialize};

use crate::forecast::{Figures, Passing, Planned};

/// The figures that a manager decides on. `None` is unknown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Business {
    pub today: Figures,
    pub passing: Passing,
    /// The share of the bill that no agent owns, if there is one.
    pub unowned_bill_share: Option<f64>,
    pub changes: Vec<Planned>,
    /// What all of the changes together save in a mean conversation.
    pub savings: Savings,
    /// The models whose prices would give the bill in dollars.
    pub unpriced_models: Vec<String>,
    /// What keeps the dollars from being exact.
    pub price_caveats: Vec<String>,
    pub monthly_conversations: Option<f64>,
    /// The figures in sentences.
    pub summary: Summary,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Savings {
    pub dollars: Option<Saving>,
    /// As a share of today's bill. Without prices it rests on the usual ratios.
    pub bill_share: Option<Saving>,
    pub seconds: Option<Saving>,
    pub model_calls: Option<Saving>,
}

/// How far a figure falls. Below zero, it rises.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Saving {
    pub likely: f64,
    /// How far the truth may lie to either side.
    pub error: Option<f64>,
}

/// The business case in sentences. One that has nothing to say is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub today: String,
    pub passing: Option<String>,
    /// What to do, as words that can follow "If you".
    pub change: Option<String>,
    /// What that does, as words that can follow "you would". `None` also where it is unknown.
    pub saving: Option<String>,
    pub bill: Option<String>,
    /// Where a month's conversations come from.
    pub volume: Option<String>,
}
