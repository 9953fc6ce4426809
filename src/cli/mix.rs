//! The traffic by which `compare` weights its figures.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::console;
use super::traces::TraceFlags;
use crate::audit;
use crate::config::{BASELINE, Config};
use crate::eval::Results;
use crate::eval::compare::spending::Mix;
use crate::plan::Renaming;

/// The mix of the traces at `paths`, or else of the configured ones, if there are any.
pub fn read(
    paths: &[PathBuf],
    runs: &Path,
    before: &Results,
    config: &Config,
) -> Result<Option<Mix>> {
    if paths.is_empty() && config.traces.is_empty() {
        return Ok(None);
    }
    let traffic = TraceFlags::default().read(paths, config);
    let audit = traffic.and_then(|traffic| {
        console::warn(&traffic.intake.omissions());
        audit::audit(&traffic, config, &config.thresholds)
    });
    let audit = match audit {
        Ok(audit) => audit,
        // A checkout often lacks the traces, and a verdict does not need them.
        Err(error) if paths.is_empty() => {
            console::warn(&[format!("Nothing is weighted by traffic: {error:#}")]);
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    // Production names agents that a later variant has folded, so the baseline's routes are the ones to match.
    let mut baseline = Results::default();
    if before.name != BASELINE {
        baseline = Results::read_or_empty(runs, BASELINE).unwrap_or_default();
    }
    let tasks = before.by_task();
    let shares_tasks = baseline
        .rows
        .iter()
        .any(|row| tasks.contains_key(row.task()));
    let routed = if shares_tasks { &baseline } else { before };
    Ok(Some(Renaming::default().mix(&audit, routed, config)))
}
