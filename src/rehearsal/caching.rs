//! Tells from the traces how much of its requests the app had cached.

use std::collections::BTreeMap;

use crate::agent::model::Cache;
use crate::recording::Recording;

/// The caching that the traces show. More than production has would flatter a fold, and less would harm it.
pub fn traced_cache(recordings: &[&Recording]) -> Cache {
    let mut cache = Cache::Off;
    for recording in recordings {
        let mut first_by_agent = BTreeMap::new();
        for (run, step) in recording.model_steps() {
            let read = step.tokens.cache_read.unwrap_or(0);
            let cached = read.saturating_add(step.tokens.cache_write.unwrap_or(0));
            if cached == 0 {
                continue;
            }
            cache = Cache::Prompt;
            // An agent's prompt keeps its length, so a cached part that grows holds its history.
            if cached > *first_by_agent.entry(&run.agent).or_insert(cached) {
                return Cache::All;
            }
        }
    }
    cache
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::{ModelStep, Run, Step, Tokens, Turn};

    /// What is told from one run, whose calls each read and wrote so many tokens.
    fn of_calls(calls: &[(u64, u64)]) -> Cache {
        let step = |&(read, written): &(u64, u64)| {
            Step::Model(ModelStep {
                tokens: Tokens::of_total_input(Some(9_000), Some(read), Some(written), None),
                ..ModelStep::default()
            })
        };
        let run = Run {
            steps: calls.iter().map(step).collect(),
            ..Run::default()
        };
        let mut recording = Recording::default();
        recording.turns.push(Turn {
            runs: vec![run],
            ..Turn::default()
        });
        traced_cache(&[&recording])
    }

    #[test]
    fn the_counts_show_what_was_cached() {
        assert_eq!(of_calls(&[(0, 0), (0, 0)]), Cache::Off);
        assert_eq!(of_calls(&[(0, 2_000), (2_000, 0)]), Cache::Prompt);
        assert_eq!(of_calls(&[(0, 0), (2_000, 0), (2_000, 0)]), Cache::Prompt);
        assert_eq!(of_calls(&[(0, 2_000), (2_000, 150)]), Cache::All);
    }
}
