//! The work that no agent owns, and whether there is so much of it that the verdicts are in doubt.

use super::measures::Measures;
use super::report::Unowned;
use crate::trace::Traffic;

/// Past this share, what is missing from the agents' figures could change a verdict.
const TOLERATED_SHARE: f64 = 0.05;

impl Unowned {
    pub(super) fn of(traffic: &Traffic, agents: &[Measures]) -> Self {
        let gaps = &traffic.intake.gaps;
        let mut owned_tokens = 0;
        let mut owned_calls = 0;
        for Measures { tally, .. } in agents {
            owned_tokens += tally.input.known().unwrap_or(0) + tally.output.known().unwrap_or(0);
            owned_calls += tally.model_calls;
        }
        let tokens = gaps.unowned_input + gaps.unowned_output;
        let are_tokens_known = tokens > 0 || gaps.unowned_calls == 0;
        let share = if are_tokens_known {
            share_of(tokens, owned_tokens)
        } else {
            share_of(gaps.unowned_calls, owned_calls)
        };
        Unowned {
            model_calls: gaps.unowned_calls,
            tokens: are_tokens_known.then_some(tokens),
            share,
        }
    }

    pub(super) fn is_too_much(&self) -> bool {
        self.share > TOLERATED_SHARE
    }
}

fn share_of(unowned: u64, owned: u64) -> f64 {
    unowned as f64 / (unowned + owned).max(1) as f64
}
