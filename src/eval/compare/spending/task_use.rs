//! What one task used on one side. It holds tokens and no dollars, so that it can be priced later.

use std::collections::BTreeMap;

use super::mix::ChainShare;
use crate::eval::Row;
use crate::prices::Prices;
use crate::recording::Tokens;
use crate::stats::mean;

/// One task's means over its planned runs.
#[derive(Clone, Debug)]
pub struct TaskUse {
    pub runs: usize,
    pub seconds: Option<f64>,
    pub model_calls: Option<f64>,
    pub in_tokens: Option<f64>,
    pub out_tokens: Option<f64>,
    /// The sums over all its runs.
    pub by_model: Vec<ModelTokens>,
    /// The chain of production that it stands for.
    pub chain: Option<ChainShare>,
}

#[derive(Clone, Debug)]
pub struct ModelTokens {
    pub model: String,
    pub tokens: Tokens,
}

impl TaskUse {
    pub fn of(rows: &[&Row], chain: Option<ChainShare>, prices: &Prices) -> Self {
        let mut sums = BTreeMap::<&str, Tokens>::new();
        for (model, tokens) in rows.iter().flat_map(|row| row.tokens_by_model(prices)) {
            sums.entry(model)
                .and_modify(|sum| *sum = added(*sum, tokens))
                .or_insert(tokens);
        }
        let by_model = sums.into_iter().map(|(model, tokens)| ModelTokens {
            model: model.into(),
            tokens,
        });
        let counted =
            |of: fn(&Row) -> Option<u64>| mean(rows.iter().filter_map(|row| Some(of(row)? as f64)));
        TaskUse {
            runs: rows.len(),
            seconds: mean(rows.iter().filter_map(|row| row.latency_s)),
            model_calls: counted(|row| row.model_calls),
            in_tokens: counted(|row| row.in_tokens),
            out_tokens: counted(|row| row.out_tokens),
            by_model: by_model.collect(),
            chain,
        }
    }

    /// The mean cost of a run, or `None` when a price or a count is missing.
    pub fn dollars(&self, prices: &Prices) -> Option<f64> {
        let mut total = 0.0;
        for part in &self.by_model {
            total += prices.dollars(&part.model, &part.tokens)?;
        }
        Some(total / self.runs as f64)
    }
}

/// Input or output that one run did not count is unknown in the sum. A cache is only reported where it is used.
fn added(a: Tokens, b: Tokens) -> Tokens {
    let both = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
    Tokens {
        fresh: both(a.fresh, b.fresh),
        cache_read: both(a.cache_read, b.cache_read)
            .or(a.cache_read)
            .or(b.cache_read),
        cache_write: both(a.cache_write, b.cache_write)
            .or(a.cache_write)
            .or(b.cache_write),
        output: both(a.output, b.output),
    }
}
