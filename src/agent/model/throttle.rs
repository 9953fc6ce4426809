//! Holds requests back while a server limits their rate.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::process::{self, GLANCE};

/// After this many replies with no rate limit between them, one more request may be open.
const REPLIES_TO_GROW: usize = 8;

/// Bounds the requests that are open at one server. It has no bound until the server asks for one.
#[derive(Default)]
pub struct Throttle {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    most_open: Option<usize>,
    open: usize,
    /// The replies since `most_open` last changed.
    replies: usize,
    /// The tickets of those who wait, in the order that they came.
    queue: VecDeque<u64>,
    tickets: u64,
}

/// The right to have one request open, which ends when this is dropped.
pub struct Permit<'t> {
    throttle: &'t Throttle,
    /// How many requests were open once this one was.
    crowd: usize,
}

impl State {
    fn has_room(&self) -> bool {
        self.most_open.is_none_or(|most| self.open < most)
    }
}

impl Throttle {
    /// The throttle of a server. The whole process shares it, as both sides of a comparison draw on one limit.
    pub fn of(server: &str) -> Arc<Self> {
        static BY_SERVER: Mutex<BTreeMap<String, Arc<Throttle>>> = Mutex::new(BTreeMap::new());
        let mut by_server = BY_SERVER.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(by_server.entry(server.into()).or_default())
    }

    /// Waits until a request may be sent. It gives up only on an interrupt.
    pub fn wait(&self) -> Option<Permit<'_>> {
        let mut state = self.state();
        state.tickets += 1;
        let ticket = state.tickets;
        state.queue.push_back(ticket);
        while state.queue.front() != Some(&ticket) || !state.has_room() {
            if process::is_interrupted() {
                state.queue.retain(|waiting| *waiting != ticket);
                return None;
            }
            let woken = self.changed.wait_timeout(state, GLANCE);
            (state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
        state.queue.pop_front();
        state.open += 1;
        self.changed.notify_all();
        Some(Permit {
            throttle: self,
            crowd: state.open,
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit<'_> {
    pub fn was_answered(self) {
        let mut state = self.throttle.state();
        state.replies += 1;
        if state.replies == REPLIES_TO_GROW {
            state.replies = 0;
            state.most_open = state.most_open.map(|most| most + 1);
        }
    }

    /// Halves the crowd that this request was sent in, so that many refusals of one crowd count once.
    pub fn was_rate_limited(self) {
        let mut state = self.throttle.state();
        let half = (self.crowd / 2).max(1);
        state.most_open = Some(state.most_open.map_or(half, |most| most.min(half)));
        state.replies = 0;
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.throttle.state().open -= 1;
        self.throttle.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes every permit that needs no wait, up to 16.
    fn fill(throttle: &Throttle) -> Vec<Permit<'_>> {
        let mut permits = Vec::new();
        while permits.len() < 16 && throttle.state().has_room() {
            permits.push(throttle.wait().unwrap());
        }
        permits
    }

    #[test]
    fn a_rate_limit_halves_the_open_requests_of_all_who_use_a_server_and_replies_restore_them() {
        let throttle = Throttle::of("limited");
        fill(&throttle).pop().unwrap().was_rate_limited();
        assert_eq!(fill(&Throttle::of("limited")).len(), 8);
        assert_eq!(fill(&Throttle::of("another")).len(), 16);

        for _ in 0..5 {
            fill(&throttle).pop().unwrap().was_rate_limited();
        }
        assert_eq!(fill(&throttle).len(), 1);

        for expected in 2..=16 {
            for _ in 0..REPLIES_TO_GROW {
                throttle.wait().unwrap().was_answered();
            }
            assert_eq!(fill(&throttle).len(), expected);
        }
    }
}
