//! One item of the agreed worklist, with its forecast.

use serde::{Deserialize, Serialize};

use super::convert::{Stores, stored};
use crate::change::{Change, How};
use crate::{audit, forecast};

/// Version 1 has no `how`, `shift`, `stays_merged` or `notes`.
#[derive(Serialize, Deserialize)]
pub struct WorkItem {
    change: Change,
    how: Option<How>,
    agents: Vec<String>,
    conversations: u64,
    share: f64,
    shift: Option<Shift>,
    estimate: Estimate,
    #[serde(default)]
    stays_merged: bool,
    #[serde(default)]
    notes: Vec<String>,
    questions: Vec<usize>,
}

impl Stores<audit::WorkItem> for WorkItem {
    fn store(item: &audit::WorkItem) -> Self {
        WorkItem {
            change: item.change.clone(),
            how: item.how,
            agents: item.agents.clone(),
            conversations: item.conversations,
            share: item.share,
            shift: Some(Shift::store(&item.shift)),
            estimate: Estimate::store(&item.estimate),
            stays_merged: item.stays_merged,
            notes: item.notes.clone(),
            questions: item.questions.clone(),
        }
    }

    fn open(self) -> audit::WorkItem {
        audit::WorkItem {
            change: self.change,
            how: self.how,
            agents: self.agents,
            conversations: self.conversations,
            share: self.share,
            shift: match self.shift {
                Some(shift) => shift.open(),
                None => self.estimate.for_whole_traffic(self.share),
            },
            estimate: self.estimate.open(),
            stays_merged: self.stays_merged,
            notes: self.notes,
            questions: self.questions,
        }
    }
}

impl Estimate {
    /// The same figures, spread over all conversations from the `share` that the change touches.
    fn for_whole_traffic(&self, share: f64) -> forecast::Shift {
        forecast::Shift {
            model_calls: -self.model_calls_removed * share,
            seconds: self.handoff_seconds_removed.map(|seconds| -seconds * share),
            main_context_tokens: self.main_context_tokens_added.map(|tokens| tokens * share),
            ..forecast::Shift::default()
        }
    }
}

stored! {
    struct Estimate for audit::Estimate {
        model_calls_removed: f64,
        handoff_seconds_removed: Option<f64>,
        main_context_tokens_added: Option<f64>,
    }
}

stored! {
    struct Shift for forecast::Shift {
        model_calls: f64,
        seconds: Option<f64>,
        dollars: Option<f64>,
        bill_share: Option<f64>,
        time_share: Option<f64>,
        main_context_tokens: Option<f64>,
    }
}
