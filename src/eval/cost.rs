//! Dollars from tokens, at prices that the user gave.

use std::collections::{BTreeMap, BTreeSet};

use super::row::{Row, Usage};
use crate::config::{Config, Price};

const NO_CACHED_PRICE: &str = "Cached input has no price, so it is charged in full and the cost \
    is an upper bound. Set --price-cached, or `cached` under [prices].";

#[derive(Clone, Default)]
pub struct Prices {
    /// The price from flags, which outranks the prices per model.
    pub flat: Option<Price>,
    pub by_model: BTreeMap<String, Price>,
}

impl Prices {
    pub fn of(config: &Config) -> Self {
        Prices {
            flat: None,
            by_model: config.prices.clone(),
        }
    }

    /// What a run cost, or `None` when a price or a count is missing.
    pub fn dollars(&self, row: &Row) -> Option<f64> {
        self.parts(row)
            .into_iter()
            .map(|(model, usage)| dollars(self.price(model)?, usage))
            .sum()
    }

    /// What keeps a cost from being exact.
    pub fn caveats<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Vec<String> {
        if self.flat.is_none() && self.by_model.is_empty() {
            return Vec::new();
        }
        let mut caveats = BTreeSet::new();
        for (model, usage) in rows.flat_map(|row| self.parts(row)) {
            let Some(price) = self.price(model) else {
                caveats.insert(format!(
                    "No price is set for {model}, so its cost is unknown. \
                     Add it under [prices] in onefold.toml."
                ));
                continue;
            };
            if price.cached.is_none() && usage.cached_tokens > Some(0) {
                caveats.insert(NO_CACHED_PRICE.into());
            }
        }
        Vec::from_iter(caveats)
    }

    fn price(&self, model: &str) -> Option<Price> {
        self.flat.or(self.by_model.get(model).copied())
    }

    fn parts<'a>(&self, row: &'a Row) -> Vec<(&'a str, Usage)> {
        if self.flat.is_none() && !row.by_model.is_empty() {
            return row
                .by_model
                .iter()
                .map(|(model, usage)| (model.as_str(), *usage))
                .collect();
        }
        let usage = Usage {
            calls: None,
            input_tokens: row.in_tokens,
            output_tokens: row.out_tokens,
            cached_tokens: row.cached_tokens,
        };
        vec![(
            row.model.as_deref().unwrap_or(super::row::UNNAMED_MODEL),
            usage,
        )]
    }
}

fn dollars(price: Price, usage: Usage) -> Option<f64> {
    let (input, output) = (usage.input_tokens?, usage.output_tokens?);
    let cached = usage.cached_tokens.unwrap_or(0).min(input);
    let millionths = (input - cached) as f64 * price.input
        + cached as f64 * price.cached.unwrap_or(price.input)
        + output as f64 * price.output;
    Some(millionths / 1e6)
}
