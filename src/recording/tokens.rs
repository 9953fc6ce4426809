//! The tokens of one model call, split as they are priced.

use serde::{Deserialize, Serialize};

/// The tokens of one model call. `None` means that the count was not reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Input that was neither read from a cache nor written to one.
    pub fresh: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    /// Reasoning included.
    pub output: Option<u64>,
}

impl Tokens {
    /// Splits an `input` count that includes what was read from a cache and written to it.
    pub fn of_total_input(
        input: Option<u64>,
        cache_read: Option<u64>,
        cache_write: Option<u64>,
        output: Option<u64>,
    ) -> Self {
        // A part is never larger than its whole, whatever an app reports.
        let whole = input.unwrap_or(u64::MAX);
        let cache_read = cache_read.map(|read| read.min(whole));
        let unread = whole - cache_read.unwrap_or(0);
        let cache_write = cache_write.map(|written| written.min(unread));
        Tokens {
            fresh: input.map(|_| unread - cache_write.unwrap_or(0)),
            cache_read,
            cache_write,
            output,
        }
    }

    /// All input, cached or not.
    pub fn input(&self) -> Option<u64> {
        let with_reads = self.fresh?.saturating_add(self.cache_read.unwrap_or(0));
        Some(with_reads.saturating_add(self.cache_write.unwrap_or(0)))
    }

    /// Whether neither input nor output was counted.
    pub fn is_unknown(&self) -> bool {
        self.fresh.is_none() && self.output.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::Tokens;

    #[test]
    fn the_parts_always_add_up_to_the_reported_input() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1_000 {
            let mut count = || random.bool().then(|| random.u64(..100));
            let input = count();
            let tokens = Tokens::of_total_input(input, count(), count(), count());
            assert_eq!(tokens.input(), input);
        }
    }
}
