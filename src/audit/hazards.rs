//! Warns of what a fold may make worse, beside the bill.

use super::findings::MOST_TOOLS;
use crate::change::Change;
use crate::forecast::Effect;
use crate::words::{about, percent, thousands};

/// From this share of a limit, the main agent is near it.
const NEAR: f64 = 0.8;
/// The context limits that models commonly have, in tokens. Traces do not record a model's own.
const USUAL_CONTEXT_LIMITS: [u64; 5] = [128_000, 200_000, 400_000, 1_000_000, 2_000_000];

/// Goes down the worklist, and names each limit at the first fold that comes near it.
#[derive(Default)]
pub struct Warner {
    has_named_tools: bool,
    named_context_limit: Option<u64>,
}

impl Warner {
    pub fn about(&mut self, effect: &Effect) -> Vec<String> {
        if !matches!(effect.planned.change, Change::Fold(_)) {
            return Vec::new();
        }
        let warnings = [
            serial_runs(effect),
            self.tools(effect),
            self.context(effect),
        ];
        warnings.into_iter().flatten().collect()
    }

    fn tools(&mut self, effect: &Effect) -> Option<String> {
        let tools = effect.hazards.main_tools;
        if self.has_named_tools || (tools as f64) < NEAR * MOST_TOOLS as f64 {
            return None;
        }
        self.has_named_tools = true;
        Some(format!(
            "With this fold the main agent has {tools} tools. Past {MOST_TOOLS}, models pick the right one less often."
        ))
    }

    fn context(&mut self, effect: &Effect) -> Option<String> {
        let before = effect.largest_context_before?;
        let after = effect.hazards.largest_context?;
        let mut limits = USUAL_CONTEXT_LIMITS.into_iter();
        let limit = limits.find(|limit| *limit as f64 >= before)?;
        let is_nearer = after > before && after >= NEAR * limit as f64;
        if !is_nearer || self.named_context_limit == Some(limit) {
            return None;
        }
        self.named_context_limit = Some(limit);
        Some(format!(
            "With this fold the main agent's input reaches about {} tokens, and many models take {} at most. \
             Check your model's limit.",
            about(after),
            thousands(limit)
        ))
    }
}

fn serial_runs(effect: &Effect) -> Option<String> {
    let share = effect.hazards.serial_share;
    (share > 0.0).then(|| {
        format!(
            "Work that runs in parallel today would run in sequence, in {} of conversations.",
            percent(share)
        )
    })
}
