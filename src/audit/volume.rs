//! How many conversations a month brings, and how that is known.

use crate::config::Config;
use crate::words::{about, count};

const DAYS_IN_A_MONTH: f64 = 30.0;
/// Traffic follows the time of day, so a rate needs one whole day, which an export never quite spans.
const LEAST_DAYS: f64 = 0.9;

/// The conversations of a month.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Volume {
    /// `monthly_conversations` in onefold.toml gives it.
    Configured {
        conversations: u64,
    },
    /// The traces hold `traced` conversations in `days`.
    Traces {
        traced: u64,
        days: f64,
    },
    TooShort,
    NoClock,
}

impl Volume {
    /// The volume where the traces hold `traced` conversations in `days`, if they have a clock.
    pub fn new(traced: u64, days: Option<f64>, config: &Config) -> Self {
        if let Some(conversations) = config.monthly_conversations {
            return Volume::Configured { conversations };
        }
        match days {
            None => Volume::NoClock,
            Some(days) if days < LEAST_DAYS => Volume::TooShort,
            Some(days) => Volume::Traces { traced, days },
        }
    }

    pub fn monthly(self) -> Option<f64> {
        match self {
            Volume::Configured { conversations } => Some(conversations as f64),
            Volume::Traces { traced, days } => Some(traced as f64 / days * DAYS_IN_A_MONTH),
            Volume::TooShort | Volume::NoClock => None,
        }
    }

    /// Says where the number comes from, or why there is none.
    pub fn explanation(self) -> String {
        let unknown = |why: &str| {
            format!(
                "A month's volume is unknown, as the traces {why}. \
                 Set monthly_conversations in onefold.toml."
            )
        };
        match self {
            Volume::Configured { conversations } => format!(
                "A month is {}, as onefold.toml says.",
                count(conversations, "conversation")
            ),
            Volume::Traces { traced, days } => format!(
                "A month is {} conversations, at the traces' rate of {} a day. \
                 If they are a sample, set monthly_conversations in onefold.toml.",
                about(self.monthly().unwrap_or_default()),
                about(traced as f64 / days)
            ),
            Volume::TooShort => unknown("span less than a day"),
            Volume::NoClock => unknown("have no clock"),
        }
    }
}

/// The days between two times as an audit writes them.
pub(super) fn days_between(first: Option<&str>, last: Option<&str>) -> Option<f64> {
    let first: jiff::Timestamp = first?.parse().ok()?;
    let last: jiff::Timestamp = last?.parse().ok()?;
    Some(last.duration_since(first).as_secs_f64() / 86_400.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_is_configured_or_at_the_rate_of_a_day_or_more() {
        let mut config = Config::default();
        let monthly = |days, config: &Config| Volume::new(100, days, config).monthly();
        assert_eq!(monthly(Some(2.0), &config), Some(1_500.0));
        assert_eq!(monthly(Some(0.1), &config), None);
        assert_eq!(monthly(None, &config), None);
        config.monthly_conversations = Some(7);
        assert_eq!(monthly(Some(2.0), &config), Some(7.0));
    }
}
