//! The flags of every command that turns tokens into dollars.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::non_negative;
use crate::config::{Config, Price};
use crate::prices::Prices;
use crate::trace::Traffic;

#[derive(Args)]
#[command(
    next_help_heading = "Prices, in dollars per million tokens [default: [prices] in onefold.toml]"
)]
pub struct PriceFlags {
    /// A list of prices in LiteLLM's format (dollars per token), for models that [prices] leaves out
    #[arg(long = "prices", value_name = "FILE", conflicts_with = "price_in")]
    price_list: Option<PathBuf>,
    /// Input tokens
    #[arg(long, value_name = "DOLLARS", value_parser = non_negative, requires = "price_out")]
    price_in: Option<f64>,
    /// Output tokens
    #[arg(long, value_name = "DOLLARS", value_parser = non_negative, requires = "price_in")]
    price_out: Option<f64>,
    /// Input tokens that were read from a cache
    #[arg(long, value_name = "DOLLARS", value_parser = non_negative, requires = "price_in")]
    price_cached: Option<f64>,
    /// Input tokens that were written to a cache
    #[arg(long, value_name = "DOLLARS", value_parser = non_negative, requires = "price_in")]
    price_cache_write: Option<f64>,
}

impl PriceFlags {
    pub fn prices(&self, config: &Config) -> Result<Prices> {
        let flat = self
            .price_in
            .zip(self.price_out)
            .map(|(input, output)| Price {
                input,
                output,
                cached: self.price_cached,
                cache_write: self.price_cache_write,
            });
        let mut prices = Prices {
            flat,
            ..Prices::of(config)
        };
        if let Some(path) = &self.price_list {
            prices.add_list(path)?;
        }
        Ok(prices)
    }
}

/// The config with `prices` for the traffic's models, as an audit takes its prices from there.
pub fn priced(config: &Config, prices: &Prices, traffic: &Traffic) -> Config {
    let mut priced = config.clone();
    for spending in &traffic.spending {
        if let Some(price) = prices.for_model(&spending.model) {
            priced.prices.insert(spending.model.clone(), price);
        }
    }
    priced
}
