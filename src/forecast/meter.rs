//! Adds up what replays use.

use std::ops::{Add, AddAssign, Mul, Sub};

use super::cache::{Cache, Sighting};
use super::replay::{Meter, Played};
use super::script::Agent;
use super::system::System;
use super::timing::Timing;
use crate::config::Price;
use crate::prices::Billed;

/// What one conversation uses, or a weighted sum of that.
#[derive(Clone, Copy, Default)]
pub struct Used {
    pub calls: f64,
    pub input: f64,
    pub cached: f64,
    pub output: f64,
    pub seconds: f64,
    /// In the tariff's units.
    pub cost: f64,
}

impl Used {
    pub fn of(calls: f64, billed: Billed, price: Price) -> Self {
        Used {
            calls,
            input: billed.input,
            cached: billed.read,
            output: billed.output,
            seconds: 0.0,
            cost: billed.cost(price),
        }
    }

    /// Combines each figure with the same figure of `other`.
    pub fn zip(self, other: Used, combine: impl Fn(f64, f64) -> f64) -> Used {
        Used {
            calls: combine(self.calls, other.calls),
            input: combine(self.input, other.input),
            cached: combine(self.cached, other.cached),
            output: combine(self.output, other.output),
            seconds: combine(self.seconds, other.seconds),
            cost: combine(self.cost, other.cost),
        }
    }
}

impl Add for Used {
    type Output = Used;

    fn add(self, other: Used) -> Used {
        self.zip(other, |a, b| a + b)
    }
}

impl AddAssign for Used {
    fn add_assign(&mut self, other: Used) {
        *self = *self + other;
    }
}

impl Sub for Used {
    type Output = Used;

    fn sub(self, other: Used) -> Used {
        self.zip(other, |a, b| a - b)
    }
}

impl Mul<f64> for Used {
    type Output = Used;

    fn mul(self, factor: f64) -> Used {
        self.zip(self, |own, _| own * factor)
    }
}

/// Bills the calls of one replay.
pub struct Bill<'a> {
    pub system: &'a System,
    pub cache: &'a Cache,
    pub timing: &'a Timing,
    /// By model.
    pub prices: &'a [Price],
    pub main: Option<Agent>,
    pub reading: Reading,
}

/// What one replay came to.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub used: Used,
    /// The largest input of the main agent.
    pub main_context: f64,
    pub has_serial_runs: bool,
    pub unrecorded_calls_gone: f64,
    /// Those of them whose time shows as a wait between two runs.
    pub timed_calls_gone: f64,
}

impl Meter for Bill<'_> {
    fn call(&mut self, call: &Played) -> f64 {
        let split = self.cache.split(call, self.system);
        let billed = Billed {
            input: call.input,
            read: split.read,
            written: split.written,
            output: call.output,
        };
        self.reading.used += Used::of(1.0, billed, self.prices[call.model]);
        if Some(call.agent) == self.main {
            self.reading.main_context = self.reading.main_context.max(call.input);
        }
        self.timing
            .seconds(call.model, call.output, call.input - split.read)
    }

    fn unrecorded_calls_go(&mut self, calls: f64, are_timed: bool) {
        self.reading.used.calls -= calls;
        if are_timed {
            self.reading.timed_calls_gone += calls;
        }
        self.reading.unrecorded_calls_gone += calls;
    }

    fn runs_become_serial(&mut self) {
        self.reading.has_serial_runs = true;
    }
}

/// Collects what the cache did with the calls of an unchanged replay.
impl Meter for Vec<Sighting> {
    fn call(&mut self, call: &Played) -> f64 {
        self.push(Sighting {
            agent: call.agent,
            reuse: call.reuse,
            reused: call.reused,
            input: call.like.input,
            read: call.like.cache_read,
            written: call.like.cache_write,
        });
        0.0
    }

    fn unrecorded_calls_go(&mut self, _: f64, _: bool) {}
}
