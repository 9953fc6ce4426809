//! Puts today's prices on a comparison, which may come from the record.

use super::report::{Comparison, Side};
use super::spending::Spending;
use crate::audit::Volume;
use crate::prices::{self, Prices};
use crate::recording::Tokens;

/// A side's means are fractions of a token, so they are priced as this many runs.
const MANY_RUNS: f64 = 1e6;

impl Comparison {
    /// Works out every figure that depends on prices or on the monthly volume.
    pub fn price(&mut self, prices: &Prices, volume: Option<Volume>) {
        self.before.price(prices);
        self.after.price(prices);
        self.spending = Spending::of(&self.before.by_task, &self.after.by_task, prices, volume);
        let [Some(before), Some(after)] = [&self.before, &self.after].map(Side::tokens_used) else {
            return;
        };
        self.warnings.retain(|warning| !prices::is_caveat(warning));
        self.warnings
            .extend(prices.caveats(before.into_iter().chain(after)));
    }
}

impl Side {
    /// Sets the cost. An older record that cannot be priced again keeps the cost that it has.
    pub fn price(&mut self, prices: &Prices) {
        if !self.by_task.is_empty() {
            let costs = self.by_task.iter().map(|task| task.dollars(prices));
            let total: Option<f64> = costs.sum();
            self.cost = total.map(|total| total / self.by_task.len() as f64);
        } else if let Some((model, tokens)) = self.tokens_of_many_runs() {
            let total = prices.dollars(model, &tokens);
            self.cost = total.map(|total| total / MANY_RUNS).or(self.cost);
        }
    }

    /// The tokens that its cost is made from, unless that is an older record's own.
    fn tokens_used(&self) -> Option<Vec<(&str, Tokens)>> {
        if self.by_task.is_empty() {
            return self.tokens_of_many_runs().map(|only| vec![only]);
        }
        let parts = self.by_task.iter().flat_map(|task| &task.by_model);
        Some(parts.map(|part| (&*part.model, part.tokens)).collect())
    }

    /// Older records hold only the means, which can be priced where one model did all the work.
    fn tokens_of_many_runs(&self) -> Option<(&str, Tokens)> {
        let [model] = &self.models[..] else {
            return None;
        };
        let many = |mean: Option<f64>| mean.map(|mean| (mean * MANY_RUNS).round() as u64);
        let tokens = Tokens::of_total_input(
            many(self.in_tokens),
            many(self.cached_tokens),
            None,
            many(self.out_tokens),
        );
        Some((model, tokens))
    }
}
