//! The business case of the audit that was agreed.

use super::convert::stored;
use crate::change::{Change, How};
use crate::{audit, forecast};

stored! {
    struct Business for audit::Business {
        today: Figures,
        passing: Passing,
        unowned_bill_share: Option<f64>,
        changes: Vec<Planned>,
        savings: Savings,
        unpriced_models: Vec<String>,
        price_caveats: Vec<String>,
    }
    not_stored { monthly_conversations, summary }
}

stored! {
    struct Figures for forecast::Figures {
        model_calls: Option<f64>,
        input_tokens: Option<f64>,
        cached_tokens: Option<f64>,
        output_tokens: Option<f64>,
        seconds: Option<f64>,
        dollars: Option<f64>,
    }
}

stored! {
    struct Passing for forecast::Passing {
        calls_share: Option<f64>,
        time_share: Option<f64>,
        bill_share: Option<f64>,
    }
}

stored! {
    struct Planned for forecast::Planned {
        change: Change,
        how: Option<How>,
    }
}

stored! {
    struct Savings for audit::Savings {
        dollars: Option<Saving>,
        bill_share: Option<Saving>,
        seconds: Option<Saving>,
        model_calls: Option<Saving>,
    }
}

stored! {
    struct Saving for audit::Saving {
        likely: f64,
        error: Option<f64>,
    }
}
