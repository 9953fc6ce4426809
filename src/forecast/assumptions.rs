//! What a forecast rests on, in words.

use crate::words::{count, list, percent, thousands};

/// One thing that a forecast assumes, lacks, or found on its way.
pub enum Assumption {
    SameBehaviour,
    Sampled { read: usize, of: u64 },
    Caching { hit_rate: f64, minimum: f64 },
    NoCaching { saves: f64 },
    VaryingLines { saves: f64 },
    NoContent(Vec<String>),
    NoModelCalls,
    NoTokens,
    UncountedCalls(u64),
    NoClock,
    NoPrices(Vec<String>),
}

impl Assumption {
    pub fn sentence(&self) -> String {
        match self {
            Self::SameBehaviour => "The model does the same work after the change, and gives answers \
                of the same length. Only a rehearsal or a trial can show that it does."
                .into(),
            Self::Sampled { read, of } => format!(
                "The change was replayed on {} of the {}.",
                thousands(*read as u64),
                count(*of, "conversation")
            ),
            Self::Caching { hit_rate, minimum } => format!(
                "Caching works as in the traces: {} of the input that could come from the cache does, \
                 once a request has {} tokens.",
                percent(*hit_rate),
                thousands(*minimum as u64)
            ),
            Self::NoCaching { saves } => format!(
                "The traces show no prompt caching, and none is assumed. Switching it on would save \
                 about {} of the bill, with cached input at a tenth of the price where none is set.",
                percent(*saves)
            ),
            Self::VaryingLines { saves } => format!(
                "Prompts keep their lines in order. If you move the lines that vary to the end, more \
                 stays cached, which would save a further {} of the bill.",
                percent(*saves)
            ),
            Self::NoContent(agents) => format!(
                "The prompts or tool schemas of {} were not recorded, so their sizes are estimated \
                 from the smallest input. Export with content to measure them.",
                list(agents, 5)
            ),
            Self::NoModelCalls => "The traces hold no model calls, so tokens and dollars are unknown. \
                Each call of a specialist is taken to cost a brief, a report and the wait before it. \
                The wait before a turn's first specialist is not recorded, so more time may be saved."
                .into(),
            Self::NoTokens => "Too many model calls have no token counts, so tokens and dollars are \
                unknown. Record usage on every call, also where it streams."
                .into(),
            Self::UncountedCalls(calls) => format!(
                "Token counts are missing on {}, which add nothing to tokens and dollars.",
                count(*calls, "model call")
            ),
            Self::NoClock => "The traces have no times, so seconds are unknown.".into(),
            Self::NoPrices(models) => format!(
                "No price is set for {}, so the bill is given in percent. It assumes that all models cost \
                 the same, with output at 5 times the price of input and cached input at a tenth.",
                list(models, 5)
            ),
        }
    }
}
