//! The small accumulators that tallies are made of.

/// The earliest and the latest start seen, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Period {
    pub first: Option<i64>,
    pub last: Option<i64>,
}

impl Period {
    #[inline]
    pub fn add(&mut self, start: Option<i64>) {
        if let Some(start) = start {
            self.first = Some(self.first.map_or(start, |first| first.min(start)));
            self.last = self.last.max(Some(start));
        }
    }

    pub fn merge(&mut self, other: Period) {
        self.add(other.first);
        self.add(other.last);
    }
}

/// Remembers the number of the last conversation in which something was seen, so that each counts once.
#[derive(Clone, Default)]
pub struct LastSeen(u64);

impl LastSeen {
    /// Notes a sighting, and says whether it is the first in this conversation.
    #[inline]
    pub fn is_first_in(&mut self, number: u64) -> bool {
        std::mem::replace(&mut self.0, number) != number
    }
}

/// A total, and the number of known values in it.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub total: u128,
    pub count: u64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, value: Option<u64>) {
        self.total += u128::from(value.unwrap_or(0));
        self.count += u64::from(value.is_some());
    }

    pub fn merge(&mut self, other: Sum) {
        self.total += other.total;
        self.count += other.count;
    }

    pub fn known(self) -> Option<u64> {
        (self.count > 0).then_some(self.total as u64)
    }

    /// The mean of a sum of nanoseconds.
    pub fn mean_seconds(self) -> Option<f64> {
        (self.count > 0).then(|| self.total as f64 / self.count as f64 / 1e9)
    }
}
