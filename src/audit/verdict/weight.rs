//! Whether an agent's runs are heavy. A median would hide up to half of them, however large.

use crate::audit::run_sizes::Spread;
use crate::config::Thresholds;
use crate::stats::share_interval;

/// An agent is heavy if this share of its runs are, whatever their mean.
pub const HEAVY_SHARE: f64 = 0.25;
/// A smaller share of heavy runs is still worth knowing from here.
const TAIL_SHARE: f64 = 0.01;

/// Whether its runs are often heavy, or so heavy at times that their mean is.
pub fn is_heavy(spread: Spread, thresholds: &Thresholds) -> bool {
    spread.heavy_share() >= HEAVY_SHARE || spread.mean >= f64::from(thresholds.heavy_tokens)
}

/// Whether it would be heavy with as few heavy runs as their interval allows.
pub fn is_surely_heavy(spread: Spread, thresholds: &Thresholds) -> bool {
    let [share, _] = share_interval(spread.heavy_runs as f64, spread.runs as f64);
    share >= HEAVY_SHARE || share * spread.heavy_mean >= f64::from(thresholds.heavy_tokens)
}

pub fn has_heavy_tail(spread: Spread) -> bool {
    spread.heavy_share() >= TAIL_SHARE
}
