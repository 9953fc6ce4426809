//! What a conversation uses today, from every span of the traffic.

use std::collections::BTreeMap;

use super::meter::Used;
use super::report::Figures;
use super::tariff::Tariff;
use crate::prices::Billed;
use crate::trace::Traffic;

/// With a larger share of calls uncounted, a total of tokens would mislead.
const MOST_UNCOUNTED: f64 = 0.05;

/// The means for a conversation, and which of them the traces give.
pub struct Today {
    pub used: Used,
    /// The sum over all conversations for each agent. `None` is for calls that no agent owns.
    pub by_agent: BTreeMap<Option<usize>, Used>,
    pub has_calls: bool,
    pub has_tokens: bool,
    pub has_seconds: bool,
    pub has_dollars: bool,
    pub uncounted_calls: u64,
}

impl Today {
    pub fn of(
        traffic: &Traffic,
        conversations: u64,
        seconds: Option<f64>,
        tariff: &Tariff,
    ) -> Self {
        let mut by_agent = BTreeMap::<_, Used>::new();
        let mut total = Used::default();
        let mut uncounted_calls = 0;
        for spending in &traffic.spending {
            let spent = &spending.spent;
            let used = Used::of(
                spent.calls as f64,
                Billed::of(&spent.tokens()),
                tariff.price_of(&spending.model),
            );
            *by_agent
                .entry(spending.agent.map(|agent| agent as usize))
                .or_default() += used;
            total += used;
            uncounted_calls += spent.uncounted_calls;
        }
        let has_tokens = total.calls > 0.0
            && total.input > 0.0
            && uncounted_calls as f64 <= MOST_UNCOUNTED * total.calls;
        Today {
            used: Used {
                seconds: seconds.unwrap_or(0.0),
                ..total * (1.0 / conversations.max(1) as f64)
            },
            by_agent,
            has_calls: total.calls > 0.0,
            has_tokens,
            has_seconds: seconds.is_some(),
            has_dollars: has_tokens && tariff.is_in_dollars(),
            uncounted_calls,
        }
    }

    /// `used`, without the figures that these traces cannot give.
    pub fn known(&self, used: Used) -> Figures {
        let if_known = |is_known: bool, figure: f64| is_known.then_some(figure.max(0.0));
        Figures {
            model_calls: if_known(self.has_calls, used.calls),
            input_tokens: if_known(self.has_tokens, used.input),
            cached_tokens: if_known(self.has_tokens, used.cached),
            output_tokens: if_known(self.has_tokens, used.output),
            seconds: if_known(self.has_seconds, used.seconds),
            dollars: if_known(self.has_dollars, used.cost),
        }
    }
}
