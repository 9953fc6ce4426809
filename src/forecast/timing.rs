//! How long each model takes for a call, fitted to its output and its uncached input.

use super::fit::{self, Observation, TERMS};
use super::script::{Model, Script};

/// For each model: the seconds of any call, of an output token, and of an input token that is not cached.
pub struct Timing(Vec<[f64; TERMS]>);

fn terms(output: f64, uncached: f64) -> [f64; TERMS] {
    [1.0, output, uncached]
}

impl Timing {
    pub fn seen_in(scripts: &[Script], models: usize) -> Self {
        let mut observations: Vec<Vec<_>> = (0..models).map(|_| Vec::new()).collect();
        for (run, _) in scripts.iter().flat_map(Script::runs) {
            for call in &run.calls {
                if let Some(seconds) = call.seconds {
                    observations[call.model].push(Observation {
                        terms: terms(call.output, call.input - call.cache_read),
                        total: seconds,
                    });
                }
            }
        }
        Timing(observations.iter().map(|own| fit::weights(own)).collect())
    }

    pub fn seconds(&self, model: Model, output: f64, uncached: f64) -> f64 {
        fit::predict(&self.0[model], terms(output, uncached))
    }
}
