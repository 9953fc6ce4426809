//! Who reads an audit, which decides what it may repeat from the traces.

use crate::trace::{self, Sample};

/// Where a report goes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Audience {
    /// Files meant for git, and the web page. They name agents, tools, models and the keys of tools' schemas.
    #[default]
    Anyone,
    /// The terminal of someone who has the traces. It also gets ids, other keys and the names of files.
    Terminal,
}

impl Audience {
    /// What to call a trace whose id the sample holds.
    pub fn cite(self, sample: &Sample, trace: u64) -> String {
        let id = sample.id(trace);
        match self {
            Audience::Anyone => trace::citation(id, trace),
            Audience::Terminal => id.into(),
        }
    }
}
