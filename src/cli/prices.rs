//! The flags of every command that turns tokens into dollars.

use clap::Args;

use super::non_negative;
use crate::config::{Config, Price};
use crate::prices::Prices;

#[derive(Args)]
#[command(
    next_help_heading = "Prices, in dollars per million tokens [default: [prices] in onefold.toml]"
)]
pub struct PriceFlags {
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
    pub fn prices(&self, config: &Config) -> Prices {
        let flat = self
            .price_in
            .zip(self.price_out)
            .map(|(input, output)| Price {
                input,
                output,
                cached: self.price_cached,
                cache_write: self.price_cache_write,
            });
        Prices {
            flat,
            ..Prices::of(config)
        }
    }
}
