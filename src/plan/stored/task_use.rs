//! What each task used. Dollars are worked out from it whenever the plan is rendered.

use super::convert::stored;
use crate::eval::compare::spending;
use crate::recording;

stored! {
    struct TaskUse for spending::TaskUse {
        runs: usize,
        seconds: Option<f64>,
        model_calls: Option<f64>,
        in_tokens: Option<f64>,
        out_tokens: Option<f64>,
        by_model: Vec<ModelTokens>,
        chain: Option<ChainShare>,
    }
}

stored! {
    struct ModelTokens for spending::ModelTokens {
        model: String,
        tokens: Tokens,
    }
}

stored! {
    struct Tokens for recording::Tokens {
        fresh: Option<u64>,
        cache_read: Option<u64>,
        cache_write: Option<u64>,
        output: Option<u64>,
    }
}

stored! {
    struct ChainShare for spending::ChainShare {
        number: usize,
        share: f64,
    }
}
