//! Dollars from tokens, at prices that the user gave or the traces show.

mod litellm;
mod recorded;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::config::{Config, Price};
use crate::recording::{ModelStep, Tokens};
use crate::words::list;

/// What stands for the model of calls that name none.
pub const UNNAMED_MODEL: &str = "an unnamed model";

const NO_PRICE: &str = "No price is set for";
const NO_CACHED_PRICE: &str = "Cached input has no price, so it is charged in full and the cost \
    is an upper bound. Set --price-cached, or the cached price in onefold.toml.";
const NO_CACHE_WRITE_PRICE: &str = "Cache writes have no price, so they are charged as input, \
    which may be too little. Set --price-cache-write, or the cache_write price in onefold.toml.";

/// What each model costs. No price is ever guessed.
#[derive(Clone, Default)]
pub struct Prices {
    /// The price from flags, which outranks the prices per model.
    pub flat: Option<Price>,
    pub by_model: BTreeMap<String, Price>,
    /// The prices that the traces' own costs show, which all others outrank.
    pub recorded: BTreeMap<String, Price>,
}

/// Tokens as they are billed. They may be means or weighted sums, so they need not be whole.
#[derive(Clone, Copy, Default)]
pub struct Billed {
    /// Cached input included.
    pub input: f64,
    pub read: f64,
    pub written: f64,
    pub output: f64,
}

impl Billed {
    /// An unknown count adds nothing.
    pub fn of(tokens: &Tokens) -> Self {
        let known = |count: Option<u64>| count.unwrap_or(0) as f64;
        Billed {
            input: known(tokens.input()),
            read: known(tokens.cache_read),
            written: known(tokens.cache_write),
            output: known(tokens.output),
        }
    }

    pub fn cost(&self, price: Price) -> f64 {
        let fresh = (self.input - self.read - self.written) * price.input;
        let read = self.read * price.cached.unwrap_or(price.input);
        let written = self.written * price.cache_write.unwrap_or(price.input);
        (fresh + read + written + self.output * price.output) / 1e6
    }
}

impl Prices {
    pub fn of(config: &Config) -> Self {
        Prices {
            by_model: config.prices.clone(),
            ..Prices::default()
        }
    }

    /// Adds the prices of a file in LiteLLM's format. A price that is set already is the user's own, and stays.
    pub fn add_list(&mut self, path: &Path) -> Result<()> {
        for (model, price) in litellm::read(path)? {
            self.by_model.entry(model).or_insert(price);
        }
        Ok(())
    }

    /// Adds the prices that follow from the costs recorded for these calls.
    pub fn add_recorded<'a>(&mut self, calls: impl Iterator<Item = &'a ModelStep>) {
        self.recorded = recorded::prices(calls);
    }

    pub fn for_model(&self, model: &str) -> Option<Price> {
        self.given(model).or(self.recorded.get(model).copied())
    }

    /// The price that the user gave for a model.
    pub fn given(&self, model: &str) -> Option<Price> {
        self.flat.or(self.by_model.get(model).copied())
    }

    /// What a model's tokens cost, or `None` when its price or a count is missing.
    pub fn dollars(&self, model: &str, tokens: &Tokens) -> Option<f64> {
        let price = self.for_model(model)?;
        tokens.fresh.and(tokens.output)?;
        Some(Billed::of(tokens).cost(price))
    }

    /// What keeps the cost of these models' tokens from being exact, and which prices are not the user's own.
    pub fn caveats<'a>(&self, used: impl Iterator<Item = (&'a str, Tokens)>) -> Vec<String> {
        if self.flat.is_none() && self.by_model.is_empty() && self.recorded.is_empty() {
            return Vec::new();
        }
        let mut caveats = BTreeSet::new();
        for (model, tokens) in used {
            let Some(price) = self.for_model(model) else {
                caveats.insert(format!(
                    "{NO_PRICE} {model}, so its cost is unknown. \
                     Add it under [prices] in onefold.toml."
                ));
                continue;
            };
            if self.given(model).is_none() {
                caveats.insert(where_from(model, price));
            }
            if price.cached.is_none() && tokens.cache_read > Some(0) {
                caveats.insert(NO_CACHED_PRICE.into());
            }
            if price.cache_write.is_none() && tokens.cache_write > Some(0) {
                caveats.insert(NO_CACHE_WRITE_PRICE.into());
            }
        }
        Vec::from_iter(caveats)
    }
}

fn where_from(model: &str, price: Price) -> String {
    let mut rates = vec![
        format!("${} for a million tokens of input", price.input),
        format!("${} for output", price.output),
    ];
    rates.extend(price.cached.map(|rate| format!("${rate} for cache reads")));
    rates.extend(
        price
            .cache_write
            .map(|rate| format!("${rate} for cache writes")),
    );
    let rates = list(&rates, rates.len());
    format!("The price of {model} comes from the costs that the traces record: {rates}.")
}

/// Whether a warning is one of [`Prices::caveats`], which new prices outdate.
pub fn is_caveat(warning: &str) -> bool {
    warning.starts_with(NO_PRICE) || [NO_CACHED_PRICE, NO_CACHE_WRITE_PRICE].contains(&warning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_write_costs_its_own_price_or_else_that_of_input() {
        let tokens = Tokens::of_total_input(
            Some(7_000_000),
            Some(2_000_000),
            Some(4_000_000),
            Some(1_000_000),
        );
        let priced = |cache_write| {
            let price = Price {
                input: 3.0,
                output: 15.0,
                cached: Some(0.5),
                cache_write,
            };
            Prices {
                by_model: [("large".into(), price)].into(),
                ..Prices::default()
            }
        };
        assert_eq!(priced(Some(3.75)).dollars("large", &tokens), Some(34.0));
        assert_eq!(priced(None).dollars("large", &tokens), Some(31.0));
        assert_eq!(priced(None).dollars("small", &tokens), None);
    }
}
