//! The price of each model in a forecast.

use std::collections::BTreeSet;

use crate::config::Price;
use crate::prices::Prices;

/// Where a price is missing, every model is taken to cost this, so that a change still shows in percent.
pub const USUAL_RATIOS: Price = Price {
    input: 1.0,
    output: 5.0,
    cached: Some(0.1),
    cache_write: Some(1.25),
};

/// Prices for all of the traffic's models, or else the usual ratios for all of them.
pub struct Tariff {
    prices: Prices,
    /// The models that have no price. With any, costs are in no currency.
    pub unpriced: BTreeSet<String>,
    /// Whether the user gave every model's price.
    pub is_given: bool,
}

impl Tariff {
    pub fn new<'a>(prices: Prices, models: impl Iterator<Item = &'a str>) -> Self {
        let not_given = Vec::from_iter(models.filter(|model| prices.given(model).is_none()));
        let is_given = not_given.is_empty();
        let unpriced = not_given
            .into_iter()
            .filter(|model| prices.for_model(model).is_none());
        Tariff {
            is_given,
            unpriced: unpriced.map(String::from).collect(),
            prices,
        }
    }

    pub fn is_in_dollars(&self) -> bool {
        self.unpriced.is_empty()
    }

    pub fn price_of(&self, model: &str) -> Price {
        let own = self
            .prices
            .for_model(model)
            .filter(|_| self.is_in_dollars());
        own.unwrap_or(USUAL_RATIOS)
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }
}
