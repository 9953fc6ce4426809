//! A row's tokens, split as they are priced.

use super::row::Row;
use crate::prices::Prices;
use crate::prices::UNNAMED_MODEL;
use crate::recording::Tokens;

impl Row {
    /// What the run cost, or `None` when a price or a count is missing.
    pub fn dollars(&self, prices: &Prices) -> Option<f64> {
        let parts = self.tokens_by_model(prices).into_iter();
        parts
            .map(|(model, tokens)| prices.dollars(model, &tokens))
            .sum()
    }

    /// Each model's tokens. One price for all models needs only the totals, which more rows have.
    pub fn tokens_by_model(&self, prices: &Prices) -> Vec<(&str, Tokens)> {
        if prices.flat.is_some() || self.by_model.is_empty() {
            let tokens = Tokens::of_total_input(
                self.in_tokens,
                self.cached_tokens,
                self.cache_write_tokens,
                self.out_tokens,
            );
            return vec![(self.model.as_deref().unwrap_or(UNNAMED_MODEL), tokens)];
        }
        let mut parts = Vec::new();
        for (model, usage) in self.by_model.iter() {
            let tokens = Tokens::of_total_input(
                usage.input_tokens,
                usage.cached_tokens,
                usage.cache_write_tokens,
                usage.output_tokens,
            );
            parts.push((model.as_str(), tokens));
        }
        parts
    }
}
