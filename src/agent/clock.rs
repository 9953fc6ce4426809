//! The time of one conversation, which is real or simulated.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::recording::Times;
use crate::time::nanoseconds;

/// What the loop's own work takes between two readings of a simulated clock, in nanoseconds.
const TICK: i64 = 1_000_000;

/// It gives nanoseconds since 1970, and starts at the real time.
pub enum Clock {
    Real {
        start: i64,
        started: Instant,
    },
    /// It moves only as the conversation does, so the same conversation always takes as long.
    Simulated(AtomicI64),
}

impl Clock {
    pub fn real() -> Self {
        Clock::Real {
            start: nanoseconds(),
            started: Instant::now(),
        }
    }

    pub fn simulated() -> Self {
        Clock::Simulated(nanoseconds().into())
    }

    pub fn now(&self) -> i64 {
        match self {
            Clock::Real { start, started } => start + started.elapsed().as_nanos() as i64,
            Clock::Simulated(now) => now.fetch_add(TICK, Relaxed),
        }
    }

    /// Lets simulated time pass without waiting. Real time passes by itself.
    pub fn pass(&self, time: Duration) {
        if let Clock::Simulated(now) = self {
            now.fetch_add(time.as_nanos() as i64, Relaxed);
        }
    }

    /// The times of something that ends now.
    pub fn times_since(&self, start: i64) -> Times {
        let end = self.now().max(start + 1);
        Times { start, end }
    }
}
