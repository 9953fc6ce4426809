//! Reads the output of a task's own grader.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::words::shortened;

/// What a task's own grader said.
pub struct Judged {
    pub score: f64,
    pub reason: String,
}

impl Judged {
    /// Reads a grader's whole output, or else its last line.
    pub fn read(output: &str) -> Result<Self> {
        let last_line = output.trim().lines().last().unwrap_or_default();
        let said: Value = serde_json::from_str(output)
            .or_else(|_| serde_json::from_str(last_line))
            .unwrap_or_default();
        let keyed = ["score", "pass", "ok"].iter().find_map(|key| said.get(key));
        let score = match keyed.unwrap_or(&said) {
            Value::Bool(passed) => Some(f64::from(*passed)),
            other => other.as_f64(),
        };
        let Some(score) = score.filter(|score| (0.0..=1.0).contains(score)) else {
            bail!(
                "the grader printed `{}`. \
                 It must print a number from 0 to 1, or {{\"score\": 1, \"reason\": \"...\"}}",
                shortened(last_line, 80)
            );
        };
        let reason = match said["reason"].as_str() {
            Some(reason) => reason.into(),
            None => format!("The score is {score}."),
        };
        Ok(Judged { score, reason })
    }
}
